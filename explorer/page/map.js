// Brings the map to a view: fetches what is lacking, and then has every part draw itself at once.

import { go, rewrite } from "./address.js";
import { call, run, say } from "./calls.js";
import { $, closer, counted, el, fill, number, options, percent, prose } from "./dom.js";
import { explain } from "./explain.js";
import { nameOf, shownPlaces, withWordsUnticked } from "./filters.js";
import * as plot from "./plot.js";
import { recall } from "./remembered.js";
import { state, tell } from "./state.js";
import "./points.js";
import { listedPlaces } from "./lines.js";
import "./labels.js";
import "./occurrence.js";
import "./own.js";
import "./senses.js";
import "./downloads.js";

const PAUSE_MS = 1100;
const SPACES = {
  raw: "",
  centered: " What all words' vectors share was taken out first.",
  standardized: " The vectors were first standardized, so that no few of their numbers outweigh the rest.",
};
let timer = 0;

const aboutProjection = explain("projection", () => [
  "The model describes each use by a vector, a long list of numbers, and a projection flattens these into a map. ",
  state.points.caveat,
  " The axes have no meaning of their own.",
  SPACES[state.points.space],
]);
$("caveat").append(el("span"), aboutProjection);

export async function showMap(wanted, signal) {
  const view = { ...wanted, layer: wanted.layer ?? run.layer, projection: wanted.projection ?? "pca" };
  const { terms, layer, projection } = view;
  const hasOtherWords = JSON.stringify(terms) !== JSON.stringify(state.view?.terms);
  const isNew = hasOtherWords || $("map").hidden;
  const moves = isNew || layer !== state.view.layer || projection !== state.view.projection;
  const uses = isNew ? await call("uses", { terms }, { title: "Finding the uses", signal }) : state.uses;
  const [points, marks] = await Promise.all([
    moves ? call("points", { terms, layer, method: projection }, { title: "Drawing the map", signal }) : state.points,
    isNew && call("marks", { terms }, { signal, quiet: true }),
  ]);
  signal.throwIfAborted();
  [$("start").hidden, $("map").hidden, $("add").hidden] = [true, false, false];
  plot.mount();
  const wasOpened = state.opened;
  const filtersBefore = JSON.stringify([...(state.view?.filters ?? [])]);
  Object.assign(state, { view, uses, points }, isNew && { marks, lines: new Map() });
  if (withWordsUnticked(view.filters, uses.facets[0])) rewrite({ filters: view.filters });
  const recalled = recall({ isNew, hasOtherWords, moves });
  // Labels that change in the background leave the list and its ticks as they are.
  const relists = isNew || recalled.relists || state.isEdited || filtersBefore !== JSON.stringify([...view.filters]);
  state.isEdited = false;
  derive(relists);
  showControls();
  if (isNew) plot.setPoints(points);
  else if (moves) plot.moveTo(points);
  if (recalled.zoom || (recalled.zoom === null && !moves)) plot.zoomTo(recalled.zoom);
  tell("drawn", { isNew, wasOpened, relists, fromTop: isNew || recalled.relists });
  if (moves && isPlaying()) timer = setTimeout(playOn, PAUSE_MS);
}

function derive(relists) {
  const { view, uses, marks } = state;
  const [word, ...others] = uses.facets;
  const facets = [word, ...marks.facets, ...others];
  const named = (name) => facets.find((facet) => facet.name === name);
  for (const name of [view.colour, ...view.filters.keys()]) {
    if (name !== null && !named(name)) say(`The address names “${name}”, which this run does not have.`, "error");
  }
  const isUsual = (facet) => facet.values.length > 1 && facet.role !== "label_source";
  const asked = named(uses.colour) ?? facets.find((facet) => facet.role === uses.colour);
  const colour = named(view.colour) ?? asked ?? [word, ...marks.facets].find(isUsual) ?? word;
  const shown = shownPlaces(facets, view.filters, uses.tokens.length);
  Object.assign(state, { facets, colour, shown });
  const reachable = relists ? shown : [...shown, ...listedPlaces()];
  state.opened = view.token === null ? -1 : (reachable.find((place) => uses.tokens[place] === view.token) ?? -1);
  if (!relists) return;
  // What cannot be seen must not get a label.
  state.selected = state.selected.intersection(new Set(shown));
  state.picked = state.picked.intersection(state.selected);
}

// Names the words that are ticked in the legend, and of which the other filters leave nothing.
function hiddenWords() {
  const [word] = state.uses.facets;
  const seen = new Set(state.shown.map((place) => word.values[word.codes[place]]));
  const unticked = state.view.filters.get(word.name)?.not ?? [];
  const hidden = word.values.filter((name) => !seen.has(name) && !unticked.includes(name));
  return hidden.map((name) => `The filters hide every use of “${name}”.`);
}

// One line, so that the map has the room. Only a PCA has a `share`, and it stands in for a t-SNE of too few points.
function briefCaveat({ x, y, share, caveat }, projection) {
  if (share === null) {
    const isOnePoint = [x, y].every((values) => values.every((value) => value === values[0]));
    return isOnePoint ? caveat : "Alike uses lie together. The groups' sizes and distances mean nothing.";
  }
  const instead = projection === "pca" ? "" : "Too few points for t-SNE. ";
  return `${instead}Alike uses lie together. This flat map shows ${percent(share)} of their differences.`;
}

export function showControls() {
  const { view, uses, points, facets, colour, shown } = state;
  const names = view.terms.map(({ kind, text }) => (["lemma", "piece"].includes(kind) ? `${text} (${kind})` : text));
  const without = (at) => () => go({ terms: view.terms.toSpliced(at, 1) });
  const term = (name, at) => el("span", {}, el("bdi", {}, name), names.length > 1 && closer(`Remove ${name}`, without(at)));
  document.title = `${names.join(", ")}: bertspace`;
  fill($("terms"), names.map(term));
  fill($("count"), shown.length < uses.total && `${number(shown.length)} of `, counted(uses.total, "occurrence"));
  fill($("notes"), [...uses.notes, ...hiddenWords()].map((text) => el("li", {}, prose(text))));
  fill($("caveat").firstChild, briefCaveat(points, view.projection));
  Object.assign($("layer"), { max: run.layers.length - 1, disabled: run.layers.length < 2 });
  $("layer").value = view.layer < 0 ? run.layers.length + view.layer : run.layers.indexOf(view.layer);
  $("play").hidden = run.layers.length < 2;
  nameLayer();
  $("projection").value = view.projection;
  options($("colour"), facets.map((facet) => [facet.name, nameOf(facet)]), colour.name);
}

function nameLayer() {
  $("layer").ariaValueText = $("layer-name").value = `${run.layers[$("layer").value]} of ${run.depth}`;
}

const isPlaying = () => $("play").ariaPressed === "true";

export function stopPlaying() {
  clearTimeout(timer);
  $("play").ariaPressed = "false";
}

function playOn() {
  const layer = run.layers[Number($("layer").value) + 1];
  if (layer === undefined || $("map").hidden) stopPlaying();
  else go({ layer });
}

$("play").addEventListener("click", () => {
  if (isPlaying()) return stopPlaying();
  $("play").ariaPressed = "true";
  if (state.view.layer === run.layers[0]) playOn();
  else go({ layer: run.layers[0] });
});
$("layer").addEventListener("input", () => {
  stopPlaying();
  nameLayer();
  go({ layer: run.layers[$("layer").value] });
});
$("projection").addEventListener("change", ({ target }) => go({ projection: target.value === "pca" ? null : target.value }));
$("colour").addEventListener("change", ({ target }) => go({ colour: target.value }));
