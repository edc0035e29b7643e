// One occurrence: its sentence, its nearest uses in the corpus, and what its pseudoword predicts.

import { addressOf, go, viewOf } from "./address.js";
import { run } from "./calls.js";
import { $, closer, el, fields, fill, percent, sentence, table } from "./dom.js";
import { addressOfSearch } from "./examples.js";
import { explain } from "./explain.js";
import { marksOf } from "./lines.js";
import { ask, linesAt, on, state } from "./state.js";

const panel = $("occurrence");
const TWO_LISTS =
  "The first list has the model's guesses from the rest of the sentence. For the second, the pseudoword stands in " +
  "the word's place, and brings along what this use had taken in from the whole sentence. Below them is what to conclude.";
const CONCLUSION =
  "Read which words gain. If they are of one kind, such as places or months, this use holds that kind of meaning. " +
  "If only the hidden word gains, the use remembers its neighbour, which need not be a sense. If the lists are alike, " +
  "the hidden word added little to it. This holds for this sentence only: put into another, a pseudoword seldom " +
  "carries its sense along.";
// `about` is the line that is open. `nearest` has the layer and the lines of its nearest uses, once they are asked for.
let [asking, about, nearest] = [new AbortController(), null, null];

// One question at a time has the lower part of the panel.
function anew(title) {
  asking.abort();
  asking = new AbortController();
  nearest = null;
  return { title, signal: asking.signal };
}

async function showNearest() {
  const { layer } = state.view;
  const how = anew("Searching the corpus");
  const asked = (nearest = { layer, lines: [] });
  fill($("answer"), el("p", { class: "quiet" }, `Searching layer ${layer}…`));
  try {
    asked.lines = await ask("nearest", { place: state.opened, layer }, how);
  } catch (error) {
    if (nearest === asked) forget();
    throw error;
  }
  const item = (line) => {
    const link = line.is_word && el("span", {}, el("a", {}, "on the map"));
    return el("li", { "data-token": line.token }, sentence(line), fields(line, el("b", {}, `cosine ${line.cosine.toFixed(3)}`), link));
  };
  const text = ["The word pieces", explain("word piece"), ` of the whole corpus that are most like this use in layer ${layer}, by cosine`, explain("cosine"), "."];
  fill($("answer"), el("p", { class: "quiet" }, text), el("ol", { id: "nearest" }, asked.lines.map(item)));
  updateLinks();
}

function forget() {
  anew();
  fill($("answer"));
}

// The links keep how the map is shown. They drop the filters, which might hide the use.
function updateLinks() {
  const { terms, layer, projection, colour, sentence } = viewOf(location.hash);
  $("search-from").href = addressOfSearch({ like: [about.token], layer });
  for (const line of nearest?.lines ?? []) {
    const added = state.uses.tokens.includes(line.token) ? [] : [{ kind: "word", text: line.word }];
    const address = addressOf({ terms: [...terms, ...added], layer, projection, colour, sentence, token: line.token });
    $("nearest").querySelector(`[data-token="${line.token}"] a`)?.setAttribute("href", address);
  }
}

async function offerMasks() {
  forget();
  const words = await ask("maskable", { place: state.opened }, anew());
  const options = ["the most telling word", ...words.map((other) => other.word)];
  const choice = el("select", { id: "mask" }, options.map((option) => el("option", {}, option)));
  const onclick = () => showPredictions(words[choice.selectedIndex - 1]?.span ?? null);
  const text = ["What does the model take this use to mean? Hide another word of the sentence, and let the model guess it, with and without a pseudoword", explain("pseudoword"), " for this use."];
  const controls = [el("label", {}, "Hide ", choice), el("button", { id: "predict", class: "main", onclick }, "Predict")];
  const body = words.length ? el("div", { class: "row" }, controls) : el("p", {}, "This sentence has no other word.");
  fill($("answer"), el("p", { class: "quiet" }, text), body, el("div", { id: "predictions" }));
  reveal($("answer"));
}

async function showPredictions(mask) {
  fill($("predictions"));
  const found = await ask("pseudoword", { place: state.opened, mask }, anew("Pseudoword"));
  const column = (title, words) => table([title, "probability"], words.map(([word, share]) => [word, percent(share)]));
  fill(
    $("predictions"),
    el("p", { dir: "auto" }, found.frame),
    el("p", {}, "The word behind the mask is ", el("b", { id: "masked-word", dir: "auto" }, found.masked_word), "."),
    el("p", { class: "quiet" }, TWO_LISTS),
    el("div", { class: "pair" }, column("with the word", found.plain), column("with its pseudoword", found.pseudoword)),
    el("p", { id: "conclusion" }, CONCLUSION),
    found.is_poor && el("p", { class: "warnings" }, "The pseudoword imitates this use poorly, so do not rely on the second list."),
  );
  reveal($("predictions"));
}

// Brings the panel into sight, with this part of it just below its buttons.
function reveal(part) {
  panel.scrollIntoView({ block: "nearest" });
  panel.scrollTop += part.getBoundingClientRect().top - $("opened").previousSibling.getBoundingClientRect().bottom;
}

function close() {
  go({ token: null });
  $("lines").focus({ preventScroll: true });
}

// In a narrow window the panel lies on the lower edge, and the page leaves it just that room.
new ResizeObserver(() => document.documentElement.style.setProperty("--open-use", `${panel.offsetHeight}px`)).observe(panel);

on("drawn", async () => {
  const place = state.opened;
  const [line] = place < 0 ? [] : await linesAt([place]);
  if (place !== state.opened) return;
  panel.hidden = !line;
  if (line !== about) anew();
  if (line && line !== about) {
    const buttons = [
      el("button", { id: "find-nearest", onclick: () => showNearest().then(() => reveal($("answer"))) }, "Nearest in the corpus"),
      run.masked && el("button", { id: "pseudoword", onclick: offerMasks }, "Pseudoword"),
      el("a", { id: "search-from" }, "Search from this use"),
      el("span", { class: "end" }, closer("Close this occurrence", close)),
    ];
    fill(panel, el("div", { class: "row" }, buttons), el("div", { id: "opened" }), el("div", { id: "answer" }));
  }
  about = line;
  if (!line) return;
  fill($("opened"), sentence(line), fields(line, ...marksOf(place)));
  updateLinks();
  if (nearest && nearest.layer !== state.view.layer) await showNearest();
});
