// The list of episodes, and its search.

import { go, link } from "../address.js";
import { get, session } from "../api.js";
import { h, put } from "../dom.js";
import { duration, elapsed, money, plural, time, words, zone } from "../format.js";
import { badge, chip, empty, field, select, table, toast } from "../parts.js";

const STATUSES = ["answered", "replied", "inconclusive", "escalated", "failed", "cancelled", "running"];
const MORE = {
  since: "Since",
  until: "Until",
  agent: "Agent",
  tenant: "Tenant",
  thread: "Thread",
  tag: "Tag",
  feedback: "Feedback",
  trace_id: "Trace id",
  parent: "Forks of",
};
const HINTS = {
  at: "2026-12-22 14:17",
  since: "2h, 7d or a time",
  until: "A time",
  feedback: "right or wrong",
};
const ID = /^ep-[0-9a-f]{23,32}(~[0-9a-f]{8})?$/;
const ESCALATION = /^esc-[0-9a-f]{16}$/;

/** An application may give its episodes ids of its own, which only the server can tell. */
async function isEpisode(text) {
  if (ID.test(text)) return true;
  if (!/^\w[^\s/]*$/.test(text)) return false;
  return get(["episodes", text]).then(Boolean, ({ status }) => [409, 410].includes(status));
}

function search(query) {
  const input = (name, more) =>
    h("input", {
      id: `by-${name}`,
      name,
      value: query[name],
      placeholder: HINTS[name],
      autocomplete: "off",
      ...more,
    });
  const submit = async (event) => {
    event.preventDefault();
    const values = Object.fromEntries(
      [...new FormData(event.target)].map(([k, v]) => [k, v.trim()]),
    );
    if (ESCALATION.test(values.text)) return go(["inbox", values.text]);
    if (await isEpisode(values.text)) return go(["episodes", values.text]);
    // The zone goes into the link, so that it finds the same episodes for everyone.
    go(["episodes"], { ...values, tz: (values.at || values.since || values.until) && zone() });
  };
  const statuses = [["", "Any"], ...STATUSES.map((status) => [status, words(status)])];
  const onchange = ({ target }) => target.form.requestSubmit();
  const more = Object.entries(MORE).filter(
    ([name]) => name !== "tenant" || !session.principal.tenant,
  );
  return h(
    "form.search",
    { role: "search", onsubmit: submit },
    h(
      ".fields.main",
      field(
        "Text",
        input("text", {
          type: "search",
          placeholder: "In a question or answer, or an id",
          "data-key": "/",
        }),
      ),
      field(`Running at (${zone()})`, input("at")),
      field(
        "Status",
        select({ id: "by-status", name: "status", onchange }, statuses, query.status),
      ),
      field("Principal", input("principal")),
      field("Tool", input("tool")),
      h("button.primary", { id: "search" }, "Search"),
    ),
    h(
      "details",
      { open: more.some(([name]) => query[name]) },
      h("summary", "More filters"),
      h(
        ".fields",
        more.map(([name, label]) => field(label, input(name))),
      ),
    ),
  );
}

function row(each, tz) {
  const href = link(["episodes", each.episode_id], { tz });
  return [
    h("time", time(each.started)),
    badge(each.status),
    [
      h(
        "a.line",
        { href, "data-item": true },
        each.parent && chip("fork"),
        each.erased ? "(erased)" : each.question,
      ),
      each.answer && h(".line.muted", each.answer),
    ],
    [h(".line", each.principal), each.tenant && h(".line.muted", each.tenant)],
    h(".line", each.agent),
    each.ended ? duration(elapsed(each.started, each.ended)) : "–",
    each.ended ? money(each.usd) : "–",
  ];
}

function results(first, query) {
  const found = [];
  const element = h(".card.episodes");
  const add = (page) => {
    const seen = found.length;
    found.push(...page.episodes);
    const more = () =>
      get(["episodes"], { ...query, after: page.next }).then(add, (error) => toast(error.message));
    const headers = ["Started", "Status", "Question", "Principal", "Agent", "Took#", "Cost#"];
    put(
      element,
      table(
        headers,
        found.map((each) => row(each, query.tz)),
      ),
      h(
        "footer",
        h("span.muted", plural(found.length, "episode")),
        page.next && h("button", { onclick: more }, "Show older"),
      ),
    );
    if (seen) element.querySelectorAll("[data-item]")[seen]?.focus({ preventScroll: true });
  };
  add(first);
  return element;
}

export async function episodes(query) {
  const filtered = Object.keys(query).some((name) => name !== "tz");
  const asked = { tz: zone(), ...query };
  let body;
  try {
    const page = await get(["episodes"], asked);
    const hint =
      query.at || query.since || query.until
        ? `Times are read in ${zone()}. Widen the search, or change the zone in the bar.`
        : "Widen the search. Text may be a part; the other filters must match exactly.";
    const none = filtered
      ? empty("No episode matches", hint)
      : empty("No episodes yet", "Run one with rna ask, or through the API, and it appears here.");
    body = page.episodes.length ? results(page, asked) : h(".card", none);
  } catch (error) {
    if (error.status !== 422) throw error;
    body = h(".notice.bad", { role: "alert" }, error.message);
  }
  const clear = filtered && h("a", { href: link(["episodes"]) }, "Clear filters");
  return ["Episodes", [h(".title", h("h1", "Episodes"), clear), search(query), body]];
}
