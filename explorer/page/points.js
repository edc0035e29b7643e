// What the map's points mean: their styles, and what pointing, clicking and circling do.

import { go } from "./address.js";
import { $, fields, fill, sentence } from "./dom.js";
import * as plot from "./plot.js";
import { linesAt, on, select, state, tell, toggle } from "./state.js";

const [TIP_AFTER_MS, TIP_CHARACTERS, CLICK_PX] = [40, 160, 4];
let [pointed, timer, pressed, adding] = [-1, 0, null, false];

function paint() {
  const { colour, shown, selected, marks } = state;
  const groups = colour.styles.map((style) => ({ style, places: [] }));
  for (const place of shown) groups[colour.style_of[colour.codes[place]]].places.push(place);
  // The commonest lie lowest, and hide nothing.
  groups.sort((group, other) => other.places.length - group.places.length);
  const isSpread = (place) => colour.role === "label" && marks.sources[place] === "spread";
  plot.setGroups(groups, (place) => {
    if (selected.size) return selected.has(place) ? 1 : 0.15;
    return isSpread(place) ? 0.47 : 0.85;
  });
  plot.pin("opened", state.opened);
}

async function showTip(place) {
  const [line] = await linesAt([place]);
  if (place !== pointed) return;
  const left = line.left.length > TIP_CHARACTERS ? line.left.slice(-TIP_CHARACTERS).replace(/^\S*\s/, "… ") : line.left;
  const right = line.right.length > TIP_CHARACTERS ? line.right.slice(0, TIP_CHARACTERS).replace(/\s\S*$/, " …") : line.right;
  const [tip, [x, y]] = [fill($("tip"), sentence({ ...line, left, right }), fields(line)), plot.pixelOf(place)];
  tip.hidden = false;
  tip.style.left = `${Math.max(0, Math.min(x + 14, $("plot").clientWidth - tip.offsetWidth))}px`;
  tip.style.top = `${y + 16 + tip.offsetHeight > $("plot").clientHeight ? y - 16 - tip.offsetHeight : y + 16}px`;
}

function pointAt(place) {
  if (place === pointed) return;
  pointed = place;
  $("tip").hidden = true;
  clearTimeout(timer);
  if (place >= 0) timer = setTimeout(showTip, TIP_AFTER_MS, place);
  tell("pointed", { place, onMap: true });
}

$("plot").addEventListener("pointermove", (event) => {
  // A circle ends where it began, and is no click.
  if (pressed && Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > CLICK_PX) pressed = null;
  pointAt(event.buttons ? -1 : plot.placeUnder(event));
}, true); // ahead of Bokeh, which keeps a drag to itself
$("plot").addEventListener("pointerleave", () => pointAt(-1));
$("plot").addEventListener("pointerdown", (event) => ([pressed, adding] = [event, event.shiftKey]), true);
$("plot").addEventListener("click", (event) => {
  if (!pressed) return;
  const place = plot.placeUnder(event);
  if (place >= 0 && adding) toggle(place);
  else if (place >= 0) go({ token: state.uses.tokens[place] });
  else if (!adding) tell("circled", []);
});

plot.onCircled((places) => tell("circled", adding ? [...state.selected, ...places] : places));
on("circled", select);
on("pointed", ({ place }) => plot.pin("pointed", place));
on("selected", paint);
on("drawn", ({ isNew }) => {
  pointAt(-1);
  if (isNew) plot.pin("pointed", -1); // the list may have put a ring around a point of the last map
  paint();
});
