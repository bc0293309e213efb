// Shortcuts. None of them decides anything: a decision always takes its own button.

import { go } from "./address.js";
import { h } from "./dom.js";
import { dialog } from "./forms.js";

const PLACES = { c: "chat", t: "conversations", e: "episodes", i: "inbox", o: "overview" };
const ARROWS = { ArrowDown: 1, ArrowUp: -1 };
const HELP = [
  ["g c", "Chat"],
  ["g t", "Conversations"],
  ["g e", "Episodes"],
  ["g i", "Inbox"],
  ["g o", "Overview"],
  ["/", "Search"],
  ["j k ↓ ↑", "Next and previous row, claim or call"],
  ["Enter", "Open or select it"],
  ["1 2 3", "An episode's tabs"],
  ["r", "Replay"],
  ["f", "Fork"],
  ["?", "This list"],
];

export function showShortcuts() {
  const row = ([keys, meaning]) => [
    h(
      "dt",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
    h("dd", meaning),
  ];
  dialog("Keyboard shortcuts", h("dl.shortcuts", HELP.map(row)));
}

function move(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  let at = items.indexOf(document.activeElement);
  if (at < 0) at = items.findIndex((item) => item.getAttribute("aria-current") === "true");
  items[Math.max(0, Math.min(items.length - 1, at + step))]?.focus();
}

function search() {
  addEventListener("shown", () => document.getElementById("by-text")?.focus(), { once: true });
  go(["episodes"]);
}

export function listenForKeys() {
  let previous;
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
      return;
    }
    const bound = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key);
    const [prefix, place] = [previous, Object.hasOwn(PLACES, key) && PLACES[key]];
    previous = key;
    if (prefix === "g" && place) document.querySelector(`#bar [data-place=${place}]`)?.click();
    else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
    else if (Object.hasOwn(ARROWS, key) && target.matches("[data-item]")) move(ARROWS[key]);
    else if (key === "?") showShortcuts();
    else if (bound?.matches("input")) bound.focus();
    else if (bound) bound.click();
    else if (key === "/") search();
    else return;
    event.preventDefault();
  });
}
