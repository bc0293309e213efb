// The waterfall of calls, and the request and reply of the one that is selected.

import { link, note } from "../address.js";
import { choose, h, oneStop, put, whenShown } from "../dom.js";
import { count, duration, elapsed, money, plural, shown, time, words } from "../format.js";
import { card, chip, empty, facts, notice, past } from "../parts.js";

const CALLS = ["model", "tool", "read", "intent"];
const NOTABLE = [...CALLS, "escalation", "decision", "child", "return", "cancel"];
const notable = (event) =>
  NOTABLE.includes(event.kind) ||
  event.error ||
  (event.kind === "permission" && event.result.effect !== "allow");

/** Each event on a clock that stops while the episode waits for a person or a driver. */
function timed(events) {
  let clock = 0;
  return events.map((event, n) => {
    if (n && event.kind !== "resume") clock += Math.max(0, elapsed(events[n - 1].at, event.at));
    return { ...event, from: Math.max(0, clock - (event.ms ?? 0)), to: clock };
  });
}

export const workingTime = (events) => timed(events).at(-1).to;

function label({ kind, name, request, result, error }) {
  if (error) return name ?? words(kind);
  if (kind === "route") return `→ ${request.to}`;
  if (kind === "escalation") return `Asked a person: ${words(request.kind).toLowerCase()}`;
  if (kind === "decision") return `${past(result.choice)} by ${result.by}`;
  if (kind === "permission") return `${words(result.effect)} ${name}`;
  if (kind === "child") return `Sub-agent ${name}`;
  if (kind === "return") return `${name} ${request.status}`;
  return name ?? words(kind);
}

const block = (title, value) => h(".message", h("h3", title), h("pre.code", shown(value)));

function prompt(messages) {
  const text = (part) => (typeof part === "string" ? part : `[${part.mime_type}]`);
  return messages.map(({ role, parts }) =>
    h(
      "details.message",
      { open: role !== "system" },
      h("summary", words(role)),
      h("pre.code", parts.map(text).join("")),
    ),
  );
}

function details(event) {
  const { request, result, error, cost } = event;
  // An application's own model calls can have any shape.
  const chat =
    event.kind !== "tool" &&
    Array.isArray(request?.messages) &&
    request.messages.every((each) => typeof each?.role === "string" && Array.isArray(each.parts));
  const replied = chat && typeof result?.text === "string";
  const tokens = cost && cost.input_tokens + cost.output_tokens > 0;
  return card(
    label(event),
    h("span.mono.line", event.address),
    h(
      ".body.stack.scroll",
      { tabindex: 0, role: "region", "aria-label": "The selected call" },
      facts([
        ["Ended", time(event.at)],
        ["Took", event.ms !== null && duration(event.ms)],
        ["Cost", cost && `${money(cost.usd)}${cost.estimated ? " (estimated)" : ""}`],
        ["Tokens", tokens && `${count(cost.input_tokens)} in, ${count(cost.output_tokens)} out`],
        ["Responded", replied && result.model],
        ["Taken from", event.origin && `the ${event.origin}`],
        [
          "Episode",
          event.kind === "child" && h("a.mono", { href: link(["episodes", result]) }, result),
        ],
      ]),
      error && notice("bad", `${words(error.code)}. `, error.message),
      event.kind === "intent" &&
        notice("warn", "No result is recorded. ", "It is in flight, or its outcome is unknown."),
      chat ? prompt(request.messages) : request !== null && block("Request", request),
      result !== null &&
        block(
          replied ? `Reply${result.truncated ? ", cut off" : ""}` : "Result",
          replied ? result.text : result,
        ),
    ),
  );
}

function row(event, total, onclick) {
  const style = {
    left: `${(event.from / total) * 100}%`,
    width: `${((event.to - event.from) / total) * 100}%`,
  };
  const kind = event.error ? "error" : CALLS.includes(event.kind) ? event.seam : "moment";
  return h(
    "button.call",
    { "data-item": true, onclick },
    h(
      "span.name",
      { style: { paddingLeft: `${event.depth * 14}px` } },
      h(
        "span.line",
        label(event),
        event.origin && chip(event.origin),
        event.error && h("span.fault", ` ${event.error.code}`),
      ),
      h(
        "span.line.muted.small.mono",
        event.address
          .split("/agent/")
          .at(-1)
          .replace(/\/attempt\.1$/, ""),
      ),
    ),
    h("span.track", h("span.span", { "data-seam": kind, style })),
    h("span.number", event.ms === null ? "" : duration(event.ms)),
    h("span.number", event.cost ? money(event.cost.usd) : ""),
  );
}

export function calls(report, query) {
  const events = timed(report.events).sort((a, b) => a.from - b.from || a.seq - b.seq);
  const total = Math.max(1, workingTime(report.events));
  const key = (event) => event.address || `${event.seq}`;
  const [list, panel] = [h(".calls"), h(".beside")];
  let selected =
    events.find((event) => key(event) === query.call) ??
    events.find((event) => event.error) ??
    events.find((event) => ["model", "tool"].includes(event.kind)) ??
    events.find(notable);
  const draw = (all) => {
    const listed = events.filter((event) => all || notable(event) || event === selected);
    const rows = listed.map((event) =>
      row(event, total, () => {
        note({ call: key(event) });
        pick(event);
        // On a narrow screen it stands below the list.
        if (panel.offsetLeft <= list.offsetLeft) panel.scrollIntoView({ block: "nearest" });
      }),
    );
    const pick = (event) => {
      selected = event;
      choose(rows, rows[listed.indexOf(event)]);
      oneStop(rows);
      put(panel, details(event));
    };
    put(list, rows.length ? rows : empty("No calls were made"));
    if (selected) pick(selected);
  };
  draw(false);
  if (query.call) whenShown(() => list.querySelector("[aria-current=true]")?.focus());
  const every = h(
    "label.check",
    h("input", { type: "checkbox", onchange: ({ target }) => draw(target.checked) }),
    "Every event",
  );
  const seams = new Set(
    events.filter((event) => CALLS.includes(event.kind)).map((event) => event.seam),
  );
  const legend = h(
    ".legend",
    [...seams].map((seam) => h("span", h("i", { "data-seam": seam }), seam)),
    every,
  );
  const made = events.filter((event) => CALLS.includes(event.kind)).length;
  return h(".columns", card(`${plural(made, "call")} in ${duration(total)}`, legend, list), panel);
}
