// Times, amounts and recorded values as text.

import { here } from "./address.js";

function usable(name) {
  try {
    return name && new Intl.DateTimeFormat("en", { timeZone: name }) && name;
  } catch {
    return null;
  }
}

export const ownZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The link's zone, else the one that was last chosen, else the browser's. */
export const zone = () =>
  usable(here().query.tz) || usable(localStorage.getItem("rna-zone")) || ownZone();

const formats = new Map();

/** "2026-12-22 14:17:03", the form that the search takes. */
export function time(iso) {
  const timeZone = zone();
  if (!formats.has(timeZone)) {
    const style = { timeZone, dateStyle: "short", timeStyle: "medium" };
    formats.set(timeZone, new Intl.DateTimeFormat("sv-SE", style));
  }
  return formats.get(timeZone).format(new Date(iso));
}

export const elapsed = (from, to) => new Date(to) - new Date(from);

export function duration(ms) {
  if (ms === null || ms === undefined) return "–";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60e3) return `${(ms / 1000).toFixed(ms < 10e3 ? 2 : 1)} s`;
  if (ms < 90 * 60e3) return `${Math.round(ms / 60e3)} min`;
  return ms < 48 * 3600e3 ? `${Math.round(ms / 3600e3)} h` : `${Math.round(ms / 86400e3)} days`;
}

export function relative(iso) {
  const ms = elapsed(Date.now(), iso);
  if (Math.abs(ms) < 60e3) return ms > 5e3 ? "in under a minute" : "just now";
  return ms > 0 ? `in ${duration(ms)}` : `${duration(-ms)} ago`;
}

/** An unknown price is never shown as zero, and neither is a small one. */
export function money(usd) {
  if (usd === null || usd === undefined) return "unpriced";
  const amount = Number(usd);
  if (amount === 0) return "$0";
  return amount < 0.0001 ? "<$0.0001" : `$${amount.toFixed(amount < 1 ? 4 : 2)}`;
}

/** The total of calls' costs. Calls of unknown price are counted apart. */
export function totalCost(costs) {
  const unpriced = costs.filter((each) => each.usd === null).length;
  if (unpriced && unpriced === costs.length) return "unpriced";
  const sum = money(costs.reduce((usd, each) => usd + Number(each.usd), 0));
  return unpriced ? `${sum} and ${count(unpriced)} unpriced` : sum;
}

export const count = (number) => number.toLocaleString("en");
export const percent = (share) => (share == null ? "–" : `${+(share * 100).toFixed(1)}%`);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

const UNSEEN = /[\p{Cf}\u007f-\u009f\u2028\u2029]/gu;
const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** JSON in which nothing can hide, or change the order of what is read. */
export const exact = (value) =>
  JSON.stringify(value ?? null, null, 2).replace(UNSEEN, (found) =>
    found.split("").map(escaped).join(""),
  );

export const shown = (value) => (typeof value === "string" ? value : exact(value));
