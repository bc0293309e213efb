// Signs in, and shows the view that the URL names.

import { here } from "./address.js";
import { borrowToken, keepToken, session, token } from "./api.js";
import { applyTheme, drawBar, startingPlace, updateBar } from "./bar.js";
import { h, put, setRedrawing } from "./dom.js";
import { fillSlots } from "./drafts.js";
import { field, form } from "./forms.js";
import { listenForKeys } from "./keyboard.js";
import { EVERY, beginView, endView, follow, isPassing, keepCurrent, setOffline, stopFollowing } from "./live.js";
import { empty, failure } from "./parts.js";
import { redraw, untilIdle } from "./redraw.js";
import { chat } from "./views/conversations/chat.js";
import { conversation } from "./views/conversations/conversation.js";
import { conversations } from "./views/conversations/list.js";
import { diff } from "./views/diff.js";
import { episode } from "./views/episode/episode.js";
import { episodes } from "./views/episodes.js";
import { inbox } from "./views/inbox/inbox.js";
import { backtest } from "./views/overview/backtests.js";
import { overview } from "./views/overview/overview.js";

const view = document.getElementById("view");
let latest = 0;
/** Whether the page holds the view that the URL names, and not an earlier one or an error. */
let current = false;

/** The bar's place, and a function that gives the view's title and content. */
function route({ path: [place = startingPlace(), first, second], query }) {
  if (place === "chat") return [place, () => chat(first, query)];
  if (place === "conversations")
    return [place, () => (first ? conversation(first, query) : conversations(query))];
  if (place === "episodes") return [place, () => (first ? episode(first, query) : episodes(query))];
  if (place === "diff" && second) return ["episodes", () => diff(first, second)];
  if (place === "inbox" || place === "audit") return ["inbox", () => inbox(place, first, query)];
  if (place === "overview") return [place, () => overview(query)];
  if (place === "backtests" && first) return ["overview", () => backtest(first, query)];
  return [null, () => ["Not found", empty("There is no such page", "Choose one from the bar.")]];
}

/** It is followed, because a key can be revoked and a host's cookie can change hands. */
async function identify() {
  const found = await follow(["me"], {}, 2 * EVERY.list);
  found.principal.scopes.sort();
  if (JSON.stringify(found) === JSON.stringify(session)) return;
  Object.assign(session, found);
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
  const ended = session.principal && `The key of ${session.principal.id} no longer works.`;
  session.principal = null;
  stopFollowing();
  document.querySelector("dialog")?.close();
  document.title = "Sign in · rna";
  document.getElementById("bar").hidden = true;
  const hint =
    "Ask whoever runs this server for one. If that is you, open the link that it printed.";
  put(
    view,
    h(
      ".signin.card",
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", "Sign in to rna"),
      ended && h("p", ended),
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
  }
  await identify().catch(async (error) => {
    // Only a new tab borrows. One whose key has ended must not turn into someone else's.
    const isNew = token() === null && session.principal === null;
    const borrowed = error.status === 401 && isNew && (await borrowToken());
    if (!borrowed) throw error;
    keepToken(borrowed);
    await identify();
  });
}

async function show({ type } = {}) {
  const turn = ++latest;
  const inPlace = (current &&= type === "refresh");
  beginView();
  setRedrawing(inPlace);
  if (!inPlace) {
    view.ariaBusy = "true";
    document.querySelector("dialog")?.close();
  }
  let title, content, error;
  try {
    await signedIn();
    const [place, build] = route(here());
    updateBar(place);
    [title, content] = await build();
  } catch (thrown) {
    if (thrown.status === undefined) console.error(thrown);
    [title, content, error] = ["Error", failure(thrown), thrown];
  }
  if (inPlace) await untilIdle();
  if (turn !== latest) return; // a slow reply must not replace a later view
  setRedrawing(false);
  view.ariaBusy = null;
  const stale = inPlace && error && isPassing(error);
  setOffline(stale);
  endView(!stale);
  if (stale) return;
  current = !error;
  if (error?.status === 401) return signIn();
  document.title = `${title.slice(0, 80)} · rna`;
  const replace = () => fillSlots(put(view, content));
  if (inPlace) return redraw(view, replace);
  const focused = view.contains(document.activeElement) && document.activeElement.id;
  replace();
  scrollTo(0, 0);
  ((focused && document.getElementById(focused)) || view).focus({ preventScroll: true });
  dispatchEvent(new Event("shown"));
}

applyTheme();
listenForKeys();
keepCurrent();
addEventListener("hashchange", show);
addEventListener("refresh", show);
show();
