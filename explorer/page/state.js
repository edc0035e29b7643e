// The map that is on the page. An occurrence is known by its `place` among those of the map's terms.

import { call } from "./calls.js";

export const state = {
  view: null, // as drawn, with its defaults filled in
  uses: null, // tokens, total, facets, colour, notes
  marks: null, // labels and clusters
  points: null, // x, y, share, caveat, space
  facets: [],
  colour: null, // one of the facets
  shown: [], // the places that the filters let through
  selected: new Set(),
  picked: new Set(), // those of the selected that were ticked one by one
  circled: null, // if there is such a set, only its places are listed
  isEdited: false, // whether this tab has changed the marks since they were drawn
  opened: -1,
  lines: new Map(),
};

const events = new EventTarget();
export const on = (name, handle) => events.addEventListener(name, (event) => handle(event.detail));
export const tell = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const ask = (name, given, how) => call(name, { terms: state.view.terms, ...given }, how);
export const facetFor = (role) => state.facets.find((facet) => facet.role === role);
// The clusters that the lines and the CSV name: those of the colour, of a filter, of the map's layer, or the highest.
export function shownClusters() {
  const all = state.facets.filter((facet) => facet.role === "cluster");
  const filtered = all.find((facet) => state.view.filters.has(facet.name));
  const own = all.find((facet) => facet.layer === state.view.layer);
  return all.includes(state.colour) ? state.colour : (filtered ?? own ?? all[0]);
}

export const styleAt = (place) => state.colour.styles[state.colour.style_of[state.colour.codes[place]]];

export function select(places) {
  state.selected = new Set(places);
  state.picked = state.picked.intersection(state.selected);
  tell("selected");
}

export function toggle(place) {
  state.picked.add(place);
  select(state.selected.symmetricDifference(new Set([place])));
}

// Each line is fetched once.
export async function linesAt(places) {
  const known = state.lines;
  const lacking = places.filter((place) => !known.has(place));
  if (lacking.length) (await ask("lines", { places: lacking })).forEach((line, at) => known.set(lacking[at], line));
  if (known !== state.lines) throw new DOMException("Another map is shown.", "AbortError");
  return places.map((place) => known.get(place));
}
