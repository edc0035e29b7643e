// Giving labels, spreading them, and undoing. The server saves each change before it answers.

import { go } from "./address.js";
import { call, hush, run, say } from "./calls.js";
import { $, el, fill, number, percent, prose } from "./dom.js";
import { ask, facetFor, on, state, tell } from "./state.js";

const [POLL_MS, MOST_STORED] = [1500, 2_000_000];
// This tab's own changes, the latest last. They outlast a reload, unless the browser denies storage to a notebook's frame.
const storage = (() => {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
})();
const key = () => `undo ${run.stamp}`;
let steps = null;

const targets = () => (state.selected.size ? [...state.selected] : state.opened >= 0 ? [state.opened] : []);
const byLabel = () => ({ colour: facetFor("label").name });

function remember() {
  let kept = steps;
  while (JSON.stringify(kept).length > MOST_STORED) kept = kept.slice(1);
  storage?.setItem(key(), JSON.stringify(kept));
}

async function refresh(changes = () => ({})) {
  const { uses } = state;
  const marks = await ask("marks", {}, { quiet: true });
  if (uses !== state.uses) return;
  state.marks = marks;
  go(changes(marks));
}

async function give(label) {
  hush();
  const changes = await ask("label", { places: targets(), label });
  if (changes.length) steps.push(changes);
  remember();
  tell("circled", []);
  await refresh(byLabel);
}

async function undo() {
  const changes = steps.pop();
  if (!changes) return;
  await call("undo", { changes }).catch((error) => {
    steps.push(changes);
    throw error;
  });
  remember();
  await refresh();
}

function stateText(count) {
  const { sources, accuracy, trouble, updating } = state.marks;
  const [given, spread] = ["given", "spread"].map((kind) => sources.filter((one) => one === kind).length);
  if (!given && !spread) return count ? "Type a label, and press Enter." : "To label uses, circle their points or tick their sentences.";
  const tests = accuracy
    .filter((one) => one.accuracy !== null)
    .map(({ word, tested, accuracy: share, baseline }) => {
      const whose = accuracy.length > 1 ? ` of “${word}”` : "";
      return `With ${number(tested)} of your labels${whose} hidden in turn, the model gets ${percent(share)} right; always guessing the commonest gets ${percent(baseline)}.`;
    });
  const where = spread && accuracy.length ? ` in layer ${accuracy[0].layer}` : "";
  const counts = `Saved: ${number(given)} given by you, ${number(spread)} spread by the model${where}.`;
  return [counts, ...(updating ? ["Updating the tables…"] : tests), trouble].filter(Boolean).join(" ");
}

function update() {
  const places = targets();
  steps ??= JSON.parse(storage?.getItem(key()) ?? "[]");
  fill($("give"), places.length ? `Label ${number(places.length)}` : "Label").disabled = !places.length;
  $("unlabel").disabled = !places.some((place) => state.marks.sources[place] === "given");
  $("spread").disabled = !state.marks.sources.includes("given");
  $("undo").disabled = !steps.length;
  const text = stateText(places.length);
  if ($("label-state").dataset.text !== text) fill($("label-state"), prose(text)).dataset.text = text;
  const known = facetFor("label").values.filter((one) => one !== "(none)");
  if (known.join("\n") !== [...$("known-labels").children].map((one) => one.value).join("\n")) {
    fill($("known-labels"), known.map((value) => el("option", { value })));
  }
}

$("label-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!$("label").value.trim()) return $("label").focus();
  await give($("label").value);
  $("label").select();
});
$("unlabel").addEventListener("click", () => give(""));
$("undo").addEventListener("click", undo);
$("spread").addEventListener("click", async () => {
  hush();
  await call("spread", {}, { title: "Spreading the labels", quiet: true });
  $("order").value = "doubt";
  await refresh(byLabel);
});
$("cluster").addEventListener("click", async () => {
  hush();
  const layer = run.layers[$("layer").value];
  const said = await ask("cluster", { layer }, { title: "Finding clusters", quiet: true });
  await refresh((marks) => ({ colour: marks.facets.find((one) => one.layer === layer).name }));
  if (said.length) say(said.join(" "));
});
addEventListener("keydown", (event) => {
  const isUndo = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (isUndo && !$("map").hidden && !event.target.matches("input:not([type])")) undo();
});
on("selected", update);
on("drawn", update);

// Another tab, or a command, may have changed the labels. A server that is away may come back.
(async function watch() {
  try {
    const isIdle = !document.hidden && !$("map").hidden && $("map").ariaBusy !== "true";
    if (isIdle && (await call("version")) !== state.marks.version && $("map").ariaBusy !== "true") await refresh();
  } catch (error) {
    // Of any other trouble, the user's next action tells.
    if (error.message.endsWith("Reload it.")) say(error.message, "error");
  }
  setTimeout(watch, POLL_MS);
})();
