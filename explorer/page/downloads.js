// The selection as CSV, and the map as a picture. The library makes both.

import { $, el } from "./dom.js";
import { describeFilters } from "./filters.js";
import { ask, shownClusters, state } from "./state.js";

async function download(format) {
  const { terms, layer, projection } = state.view;
  const chosen = format === "csv" && state.selected.size;
  const given = { places: chosen ? [...state.selected].sort((a, b) => a - b) : state.shown, layer, method: projection };
  const how = { title: `Making the ${format.toUpperCase()}` };
  const encoded = await (format === "csv"
    ? ask("csv", { ...given, cluster_layer: shownClusters()?.layer }, how)
    : ask("picture", { ...given, colour: state.colour.name, format, filters: describeFilters() }, how));
  const href = URL.createObjectURL(new Blob([Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0))]));
  const words = terms.map((term) => term.text).join("_").replace(/[^\p{L}\p{M}\p{N}]+/gu, "_").slice(0, 60);
  el("a", { href, download: `${words}_layer_${layer}_${projection}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

for (const format of ["csv", "svg", "png"]) $(format).addEventListener("click", () => download(format));
