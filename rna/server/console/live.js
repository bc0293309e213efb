// Keeps the open view current: it asks again for what the view was drawn from.

import { refresh } from "./address.js";
import { getText, parse } from "./api.js";
import { relative } from "./format.js";

/** Milliseconds between requests for what is running, waiting, a list, and at rest. */
export const EVERY = { running: 1000, waiting: 2500, list: 5000, resting: 20e3 };
const TICK_MS = 250;
/** The requests behind the view on the page, and behind the one that is being built, if any. */
let [watches, next] = [[], null];
let asking = false;

export function beginView() {
  next = [];
}

/** Follow the view that was built. If it could not be, the old one stays and is tried again. */
export function endView(built) {
  watches = built ? next : watches.map((each) => ({ ...each, text: null }));
  next = null;
}

export function stopFollowing() {
  watches = [];
}

/** As `get`, and the view is drawn again when the reply changes. `every` may read the reply. */
export async function follow(path, query, every = EVERY.list) {
  const view = next;
  const text = await getText(path, query);
  const value = parse(text);
  const ms = typeof every === "function" ? every(value) : every;
  view?.push({ path, query, text, ms, due: Date.now() + ms });
  return value;
}

export function setOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}

export const isPassing = ({ status }) => status === 0 || status === 429 || status >= 500;

async function hasChanged(watch) {
  try {
    const text = await getText(watch.path, watch.query);
    setOffline(false);
    return text !== watch.text;
  } catch (error) {
    setOffline(isPassing(error));
    return !isPassing(error); // the view then says what is wrong
  } finally {
    watch.due = Date.now() + watch.ms;
  }
}

async function tick() {
  if (document.hidden || asking || next) return;
  const view = watches;
  asking = true;
  const changed = await Promise.all(view.filter((each) => each.due <= Date.now()).map(hasChanged));
  asking = false;
  if (changed.includes(true) && view === watches && !next) refresh();
}

function updateTimes() {
  for (const each of document.querySelectorAll("time.relative")) {
    const text = relative(each.dateTime);
    if (each.textContent !== text) each.textContent = text;
  }
}

export function keepCurrent() {
  setInterval(tick, TICK_MS);
  setInterval(updateTimes, EVERY.resting);
}
