// The start page.

import { addressOf } from "./address.js";
import { call, run } from "./calls.js";
import { $, counted, el, fill, prose, table } from "./dom.js";
import { explain } from "./explain.js";

export async function showStart(signal) {
  const { documents, sentences, pieces } = run.counts;
  const sizes = [counted(documents, "document"), counted(sentences, "sentence"), counted(pieces, "word piece")];
  fill($("run-title"), `${run.model} on ${run.corpus}`);
  fill($("run-facts"), sizes.join(", "), explain("word piece"), ". Stored layers", explain("layer"), `: ${run.layers.join(", ")}.`);
  fill($("warnings"), run.warnings.map((text) => el("li", {}, prose(text))));
  fill($("lists"), (await call("lists", {}, { title: "Reading the lists", signal })).map(list));
}

// A line may break between a command's words, and not at their hyphens.
const unbroken = (command) => command.split(" ").map((word, at) => [at > 0 && " ", el("span", {}, word)]);

function list({ title, about, key, headings, command, damage, rows }) {
  const word = ({ term, view, text, gloss }) => [
    el("a", { href: addressOf({ terms: [term], ...view }), dir: "auto" }, text),
    gloss ? el("span", { class: "quiet gloss", dir: "auto" }, gloss) : null,
  ];
  const section = el("section", {}, el("h2", {}, title), el("p", { class: "quiet" }, about));
  if (damage) {
    section.append(el("p", { class: "warnings" }, prose(damage)));
  } else if (rows.length) {
    const explained = headings.map((text) => (text === "q" ? [text, explain(text)] : text));
    section.append(table(["word", ...explained], rows.map((row) => [word(row), ...row.cells])), el("p", { class: "quiet" }, key));
  } else if (command) {
    section.append(el("p", {}, "Not computed yet. Paste this into a terminal, and reload the page when it has ended:"), el("code", {}, unbroken(command)));
  }
  return section;
}
