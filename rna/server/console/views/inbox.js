// What waits for a person: escalations, and the audit sample.

import { link, note } from "../address.js";
import { get } from "../api.js";
import { h, oneStop, reveal, whenShown } from "../dom.js";
import { exact, relative } from "../format.js";
import { empty, failure } from "../parts.js";
import { KINDS, escalation, sample } from "./deciding.js";

const PAGE = 200;

function item(place, id, chosen, title, text, when) {
  return h(
    "a.item",
    { id, href: link([place, id]), "data-item": true, "aria-current": String(id === chosen) },
    h("span.spread", h("strong.line", title), h("span.muted.small.nowrap", relative(when))),
    h("span.line.muted", text),
  );
}

function group(title, items) {
  const size = items.length === PAGE ? `the oldest ${PAGE}` : `${items.length}`;
  return [
    h("h2", title, h("span.muted", size)),
    items.length ? items : h("p.muted", "Nothing waits."),
  ];
}

const gist = (each) =>
  each.tool
    ? `${each.tool}(${Object.values(each.args ?? {})
        .map((value) => exact(value))
        .join(", ")})`
    : (each.draft?.answer ?? each.reason);

export async function inbox(place, id, query) {
  const [waiting, drawn] = await Promise.all([
    get(["escalations"], { limit: PAGE }),
    get(["audit"], { limit: PAGE }),
  ]);
  if (!id && (waiting.length || drawn.length)) {
    [place, id] = waiting.length ? ["inbox", waiting[0].id] : ["audit", drawn[0].episode_id];
    note({}, [place, id]); // so that a refresh after deciding shows this one, and not the next
  }
  const list = h(
    "nav.card.queue",
    { "aria-label": "Waiting" },
    group(
      "Escalations",
      waiting.map((each) => item("inbox", each.id, id, KINDS[each.kind], gist(each), each.created)),
    ),
    group(
      "Audit sample",
      drawn.map((each) =>
        item("audit", each.episode_id, id, each.question, each.answer, each.started),
      ),
    ),
  );
  const pending = drawn.some((each) => each.episode_id === id);
  const shown = id && (place === "inbox" ? escalation(id, query) : sample(id, query, pending));
  const detail = id
    ? await shown.catch((error) => h(".card", failure(error)))
    : h(
        ".card",
        empty(
          "Nothing waits for you",
          "Approvals, uncertain answers and sampled answers arrive here.",
        ),
      );
  oneStop([...list.querySelectorAll(".item")]);
  const scrolled = document.querySelector(".queue")?.scrollTop ?? 0;
  whenShown(() => {
    list.scrollTop = scrolled;
    reveal(list, list.querySelector("[aria-current=true]"));
  });
  return ["Inbox", h(".inbox", list, h(".case", detail))];
}
