// Shows whatever the address says. If that fails or is cancelled, the address goes back to what is shown.

import { addressOf, viewOf } from "./address.js";
import { call, hush, run } from "./calls.js";
import { $, fill } from "./dom.js";
import { showControls, showMap, stopPlaying } from "./map.js";
import "./search.js";
import { showStart } from "./start.js";
import { state } from "./state.js";

let [showing, lastTerms] = [new AbortController(), ""];

function toStart(signal) {
  [$("start").hidden, $("map").hidden, $("add").hidden] = [false, true, true];
  document.title = `${run.corpus}: bertspace`;
  return showStart(signal);
}

async function show() {
  showing.abort();
  const [{ signal }, view] = [(showing = new AbortController()), viewOf(location.hash)];
  if (lastTerms !== (lastTerms = JSON.stringify(view.terms))) hush();
  $("map").ariaBusy = "true";
  try {
    await (view.terms.length ? showMap(view, signal) : toStart(signal));
  } catch (error) {
    if (signal.aborted) return;
    stopPlaying();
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
