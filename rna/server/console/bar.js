// The top bar: where to go, the time zone, the theme, and who is signed in.

import { go, here, link, note, refresh } from "./address.js";
import { get, may, post, session, signOut, token } from "./api.js";
import { h, put } from "./dom.js";
import { ownZone, zone } from "./format.js";
import { showShortcuts } from "./keyboard.js";
import { dialog, field, select } from "./parts.js";

const MOST_COUNTED = 100;
const COUNT_EVERY_MS = 30e3;
const PLACES = { episodes: "Episodes", inbox: "Inbox", overview: "Overview" };
const waiting = h("span.count");
const links = Object.entries(PLACES).map(([place, name]) =>
  h("a", { href: link([place]), "data-place": place }, name, place === "inbox" && waiting),
);
const zones = h("span.zones");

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
  if (here().query.tz) note({ tz: target.value });
  refresh();
}

function ask() {
  const question = h("textarea", { name: "question", rows: 4, required: true, autofocus: true });
  dialog(`Ask ${session.agent}`, field("Question", question), "Ask", async (values) => {
    go(["episodes", (await post(["episodes"], values)).episode_id]);
  });
}

export function drawBar() {
  const { id, tenant } = session.principal;
  const icon = (label, text, onclick) =>
    h("button.quiet.icon", { "aria-label": label, title: label, onclick }, text);
  const bar = put(
    document.getElementById("bar"),
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "rna"),
    h("nav", { "aria-label": "Main" }, links),
    session.agent && may("episodes:run") && h("button", { onclick: ask }, "Ask"),
    zones,
    icon("Switch theme", h("span.theme"), switchTheme),
    icon("Keyboard shortcuts", "?", showShortcuts),
    h("span.who", id, tenant && h("small", tenant)),
    token() && h("button.quiet", { onclick: signOut }, "Sign out"),
  );
  bar.hidden = false;
}

export async function updateBar(place) {
  for (const each of links) each.ariaCurrent = each.dataset.place === place ? "page" : null;
  if (zones.firstChild?.value !== zone()) {
    const names = new Set([zone(), ownZone(), "UTC", ...Intl.supportedValuesOf("timeZone")]);
    const options = [...names].map((name) => [name, name]);
    put(zones, select({ "aria-label": "Time zone", onchange: chooseZone }, options, zone()));
  }
  await countWaiting();
}

async function countWaiting() {
  if (!session.principal || document.hidden) return;
  const { length } = await get(["escalations"], { limit: MOST_COUNTED }).catch(() => []);
  put(waiting, length === MOST_COUNTED ? `${length - 1}+` : length || "");
}

setInterval(countWaiting, COUNT_EVERY_MS);
document.addEventListener("visibilitychange", countWaiting);
