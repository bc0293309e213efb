// The request and the reply of one call.

import { link } from "../../address.js";
import { h } from "../../dom.js";
import { count, duration, money, plural, shown, time, words } from "../../format.js";
import { card, facts, notice, past } from "../../parts.js";
import { callText } from "../steps.js";

export const ORIGINS = { parent: "recorded", override: "replaced" };

export function label({ kind, name, request, result, error }) {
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

function textOf({ parts, text, calls }) {
  const pieces = (parts ?? []).map((part) =>
    typeof part === "string" ? part : `[${part.mime_type}]`,
  );
  const asked = (calls ?? []).map(({ name, args }) => `→ ${callText({ tool: name, args })}`);
  return [pieces.join(""), text, ...asked].filter(Boolean).join("\n");
}

const prompt = ({ messages, after }) => [
  after > 0 &&
    h("p.muted", `The prompt begins with the ${plural(after, "message")} of the call before.`),
  messages.map((each) =>
    h(
      "details.message",
      { open: each.role !== "system" },
      h("summary", words(each.role)),
      h("pre.code", textOf(each)),
    ),
  ),
];

// An application's own model calls can have any shape.
const isMessage = (each) =>
  Boolean(each?.role) &&
  typeof each.role === "string" &&
  (Array.isArray(each.parts) || typeof each.text === "string" || Array.isArray(each.calls));

/** `agent` is the sub-agent that made the call or that it starts, if any. */
export function callDetails(event, agent) {
  const { request, result, error, cost } = event;
  const chat =
    event.kind !== "tool" && Array.isArray(request?.messages) && request.messages.every(isMessage);
  const replied = chat && typeof result?.text === "string";
  const tokens = cost && cost.input_tokens + cost.output_tokens > 0;
  return card(
    label(event),
    h("span.mono.line", { title: event.address }, event.address),
    h(
      ".body.stack.scroll",
      { tabindex: 0, role: "region", "aria-label": "The selected call" },
      facts([
        ["Ended", time(event.at)],
        ["Took", event.ms !== null && duration(event.ms)],
        ["Cost", cost && `${money(cost.usd)}${cost.estimated ? " (estimated)" : ""}`],
        ["Tokens", tokens && `${count(cost.input_tokens)} in, ${count(cost.output_tokens)} out`],
        ["Responded", replied && result.model],
        ["Result", ORIGINS[event.origin]],
        ["Sub-agent", agent && h("a", { href: link(["episodes", agent.result]) }, agent.name)],
      ]),
      error && notice("bad", `${words(error.code)}. `, error.message),
      event.kind === "intent" &&
        notice("warn", "No result is recorded. ", "It is in flight, or its outcome is unknown."),
      chat ? prompt(request) : request !== null && block("Request", request),
      result !== null &&
        (replied
          ? block(`Reply${result.truncated ? ", cut off" : ""}`, textOf(result))
          : block("Result", result)),
    ),
  );
}
