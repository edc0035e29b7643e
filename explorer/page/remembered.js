// Keeps the selection, the order and the zoom in the address.
//
// These change too often to draw the page anew each time. So the page leads and the address follows, and a key is
// read from the address only if it differs from what was last written there.

import { rewrite, viewOf } from "./address.js";
import { say } from "./calls.js";
import { $ } from "./dom.js";
import { pack, unpack } from "./packing.js";
import * as plot from "./plot.js";
import { on, state } from "./state.js";

const PAUSE_MS = 150; // browsers ignore a page that changes its address too often
const KEYS = ["circled", "selected", "order", "zoom"];
let [written, timer] = [{}, 0];

const differs = (view, key) => (view[key] ?? null) !== (written[key] ?? null);

function write() {
  const view = viewOf(location.hash);
  const isOfThisMap = JSON.stringify(view.terms) === JSON.stringify(state.view?.terms);
  if ($("map").ariaBusy === "true") return writeSoon(); // work that is cancelled draws nothing, and so would not ask again
  if (!isOfThisMap || KEYS.some((key) => differs(view, key))) return;
  const { circled, selected, uses } = state;
  written = {
    circled: pack(circled, uses.tokens),
    // With a circle, these are only the ticks that were changed after it was drawn.
    selected: pack(selected.symmetricDifference(circled ?? new Set()), uses.tokens),
    order: $("order").value === "corpus" ? null : $("order").value,
    zoom: plot.zoom()?.map((value) => Number(value.toPrecision(5))).join("_") ?? null,
  };
  Object.assign(state.view, written);
  if (KEYS.some((key) => differs(view, key))) rewrite(written);
}

function writeSoon() {
  clearTimeout(timer);
  timer = setTimeout(write, PAUSE_MS);
}

function readSelection(view) {
  const [circled, changed] = [view.circled, view.selected].map((text) => unpack(text, state.uses.tokens));
  const isSound = circled && changed;
  state.circled = isSound && circled.size ? circled : null;
  state.selected = isSound ? changed.symmetricDifference(circled) : new Set();
  state.picked = new Set();
  return isSound;
}

// Takes over what the address says. `isNew` tells of a map that was not shown, and `moves` of other points.
// Returns the `zoom` to show, which is undefined if it stays, and whether the list is to be made anew.
export function recall({ isNew, hasOtherWords, moves }) {
  const view = viewOf(location.hash);
  const selects = differs(view, "circled") || differs(view, "selected");
  // A selection that merely came along from the map before is dropped without a word.
  if ((isNew || selects) && !readSelection(view) && selects) {
    say("The address has a selection of other uses than this map's, so nothing is selected.", "error");
  }
  const sorts = differs(view, "order");
  if (sorts) $("order").value = [...$("order").options].some(({ value }) => value === view.order) ? view.order : "corpus";
  let zoom = moves ? null : undefined;
  if (differs(view, "zoom") || (isNew && !hasOtherWords)) {
    const numbers = view.zoom?.split("_").map(Number) ?? [];
    zoom = numbers.length === 3 && numbers.every(Number.isFinite) && numbers[2] > 0 ? numbers : null;
  }
  written = Object.fromEntries(KEYS.map((key) => [key, view[key] ?? null]));
  Object.assign(state.view, written);
  return { zoom, relists: selects || sorts };
}

for (const name of ["selected", "drawn"]) on(name, writeSoon);
$("order").addEventListener("change", writeSoon);
plot.onZoomed(writeSoon);
