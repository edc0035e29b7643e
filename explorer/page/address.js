// A view, and its address: everything after the # says what is on the page.

const KINDS = ["word", "lemma", "piece", "key", "find"];
const RULES = ["only", "not", "from", "to", "skip"];
const FIRST = ["layer", "projection", "colour", "token", "sentence"];

// `filters` maps a facet's name to its rules, each of which is a list of texts.
// Any key that is not named here is kept as text: `go({ key: "text" })` sets it, null removes it.
export function viewOf(hash) {
  const given = new URLSearchParams(hash.replace(/^#/, ""));
  const whole = (name) => (/^-?[0-9]+$/.test(given.get(name)) ? Number(given.get(name)) : null);
  const [terms, filters, others] = [[], new Map(), {}];
  for (const [name, text] of given) {
    const [, rule, facet] = name.match(/^(\w+)\.(.*)$/s) ?? [];
    if (KINDS.includes(name) && !terms.some((term) => term.kind === name && term.text === text)) {
      terms.push({ kind: name, text });
    } else if (RULES.includes(rule)) {
      if (!filters.has(facet)) filters.set(facet, {});
      (filters.get(facet)[rule] ??= []).push(text);
    } else if (!KINDS.includes(name)) {
      others[name] = text;
    }
  }
  const projection = given.get("projection") === "tsne" ? "tsne" : null;
  const [colour, sentence] = [given.get("colour"), given.get("sentence")];
  const [layer, token] = [whole("layer"), whole("token")];
  return { ...others, terms, filters, projection, colour, sentence, layer, token };
}

export function addressOf({ terms = [], filters = new Map(), ...rest }) {
  const parts = new URLSearchParams(terms.map(({ kind, text }) => [kind, text]));
  for (const name of new Set([...FIRST, ...Object.keys(rest)])) {
    if (rest[name] != null) parts.append(name, rest[name]);
  }
  for (const [facet, rules] of filters) {
    for (const rule of RULES) rules[rule]?.forEach((text) => parts.append(`${rule}.${facet}`, text));
  }
  return `#${parts}`;
}

// Changes the address to what the page already shows.
export const rewrite = (changes) => history.replaceState(null, "", addressOf({ ...viewOf(location.hash), ...changes }));

// Goes to an address, and keeps nothing of the present one.
export function visit(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

// Other words are a step in the browser's history. Any other change replaces the current one.
export function go(changes) {
  const address = addressOf({ ...viewOf(location.hash), ...changes });
  history["terms" in changes ? "pushState" : "replaceState"](null, "", address);
  dispatchEvent(new Event("hashchange"));
}
