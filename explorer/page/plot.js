// Draws points with Bokeh. Rings lie above its canvas, so that pointing never draws the points again.

import { $, el } from "./dom.js";
import { drawDots, hideDots } from "./dots.js";

const [MOVE_MS, MARGIN, REACH_PX, MOST_SHAPES] = [600, 1.16, 12, 3000];
const box = $("plot");
const [across, up] = [0, 1].map(() => new Bokeh.Range1d({ start: -1, end: 1 }));
const lasso = new Bokeh.LassoSelectTool({ renderers: [], continuous: false });
const [pan, wheel] = [new Bokeh.PanTool(), new Bokeh.WheelZoomTool({ modifiers: { ctrl: true } })];
const figure = Bokeh.Plotting.figure({
  x_range: across,
  y_range: up,
  x_axis_type: null,
  y_axis_type: null,
  tools: [lasso, pan, wheel],
  toolbar_location: null,
  sizing_mode: "stretch_both",
  min_border: 0,
  outline_line_color: null,
  background_fill_color: null,
  border_fill_color: null,
  lod_threshold: null,
});
Object.assign(figure.toolbar, { active_drag: lasso, active_scroll: wheel });

// A layer of Bokeh's for each style, and the places that it holds.
export const layers = [];
const pins = new Map();
let [now, goal, frame, groups, shown, mounted, isDue] = [null, null, 0, [], [], null, false];
// `zoomed` is null while the map is fitted. Otherwise it has the view's middle, and how many times it is enlarged.
let [zoomed, fittedScale, isPlacing, tellZoomed] = [null, 1, false, () => {}];

export const zoom = () => zoomed;
export const onZoomed = (handle) => (tellZoomed = handle);
export const mount = () => (mounted ??= Bokeh.Plotting.show(figure, box));

// `styled` has a style and places for each layer, the lowest first. `strength` gives a place's opacity.
export function setGroups(styled, strength) {
  groups = styled.map((group) => ({ ...group, alpha: Float32Array.from(group.places, strength) }));
  shown = groups.flatMap((group) => group.places);
  draw();
}

// So that every shape has about the same area.
const SIZES = { circle: 1, square: 0.9, triangle: 1.15, inverted_triangle: 1.15, diamond: 1.4, plus: 1.15, star: 1.45 };

// Other occurrences are drawn by the next `setGroups`.
export function setPoints(points) {
  cancelAnimationFrame(frame);
  box.ariaBusy = "false";
  [groups, shown] = [[], []];
  now = goal = points;
  zoomTo(null);
}

// The same occurrences glide to their new places. A slow machine draws fewer steps in the same time.
export function moveTo(points) {
  cancelAnimationFrame(frame);
  const [from, view, began] = [now, viewNow(), performance.now()];
  const span = matchMedia("(prefers-reduced-motion)").matches ? 1 : MOVE_MS;
  goal = points;
  zoomed = null;
  box.ariaBusy = "true";
  frame = requestAnimationFrame(function step() {
    const share = Math.min((performance.now() - began) / span, 1);
    const eased = share * share * (3 - 2 * share);
    const between = (start, other) => start.map((value, at) => value + (other[at] - value) * eased);
    now = share < 1 ? { x: between(from.x, goal.x), y: between(from.y, goal.y) } : goal;
    setOwnView(between(view, viewWanted()));
    draw();
    if (share < 1) frame = requestAnimationFrame(step);
    else box.ariaBusy = "false";
  });
}

// Of many points, only those in view are drawn. They get their shapes once they are few enough.
function draw() {
  isDue = false;
  const [left, right, low, high] = [across.start, across.end, up.start, up.end];
  const isInView = (place) => now.x[place] >= left && now.x[place] <= right && now.y[place] >= low && now.y[place] <= high;
  const isDrawn = shown.length > MOST_SHAPES ? isInView : () => true;
  const count = shown.reduce((sum, place) => sum + isDrawn(place), 0);
  const size = Math.max(2.5, Math.min(11, 55 / count ** 0.27));
  if (count > MOST_SHAPES) {
    drawDots(groups, now, [left, high, viewNow()[2]], size, Math.max(0.3, Math.sqrt(MOST_SHAPES / count)));
  } else hideDots();
  drawShapes(count > MOST_SHAPES ? [] : groups, isDrawn, size);
  placePins();
}

function drawShapes(styled, isDrawn, size) {
  while (layers.length < styled.length) {
    const source = new Bokeh.ColumnDataSource({ data: { x: [], y: [], alpha: [] } });
    const columns = { x: { field: "x" }, y: { field: "y" }, fill_alpha: { field: "alpha" } };
    const glyph = new Bokeh.Scatter({ ...columns, line_color: null });
    figure.add_glyph(glyph, source);
    layers.push({ source, glyph });
  }
  layers.forEach((layer, number) => {
    const { style, places = [], alpha = [] } = styled[number] ?? {};
    layer.places = places.filter(isDrawn);
    if (style) layer.glyph.setv({ fill_color: style.colour, marker: style.marker, size: size * SIZES[style.marker] });
    if (!layer.places.length && !layer.source.data.x.length) return;
    const [x, y] = [now.x, now.y].map((values) => Float32Array.from(layer.places, (place) => values[place]));
    layer.source.data = { x, y, alpha: alpha.filter((_, at) => isDrawn(places[at])) };
  });
}

// Both ranges change in one move, and a pointer may move several times a frame.
function followView() {
  if (!isPlacing) {
    const [x, y, scale] = viewNow();
    zoomed = [x, y, fittedScale / scale];
    tellZoomed();
  }
  placePins();
  if (isDue || shown.length <= MOST_SHAPES) return;
  isDue = true;
  requestAnimationFrame(() => isDue && draw());
}

// A view is its middle, and how much of the plane a pixel covers.
const viewNow = () => [(across.start + across.end) / 2, (up.start + up.end) / 2, (up.end - up.start) / height()];
const [width, height] = [() => box.clientWidth || 1, () => box.clientHeight || 1];

function setView([x, y, scale]) {
  across.setv({ start: x - (scale * width()) / 2, end: x + (scale * width()) / 2 });
  up.setv({ start: y - (scale * height()) / 2, end: y + (scale * height()) / 2 });
}

function viewFitting() {
  const own = [...pins.values()].map((pinned) => pinned.at).filter((at) => at?.x !== undefined);
  const [[left, right], [low, high]] = ["x", "y"].map((axis) => {
    const values = [...own.map((point) => point[axis]), ...goal[axis]];
    return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  });
  const room = 36; // for the buttons
  const scale = MARGIN * Math.max((right - left) / width(), (high - low) / Math.max(height() - room, 1)) || 0.01;
  return [(left + right) / 2, (low + high) / 2 + (scale * room) / 2, scale];
}

function viewWanted() {
  const fitted = viewFitting();
  fittedScale = fitted[2];
  return zoomed ? [zoomed[0], zoomed[1], fittedScale / zoomed[2]] : fitted;
}

// Sets a view that is the page's doing, and not a move of the user's.
function setOwnView(view) {
  isPlacing = true;
  setView(view);
  isPlacing = false;
}

export function zoomTo(wanted) {
  zoomed = wanted;
  if (goal) setOwnView(viewWanted());
  tellZoomed();
}

// Brings the points of their own, such as a typed sentence's, into view. A zoom that shows them is kept.
export function fit() {
  const isInView = ({ x, y }) => x > across.start && x < across.end && y > up.start && y < up.end;
  const own = [...pins.values()].filter(({ at }) => at?.x !== undefined);
  zoomTo(own.every(({ at }) => isInView(at)) ? zoomed : null);
}

function nudge(right, down, factor) {
  const [x, y, scale] = viewNow();
  setView([x + right * scale, y - down * scale, scale * factor]);
}

// `at` is a place, or a point of its own.
export function pixelOf(at) {
  const { x, y } = typeof at === "number" ? { x: now.x[at], y: now.y[at] } : at;
  return [((x - across.start) / (across.end - across.start)) * width(), ((up.end - y) / (up.end - up.start)) * height()];
}

export function pin(name, at) {
  if (!pins.has(name)) pins.set(name, { node: $("pins").appendChild(el("div", { class: `pin ${name}` })) });
  pins.get(name).at = at === -1 ? null : at;
  placePins();
}

function placePins() {
  for (const { node, at } of pins.values()) {
    node.hidden = at == null;
    if (at != null) [node.style.left, node.style.top] = pixelOf(at).map((value) => `${value}px`);
  }
}

// The place of the point under the pointer, or -1.
export function placeUnder(event) {
  const [[middleX, middleY, scale], edges] = [viewNow(), box.getBoundingClientRect()];
  const x = middleX + (event.clientX - edges.left - edges.width / 2) * scale;
  const y = middleY - (event.clientY - edges.top - edges.height / 2) * scale;
  let [best, least] = [-1, (REACH_PX * scale) ** 2];
  for (const place of shown) {
    const distance = (now.x[place] - x) ** 2 + (now.y[place] - y) ** 2;
    if (distance < least) [best, least] = [place, distance];
  }
  return best;
}

export function onCircled(handle) {
  figure.on_event("selectiongeometry", ({ geometry, final }) => {
    const { point_in_poly } = Bokeh.require("core/hittest");
    if (final) handle(shown.filter((place) => point_in_poly(now.x[place], now.y[place], geometry.x, geometry.y)));
  });
}

for (const range of [across, up]) range.change.connect(followView);
new ResizeObserver(() => zoomTo(zoomed)).observe(box);

for (const [id, tool] of [["tool-select", lasso], ["tool-move", pan]]) {
  $(id).addEventListener("click", () => {
    tool.active = true;
    for (const other of ["tool-select", "tool-move"]) $(other).ariaPressed = String(other === id);
  });
}
const KEYS = {
  ArrowLeft: () => nudge(-40, 0, 1),
  ArrowRight: () => nudge(40, 0, 1),
  ArrowUp: () => nudge(0, -40, 1),
  ArrowDown: () => nudge(0, 40, 1),
  "+": () => nudge(0, 0, 1 / 1.5),
  "-": () => nudge(0, 0, 1.5),
  0: () => zoomTo(null),
};
for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["zoom-fit", "0"]]) $(id).addEventListener("click", KEYS[key]);
box.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
