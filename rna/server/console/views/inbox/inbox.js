// What waits for a person: escalations, and the audit sample.

import { here, link, note, refresh } from "../../address.js";
import { session } from "../../api.js";
import { h, oneStop, reveal, whenShown } from "../../dom.js";
import { recall, store } from "../../drafts.js";
import { count } from "../../format.js";
import { EVERY, follow, isPassing } from "../../live.js";
import { ago, empty, failure } from "../../parts.js";
import { KINDS, callText } from "../steps.js";
import { escalation } from "./escalation.js";
import { sample } from "./sample.js";

const PAGE = 100;

/** The pages of a queue that were asked for, and a button for the next if there may be one. */
async function queue(name) {
  const wanted = recall(`pages of ${name}`) ?? 1;
  const page = (_, n) => follow([name], { limit: PAGE + 1, offset: n * PAGE }, EVERY.waiting);
  const pages = await Promise.all(Array.from({ length: wanted }, page));
  const onclick = () => {
    store(`pages of ${name}`, wanted + 1);
    refresh();
  };
  // The queue may move between two requests, and then one item is on both pages.
  const all = pages.flatMap((each) => each.slice(0, PAGE));
  const items = [...new Map(all.map((each) => [each.id ?? each.episode_id, each])).values()];
  return {
    items,
    more: pages.at(-1).length > PAGE && h("p", h("button", { onclick }, "Show more")),
  };
}

function item(place, id, chosen, title, text, when) {
  return h(
    "a.item",
    { id, href: link([place, id]), "data-item": true, "aria-current": String(id === chosen) },
    h("span.spread", h("strong.line", title), h("span.muted.small", ago(when))),
    h("span.line.muted", text),
  );
}

function group(title, { items, more }, draw) {
  const size = `${more ? "the oldest " : ""}${count(items.length)}`;
  return [
    h("h2", title, h("span.muted", size)),
    items.length ? items.map(draw) : h("p.muted", "Nothing waits."),
    more,
  ];
}

export async function inbox(place, id, query) {
  const [waiting, drawn] = await Promise.all([queue("escalations"), queue("audit")]);
  const isOwn = (each) => each.principal === session.principal.id;
  // A confirmation is its requester's to give, and nobody labels their own answer.
  const [first, sampled] = [
    waiting.items.find((each) => each.kind !== "confirmation"),
    drawn.items.find((each) => !isOwn(each)),
  ];
  if (
    !id &&
    (first || sampled) &&
    [undefined, "inbox", "audit"].includes(here().path[0]) &&
    !here().path[1]
  ) {
    [place, id] = first ? ["inbox", first.id] : ["audit", sampled.episode_id];
    note({}, [place, id]); // so that the page stays on this one when the queue moves
  }
  const gist = (each) => (each.tool ? callText(each) : (each.draft?.answer ?? each.reason));
  const list = h(
    "nav.card.queue",
    { "aria-label": "Waiting" },
    group("Escalations", waiting, (each) =>
      item("inbox", each.id, id, KINDS[each.kind], gist(each), each.created),
    ),
    group("Audit sample", drawn, (each) =>
      item(
        "audit",
        each.episode_id,
        id,
        each.question ?? each.episode_id,
        isOwn(each) ? "Your own question" : each.answer,
        each.started,
      ),
    ),
  );
  const refused = (error) => {
    if (isPassing(error) || error.status === 401) throw error;
    return h(".card", failure(error));
  };
  const hint = "Approvals, uncertain answers and sampled answers appear here as they arrive.";
  const detail = id
    ? await (place === "inbox" ? escalation : sample)(id, query).catch(refused)
    : h(".card", empty("Nothing waits for you", hint));
  oneStop([...list.querySelectorAll(".item")]);
  const scrolled = document.querySelector(".queue")?.scrollTop ?? 0;
  whenShown(() => {
    list.scrollTop = scrolled;
    reveal(list, list.querySelector("[aria-current=true]"));
  });
  return ["Inbox", h(".inbox", list, h(".case", detail))];
}
