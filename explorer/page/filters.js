// The legend and the filters, which both choose the values of a facet that are shown.

import { go } from "./address.js";
import { $, closer, el, fill, number, options, refill, swatch } from "./dom.js";
import { on, state } from "./state.js";

const MOST_LISTED = 100;
const NAMES = { pos: "part of speech", xpos: "tag", feats: "features", deprel: "relation", label_source: "given or spread" };
export const nameOf = ({ name, role, layer }) =>
  role === "cluster" ? `cluster in layer ${layer}` : (name === role && NAMES[role]) || name;

// For each of the facet's values, whether it is let through.
function passes(facet, { only, not, from, to } = {}) {
  const [wanted, unwanted] = [only && new Set(only), new Set(not)];
  return facet.values.map((value, code) => {
    const amount = facet.numbers ? (facet.numbers[code] ?? NaN) : Number(value);
    const within = (!from || amount >= Number(from[0])) && (!to || amount <= Number(to[0]));
    return within && (!wanted || wanted.has(value)) && !unwanted.has(value);
  });
}

export function shownPlaces(facets, filters, count) {
  const tests = facets.filter(({ name }) => filters.has(name)).map((facet) => [facet.codes, passes(facet, filters.get(facet.name))]);
  return [...Array(count).keys()].filter((place) => tests.every(([codes, passed]) => passed[codes[place]]));
}

const passing = (facet) => passes(facet, state.view.filters.get(facet.name));

function setRules(name, rules) {
  const filters = new Map(state.view.filters).set(name, rules);
  if (!Object.values(rules).some((texts) => texts?.length)) filters.delete(name);
  go({ filters });
}

// The address names the values that are shown or those that are not, whichever are fewer.
function setPassing(facet, passed) {
  const [only, not] = [true, false].map((side) => facet.values.filter((_, code) => passed[code] === side));
  setRules(facet.name, only.length < not.length ? { only: only.length ? only : [""] } : { not });
}

function tally(size, places, binOf) {
  const counts = Array(size).fill(0);
  for (const place of places) counts[binOf(place)] += 1;
  return counts;
}

function entry(facet, passed, codes, name, count, style) {
  const onchange = ({ target }) => {
    const changed = [...passed];
    for (const code of codes) changed[code] = target.checked;
    setPassing(facet, changed);
  };
  const box = el("input", { type: "checkbox", checked: codes.some((code) => passed[code]), "data-key": name, onchange });
  const counted = el("span", { class: "quiet" }, `(${number(count)})`);
  return el("label", { class: "entry", title: name }, box, style && swatch(style), el("bdi", {}, name), counted);
}

function showLegend() {
  const { colour, shown } = state;
  const [passed, codes] = [passing(colour), colour.styles.map(() => [])];
  const counts = tally(colour.styles.length, shown, (place) => colour.style_of[colour.codes[place]]);
  colour.style_of.forEach((style, code) => codes[style].push(code));
  refill($("legend"), colour.styles.map((style, at) => entry(colour, passed, codes[at], style.name, counts[at], style)));
}

function showValues(facet, sought) {
  const passed = passing(facet);
  const counts = tally(facet.values.length, facet.codes.keys(), (place) => facet.codes[place]);
  const found = [...facet.values.keys()].filter((code) => facet.values[code].toLowerCase().includes(sought.toLowerCase()));
  const entries = found.slice(0, MOST_LISTED).map((code) => entry(facet, passed, [code], facet.values[code], counts[code]));
  const more = found.length > MOST_LISTED && el("span", { class: "quiet" }, `and ${number(found.length - MOST_LISTED)} more`);
  refill($("filter-panel").querySelector(".values"), entries, more);
}

function bound(facet, rule) {
  const known = facet.numbers.filter((amount) => amount !== null);
  const onchange = ({ target }) => {
    const { from, to } = state.view.filters.get(facet.name) ?? {};
    setRules(facet.name, { from, to, [rule]: target.value ? [target.value] : undefined });
  };
  const placeholder = known.at(rule === "from" ? 0 : -1);
  return el("label", {}, `${rule} `, el("input", { type: "number", step: "any", name: rule, placeholder, onchange }));
}

const chosen = () => state.facets.find((facet) => facet.name === $("filter").value);

function openPanel() {
  const facet = chosen();
  $("filter-panel").hidden = !facet;
  if (!facet) return;
  const all = (side) => () => setPassing(chosen(), chosen().values.map(() => side));
  const oninput = ({ target }) => showValues(chosen(), target.value);
  const controls = facet.numbers
    ? [bound(facet, "from"), bound(facet, "to")]
    : [
        el("button", { onclick: all(true) }, "All"),
        el("button", { onclick: all(false) }, "None"),
        el("input", { name: "sought", "aria-label": "Find a value", placeholder: "Find a value", oninput }),
      ];
  const close = closer("Close the filter", () => {
    $("filter").value = "";
    $("filter").focus();
    openPanel();
  });
  const heading = el("div", { class: "row" }, el("b", {}, nameOf(facet)), controls, el("span", { class: "end" }, close));
  fill($("filter-panel"), heading, !facet.numbers && el("div", { class: "row values" }));
  updatePanel();
}

function updatePanel() {
  const [facet, field] = [chosen(), (name) => $("filter-panel").querySelector(`[name=${name}]`)];
  if (!facet) return;
  if (!facet.numbers) return showValues(facet, field("sought").value);
  for (const rule of ["from", "to"]) field(rule).value = state.view.filters.get(facet.name)?.[rule]?.[0] ?? "";
}

function chip([name, { only, not, from, to }]) {
  const brief = (texts) => (texts.length > 3 ? `${number(texts.length)} values` : texts.join(", ") || "nothing");
  const parts = [only && brief(only), not && `not ${brief(not)}`, from && `from ${from[0]}`, to && `to ${to[0]}`];
  const remove = closer(`Remove the filter on ${name}`, () => setRules(name, {}));
  return el("span", { class: "chip" }, `${NAMES[name] ?? name}: ${parts.filter(Boolean).join(" ")}`, remove);
}

$("filter").addEventListener("change", openPanel);
on("drawn", ({ isNew }) => {
  const names = state.facets.map((facet) => [facet.name, nameOf(facet)]);
  options($("filter"), [["", "choose…"], ...names], isNew ? "" : $("filter").value);
  (isNew ? openPanel : updatePanel)();
  showLegend();
  fill($("active-filters"), [...state.view.filters].map(chip));
});
