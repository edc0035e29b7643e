// The field for a word, and its suggestions.

import { addressOf, go, viewOf, visit } from "./address.js";
import { call, run } from "./calls.js";
import { $, el, fill, number } from "./dom.js";
import { on, state } from "./state.js";

const KINDS_SHOWN = { lemma: "lemma, ", find: "as studied, " };
let [offered, current, asking] = [[], -1, new AbortController()];
let awaited = null; // the term that was chosen, and what the field held then

function offer(terms, at = -1) {
  [offered, current] = [terms, at];
  const items = terms.map((term, place) =>
    el(
      "li",
      {
        id: `suggestion-${place}`,
        role: "option",
        "aria-selected": String(place === at),
        onmousedown: (event) => event.preventDefault(), // which would take the focus, and close the list
        onclick: (event) => choose(term, event.shiftKey),
      },
      el("bdi", {}, term.text),
      el("span", { class: "quiet" }, KINDS_SHOWN[term.kind], term.count ? number(term.count) : "phrase"),
    ),
  );
  fill($("suggestions"), items).hidden = !terms.length;
  $("typed").setAttribute("aria-expanded", terms.length > 0);
  $("typed").setAttribute("aria-activedescendant", at < 0 ? "" : `suggestion-${at}`);
}

function close() {
  asking.abort();
  offer([]);
}

function choose({ kind, text }, adding) {
  if (!text) return $("typed").focus();
  close();
  awaited = { text, typed: $("typed").value };
  const { terms, layer, projection } = viewOf(location.hash);
  if (adding) go({ terms: [...terms, { kind, text }], colour: null });
  else visit(addressOf({ terms: [{ kind, text }], layer, projection }));
}

const typed = () => offered[current] ?? { kind: run.kind, text: $("typed").value.trim() };

$("typed").addEventListener("input", async () => {
  asking.abort();
  asking = new AbortController();
  offer(offered);
  offer(await call("suggest", { typed: $("typed").value }, { signal: asking.signal }));
});

$("typed").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (step) offer(offered, Math.max(-1, Math.min(current + step, offered.length - 1)));
  else if (event.key === "Enter") choose(typed(), event.shiftKey);
  else if (event.key === "Escape") close();
  else return;
  event.preventDefault();
});

// The field is cleared only once its word is on the map, so that a misspelt one can be corrected.
on("drawn", () => {
  if (!state.view.terms.some(({ text }) => text === awaited?.text)) return;
  if ($("typed").value === awaited.typed) $("typed").value = "";
  awaited = null;
});

$("typed").addEventListener("blur", close);
$("add").addEventListener("click", () => choose(typed(), true));
$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  choose(typed(), false);
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  $("typed").focus();
});
