// Explains a technical term where it is met: `explain("cosine")` is a small button that opens a note beside itself.

import { el, fill } from "./dom.js";

// Each note stands alone, since a reader may open any of them first.
const MEANINGS = {
  layer:
    "The model reads a sentence in steps, called layers, and describes every word anew in each. Layer 0 knows only " +
    "the word and its place. Later layers take in more of the sentence, and senses usually part best about three " +
    "quarters of the way up.",
  "word piece":
    "The model knows a fixed list of common words, and cuts any other word into pieces, such as “her” and “##on” " +
    "for “heron”. The ## marks a piece that continues a word.",
  cosine:
    "How alike the model finds two uses: 1 if it treats them just the same, and near 0 if they have nothing in " +
    "common. No value marks “the same sense”, so use it to rank lines, and then read them.",
  q:
    "When thousands of words are compared, some differ by mere chance. Of the words whose q is 0.05 or less, about " +
    "one in 20 is such a false alarm. A small q says that a difference is real, and not that it is large.",
  pseudoword:
    "An invented word, fitted so that the model reads it as it reads this one use, even when another word of the " +
    "sentence is hidden. What the model then guesses for the hidden word shows what it had taken into this use.",
};
const GAP_PX = 8;

const note = document.body.appendChild(el("div", { id: "explanation", popover: "auto", role: "status" }));
let opener = null;

// A term whose meaning depends on what is shown comes with a function that says it.
export function explain(term, meaning = () => MEANINGS[term]) {
  const button = el("button", { type: "button", class: "explain", "aria-label": `What is meant by “${term}”?` }, "?");
  button.popoverTargetElement = note;
  button.addEventListener("click", (event) => {
    event.preventDefault();
    if (opener === button && note.matches(":popover-open")) return note.hidePopover();
    opener = button;
    note.showPopover();
    fill(note, el("b", {}, term), ". ", meaning());
    placeNote();
  });
  button.addEventListener("blur", () => opener === button && !note.matches(":hover") && note.hidePopover());
  return button;
}

// Below its button, or above it where the window ends.
function placeNote() {
  const { left, top, bottom } = opener.getBoundingClientRect();
  const fitsBelow = bottom + note.offsetHeight + 2 * GAP_PX < innerHeight;
  const furthest = document.documentElement.clientWidth - note.offsetWidth - GAP_PX;
  note.style.left = `${Math.max(GAP_PX, Math.min(left, furthest))}px`;
  note.style.top = `${fitsBelow ? bottom + GAP_PX : Math.max(0, top - note.offsetHeight - GAP_PX)}px`;
}

for (const name of ["scroll", "resize"]) addEventListener(name, () => note.matches(":popover-open") && placeNote(), { capture: true });
addEventListener("hashchange", () => note.hidePopover());
