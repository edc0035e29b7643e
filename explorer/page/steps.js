// This tab's changes to the labels, for Undo and Redo. A step has its `number` in the labels' history, says `what` it
// did, and names the `terms` whose labels it changed.

import { state } from "./state.js";

const MOST_STEPS = 1000;
// The steps outlast a reload, unless the browser denies storage to a notebook's frame.
const storage = (() => {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
})();
let kept = JSON.parse(storage?.getItem("label steps") ?? "{}");

// After a restart the server may have another run, in whose history the same numbers mean other changes.
function stacks() {
  const { session } = state.marks;
  if (kept.session !== session) kept = { session, undo: [], redo: [] };
  return kept;
}

const save = () => storage?.setItem("label steps", JSON.stringify(kept));
const isAmong = (terms) => (term) => terms.some(({ kind, text }) => kind === term.kind && text === term.text);

// The step that "undo" or "redo" would take: the latest that changed no word but those on the map.
export const nextStep = (direction) => stacks()[direction].findLast((step) => step.terms.every(isAmong(state.view.terms)));

export function addStep({ number, what, terms }) {
  const { undo, redo } = stacks();
  kept.undo = [...undo, { number, what, terms }].slice(-MOST_STEPS);
  kept.redo = redo.filter((step) => !step.terms.some(isAmong(terms)));
  save();
}

// Moves a step that was taken to the other stack. `number` is that of its reversal, or null if nothing changed.
export function turnStep(direction, step, number) {
  kept[direction] = stacks()[direction].filter((other) => other !== step);
  if (number !== null) kept[direction === "undo" ? "redo" : "undo"].push({ ...step, number });
  save();
}
