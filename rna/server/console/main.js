// Signs in, and shows the view that the URL names.

import { here } from "./address.js";
import { borrowToken, get, keepToken, may, session, token } from "./api.js";
import { applyTheme, drawBar, updateBar } from "./bar.js";
import { h, put } from "./dom.js";
import { listenForKeys } from "./keyboard.js";
import { empty, failure, field, form } from "./parts.js";
import { diff } from "./views/diff.js";
import { episode } from "./views/episode.js";
import { episodes } from "./views/episodes.js";
import { inbox } from "./views/inbox.js";
import { overview } from "./views/overview.js";

const view = document.getElementById("view");
let latest = 0;

/** The bar's place, and a function that gives the view's title and content. */
function route({ path: [place, first, second], query }) {
  place ??= may("episodes:read") ? "episodes" : "inbox";
  if (place === "episodes") return [place, () => (first ? episode(first, query) : episodes(query))];
  if (place === "diff" && second) return ["episodes", () => diff(first, second)];
  if (place === "inbox" || place === "audit") return ["inbox", () => inbox(place, first, query)];
  if (place === "overview") return [place, () => overview(query)];
  return [null, () => ["Not found", empty("There is no such page", "Choose one from the bar.")]];
}

async function identify() {
  Object.assign(session, await get(["me"]));
  drawBar();
}

function signIn() {
  const key = h("input", { name: "key", type: "password", required: true, autocomplete: "off" });
  const send = async (values) => {
    keepToken(encodeURIComponent(values.key.trim()));
    await identify().catch((error) => {
      throw error.status === 401 ? new Error("That key is wrong, expired or revoked.") : error;
    });
    await show();
  };
  session.principal = null;
  document.title = "Sign in · rna";
  document.getElementById("bar").hidden = true;
  const hint = "Use the link that rna serve printed, or a key from rna keys create.";
  put(
    view,
    h(
      ".signin.card",
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", "Review console"),
      form(send, field("API key", key, hint), h("button.primary", "Sign in")),
    ),
  );
  key.focus();
}

async function signedIn() {
  // A fragment is never sent to a server, and this takes it out of the address bar too.
  if (location.hash.startsWith("#token=")) {
    keepToken(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
    session.principal = null;
  }
  if (session.principal) return;
  await identify().catch(async (error) => {
    const borrowed = error.status === 401 && (await borrowToken());
    if (!borrowed || borrowed === token()) throw error;
    keepToken(borrowed);
    await identify();
  });
}

async function show({ type } = {}) {
  const turn = ++latest;
  view.ariaBusy = "true";
  if (type === "hashchange") document.querySelector("dialog")?.close();
  let title, content;
  try {
    await signedIn();
    const [place, build] = route(here());
    updateBar(place);
    [title, content] = await build();
  } catch (error) {
    if (error.status === undefined) console.error(error);
    title = error.status === 401 ? null : "Error";
    content = failure(error);
  }
  if (turn !== latest) return; // a slow reply must not replace a later view
  view.ariaBusy = null;
  if (title === null) return signIn();
  const focused = view.contains(document.activeElement) && document.activeElement.id;
  document.title = `${title.slice(0, 80)} · rna`;
  put(view, content);
  if (type === "hashchange") scrollTo(0, 0);
  if (document.querySelector("dialog") || document.activeElement.closest("#bar select")) return;
  ((focused && document.getElementById(focused)) || view).focus({ preventScroll: true });
  dispatchEvent(new Event("shown"));
}

applyTheme();
listenForKeys();
addEventListener("hashchange", show);
addEventListener("refresh", show);
show();
