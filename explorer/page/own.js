// A sentence of the user's own: its star on the map, and the lines that are nearest to it.

import { go } from "./address.js";
import { isCancelled } from "./calls.js";
import { $, closer, el, fill, prose } from "./dom.js";
import { briefly } from "./examples.js";
import { explain } from "./explain.js";
import * as plot from "./plot.js";
import { ask, linesAt, on, state } from "./state.js";

const PAIRED = "The model read this alone, and most other sentences in pairs, which shifts a word a little.";
const UNLIKE =
  "Your use is unlike all those on the map, so the star's place says little. The corpus may lack this sense, or this way of writing.";
const TOO_FEW = "The word has too few uses to tell whether yours is unusual.";
let [asking, placed] = [new AbortController(), {}];

const error = el("div", { id: "own-error", class: "field-error", role: "alert" });
const nearness = el("div", { id: "own-nearness" });
$("own").after(error);
$("own-placed").after(nearness);
$("own-sentence").setAttribute("aria-describedby", error.id);
$("own-sentence").addEventListener("input", () => fill(error));

$("own").addEventListener("submit", (event) => {
  event.preventDefault();
  placed = {};
  go({ sentence: $("own-sentence").value.trim() || null });
});

function nearLine(line, [place, cosine]) {
  const onclick = () => go({ token: line.token, ...(!state.shown.includes(place) && { filters: new Map() }) });
  return el("li", { "data-token": line.token }, el("button", { title: "Open this use", onclick }, el("b", {}, cosine.toFixed(2)), briefly(line)));
}

function showPlaced(found, lines) {
  const remove = closer("Take your sentence off the map", () => go({ sentence: null }));
  fill($("own-placed"), "★ ", found.left, el("mark", {}, found.word), found.right, remove, found.paired && PAIRED);
  const scale = found.usual === null ? TOO_FEW : `The word's own uses typically have a neighbour at ${found.usual.toFixed(2)}.`;
  fill(
    nearness,
    found.is_unlike && el("p", { id: "own-unlike", class: "warnings", role: "status" }, UNLIKE),
    el("p", { class: "quiet" }, "The nearest lines, by cosine", explain("cosine"), ". ", scale),
    el("ol", {}, lines.map((line, at) => nearLine(line, found.nearest[at]))),
  );
}

on("drawn", async () => {
  const { points, view } = state;
  const { sentence, layer, projection } = view;
  if (placed.points === points && placed.sentence === sentence) return;
  const isNew = sentence !== placed.sentence;
  if (isNew) $("own-sentence").value = sentence ?? "";
  placed = { points, sentence };
  asking.abort();
  const { signal } = (asking = new AbortController());
  const clear = () => [error, nearness, $("own-placed")].forEach((part) => fill(part));
  plot.pin("own", null);
  // In another layer the old lines keep their room, so that the map does not change its size at every step.
  if (isNew) clear();
  nearness.ariaBusy = String(Boolean(sentence));
  if (!sentence) return;
  try {
    const how = { title: "Reading your sentence", signal, quiet: true };
    const found = await ask("place", { sentence, layer, method: projection }, how);
    const lines = await linesAt(found.nearest.map(([place]) => place));
    signal.throwIfAborted();
    fill(error);
    showPlaced(found, lines);
    plot.pin("own", found);
    plot.fit();
    if (isNew) nearness.scrollIntoView({ block: "nearest" });
  } catch (failure) {
    if (signal.aborted) return;
    clear();
    if (!isCancelled(failure)) fill(error, prose(failure.message));
  }
  nearness.ariaBusy = "false";
});
