// Builds the page's elements. A string always becomes a text node, so the corpus is never read as HTML.

export const $ = (id) => document.getElementById(id);

export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter((child) => child !== false && child != null));
  return node;
}

export const number = (value) => value.toLocaleString("en-US");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A share that is not 0 or 1 is never rounded to either.
export function percent(share) {
  if (share > 0 && share < 0.005) return "under 1%";
  return share < 1 && share >= 0.995 ? "over 99%" : `${Math.round(100 * share)}%`;
}

// The library's messages have commands between backticks.
export const prose = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? el("code", {}, part) : part));

export const sentence = (line) => el("div", { dir: "auto" }, line.left, el("mark", {}, line.word), line.right);

export function fields(line, ...first) {
  const named = line.fields.map(([name, value]) => el("span", {}, el("bdi", {}, `${name}: ${value}`)));
  return el("div", { class: "fields" }, first, named, el("span", {}, el("bdi", {}, line.document)));
}

export function swatch({ colour, marker }) {
  return el("span", { class: `swatch ${marker}`, style: `background: ${colour}` });
}

export function table(headings, rows) {
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, headings.map((text) => el("th", { scope: "col" }, text)))),
    el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell))))),
  );
}

export const closer = (name, onclick) => el("button", { class: "bare", "aria-label": name, onclick }, "×");

export function options(select, values, chosen) {
  const same = values.length === select.length && values.every(([value], at) => select[at].value === value);
  if (!same) fill(select, values.map(([value, text]) => el("option", { value }, text)));
  select.value = chosen;
}

// Fills a node anew, and gives the keyboard back to the control with the same `data-key`.
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  fill(node, ...children);
  if (key !== undefined) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}
