// Asks the server, and shows what it is doing, what it has to say, and what went wrong.

import { $, closer, el, fill, prose } from "./dom.js";

const SHOWN_AFTER_MS = 400;
export const run = {};

export const isCancelled = (error) => error.name === "AbortError";

// With a `title`, a slow call shows its progress and can be cancelled. `signal` cancels it too.
export async function call(name, given = {}, { title, signal, quiet } = {}) {
  const own = new AbortController();
  const job = title && showJob(title, () => own.abort());
  try {
    const response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ stamp: run.stamp, arguments: given }),
      signal: signal ? AbortSignal.any([signal, own.signal]) : own.signal,
    });
    if (response.status === 413) throw new Error("That is more than the 16 MB that one request may hold.");
    if (!response.ok) throw new Error(await response.text());
    for await (const line of linesOf(response)) {
      if ("error" in line) throw new Error(line.error);
      if ("result" in line) {
        signal?.throwIfAborted();
        if (!quiet) line.notes.forEach((text) => say(text));
        return line.result;
      }
      if (job && line.step) job.reach(...line.step);
    }
    throw new TypeError("The answer broke off.");
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new Error("The server does not answer. Start it again with `bertspace explore RUN`. Saved labels are kept.");
  } finally {
    job?.end();
  }
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let begun = "", part; !(part = await reader.read()).done; ) {
    const lines = part.value.split("\n");
    lines[0] = begun + lines[0];
    begun = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function showJob(title, cancel) {
  const text = el("span", {}, `${title}…`);
  const bar = el("progress", { "aria-label": title });
  const notice = el("div", { class: "notice" }, text, bar, el("button", { onclick: cancel }, "Cancel"));
  notice.cancel = cancel;
  const timer = setTimeout(() => $("jobs").append(notice), SHOWN_AFTER_MS);
  return {
    reach(step, share) {
      if (text.textContent !== `${title}: ${step}…`) text.textContent = `${title}: ${step}…`;
      if (share) bar.value = share;
      else bar.removeAttribute("value");
    },
    end() {
      clearTimeout(timer);
      notice.remove();
    },
  };
}

export function say(text, kind = "") {
  const body = el("span", {}, prose(text));
  if ([...$("messages").children].some((shown) => shown.firstChild.textContent === body.textContent)) return;
  const notice = el("div", { class: `notice ${kind}` }, body, closer("Dismiss", () => notice.remove()));
  $("messages").append(notice);
  // The messages take their room from the page's foot, where the field to be corrected may be.
  if (document.activeElement.matches("input")) document.activeElement.scrollIntoView({ block: "nearest" });
}

export const hush = () => fill($("messages"));

// Every failed call ends here, unless its caller has something to put right first.
addEventListener("unhandledrejection", (event) => {
  if (isCancelled(event.reason)) event.preventDefault();
  else say(event.reason.message, "error");
});

addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  [...$("jobs").children].forEach((notice) => notice.cancel());
  hush();
});
