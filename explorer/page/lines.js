// The concordance: a page of the sentences that are shown.

import { go } from "./address.js";
import { $, el, fields, fill, number, sentence, swatch } from "./dom.js";
import { ask, facetFor, linesAt, on, select, shownClusters, state, styleAt, tell, toggle } from "./state.js";

const PAGE = 100;
const list = $("lines");
// `current` and `anchor` count along `listed`.
let [listed, current, anchor, orders, turn] = [[], 0, 0, {}, 0];
let isSpread = false; // whether the next drawing is the first after Spread

export const listedPlaces = () => listed;
const first = () => current - (current % PAGE);
const rowOf = (place) => $(`line-${place}`);

export function marksOf(place) {
  const valueIn = (facet) => facet.values[facet.codes[place]];
  const clusters = shownClusters();
  const isClustered = clusters && valueIn(clusters) !== "(none)";
  const cluster = isClustered && el("span", {}, `cluster ${valueIn(clusters)} in layer ${clusters.layer}`);
  const [source, confidence] = [state.marks.sources[place], state.marks.confidence[place]];
  const spread = source === "spread" && ` (spread${confidence === null ? "" : `, confidence ${confidence.toFixed(2)}`})`;
  return [source && el("span", {}, el("b", {}, valueIn(facetFor("label"))), spread), cluster];
}

async function ordered(order) {
  if (order === "corpus") return state.shown;
  if (order !== "doubt") {
    const [known, shown] = [orders, new Set(state.shown)];
    known[order] ??= await ask("order", { side: order }, { title: "Sorting" });
    return known[order].filter((place) => shown.has(place));
  }
  // Those that the model could not label come first, and the user's own last.
  const { sources, confidence } = state.marks;
  const sureness = (place) => (sources[place] === "given" ? 2 : (confidence[place] ?? (sources[place] ? 1 : -1)));
  return state.shown.toSorted((facet, other) => sureness(facet) - sureness(other));
}

async function placesDue() {
  const places = await ordered($("order").value);
  return state.circled ? places.filter((place) => state.circled.has(place)) : places;
}

async function relist({ fromTop, toOpened }) {
  const own = ++turn;
  list.ariaBusy = "true";
  const places = await placesDue().catch((error) => {
    $("order").value = "corpus";
    relist({ fromTop: true });
    throw error;
  });
  if (own !== turn) return;
  listed = places;
  $("relist").hidden = true;
  const opened = toOpened ? listed.indexOf(state.opened) : -1;
  anchor = current = opened >= 0 ? opened : fromTop ? 0 : Math.max(Math.min(current, listed.length - 1), 0);
  await showPage(fromTop || opened >= 0);
}

// Shows the same lines with their new labels. The line under the pointer stays there, and if the labels ask for
// other lines or another order, a button offers them.
async function repaint({ toOpened }) {
  const held = list.querySelector("li:hover") ?? [...list.children].find((row) => row.offsetTop >= list.scrollTop);
  const top = held?.getBoundingClientRect().top;
  if (toOpened) anchor = current = listed.indexOf(state.opened);
  await showPage(toOpened);
  if (!toOpened && held?.isConnected) list.scrollTop += held.getBoundingClientRect().top - top;
  const due = await placesDue();
  $("relist").hidden = due.length === listed.length && due.every((place, at) => place === listed[at]);
}

// A row that is there already is kept, so that a click on it, or text that is marked in it, is not lost.
function rowFor(place, line) {
  const [mark, named] = [swatch(styleAt(place)), fields(line, ...marksOf(place))];
  const row = rowOf(place);
  if (!row) {
    const attributes = { id: `line-${place}`, role: "option", "data-place": place, "data-token": line.token };
    return el("li", attributes, el("span", { class: "tick", title: "Select" }), mark, el("div", {}, sentence(line), named));
  }
  for (const [part, selector] of [[mark, ".swatch"], [named, ".fields"]]) {
    if (!part.isEqualNode(row.querySelector(selector))) row.querySelector(selector).replaceWith(part);
  }
  return row;
}

async function showPage(scroll) {
  const [own, places] = [++turn, listed.slice(first(), first() + PAGE)];
  list.ariaBusy = "true";
  const lines = await linesAt(places);
  if (own !== turn) return;
  const rows = places.map((place, at) => rowFor(place, lines[at]));
  if (rows.length !== list.children.length || rows.some((row, at) => row !== list.children[at])) fill(list, rows);
  list.ariaBusy = "false";
  const span = places.length ? `${number(first() + 1)}–${number(first() + places.length)} of ` : "";
  fill($("page"), span, number(listed.length), state.circled && " circled");
  [$("previous").disabled, $("next").disabled] = [!first(), first() + PAGE >= listed.length];
  markRows();
  if (scroll) reveal(listed[current]);
}

function markRows() {
  for (const row of list.children) {
    const place = Number(row.dataset.place);
    row.ariaSelected = String(state.selected.has(place));
    row.classList.toggle("opened", place === state.opened);
    row.classList.toggle("current", place === listed[current]);
  }
  list.classList.toggle("has-ticks", state.selected.size > 0);
  list.setAttribute("aria-activedescendant", rowOf(listed[current])?.id ?? "");
  $("select-none").disabled = !state.selected.size && !state.circled;
}

// Within the list alone: `scrollIntoView` would move the page, and the map from under the pointer.
function reveal(place) {
  const row = rowOf(place);
  if (!row) return;
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), row.offsetTop);
}

function moveTo(at, extending) {
  const page = first();
  current = Math.max(0, Math.min(at, listed.length - 1));
  if (extending) select([...state.selected, ...listed.slice(Math.min(anchor, current), Math.max(anchor, current) + 1)]);
  else anchor = current;
  if (page !== first()) showPage(true);
  markRows();
  reveal(listed[current]);
  tell("pointed", { place: listed[current] ?? -1 });
}

const open = () => go({ token: state.uses.tokens[listed[current]] });
const placeOf = (event) => Number(event.target.closest("li")?.dataset.place ?? -1);

list.addEventListener("pointerover", (event) => tell("pointed", { place: placeOf(event) }));
list.addEventListener("pointerleave", () => tell("pointed", { place: -1 }));
list.addEventListener("focus", () => list.matches(":focus-visible") && moveTo(current));
list.addEventListener("mousedown", (event) => event.shiftKey && event.preventDefault());
list.addEventListener("click", (event) => {
  if (placeOf(event) < 0) return;
  moveTo(listed.indexOf(placeOf(event)), event.shiftKey);
  if (event.shiftKey) return;
  if (event.target.matches(".tick") || event.ctrlKey || event.metaKey) toggle(listed[current]);
  else if (getSelection().isCollapsed) open();
});

list.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE, PageUp: -PAGE, End: Infinity, Home: -Infinity }[event.key];
  if (!listed.length) return;
  if (step) moveTo(current + step, event.shiftKey);
  else if (event.key === " ") toggle(listed[current]);
  else if (event.key === "Enter") open();
  else if (event.key === "a" && (event.ctrlKey || event.metaKey)) select(listed);
  else if (event.key === "Escape") tell("circled", []);
  else return;
  event.preventDefault();
});

for (const [id, step] of [["previous", -PAGE], ["next", PAGE]]) $(id).addEventListener("click", () => moveTo(first() + step));
$("order").addEventListener("change", () => relist({ fromTop: true }));
$("relist").addEventListener("click", () => {
  state.isEdited = true;
  go({});
});
$("select-all").addEventListener("click", () => select(listed));
$("select-none").addEventListener("click", () => tell("circled", []));

on("selected", markRows);
on("circled", (places) => {
  if (!state.circled && !places.length) return;
  state.circled = places.length ? new Set(places) : null;
  relist({ fromTop: true });
});
on("pointed", ({ place, onMap }) => {
  list.querySelector(".pointed")?.classList.remove("pointed");
  rowOf(place)?.classList.add("pointed");
  if (onMap) reveal(place);
});
on("spread", () => {
  $("order").value = "doubt";
  state.circled = null;
  isSpread = true;
});
on("drawn", async ({ isNew, wasOpened, relists, fromTop }) => {
  if (isNew) orders = {};
  if (isNew) fill(list);
  const toOpened = state.opened >= 0 && (isNew || state.opened !== wasOpened);
  if (toOpened && !isNew && !state.circled?.has(state.opened)) state.circled = null;
  const isLacking = !listed.length || (toOpened && !listed.includes(state.opened));
  if (!relists && !isLacking && list.ariaBusy !== "true") return repaint({ toOpened });
  const showsDoubts = isSpread;
  isSpread = false;
  await relist({ fromTop: fromTop || showsDoubts, toOpened });
  if (showsDoubts) list.firstElementChild?.scrollIntoView({ block: "nearest" });
});
