// A sentence of the user's own, as a star on the map.

import { go } from "./address.js";
import { $, closer, el, fill } from "./dom.js";
import * as plot from "./plot.js";
import { ask, on, state } from "./state.js";

const PAIRED = " It was read alone and most of the corpus in pairs, which by itself moves a word a little.";
let [asking, placed] = [new AbortController(), {}];

$("own").addEventListener("submit", (event) => {
  event.preventDefault();
  placed = {};
  go({ sentence: $("own-sentence").value.trim() || null });
});

on("drawn", async () => {
  const { points, view } = state;
  const { sentence, layer, projection } = view;
  if (placed.points === points && placed.sentence === sentence) return;
  if (sentence !== placed.sentence) $("own-sentence").value = sentence ?? "";
  placed = { points, sentence };
  asking.abort();
  asking = new AbortController();
  plot.pin("own", null);
  if (!sentence) return fill($("own-placed"));
  const how = { title: "Reading your sentence", signal: asking.signal, quiet: true };
  const found = await ask("place", { sentence, layer, method: projection }, how);
  const remove = closer("Take your sentence off the map", () => go({ sentence: null }));
  fill($("own-placed"), "★ ", found.left, el("mark", {}, found.word), found.right, remove, found.paired && PAIRED);
  plot.pin("own", found);
  plot.fit();
});
