// The list of conversations, and its search.

import { go, link, refresh } from "../../address.js";
import { h } from "../../dom.js";
import { drafted, forget, kept, recall, store } from "../../drafts.js";
import { count, plural, time, zone } from "../../format.js";
import { field, select } from "../../forms.js";
import { follow } from "../../live.js";
import { badge, empty, flawBadge, table } from "../../parts.js";

const PAGE = 50;
const FEEDBACK = [
  ["", "Any"],
  ["wrong", "Marked wrong"],
  ["right", "Marked right"],
];

/** The pages of conversations that were asked for, and a button for the next if there is one. */
export async function conversationPages(filters) {
  const key = `pages of conversations ${JSON.stringify(filters)}`;
  const wanted = recall(key) ?? 1;
  const page = (_, n) =>
    follow(["conversations"], { ...filters, limit: PAGE + 1, offset: n * PAGE });
  const pages = await Promise.all(Array.from({ length: wanted }, page));
  const onclick = () => (store(key, wanted + 1), refresh());
  const all = pages.flatMap((each) => each.slice(0, PAGE));
  const found = [...new Map(all.map((each) => [each.first.episode_id, each])).values()];
  return { found, more: pages.at(-1).length > PAGE && h("button", { onclick }, "Show older") };
}

function search(key, filters) {
  const input = (name, more) =>
    h("input", { id: `by-${name}`, name, value: filters[name], autocomplete: "off", ...more });
  const onsubmit = (event) => {
    event.preventDefault();
    forget(key);
    go(
      ["conversations"],
      Object.fromEntries(
        [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]),
      ),
    );
  };
  const onchange = ({ target }) => target.form.requestSubmit();
  return h(
    "form.search",
    { role: "search", onsubmit },
    h(
      ".fields.main",
      field(
        "Text",
        input("text", {
          type: "search",
          placeholder: "In a question or an answer",
          "data-key": "/",
        }),
      ),
      field(
        "Feedback",
        select({ id: "by-feedback", name: "feedback", onchange }, FEEDBACK, filters.feedback),
      ),
      field("Principal", input("principal")),
      field("Agent", input("agent")),
      field("Thread", input("thread")),
      h("button.primary", { id: "search" }, "Search"),
    ),
  );
}

function row({ first, flaw, turns, updated, waiting, right, wrong }, feedback) {
  const href = link(["conversations", first.episode_id], { feedback });
  return [
    h("time", time(updated)),
    h(
      ".buttons",
      waiting > 0 && badge("pending", "Waiting"),
      wrong > 0 && badge("wrong", `${wrong} wrong`),
      right > 0 && badge("right", `${right} right`),
    ),
    [
      h(
        "a.line",
        { href, id: `row-${first.episode_id}`, "data-item": true },
        flawBadge(flaw),
        first.question ?? first.episode_id,
      ),
      h(".line.muted", first.thread),
    ],
    [h(".line", first.principal), first.tenant && h(".line.muted", first.tenant)],
    h(".line", first.agent),
    count(turns),
  ];
}

export async function conversations({ tz, ...filters }) {
  const key = `conversations ${JSON.stringify(filters)}`;
  const filtered = Object.keys(filters).length > 0;
  const { found, more } = await conversationPages(filters);
  const none = filtered
    ? empty("No conversation matches", "Text may be a part; the other filters must match exactly.")
    : empty(
        "No conversations yet",
        "Episodes that share a thread appear here as one conversation.",
      );
  const headers = ["Last turn", "Marks", "First message", "Principal", "Agent", "Turns#"];
  const footer = h(
    "footer",
    h("span.muted", `${plural(found.length, "conversation")}, with times in ${zone()}`),
    more,
  );
  const content = [
    h(
      ".title",
      h("h1", "Conversations"),
      filtered && h("a", { href: link(["conversations"]) }, "Clear filters"),
    ),
    kept(key, () => drafted(key, search(key, filters))),
    h(
      ".card.episodes",
      found.length
        ? [
            table(
              headers,
              found.map((each) => row(each, filters.feedback)),
            ),
            footer,
          ]
        : none,
    ),
  ];
  return ["Conversations", content];
}
