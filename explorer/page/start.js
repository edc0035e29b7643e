// The start page.

import { addressOf } from "./address.js";
import { call, run } from "./calls.js";
import { $, counted, el, fill, prose, table } from "./dom.js";

export async function showStart(signal) {
  const { documents, sentences, pieces } = run.counts;
  const sizes = [counted(documents, "document"), counted(sentences, "sentence"), counted(pieces, "token")];
  fill($("run-title"), `${run.model} on ${run.corpus}`);
  fill($("run-facts"), `${sizes.join(", ")}. Stored layers: ${run.layers.join(", ")}.`);
  fill($("warnings"), run.warnings.map((text) => el("li", {}, prose(text))));
  fill($("lists"), (await call("lists", {}, { title: "Reading the lists", signal })).map(list));
}

function list({ title, about, headings, command, damage, rows }) {
  const link = (row) => el("a", { href: addressOf({ terms: [row.term], ...row.view }), dir: "auto" }, row.text);
  const body = damage
    ? el("p", { class: "warnings" }, prose(damage))
    : rows.length
      ? table(["word", ...headings], rows.map((row) => [link(row), ...row.cells]))
      : [el("p", {}, "Not computed yet. Run this in a terminal, and reload the page:"), el("code", {}, command)];
  return el("section", {}, el("h2", {}, title), el("p", { class: "quiet" }, about), body);
}
