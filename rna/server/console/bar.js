// The top bar: where to go, the time zone, the theme, and who is signed in.

import { link, note, refresh } from "./address.js";
import { get, may, session, signOut, token } from "./api.js";
import { h, put } from "./dom.js";
import { ownZone, zone } from "./format.js";
import { select } from "./forms.js";
import { showShortcuts } from "./keyboard.js";
import { EVERY } from "./live.js";

const MOST_COUNTED = 100;
const reviews = () => may("episodes:read") || may("escalations:decide");
const PLACES = {
  chat: ["Chat", () => session.agent && may("episodes:run")],
  conversations: ["Conversations", () => may("episodes:read")],
  episodes: ["Episodes", () => may("episodes:read")],
  inbox: ["Inbox", reviews],
  overview: ["Overview", () => may("episodes:read")],
};
const [waiting, zones, places] = [
  h("span.count"),
  h("span.zones"),
  h("nav", { "aria-label": "Main" }),
];

export const startingPlace = () =>
  ["episodes", "inbox"].find((each) => PLACES[each][1]()) ?? "chat";

export function applyTheme(theme = localStorage.getItem("rna-theme")) {
  if (!theme) return;
  localStorage.setItem("rna-theme", theme);
  document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  applyTheme((document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark");
}

function chooseZone({ target }) {
  localStorage.setItem("rna-zone", target.value);
  note({ tz: target.value });
  refresh();
}

export function drawBar() {
  const { id, tenant, scopes } = session.principal;
  const icon = (label, text, onclick) =>
    h("button.quiet.icon", { "aria-label": label, title: label, onclick }, text);
  const item = ([place, [name, allowed]]) =>
    allowed() && h("a", { "data-place": place }, name, place === "inbox" && waiting);
  const bar = put(
    document.getElementById("bar"),
    h("a.brand", { "data-place": "" }, h("img", { src: "icon.svg", alt: "" }), h("span", "rna")),
    put(places, Object.entries(PLACES).map(item)),
    zones,
    icon("Switch theme", h("span.theme"), switchTheme),
    icon("Keyboard shortcuts", "?", showShortcuts),
    h("span.who", { title: `${id}, with ${scopes.join(", ")}` }, id, tenant && h("small", tenant)),
    token() && h("button.quiet", { onclick: signOut }, "Sign out"),
  );
  bar.hidden = false;
}

export async function updateBar(place) {
  for (const each of document.querySelectorAll("#bar [data-place]")) {
    each.href = link([each.dataset.place]);
    each.ariaCurrent = each.dataset.place === place ? "page" : null;
  }
  if (zones.firstChild?.value !== zone()) {
    const names = new Set([zone(), ownZone(), "UTC", ...Intl.supportedValuesOf("timeZone")]);
    const options = [...names].map((name) => [name, name]);
    put(zones, select({ "aria-label": "Time zone", onchange: chooseZone }, options, zone()));
  }
  await countWaiting();
}

async function countWaiting() {
  if (!session.principal || !reviews() || document.hidden) return;
  const found = await get(["escalations"], { limit: MOST_COUNTED }).catch(() => null);
  if (found)
    put(waiting, found.length === MOST_COUNTED ? `${MOST_COUNTED - 1}+` : found.length || "");
}

setInterval(countWaiting, 2 * EVERY.list);
document.addEventListener("visibilitychange", countWaiting);
