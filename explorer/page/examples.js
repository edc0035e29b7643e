// Search by example. The address has the examples in `like` and `unlike`, one to a line: a token, or a typed sentence.

import { addressOf, viewOf, visit } from "./address.js";
import { call, isCancelled, run } from "./calls.js";
import { $, closer, counted, el, fields, fill, options, prose, sentence } from "./dom.js";
import { explain } from "./explain.js";

const [STEP, MOST_HITS] = [20, 500];
const WORD = /[\p{L}\p{M}\p{N}]+(?:['’-][\p{L}\p{M}\p{N}]+)*/gu;
// `shown` is the search on the page, and `answered` the last that succeeded. `marks` says of some hits' tokens "like" or "unlike".
let [shown, answered, asking] = [null, {}, new AbortController()];
const marks = new Map();

export const isSearch = (view) => view.like !== undefined && !view.terms.length;

function searchOf(view) {
  const examples = (text) => (text ?? "").split("\n").filter(Boolean).map((line) => (/^[0-9]+$/.test(line) ? Number(line) : line));
  return {
    like: examples(view.like),
    unlike: examples(view.unlike),
    layer: view.layer ?? run.layer,
    top: /^[1-9][0-9]*$/.test(view.top) ? Number(view.top) : STEP,
    other_words: view.other_words === "yes",
    all_words: view.all_words === "yes",
  };
}

export function addressOfSearch({ like = [], unlike = [], layer, top = STEP, other_words, all_words }) {
  return addressOf({
    layer,
    like: like.join("\n"),
    unlike: unlike.join("\n") || null,
    top: top === STEP ? null : top,
    other_words: other_words ? "yes" : null,
    all_words: all_words ? "yes" : null,
  });
}

const field = el("input", {
  id: "example",
  "aria-label": "A sentence with one word in square brackets",
  "aria-describedby": "example-error",
  placeholder: "The economy is finally [healing].",
  maxlength: 2000,
  dir: "auto",
  oninput: () => fill($("example-error")),
});
const tick = (id, name, text) =>
  el("label", {}, el("input", { id, type: "checkbox", onchange: ({ target }) => search({ [name]: target.checked }) }), " ", text);
const onsubmit = (event) => {
  event.preventDefault();
  searchTyped(field.value.trim(), event.submitter?.id === "example-add");
};

fill(
  $("examples"),
  el("h1", {}, "Search by example"),
  el(
    "p",
    {},
    "Type a sentence, and put one word in [square brackets]. You get the uses of any word that the model finds most " +
      "like it, which is a way to collect a metaphor or a construction. You can also start from a use that is open on a map.",
  ),
  el(
    "form",
    { class: "row", autocomplete: "off", onsubmit },
    field,
    el("button", { class: "main" }, "Search"),
    el("button", { id: "example-add", hidden: true }, "Add to the examples"),
  ),
  el("div", { id: "example-error", class: "field-error", role: "alert" }),
  el(
    "div",
    { class: "row controls" },
    el(
      "span",
      {},
      el("label", { for: "example-layer" }, "Layer"),
      explain("layer"),
      " ",
      el("select", { id: "example-layer", onchange: ({ target }) => search({ layer: Number(target.value) }) }),
    ),
    tick("other-words", "other_words", "Leave out the examples' own words"),
    tick("all-words", "all_words", "All words, and not only marked targets"),
  ),
  el("div", { id: "chosen", class: "panel", hidden: true }),
  el("div", { id: "found" }),
);

// Shows the search that an address names.
export async function showExamples(view, signal) {
  shown = searchOf(view);
  fill($("example-error"));
  draw();
  if (!shown.like.length) field.focus();
  else if (await fetched(shown, signal)) draw();
}

export const leaveExamples = () => asking.abort();

// Whether the search has its answer. If it fails, the reason is put below the field.
async function fetched(wanted, signal) {
  const address = addressOfSearch(wanted);
  if (answered.address === address || !wanted.like.length) return true;
  $("found").ariaBusy = "true";
  try {
    answered = { address, ...(await call("search", wanted, { title: "Searching the corpus", signal })) };
    return true;
  } catch (error) {
    if (!isCancelled(error)) fill($("example-error"), prose(error.message));
    return false;
  } finally {
    $("found").ariaBusy = "false";
  }
}

// The address changes only once there is an answer, so that a bad sentence costs neither the examples nor the marks.
async function search(changes) {
  asking.abort();
  const { signal } = (asking = new AbortController());
  const wanted = { ...shown, ...changes };
  fill($("example-error"));
  const succeeded = await fetched(wanted, signal);
  if (succeeded) visit(addressOfSearch(wanted));
  else if (!signal.aborted) drawControls();
  return succeeded;
}

function withMarks() {
  const marked = (kind) => [...marks.keys()].filter((token) => marks.get(token) === kind);
  return { like: [...shown.like, ...marked("like")], unlike: [...shown.unlike, ...marked("unlike")] };
}

async function searchTyped(text, adding) {
  if (!/[[\]]/.test(text)) return askForWord(text, adding);
  const before = adding ? withMarks() : { like: [], unlike: [], top: STEP };
  const succeeded = await search({ ...before, like: [...new Set([...before.like, text])] });
  if (succeeded && field.value.trim() === text) field.value = "";
}

function askForWord(text, adding) {
  const choice = ({ 0: word, index }) => {
    const onclick = () => {
      field.value = `${text.slice(0, index)}[${word}]${text.slice(index + word.length)}`;
      field.focus();
      searchTyped(field.value, adding);
    };
    return el("button", { onclick, dir: "auto" }, word);
  };
  const words = [...text.matchAll(WORD)].map(choice);
  fill($("example-error"), words.length ? el("div", { class: "row" }, "Which word do you mean?", words) : "Type a sentence first.");
}

function drawControls() {
  options($("example-layer"), run.layers.map((layer) => [String(layer), `${layer} of ${run.depth}`]), shown.layer < 0 ? run.layers.at(shown.layer) : shown.layer);
  $("other-words").checked = shown.other_words;
  $("all-words").checked = shown.all_words;
  $("all-words").parentNode.hidden = !shown.all_words && !answered.can_widen;
  $("example-add").hidden = !shown.like.length;
}

function draw() {
  drawControls();
  const isAnswered = answered.address === addressOfSearch(shown);
  $("chosen").hidden = !shown.like.length && !shown.unlike.length;
  fill($("chosen"), exampleList("like", "Like"), exampleList("unlike", "Unlike"));
  if (!isAnswered) return fill($("found"));
  const listed = new Set(answered.hits.map((hit) => hit.token));
  for (const token of marks.keys()) if (!listed.has(token)) marks.delete(token);
  const hasMore = answered.hits.length === shown.top && shown.top < MOST_HITS;
  fill(
    $("found"),
    el(
      "p",
      { class: "quiet" },
      "The most alike come first, by their cosine",
      explain("cosine"),
      ". The best lines are listed even if the corpus has nothing alike, so read them. Mark some as good or bad, and search again. ",
      answered.limits.join(" "),
    ),
    el("ol", { id: "hits" }, answered.hits.map(hitRow)),
    el(
      "div",
      { id: "again-bar", class: "row" },
      el("button", { id: "again", class: "main", onclick: searchAgain }, "Search again"),
      el("span", { id: "marked", class: "quiet", role: "status" }),
      hasMore && el("button", { id: "more", class: "end", onclick: () => search({ top: Math.min(2 * shown.top, MOST_HITS) }) }, "Show more"),
    ),
  );
  drawMarks();
}

async function searchAgain() {
  if (await search(withMarks())) $("chosen").scrollIntoView({ block: "nearest" });
}

function exampleList(kind, title) {
  const item = (example) => {
    const remove = () => search({ [kind]: shown[kind].filter((other) => other !== example) });
    const [, left, word, right] = String(example).match(/^(.*)\[(.*)\](.*)$/) ?? [null, "", "", example];
    const line = typeof example === "number" ? answered.examples?.[example] : { left, word, right };
    return el("li", {}, line ? briefly(line) : el("div", {}, "A use in the corpus"), closer("Remove this example", remove));
  };
  return shown[kind].length > 0 && [el("b", {}, title), el("ul", { id: `${kind}-examples` }, shown[kind].map(item))];
}

// A line with only the words near its use.
export function briefly({ left, word, right }) {
  return sentence({ left: left.replace(/^.+?\s(?=.{50,70}$)/su, "… "), word, right: right.replace(/^(.{50,70})\s.+$/su, "$1 …") });
}

function hitRow(hit) {
  const mark = (kind, text) => {
    const onclick = () => {
      if (marks.get(hit.token) === kind) marks.delete(hit.token);
      else marks.set(hit.token, kind);
      drawMarks();
    };
    return el("button", { "data-mark": kind, onclick }, text);
  };
  const href = addressOf({ terms: [{ kind: "word", text: hit.word }], layer: shown.layer, token: hit.token });
  const facts = fields(hit, el("b", {}, `cosine ${hit.cosine.toFixed(3)}`), el("span", {}, el("a", { href }, "on the map")));
  const buttons = el("div", { class: "marks", role: "group", "aria-label": `This use of ${hit.word} is` }, mark("like", "Good"), mark("unlike", "Bad"));
  return el("li", { "data-token": hit.token }, buttons, el("div", {}, sentence(hit), facts));
}

function drawMarks() {
  for (const button of $("hits").querySelectorAll("[data-mark]")) {
    button.ariaPressed = String(marks.get(Number(button.closest("li").dataset.token)) === button.dataset.mark);
  }
  const good = [...marks.values()].filter((kind) => kind === "like").length;
  $("again").disabled = !marks.size;
  fill($("marked"), marks.size ? `with ${counted(good, "good line")} and ${marks.size - good} bad` : "Mark some lines first.");
}

const link = el("a", { id: "to-examples", href: addressOfSearch({}) }, "Search by example");
link.addEventListener("click", () => (link.href = addressOfSearch({ layer: viewOf(location.hash).layer })));
$("search").after(link);
