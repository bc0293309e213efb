// Steps and decisions in words, as several views show them.

import { h } from "../dom.js";
import { exact, plural, shown, time, words } from "../format.js";
import { badge, past } from "../parts.js";

export const KINDS = {
  approval: "Approval",
  uncertain_step: "Uncertain step",
  outcome_unknown: "Outcome unknown",
  repeat: "Repeated write",
  uncertain_answer: "Uncertain answer",
  conflict: "Sources disagree",
  confirmation: "Confirmation",
};
// Some decisions mean something else for these kinds.
const DECIDED = {
  confirmation: { approve: "Confirmed", reject: "Declined", cancel: "Withdrawn" },
  outcome_unknown: { approve: "Run again", edit: "Result given", reject: "Failed" },
};

export const decided = (kind, choice) => DECIDED[kind]?.[choice] ?? past(choice);

export const decisionLine = (kind, { choice, by, at }) => [
  badge(choice, decided(kind, choice)),
  choice !== "expire" && ` by ${by}`,
  ` at ${time(at)}`,
];

export const callText = ({ tool, args }) =>
  `${tool}(${Object.entries(args ?? {})
    .map(([name, value]) => `${name}: ${exact(value).replace(/\n */g, " ")}`)
    .join(", ")})`;

export const stepBadge = (state) => badge(state, state === "pending" ? "Waiting" : words(state));

/** One step with its arguments and how it ended. `title` may be a link to its call. */
export const stepEntry = (step, title = callText(step)) =>
  h(
    ".entry",
    h(".spread", h("span.mono.text", title), stepBadge(step.state)),
    step.reason && h("p.text.muted", step.reason),
    step.result !== null && h("pre.code.scroll.short", shown(step.result)),
    step.check &&
      !step.check.passed &&
      h("p.fault.text", `The checker doubted it: ${step.check.reason}`),
  );

export const CALLS = ["model", "tool", "read", "intent"];
const NOT_MADE = ["denied", "budget", "cancelled"];

/** Whether an event is a call that was really made, and not copied, supplied or refused. */
export const isLive = (event) =>
  CALLS.includes(event.kind) && !event.origin && !NOT_MADE.includes(event.error?.code);

/** "writer ×2, track". */
export function namesOf(events) {
  const groups = Map.groupBy(events, (event) => event.name);
  return [...groups]
    .map(([name, { length }]) => (length > 1 ? `${name} ×${length}` : name))
    .join(", ");
}

export const callCount = (events) => plural(events.length, "call");
