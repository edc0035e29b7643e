// The panel in which labels are given, spread, renamed and undone. The server saves each change before it answers.

import { addressOf, go, viewOf } from "./address.js";
import { call, hush, run, say } from "./calls.js";
import { $, counted, el, fill, number, options, percent, prose } from "./dom.js";
import { ask, facetFor, linesAt, on, select, state, tell } from "./state.js";
import { addStep, nextStep, turnStep } from "./steps.js";

const [POLL_MS, EXCERPT_CHARACTERS] = [1500, 30];
let lastGiven = "";
let queue = Promise.resolve();

// The uses that Label, Confirm and Remove act on: those that are ticked, or else the one that is open.
const targets = () => (state.selected.size ? [...state.selected] : state.opened >= 0 ? [state.opened] : []);
const guessesAmong = (places) => places.filter((place) => state.marks.sources[place] === "spread");
const guesses = (count) => `${number(count)} ${count === 1 ? "guess" : "guesses"}`;
const knownLabels = () => facetFor("label").values.filter((label) => label !== "(none)");
const byLabel = () => ({ colour: facetFor("label").name });
const report = (...parts) => fill($("label-done"), parts);

async function refresh(changes = () => ({})) {
  const { uses } = state;
  const marks = await ask("marks", {}, { quiet: true });
  if (uses !== state.uses) return;
  Object.assign(state, { marks, isEdited: true });
  go(changes(marks));
}

// Shows what was changed elsewhere, or by the tables. It gives way to whatever the user does, and is tried again.
async function refreshQuietly() {
  const before = state.marks;
  const marks = await ask("marks", {}, { quiet: true });
  if (state.marks !== before || $("map").ariaBusy === "true" || $("map").matches(":active")) return;
  state.marks = marks;
  go({});
}

// Changes are made in the order in which they were asked for, however fast the keys are pressed.
function inTurn(work) {
  const done = queue.then(work);
  queue = done.catch(() => {});
  return done;
}

// Makes a change, remembers it for Undo, and says what it did.
async function edit(name, given = {}, ifNothing = "Nothing changed.") {
  const { terms } = state.view;
  hush();
  const made = await inTurn(async () => {
    const answer = await call(name, { terms, ...given });
    if (answer.number !== null) addStep(answer);
    return answer;
  });
  report(made.number === null ? ifNothing : `You ${made.what}.`);
  return made;
}

async function editTargets(name, given) {
  // A use that was open beside the ticked ones is closed, or the next Enter would label it.
  const closing = state.selected.size && !state.selected.has(state.opened) ? { token: null } : {};
  const ticked = state.selected;
  const made = await edit(name, { places: targets(), ...given });
  // What was ticked while the change was being saved stays ticked.
  const later = state.selected.difference(ticked);
  if (later.size) select(later);
  else tell("circled", []);
  await refresh(() => ({ ...byLabel(), ...closing }));
  return made;
}

async function give(label) {
  const { uses } = state;
  lastGiven = label;
  const read = state.selected.size ? [...state.picked] : targets();
  const { number: changed, guesses: left } = await editTargets("label", { label, read });
  if (!left.length || uses !== state.uses) return;
  const onclick = () => editTargets("label", { label, places: left, read: left });
  report(
    changed !== null && `${$("label-done").textContent} `,
    `The selection had ${guesses(left.length)} of the model's, which did not become yours. `,
    el("button", { id: "label-guesses", onclick }, `I have read them: label ${number(left.length)} too`),
  );
}

const awaitTables = (title, changes) => call("catch_up", {}, { title, quiet: true }).finally(() => refresh(changes));

async function takeStep(direction) {
  const { uses } = state;
  await inTurn(async () => {
    if (uses !== state.uses) return;
    const step = nextStep(direction);
    if (!step) return report(`This tab has nothing to ${direction} for the words on this map.`);
    hush();
    const made = await call("undo", { number: step.number });
    turnStep(direction, step, made.number);
    const verb = made.number === null ? `Could not ${direction}` : direction === "undo" ? "Undone" : "Redone";
    report(`${verb}: you ${step.what}.`);
  });
  await refresh();
}

// A link to the same view, with only the uses whose labels have this source.
function sourceLink(source, text) {
  const view = () => {
    const current = viewOf(location.hash);
    return { ...current, filters: current.filters.set(facetFor("label_source").name, { only: [source] }) };
  };
  const onclick = (event) => {
    event.preventDefault();
    go({ filters: view().filters });
  };
  return el("a", { href: addressOf(view()), title: "Show only these", onclick }, text);
}

function accuracyText() {
  const { accuracy } = state.marks;
  const tests = accuracy
    .filter((test) => test.accuracy !== null)
    .map(({ word, tested, accuracy: share, baseline }) => {
      const whose = accuracy.length > 1 ? ` of “${word}”` : "";
      return `With ${number(tested)} of your labels${whose} hidden in turn, the model gets ${percent(share)} right; always guessing the commonest gets ${percent(baseline)}.`;
    });
  return tests.join(" ");
}

function showState() {
  const { sources, accuracy, trouble, updating } = state.marks;
  const [given, spread] = ["given", "spread"].map((kind) => sources.filter((source) => source === kind).length);
  const layers = [...new Set(accuracy.map((test) => test.layer))];
  const counts = given + spread > 0 && [
    "Saved: ",
    sourceLink("given", `${number(given)} given by you`),
    ", ",
    sourceLink("spread", `${number(spread)} spread by the model`),
    spread && layers.length === 1 ? ` in layer ${layers[0]}. ` : ". ",
    trouble ? "" : updating ? "Updating the tables…" : accuracyText(),
  ];
  // The accuracy will be back in a moment, and its room is kept.
  const { height } = $("label-state").getBoundingClientRect();
  $("label-state").style.minHeight = updating && height ? `${height}px` : "";
  // A screen reader reads this out whenever it is filled.
  const line = el("span", {}, counts, trouble && prose(trouble));
  if (line.textContent !== $("label-state").textContent) fill($("label-state"), line.textContent ? line : null);
}

async function showTargets() {
  const { selected, opened } = state;
  const line = $("label-targets");
  line.classList.toggle("aimed", targets().length > 0);
  if (selected.size) {
    const unread = guessesAmong([...selected.difference(state.picked)]).length;
    const butOpen = opened >= 0 && !selected.has(opened) && ", and not the one that is open";
    const butGuesses = unread > 0 && ` A typed label passes over ${guesses(unread)}.`;
    return fill(line, "For the ", el("b", {}, counted(selected.size, "ticked use")), butOpen, ".", butGuesses);
  }
  if (opened < 0) return fill(line, "To label uses, circle their points or tick their sentences.");
  fill(line, "For the ", el("b", {}, "open use"));
  const [{ left, word, right }] = await linesAt([opened]);
  if (opened !== state.opened || state.selected.size) return;
  const before = left.length > EXCERPT_CHARACTERS ? left.slice(-EXCERPT_CHARACTERS).replace(/^\S*\s/, "… ") : left;
  fill(line, "For the ", el("b", {}, "open use"), ": ", el("bdi", {}, before, el("mark", {}, word), right));
}

function showRenaming() {
  const known = knownLabels();
  const chosen = known.includes($("old-label").value) ? $("old-label").value : known[0];
  const wanted = $("new-label").value.trim();
  options($("old-label"), known.map((label) => [label, label]), chosen);
  fill($("rename"), wanted !== chosen && known.includes(wanted) ? "Merge" : "Rename");
  $("renaming").disabled = !known.length;
  if (!known.length) openRenaming(false);
}

function openRenaming(isOpen) {
  $("rename-form").hidden = !isOpen;
  $("renaming").ariaExpanded = String(isOpen);
  if (isOpen) $("new-label").focus();
}

function update() {
  const places = targets();
  const guessed = guessesAmong(places).length;
  const giving = state.selected.size ? `Label ${number(places.length)} ticked` : places.length ? "Label the open use" : "Label";
  fill($("give"), giving).disabled = !places.length;
  fill($("confirm"), guessed ? `Confirm ${guesses(guessed)}` : "Confirm").disabled = !guessed;
  $("unlabel").disabled = !places.some((place) => state.marks.sources[place]);
  $("spread").disabled = !state.marks.sources.some(Boolean);
  for (const [direction, keys] of [["undo", "Ctrl+Z"], ["redo", "Ctrl+Shift+Z"]]) {
    const step = nextStep(direction);
    Object.assign($(direction), { disabled: !step, title: step ? `${keys}: you ${step.what}` : keys });
  }
  const known = knownLabels();
  if (known.join("\n") !== [...$("known-labels").children].map((option) => option.value).join("\n")) {
    fill($("known-labels"), known.map((value) => el("option", { value })));
  }
  showState();
  showRenaming();
  showTargets();
}

$("label-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!$("label").value.trim()) return $("label").focus();
  $("label").select();
  await give($("label").value);
});
$("confirm").addEventListener("click", () => {
  const { values, codes } = facetFor("label");
  const places = guessesAmong(targets());
  return editTargets("confirm", { places, shown: places.map((place) => values[codes[place]]) });
});
$("unlabel").addEventListener("click", () => editTargets("remove"));
for (const direction of ["undo", "redo"]) $(direction).addEventListener("click", () => takeStep(direction));
$("spread").addEventListener("click", async () => {
  await edit("spread", {}, "These labels are spread already, and are spread again after each change.");
  await awaitTables("Spreading the labels", () => {
    tell("spread");
    return byLabel();
  });
});
$("renaming").addEventListener("click", () => openRenaming($("rename-form").hidden));
$("rename-form").addEventListener("input", showRenaming);
$("rename-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const old = $("old-label").value;
  const { label } = await edit("rename", { old, new: $("new-label").value });
  $("new-label").value = "";
  openRenaming(false);
  $("renaming").focus();
  // A filter that names the label follows it.
  const { filters } = viewOf(location.hash);
  const rules = filters.get(facetFor("label").name) ?? {};
  for (const rule of ["only", "not"]) rules[rule] &&= rules[rule].map((value) => (value === old ? label : value));
  await awaitTables("Renaming", () => ({ filters, ...byLabel() }));
});
$("cluster").addEventListener("click", async () => {
  hush();
  const layer = run.layers[$("layer").value];
  const said = await ask("cluster", { layer }, { title: "Finding clusters", quiet: true });
  await refresh((marks) => ({ colour: marks.facets.find((facet) => facet.layer === layer).name }));
  if (said.length) say(said.join(" "));
});

// In a box of text these keys undo typing. In the label box they do so only while it has a label that is not given yet.
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.altKey || $("map").hidden) return;
  if (key !== "z" && !(key === "y" && event.ctrlKey)) return;
  const isTyping = event.target === $("label") ? !["", lastGiven].includes($("label").value) : event.target.matches("input:not([type]), [type=number]");
  if (isTyping) return;
  event.preventDefault();
  takeStep(key === "y" || event.shiftKey ? "redo" : "undo");
});
on("selected", update);
on("drawn", ({ isNew }) => {
  if (isNew) {
    report();
    openRenaming(false);
  }
  update();
});

// Another tab, or a command, may have changed the labels. A server that is away may come back.
(async function watch() {
  try {
    const isIdle = !document.hidden && !$("map").hidden && $("map").ariaBusy !== "true";
    if (isIdle && (await call("version")) !== state.marks.version && $("map").ariaBusy !== "true") await refreshQuietly();
  } catch (error) {
    // Of any other trouble, the user's next action tells.
    if (error.message.endsWith("Reload it.")) say(error.message, "error");
  }
  setTimeout(watch, POLL_MS);
})();
