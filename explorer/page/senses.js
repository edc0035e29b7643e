// A word's senses, above its map. They are asked for once the map is drawn, so that it never waits for them.
// The address has their `grain`, and a sense that is picked is a filter on the facet that colours the map by them.

import { go, viewOf } from "./address.js";
import { call, hush, isCancelled, run } from "./calls.js";
import { $, counted, el, fill, number, percent, prose, refill, swatch } from "./dom.js";
import { explain } from "./explain.js";
import { ask, facetFor, on, state } from "./state.js";
import { addStep } from "./steps.js";

const GRAINS = { coarse: "Coarser", usual: "Usual", fine: "Finer" };
const GRAIN_HINTS = { coarse: "Only the clearest divisions", usual: "Distinct senses", fine: "Shades of use too" };
// The names of the facets that the server has only once it has found these senses.
const UNSAVED = /^(coarser|the model's|finer) senses( in layer \d+)?$/;
const WAITING = "Looking for this word's senses… The first word takes longest.";
const UNSURE = "With other examples of the word, these uses are often not told apart from the rest.";
const [FEW_USES, BEFORE_CHARACTERS] = [5, 40];

const panel = $("senses");
let question = null; // the term, layer and grain that were last asked for
let asked = ""; // that question, with the clusters that the run had for it
let asking = new AbortController();
let answer = null;
let drawn = ""; // what the panel was last drawn from

const styleOf = (sense) => answer.facet.styles[answer.facet.style_of[answer.facet.values.indexOf(sense.value)]];
const colourOf = (sense) => styleOf(sense)?.colour ?? "#9ca3af";

function pickedSense() {
  const only = state.view.filters.get(answer.facet.name)?.only;
  return only?.length === 1 ? answer.senses.find((sense) => sense.value === only[0]) : undefined;
}

// The address's filters, without those on senses.
function otherFilters() {
  const isOfSenses = (name) => UNSAVED.test(name) || name === answer?.facet.name;
  return new Map([...viewOf(location.hash).filters].filter(([name]) => !isOfSenses(name)));
}

function pick(sense, token = null) {
  const filters = otherFilters();
  if (sense) filters.set(answer.facet.name, { only: [sense.value] });
  go({ filters, colour: answer.facet.name, token });
}

async function refreshMarks() {
  const { uses } = state;
  const marks = await ask("marks", {}, { quiet: true });
  if (uses === state.uses) state.marks = marks;
  return uses === state.uses;
}

const namesUnsaved = ({ colour, filters }) => [colour, ...filters.keys()].some((name) => UNSAVED.test(name));

const hasSenses = ({ terms }) => terms.length === 1 && terms[0].kind !== "piece";

async function follow({ isNew }) {
  const { view, marks } = state;
  const [term] = view.terms;
  panel.hidden = !hasSenses(view);
  if (panel.hidden) {
    asking.abort();
    [asked, answer, panel.ariaBusy] = ["", null, "false"];
    if (namesUnsaved(view)) {
      hush();
      go({ filters: otherFilters(), colour: UNSAVED.test(view.colour) ? null : view.colour });
    }
    return;
  }
  // The senses stay those of one layer while the slider moves, except where the run has clusters of its own.
  const stored = marks.facets.filter((facet) => facet.role === "cluster");
  const clustersIn = (layer) => stored.find((facet) => facet.layer === layer);
  const layer = [view.layer, run.layer, stored[0]?.layer].find(clustersIn) ?? run.layer;
  const wanted = { term, layer, grain: Object.hasOwn(GRAINS, view.grain) ? view.grain : null };
  const key = JSON.stringify([wanted, clustersIn(layer)?.codes]);
  if (key === asked && !isNew) return answer && draw();
  const isRegrained = !isNew && wanted.grain !== question?.grain;
  [question, asked] = [wanted, key];
  await find(isNew, isRegrained);
}

async function find(isNew, isRegrained) {
  asking.abort();
  const { signal } = (asking = new AbortController());
  panel.ariaBusy = "true";
  [answer, drawn] = [null, ""];
  if (isNew) showWaiting();
  else fill($("senses-summary"), WAITING);
  // The map has said that the run lacks these senses, which is so only until they are found.
  if (namesUnsaved(state.view)) hush();
  try {
    const found = await call("senses", question, { signal, quiet: true });
    answer = found;
    draw();
    if (JSON.stringify(viewOf(location.hash).terms) === JSON.stringify([question.term])) colourMap(isRegrained);
  } catch (error) {
    if (!isCancelled(error)) fill(panel, heading("They could not be found."), el("div", { class: "senses-body" }, el("p", {}, prose(error.message))));
  } finally {
    if (!signal.aborted) panel.ariaBusy = "false";
  }
}

// Gives the map the senses that were found, in place of any others that it was coloured or filtered by.
function colourMap(isRegrained) {
  const { facet, senses } = answer;
  const { colour, filters } = viewOf(location.hash);
  const name = senses.length > 1 ? facet.name : state.uses.facets[0].name;
  const isLacking = senses.length > 1 && !state.marks.facets.some((other) => other.name === name);
  if (isLacking) state.marks.facets.push(facet);
  const isOther = (other) => UNSAVED.test(other) && other !== name;
  const kept = new Map([...filters].filter(([other]) => !isOther(other)));
  const isOfOtherClusters = colour === null && state.colour.role === "cluster" && state.colour.name !== name;
  if (isRegrained || isOther(colour ?? state.colour.name) || (isOfOtherClusters && senses.length > 1)) go({ colour: name, filters: kept });
  else if (isLacking || kept.size < filters.size) go({ filters: kept });
}

const heading = (summary, ...controls) =>
  el("div", { class: "row senses-heading" }, el("h2", {}, "Senses"), el("span", { id: "senses-summary", class: "quiet" }, summary), controls);

const showWaiting = () => fill(panel, heading(WAITING), el("div", { class: "senses-body" }));

function summary() {
  const { senses, too_few: tooFew, grain, layer } = answer;
  if (tooFew) return tooFew;
  if (senses.length === 1) return "The model finds one sense here. A rare one may be hidden in it.";
  const how = grain ? `The model finds ${senses.length}` : `Divided into ${senses.length}, as was asked`;
  return [`${how} in layer ${layer}`, explain("layer"), ", named by related words. Pick one to read its lines."];
}

function grainButtons() {
  const button = ([grain, text]) => {
    const onclick = () => go({ grain, filters: otherFilters() });
    return el("button", { "aria-pressed": String(grain === answer.grain), "data-key": grain, title: GRAIN_HINTS[grain], onclick }, text);
  };
  return el("div", { class: "row end", role: "group", "aria-label": "How finely senses are divided" }, Object.entries(GRAINS).map(button));
}

// A line is cut to one row, which opens it among the map's lines.
function line(sense, { token, left, word, right }) {
  const before = left.length > BEFORE_CHARACTERS ? left.slice(-BEFORE_CHARACTERS).replace(/^\S*\s/, "… ") : left;
  const attributes = { class: "bare sense-line", dir: "auto", title: left + word + right, "data-key": token };
  return el("button", { ...attributes, onclick: () => (sense ? pick(sense, token) : go({ token })) }, before, el("mark", {}, word), right);
}

function firstSeen({ first }) {
  if (!first) return null;
  const title = [
    `The first clear use in this ${answer.is_sample ? "sample" : "corpus"}, as the model sorts them. Pick the sense to read it.`,
    first.doubtful > 0 && `${counted(first.doubtful, "earlier use")} may be of this sense too.`,
    first.fate.includes("new") && "New: it is missing from more of the early texts than chance explains.",
    first.fate.includes("lost") && "Lost: it is missing from more of the late texts than chance explains.",
  ];
  const fate = first.fate !== "" && [", ", el("b", {}, first.fate)];
  return el("span", { class: "quiet sense-first", title: title.filter(Boolean).join(" ") }, `from ${first.when}`, fate);
}

function senseRow(sense, picked) {
  const style = styleOf(sense);
  const title = [sense.value, counted(sense.size, "use"), sense.distinctness].filter(Boolean).join("; ");
  const onclick = () => pick(sense === picked ? null : sense);
  const attributes = { class: "sense-name", "aria-pressed": String(sense === picked), "data-key": sense.value, title, onclick };
  return el(
    "li",
    {},
    el("button", attributes, style && swatch(style), el("bdi", {}, sense.value)),
    el("span", { class: "sense-share" }, percent(sense.share)),
    el("span", {}, firstSeen(sense), sense.is_unsure && el("span", { class: "sense-unsure", title: UNSURE }, "unsure")),
    sense.typical.slice(0, 1).map((typical) => line(sense, typical)),
  );
}

function labelForm(sense) {
  const input = el("input", { id: "sense-label", "aria-label": "A label for this sense", maxlength: 200, dir: "auto", required: true });
  input.value = sense.name?.split(",")[0] ?? "";
  const said = el("span", { id: "sense-labelled", class: "quiet", role: "status" }, "Its lines will count as the model's guesses, until you confirm them.");
  const given = { ...question, identity: answer.identity, sense: sense.sense };
  const onsubmit = async (event) => {
    event.preventDefault();
    const made = await call("label_sense", { ...given, label: input.value });
    if (made.number === null) return fill(said, "Nothing changed: these lines have that label, or one that you gave.");
    addStep(made);
    fill(said, "Saved as the model's guesses. Undo takes them back.");
    if (!(await refreshMarks())) return;
    state.isEdited = true;
    go({ colour: facetFor("label").name });
  };
  return el("form", { class: "row", autocomplete: "off", onsubmit }, input, el("button", { id: "take-sense" }, "Take as a label"), said);
}

// A sense's further lines. The only sense of a word is not picked, and so filters nothing.
function examples(sense, typical, picked) {
  const captioned = (caption, shown) => el("div", { class: "sense-example" }, el("span", { class: "quiet" }, caption), line(picked, shown));
  return [typical.map((shown) => captioned("Typical", shown)), sense.first && captioned(`First clear use, ${sense.first.when}`, sense.first)];
}

const details = (sense) => el("li", { class: "sense-details" }, examples(sense, sense.typical.slice(1, 2), sense), labelForm(sense));

// A column for each period, divided among the senses. One that rests on few uses is pale.
function chart(picked) {
  const { periods, senses, field } = answer;
  if (periods.length < 2) return null;
  const part = (period, sense) => {
    const { count, share, low, high } = period.shares[sense.sense - 1];
    const range = low === null ? "" : `, likely between ${percent(low)} and ${percent(high)}`;
    const title = `${period.name}, ${sense.value}: ${percent(share)}${range} (${number(count)} of ${counted(period.uses, "use")})`;
    const style = `height: ${100 * share}%; background: ${colourOf(sense)}`;
    return el("span", { class: picked && sense !== picked && "other", style, title, "data-sense": sense.sense });
  };
  const stacked = picked ? [picked, ...senses.filter((sense) => sense !== picked)] : senses;
  const column = (period) => el("div", { class: period.uses < FEW_USES && "few" }, stacked.map((sense) => part(period, sense)));
  const pale = periods.some((period) => period.uses < FEW_USES) && ` Pale: under ${FEW_USES} uses.`;
  const ends = [periods[0], periods.at(-1)].map(({ name }) => el("span", {}, name));
  return el(
    "figure",
    { id: "sense-chart" },
    el("figcaption", { class: "quiet", title: "A period in which the word is not used has no column." }, `Shares by ${field}.`, pale),
    el("div", { class: "periods", role: "img", "aria-label": `Each sense's share of the uses, by ${field}` }, periods.map(column)),
    el("div", { class: "quiet ends" }, ends),
  );
}

// Nothing is drawn again unless it has changed, so that a label that is being typed stays.
function draw() {
  const picked = pickedSense();
  const key = JSON.stringify([answer.identity, picked?.sense]);
  if (key === drawn) return;
  const scrolled = drawn ? ($("sense-list")?.scrollTop ?? 0) : 0;
  drawn = key;
  const { senses, too_few: tooFew, cautions } = answer;
  const rows = senses.map((sense) => [senseRow(sense, picked), sense === picked && details(sense)]);
  const list = el("ol", { id: "sense-list" }, rows);
  refill(
    panel,
    heading(summary(), !tooFew && grainButtons()),
    el("div", { class: "senses-body" }, senses.length > 1 ? [list, chart(picked)] : el("div", { class: "only-sense" }, examples(senses[0], senses[0].typical))),
    cautions.length > 0 && el("p", { class: "sense-cautions" }, cautions.join(" ")),
  );
  // Within the list alone, so that the page does not move.
  const opened = list.querySelector(".sense-details");
  list.scrollTop = Math.max(scrolled, opened ? opened.offsetTop + opened.offsetHeight - list.clientHeight + 2 : 0);
}

// The panel has its room before a map is first drawn, so that the map is fitted to what is left.
function makeRoom() {
  if ($("map").hidden) showWaiting().hidden = !hasSenses(viewOf(location.hash));
}

makeRoom();
addEventListener("hashchange", makeRoom);
on("drawn", follow);
