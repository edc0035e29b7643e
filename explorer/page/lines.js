// The concordance: a page of the sentences that are shown.

import { go } from "./address.js";
import { $, el, fields, fill, number, sentence, swatch } from "./dom.js";
import { ask, facetFor, linesAt, on, select, state, styleAt, tell, toggle } from "./state.js";

const PAGE = 100;
const list = $("lines");
// `current` and `anchor` count along `listed`. Only the `circled` places are listed, if there are any.
let [listed, current, anchor, circled, orders, turn] = [[], 0, 0, null, {}, 0];

const first = () => current - (current % PAGE);
const rowOf = (place) => $(`line-${place}`);

export function marksOf(place) {
  const valueIn = (facet) => facet.values[facet.codes[place]];
  const clustered = state.facets.filter((facet) => facet.role === "cluster" && valueIn(facet) !== "(none)");
  const clusters = clustered.includes(state.colour) ? state.colour : clustered[0];
  const cluster = clusters && el("span", {}, `cluster ${valueIn(clusters)} in layer ${clusters.layer}`);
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

async function relist({ fromTop, toOpened }) {
  const own = ++turn;
  const places = await ordered($("order").value).catch((error) => {
    $("order").value = "corpus";
    relist({ fromTop: true });
    throw error;
  });
  if (own !== turn) return;
  listed = circled ? places.filter((place) => circled.has(place)) : places;
  const opened = toOpened ? listed.indexOf(state.opened) : -1;
  anchor = current = opened >= 0 ? opened : fromTop ? 0 : Math.max(Math.min(current, listed.length - 1), 0);
  await showPage(fromTop || opened >= 0);
}

async function showPage(scroll) {
  const [own, places] = [++turn, listed.slice(first(), first() + PAGE)];
  list.ariaBusy = "true";
  const lines = await linesAt(places);
  if (own !== turn) return;
  const rows = places.map((place, at) =>
    el(
      "li",
      { id: `line-${place}`, role: "option", "data-place": place, "data-token": lines[at].token },
      el("span", { class: "tick", title: "Select" }),
      swatch(styleAt(place)),
      el("div", {}, sentence(lines[at]), fields(lines[at], ...marksOf(place))),
    ),
  );
  fill(list, rows).ariaBusy = "false";
  const span = places.length ? `${number(first() + 1)}–${number(first() + places.length)} of ` : "";
  fill($("page"), span, number(listed.length), circled && " circled");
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
  $("select-none").disabled = !state.selected.size && !circled;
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
$("select-all").addEventListener("click", () => select(listed));
$("select-none").addEventListener("click", () => tell("circled", []));

on("selected", markRows);
on("circled", (places) => {
  if (!circled && !places.length) return;
  circled = places.length ? new Set(places) : null;
  relist({ fromTop: true });
});
on("pointed", ({ place, onMap }) => {
  list.querySelector(".pointed")?.classList.remove("pointed");
  rowOf(place)?.classList.add("pointed");
  if (onMap) reveal(place);
});
on("drawn", ({ isNew, wasOpened }) => {
  if (isNew) [circled, orders] = [null, {}];
  if (isNew) fill(list);
  const toOpened = state.opened >= 0 && (isNew || state.opened !== wasOpened);
  if (toOpened && !circled?.has(state.opened)) circled = null;
  relist({ fromTop: isNew, toOpened });
});
