// What a person has typed or is reading, kept while views come and go.

import { session } from "./api.js";
import { h } from "./dom.js";

const elements = new Map();
const slots = new WeakMap();
const own = (key) => JSON.stringify([session.principal.tenant, session.principal.id, key]);
const stored = (key) => `rna-draft:${own(key)}`;

/** A value that lasts as long as the tab, or until its owner signs out. */
export const recall = (key) => JSON.parse(sessionStorage.getItem(stored(key)));

export function store(key, value) {
  try {
    sessionStorage.setItem(stored(key), JSON.stringify(value));
  } catch {
    // The storage is full. The text is still in its field, and only a reload would lose it.
  }
}

export function forget(key) {
  elements.delete(own(key));
  sessionStorage.removeItem(stored(key));
}

/** The one element for `key`, which `build` makes the first time that it is asked for. */
export function keptElement(key, build) {
  if (!elements.has(own(key))) elements.set(own(key), build());
  return elements.get(own(key));
}

/** Stands in a view for an element that stays where it is until that view is shown. */
export function slotFor(element) {
  const slot = h("template");
  slots.set(slot, element);
  return slot;
}

/** As `keptElement`, within a view. */
export const kept = (key, build) => slotFor(keptElement(key, build));

export function fillSlots(root) {
  for (const slot of root.querySelectorAll("template")) slot.replaceWith(slots.get(slot));
}

/** Saves what is typed into the named fields of `form`, and puts back what was saved before. */
export function drafted(key, form) {
  for (const [name, value] of Object.entries(recall(key) ?? {})) {
    const control = form.elements.namedItem(name);
    if (control) control.value = value;
  }
  form.addEventListener("input", ({ target }) => {
    if (target.name) store(key, { ...recall(key), [target.name]: target.value });
  });
  return form;
}
