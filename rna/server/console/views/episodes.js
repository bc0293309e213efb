// The list of episodes, and its search.

import { go, link, refresh } from "../address.js";
import { get, may, session } from "../api.js";
import { h } from "../dom.js";
import { drafted, forget, kept, recall, store } from "../drafts.js";
import { duration, elapsed, money, plural, time, words, zone } from "../format.js";
import { field, select } from "../forms.js";
import { follow } from "../live.js";
import { STATUSES, badge, chip, empty, flawBadge, table } from "../parts.js";

const MORE = {
  since: "Since",
  until: "Until",
  agent: "Agent",
  tenant: "Tenant",
  thread: "Thread",
  tag: "Tag",
  feedback: "Feedback",
  label: "Audit label",
  trace_id: "Trace id",
  parent: "Forks of",
  forks: "Forks",
};
const HINTS = {
  at: "2026-12-22 14:17",
  since: "2h, 7d or a time",
  until: "A time",
};
const VERDICTS = [
  ["", "Any"],
  ["right", "Right"],
  ["wrong", "Wrong"],
];
const CHOICES = {
  status: [["", "Any"], ...STATUSES.map((status) => [status, words(status)])],
  feedback: VERDICTS,
  label: VERDICTS,
  forks: [
    ["", "Included"],
    ["false", "Left out"],
  ],
};
const ID = /^ep-[0-9a-f]{23,32}(~[0-9a-f]{8})?$/;
const ESCALATION = /^esc-[0-9a-f]{16}$/;

/** An application may give its episodes ids of its own, which only the server can tell. */
async function isEpisode(text) {
  if (ID.test(text)) return true;
  if (!/^\w[^\s/]*$/.test(text)) return false;
  return get(["episodes", text]).then(Boolean, ({ status }) => [409, 410].includes(status));
}

function search(key, query) {
  const onchange = ({ target }) => target.form.requestSubmit();
  const input = (name, more) =>
    name in CHOICES
      ? select({ id: `by-${name}`, name, onchange }, CHOICES[name], query[name])
      : h("input", {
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
    forget(key);
    if (ESCALATION.test(values.text)) return go(["inbox", values.text]);
    if (await isEpisode(values.text)) return go(["episodes", values.text]);
    // The zone goes into the link, so that it finds the same episodes for everyone.
    go(["episodes"], { ...values, tz: (values.at || values.since || values.until) && zone() });
  };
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
      field("Running at", input("at")),
      field("Status", input("status")),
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

function row(each, flaw) {
  const href = link(["episodes", each.episode_id]);
  return [
    h("time", time(each.started)),
    badge(each.status),
    [
      h(
        "a.line",
        { href, id: `row-${each.episode_id}`, "data-item": true },
        flawBadge(flaw),
        each.parent && chip("fork"),
        each.erased ? "(erased)" : (each.question ?? each.episode_id),
      ),
      each.answer && h(".line.muted", each.answer),
    ],
    [h(".line", each.principal), each.tenant && h(".line.muted", each.tenant)],
    h(".line", each.agent),
    each.ended ? duration(elapsed(each.started, each.ended)) : "–",
    each.ended ? money(each.usd) : "–",
  ];
}

/** As many pages as were asked for. Each starts where the one before ended, so none overlap. */
async function pages(query, wanted) {
  const found = [];
  do {
    found.push(await follow(["episodes"], { ...query, verify: true, after: found.at(-1)?.next }));
  } while (found.length < wanted && found.at(-1).next);
  return found;
}

function results(found, showOlder) {
  const rows = found.flatMap(({ episodes, flaws }) =>
    episodes.map((each) =>
      row(each, Object.hasOwn(flaws, each.episode_id) && flaws[each.episode_id]),
    ),
  );
  const headers = ["Started", "Status", "Question", "Principal", "Agent", "Took#", "Cost#"];
  return h(
    ".card.episodes",
    table(headers, rows),
    h(
      "footer",
      h("span.muted", `${plural(rows.length, "episode")}, with times in ${zone()}`),
      found.at(-1).next && h("button", { onclick: showOlder }, "Show older"),
    ),
  );
}

function nothing(filters) {
  if (!Object.keys(filters).length) {
    const start =
      session.agent && may("episodes:run") && h("a", { href: link(["chat"]) }, "Start a chat.");
    return empty("No episodes yet", ["Each request to an agent appears here. ", start]);
  }
  const hint =
    filters.at || filters.since || filters.until
      ? `Times are read in ${zone()}. Widen the search, or change the zone in the bar.`
      : "Widen the search. Text may be a part; the other filters must match exactly.";
  return empty("No episode matches", hint);
}

export async function episodes({ tz, ...filters }) {
  const key = JSON.stringify(filters);
  const wanted = recall(`pages ${key}`) ?? 1;
  const showOlder = () => {
    store(`pages ${key}`, wanted + 1);
    refresh();
  };
  let body;
  try {
    const found = await pages({ ...filters, tz: zone() }, wanted);
    body = found[0].episodes.length ? results(found, showOlder) : h(".card", nothing(filters));
  } catch (error) {
    if (error.status !== 422) throw error;
    body = h(".notice.bad", { role: "alert" }, error.message);
  }
  const clear = key !== "{}" && h("a", { href: link(["episodes"]) }, "Clear filters");
  const form = kept(key, () => drafted(key, search(key, filters)));
  return ["Episodes", [h(".title", h("h1", "Episodes"), clear), form, body]];
}
