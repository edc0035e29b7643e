// Shows whatever the address says. If that fails or is cancelled, the address goes back to what is shown.

import { addressOf, viewOf } from "./address.js";
import { call, hush, run } from "./calls.js";
import { $, fill } from "./dom.js";
import { isSearch, leaveExamples, showExamples } from "./examples.js";
import { explain } from "./explain.js";
import { showControls, showMap, stopPlaying } from "./map.js";
import "./search.js";
import { showStart } from "./start.js";
import { state } from "./state.js";

let [showing, lastTerms, lastSearch] = [new AbortController(), "", "#"];

document.querySelector("label[for=layer]").after(explain("layer"));

function toStart(signal) {
  showOnly("start");
  document.title = `${run.corpus}: bertspace`;
  return showStart(signal);
}

function toExamples(view, signal) {
  showOnly("examples");
  lastSearch = location.hash;
  document.title = "Search by example: bertspace";
  return showExamples(view, signal);
}

async function toMap(view, signal) {
  await showMap(view, signal);
  $("examples").hidden = true;
}

function showOnly(shown) {
  for (const id of ["start", "map", "add", "examples"]) $(id).hidden = id !== shown;
}

async function show() {
  showing.abort();
  leaveExamples();
  const [{ signal }, view] = [(showing = new AbortController()), viewOf(location.hash)];
  if (lastTerms !== (lastTerms = JSON.stringify(view.terms))) hush();
  $("map").ariaBusy = "true";
  try {
    if (isSearch(view)) await toExamples(view, signal);
    else if (view.terms.length) await toMap(view, signal);
    else await toStart(signal);
  } catch (error) {
    if (signal.aborted) return;
    stopPlaying();
    if (!$("examples").hidden) {
      history.replaceState(null, "", lastSearch);
      throw error;
    }
    history.replaceState(null, "", addressOf($("map").hidden ? {} : state.view));
    lastTerms = JSON.stringify(viewOf(location.hash).terms);
    if (!$("map").hidden) showControls();
    else if (view.terms.length) toStart(signal);
    throw error;
  } finally {
    if (!signal.aborted) $("map").ariaBusy = "false";
  }
}

(async () => {
  Object.assign(run, await call("overview"));
  fill($("run"), `${run.model} on ${run.corpus}`);
  // The command's words are opened, unless the address names a view or the start page.
  if (run.terms.length && !location.href.includes("#")) history.replaceState(null, "", addressOf({ terms: run.terms }));
  addEventListener("hashchange", show);
  await show();
})();
