// An episode's calls: a waterfall with sub-agents nested in it, to sort, filter and total.

import { here, link, note } from "../../address.js";
import { choose, h, oneStop, put, reveal, whenShown } from "../../dom.js";
import { count, duration, elapsed, money, totalCost } from "../../format.js";
import { select } from "../../forms.js";
import { card, chip, empty, table } from "../../parts.js";
import { CALLS, callCount, isLive } from "../steps.js";
import { ORIGINS, callDetails, label } from "./call.js";

const NOTABLE = [...CALLS, "escalation", "decision", "child", "cancel"];
const isCall = (event) => CALLS.includes(event.kind);
const notable = (event) =>
  NOTABLE.includes(event.kind) ||
  event.error ||
  (event.kind === "permission" && event.result.effect !== "allow");
const SHOWN = {
  "": ["All calls", notable],
  model: ["Models", (event) => event.kind === "model"],
  tool: ["Tools", (event) => event.kind === "tool"],
  error: ["Errors", (event) => event.error],
  live: ["Made live", isLive],
  every: ["Every event", () => true],
};
const usd = (event) => Number(event.cost?.usd ?? 0);
const ms = (event) => event.ms ?? 0;
const ORDERS = { "": ["In order"], cost: ["Costliest first", usd], time: ["Slowest first", ms] };
const sum = (events, measure) => events.reduce((total, event) => total + measure(event), 0);
const costOf = (events) => totalCost(events.flatMap((event) => event.cost ?? []));
const keyOf = (event) => event.address || `${event.seq}`;

/** Each event on a clock that stops while the episode waits for a person or a driver. */
function timed(events) {
  let clock = 0;
  return events.map((event, n) => {
    if (n && event.kind !== "resume") clock += Math.max(0, elapsed(events[n - 1].at, event.at));
    return { ...event, from: Math.max(0, clock - ms(event)), to: clock };
  });
}

export const workingTime = (events) => timed(events).at(-1).to;

/** The events in order, with each sub-agent's under its first. `agents` are those it is within. */
function nested(report) {
  const events = timed(report.events).sort((a, b) => a.from - b.from || a.seq - b.seq);
  const starts = events.filter((event) => event.kind === "child" && event.depth > 0);
  for (const event of events)
    event.agents = starts.filter(
      (start) =>
        start !== event && event.address.startsWith(start.address.slice(0, -"start".length)),
    );
  const within = Map.groupBy(events, (event) => event.agents.at(-1));
  const walk = (agent) => (within.get(agent) ?? []).flatMap((event) => [event, ...walk(event)]);
  for (const start of starts) start.inner = walk(start);
  return walk(undefined);
}

function row(event, { total, flat, isFork }, onclick) {
  const inner = event.inner?.filter(isCall);
  const to = Math.max(event.to, ...(event.inner ?? []).map((each) => each.to));
  const style = {
    left: `${(event.from / total) * 100}%`,
    width: `${((to - event.from) / total) * 100}%`,
  };
  const kind = event.error ? "error" : isCall(event) ? event.seam : "moment";
  const origin = isCall(event) && (ORIGINS[event.origin] ?? (isFork && isLive(event) && "live"));
  const place = event.address
    .split("/agent/")
    .at(-1)
    .replace(/\/attempt\.1$/, "");
  const where = inner
    ? callCount(inner)
    : [...event.agents.map((agent) => agent.name), place].join(" › ");
  return h(
    "button.call",
    { id: `call-${event.seq}`, "data-item": true, onclick },
    h(
      "span.name",
      { style: { paddingLeft: `${flat ? 0 : event.agents.length * 16}px` } },
      h(
        "span.line",
        label(event),
        origin && chip(origin),
        event.error && h("span.fault", ` ${event.error.code}`),
      ),
      h("span.line.muted.small.mono", where),
    ),
    h("span.track", h("span.span", { "data-seam": kind, style })),
    h(
      "span.number",
      inner ? duration(to - event.from) : event.ms === null ? "" : duration(event.ms),
    ),
    h("span.number", inner ? costOf(inner) : event.cost ? money(event.cost.usd) : ""),
  );
}

function totals(events, measure, narrow) {
  const groups = [...Map.groupBy(events, (event) => event.name)];
  groups.sort(([, a], [, b]) => sum(b, measure) - sum(a, measure) || sum(b, ms) - sum(a, ms));
  const rows = groups.map(([name, own]) => [
    h("button.link", { onclick: () => narrow(name) }, name),
    count(own.length),
    duration(sum(own, ms)),
    costOf(own),
  ]);
  return table(["Model or tool", "Calls#", "Time#", "Cost#"], rows);
}

export function calls(report) {
  const events = nested(report);
  const view = { total: Math.max(1, workingTime(report.events)), isFork: Boolean(report.lineage) };
  const [list, panel, summary, byName] = [h(".calls"), h(".beside"), h("summary"), h("")];
  const options = () => ({ find: "", show: "", sort: "", folded: "", ...here().query });
  const asked = options().call;
  let selected =
    events.find((event) => keyOf(event) === asked) ??
    events.find((event) => event.error) ??
    events.find((event) => ["model", "tool"].includes(event.kind)) ??
    events.find(notable);
  const change = (changes) => (note(changes), draw());
  const draw = () => {
    const { find, show, sort } = options();
    const folded = options().folded.split(" ").filter(Boolean);
    const [wanted, measure] = [(SHOWN[show] ?? SHOWN[""])[1], ORDERS[sort]?.[1]];
    const found = (event) =>
      [label(event), event.address, ...event.agents.map((agent) => agent.name)]
        .join(" ")
        .toLowerCase()
        .includes(find.trim().toLowerCase());
    const matching = events.filter(
      (event) => found(event) && (wanted(event) || (!show && keyOf(event) === asked)),
    );
    const made = matching.filter(isCall);
    const kept = new Set(matching.flatMap((event) => [event, ...event.agents]));
    const listed = measure
      ? made.toSorted((a, b) => measure(b) - measure(a))
      : events.filter(
          (event) =>
            kept.has(event) && !event.agents.some((agent) => folded.includes(`${agent.seq}`)),
        );
    const rows = listed.map((event) =>
      row(event, { ...view, flat: Boolean(measure) }, () => {
        note({ call: keyOf(event) });
        pick(event);
        // On a narrow screen it stands below the list.
        if (panel.offsetLeft <= list.offsetLeft) panel.scrollIntoView({ block: "nearest" });
      }),
    );
    const pick = (event) => {
      selected = event;
      choose(rows, rows[listed.indexOf(event)]);
      oneStop(rows);
      put(panel, callDetails(event, event.inner ? event : event.agents.at(-1)));
    };
    const heading = (event, button) => {
      const [id, closed] = [`${event.seq}`, folded.includes(`${event.seq}`)];
      const onclick = () => {
        change({
          folded: (closed ? folded.filter((each) => each !== id) : [...folded, id]).join(" "),
        });
        document.getElementById(`fold-${id}`).focus();
      };
      const fold = {
        id: `fold-${id}`,
        "aria-label": `The calls of ${event.name}`,
        "aria-expanded": String(!closed),
        onclick,
      };
      const open = { href: link(["episodes", event.result]), "aria-label": `Open ${event.name}` };
      return h(
        ".agent",
        button,
        h(".handles", h("button.link", fold, closed ? "Show" : "Hide"), h("a", open, "Open")),
      );
    };
    const none = events.some(notable) ? "No call matches" : "No calls were made";
    put(
      list,
      rows.length
        ? rows.map((button, n) => (listed[n].inner ? heading(listed[n], button) : button))
        : empty(none),
    );
    put(summary, `${callCount(made)} shown: ${duration(sum(made, ms))} in all, ${costOf(made)}`);
    put(
      byName,
      totals(made, measure ?? usd, (name) => change({ find: (filter.value = name) })),
    );
    if (selected) pick(selected);
  };
  const chooser = (name, title, table) =>
    select(
      {
        id: `calls-${name}`,
        "aria-label": title,
        onchange: ({ target }) => change({ [name]: target.value }),
      },
      Object.entries(table)
        .filter(([value]) => value !== "live" || view.isFork)
        .map(([value, [text]]) => [value, text]),
      options()[name],
    );
  const filter = h("input", {
    id: "calls-find",
    type: "search",
    value: options().find,
    placeholder: "Name, step or sub-agent",
    "aria-label": "Filter the calls",
    oninput: ({ target }) => change({ find: target.value }),
  });
  draw();
  if (asked)
    whenShown(() => {
      const current = list.querySelector("[aria-current=true]");
      reveal(list, current);
      current?.focus();
    });
  const seams = new Set(events.filter(isCall).map((event) => event.seam));
  const legend = h(
    ".legend",
    [...seams].map((seam) => h("span", h("i", { "data-seam": seam }), seam)),
  );
  const body = [
    h(".toolbar", filter, chooser("show", "Show", SHOWN), chooser("sort", "Sort", ORDERS)),
    h("details.totals", { id: "totals" }, summary, byName),
    list,
  ];
  return h(
    ".columns",
    card(`${callCount(events.filter(isCall))} in ${duration(view.total)}`, legend, body),
    panel,
  );
}
