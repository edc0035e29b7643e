// The legend and the filters, which both choose the values of a facet that are shown.

import { go } from "./address.js";
import { $, closer, el, fill, number, options, refill, swatch } from "./dom.js";
import { on, state } from "./state.js";

const [MOST_LISTED, MOST_IN_CHIP, MOST_IN_PICTURE] = [100, 3, 12];
const NAMES = { pos: "part of speech", xpos: "tag", feats: "features", deprel: "relation", label_source: "given or spread" };
export const nameOf = ({ name, role, layer }) =>
  role === "cluster" ? `cluster in layer ${layer}` : (name === role && NAMES[role]) || name;

// A value or a bound, in a form that can be compared. Dates such as 1995-03-14 are in order as they are written.
function amountOf(text) {
  if (/^\d{4}-\d\d(?!\d)/.test(text)) return text;
  return Number(text.replace(/(?<=^\d+0)s$/, "")); // 1860s
}

// The facet's values as the ends of stretches are written, with null for a missing one. Names have no such scale.
function scaleOf({ numbers, values, styles }) {
  if (numbers) return numbers;
  if (styles.length === values.length) return null; // the legend joins none of them
  const scale = values.map((value) => (value === "(none)" ? null : value));
  const amounts = scale.filter((value) => value !== null).map(amountOf);
  return amounts.every((amount, at) => !at || amount > amounts[at - 1]) ? scale : null;
}

// For each of the facet's values, whether it is let through.
// A `skip` is a stretch of numbers or dates, as in "1860..1900". Unlike a list, it also holds for a word that is added.
function passes(facet, { only, not, from, to, skip = [] } = {}) {
  const [wanted, unwanted] = [only && new Set(only), new Set(not)];
  const stretches = skip.map((text) => text.split("..").map(amountOf));
  return facet.values.map((value, code) => {
    const amount = facet.numbers ? (facet.numbers[code] ?? NaN) : amountOf(value);
    const within = (!from || amount >= amountOf(from[0])) && (!to || amount <= amountOf(to[0]));
    const isSkipped = stretches.some(([least, most]) => amount >= least && amount <= most);
    return within && !isSkipped && (!wanted || wanted.has(value)) && !unwanted.has(value);
  });
}

// Has the filter on words name just the map's words that are unticked, so that any word that is added is shown.
// Returns whether there was such a filter.
export function withWordsUnticked(filters, word) {
  if (!filters.has(word.name)) return false;
  const passed = passes(word, filters.get(word.name));
  const not = word.values.filter((_, code) => !passed[code]);
  if (not.length) filters.set(word.name, { not });
  else filters.delete(word.name);
  return true;
}

export function shownPlaces(facets, filters, count) {
  const tests = facets.filter(({ name }) => filters.has(name)).map((facet) => [facet.codes, passes(facet, filters.get(facet.name))]);
  return [...Array(count).keys()].filter((place) => tests.every(([codes, passed]) => passed[codes[place]]));
}

const rulesOf = (facet) => state.view.filters.get(facet.name) ?? {};
const inRange = (facet) => passes(facet, { from: rulesOf(facet).from, to: rulesOf(facet).to });

function setRules(name, rules) {
  const filters = new Map(state.view.filters).set(name, rules);
  if (!Object.values(rules).some((texts) => texts?.length)) filters.delete(name);
  go({ filters });
}

// Joins the values of a scale whose codes are `hidden` into stretches.
function stretchesOf(scale, hidden) {
  const stretches = [];
  scale.forEach((amount, code) => {
    if (!hidden[code] || amount === null) return;
    if (hidden[code - 1]) stretches.at(-1)[1] = amount;
    else stretches.push([amount, amount]);
  });
  return stretches.map((ends) => ends.join(".."));
}

// Ticks or unticks some values. A range stays a range, and the address names what is hidden, so that values which
// this map lacks are let through. It names what is shown only after None, or if the hidden are too many.
function tick(facet, codes, isTicked) {
  const { from, to, only, not = [], skip } = rulesOf(facet);
  const hidden = passes(facet, { only, not, skip }).map((passed) => !passed);
  for (const code of codes) hidden[code] = !isTicked;
  const [shown, unticked] = [false, true].map((side) => facet.values.filter((_, code) => hidden[code] === side));
  const scale = scaleOf(facet);
  if (facet.numbers || (scale && !only)) {
    const missing = facet.values.filter((_, code) => hidden[code] && scale[code] === null);
    return setRules(facet.name, { from, to, skip: stretchesOf(scale, hidden), not: missing });
  }
  const namesShown = unticked.length && (only || unticked.length > Math.max(MOST_LISTED, shown.length));
  setRules(facet.name, namesShown ? { from, to, only: shown.length ? shown : [""] } : { from, to, not: unticked });
}

function tally(size, places, binOf) {
  const counts = Array(size).fill(0);
  for (const place of places) counts[binOf(place)] += 1;
  return counts;
}

// `passed` and `within` say of each value whether all its rules let it through, and whether its range does.
function entry(facet, { passed, within }, codes, name, count, style) {
  const onchange = ({ target }) => tick(facet, codes, target.checked);
  const checked = codes.some((code) => passed[code]);
  const disabled = !codes.some((code) => within[code]);
  const box = el("input", { type: "checkbox", checked, disabled, "data-key": name, onchange });
  box.indeterminate = checked && !codes.every((code) => passed[code]);
  const counted = el("span", { class: "quiet" }, `(${number(count)})`);
  const title = disabled ? `${name} is outside the filter's range` : name;
  return el("label", { class: "entry", title }, box, style && swatch(style), el("bdi", {}, name), counted);
}

const passing = (facet) => ({ passed: passes(facet, rulesOf(facet)), within: inRange(facet) });

function showLegend() {
  const { colour, shown } = state;
  const [passed, codes] = [passing(colour), colour.styles.map(() => [])];
  const counts = tally(colour.styles.length, shown, (place) => colour.style_of[colour.codes[place]]);
  colour.style_of.forEach((style, code) => codes[style].push(code));
  const entries = colour.styles.map((style, at) => entry(colour, passed, codes[at], style.name, counts[at], style));
  refill($("legend"), entries, colour.spread.length > 0 && el("span", { class: "quiet" }, "Pale: the model's guesses"));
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
    setRules(facet.name, { ...rulesOf(facet), [rule]: target.value ? [target.value] : undefined });
  };
  const placeholder = known.at(rule === "from" ? 0 : -1);
  return el("label", {}, `${rule} `, el("input", { type: "number", step: "any", name: rule, placeholder, onchange }));
}

const chosen = () => state.facets.find((facet) => facet.name === $("filter").value);

function openPanel() {
  const facet = chosen();
  $("filter-panel").hidden = !facet;
  if (!facet) return;
  const all = (isTicked) => () => setRules(facet.name, isTicked ? {} : { only: [""] });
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
  $("filter-panel").scrollIntoView({ block: "nearest" });
}

function updatePanel() {
  const [facet, field] = [chosen(), (name) => $("filter-panel").querySelector(`[name=${name}]`)];
  if (!facet) return;
  if (!facet.numbers) return showValues(facet, field("sought").value);
  // A field is written only when its rule changes, so that nothing wipes what is being typed.
  for (const rule of ["from", "to"]) {
    const value = rulesOf(facet)[rule]?.[0] ?? "";
    if (field(rule).dataset.rule !== value) field(rule).value = field(rule).dataset.rule = value;
  }
}

// Puts a filter into words. A list of more than `most` values is only counted.
function describe(name, { only, not, from, to, skip }, most) {
  const brief = (texts) => (texts.length > most ? `${number(texts.length)} values` : texts.join(", ") || "nothing");
  const stretches = skip?.map((text) => [...new Set(text.split(".."))].join(" to ")) ?? [];
  const hidden = [...stretches, ...(not ?? [])];
  const range = [from && `from ${from[0]}`, to && `to ${to[0]}`].filter(Boolean).join(" ");
  const parts = [only && brief(only), range, hidden.length && `not ${brief(hidden)}`];
  const facet = state.facets.find((other) => other.name === name);
  return `${facet ? nameOf(facet) : name}: ${parts.filter(Boolean).join(", ")}`;
}

export function describeFilters() {
  const used = [...state.view.filters].filter(([name]) => state.facets.some((facet) => facet.name === name));
  return used.map(([name, rules]) => describe(name, rules, MOST_IN_PICTURE));
}

function chip([name, rules]) {
  const remove = closer(`Remove the filter on ${name}`, () => setRules(name, {}));
  return el("span", { class: "chip" }, describe(name, rules, MOST_IN_CHIP), remove);
}

$("filter").addEventListener("change", openPanel);
on("drawn", ({ isNew }) => {
  const names = state.facets.map((facet) => [facet.name, nameOf(facet)]);
  options($("filter"), [["", "choose…"], ...names], isNew ? "" : $("filter").value);
  (isNew ? openPanel : updatePanel)();
  showLegend();
  fill($("active-filters"), [...state.view.filters].map(chip));
});
