// Each endpoint's stage, with the old code and rna side by side.

import { link } from "../../address.js";
import { get, session } from "../../api.js";
import { h, put } from "../../dom.js";
import { keptElement, slotFor } from "../../drafts.js";
import { count, duration, money, percent, time, words } from "../../format.js";
import { card, empty, notice, table } from "../../parts.js";
import { redraw } from "../../redraw.js";

const STAGES = ["off", "observe", "shadow", "canary", "live"];
const ADVICE = { advance: "good", hold: "bad", stay: "busy" };
const seconds = (value) => duration(value * 1000);
const MEASURES = [
  ["supported", "Answers fully supported", percent],
  ["inconclusive", "Inconclusive", percent],
  ["escalated", "Escalated", percent],
  ["failed", "Failed", percent],
  ["median_seconds", "Median latency", seconds],
  ["p95_seconds", "95th percentile latency", seconds],
  ["usd", "Cost a request", money],
];

function estimate({ value, low, high }, format) {
  if (value === null) return "–";
  const bounded = low !== null && high !== null;
  return [format(value), bounded && h("small.muted", ` ${format(low)} to ${format(high)}`)];
}

function stages({ stage, percent: callers, sample }) {
  const share = { canary: ` ${callers}%`, shadow: ` ${sample}%` }[stage];
  const item = (name) =>
    h("li", { "aria-current": String(name === stage) }, words(name), name === stage && share);
  return h("ol.stages", { "aria-label": "Stage" }, STAGES.map(item));
}

function disagreement(each) {
  const answer = (who, id, text) =>
    h("a.line", { href: link(["episodes", id]) }, h("span.muted", `${who}: `), text);
  return h(
    "",
    h(".line", each.question),
    answer("Old", each.old_episode, each.old_answer),
    answer("rna", each.new_episode, each.new_answer),
  );
}

function endpoint({ setting, old, new: fresh, agreement, disagreements, recommendation: advice }) {
  const rows = MEASURES.map(([key, name, format]) => [
    name,
    estimate(old[key], format),
    estimate(fresh[key], format),
  ]);
  const by = setting.by ? ` by ${setting.by}` : "";
  return card(
    ["Rollout of ", h("span.mono", setting.endpoint)],
    stages(setting),
    h(
      ".halves",
      table(
        ["With 95% intervals", "Old code", "rna"],
        [["Requests", count(old.requests), count(fresh.requests)], ...rows],
      ),
      h(
        ".body.stack",
        notice(ADVICE[advice.action] ?? "plain", `${words(advice.action)}. `, advice.reason),
        setting.changed && h("p.muted", `Last changed ${time(setting.changed)}${by}.`),
        agreement.value !== null && h("p", h("strong", "Agreement "), estimate(agreement, percent)),
        disagreements.length > 0 &&
          h(
            "details",
            h("summary", "The worst disagreements"),
            h(".stack", disagreements.map(disagreement)),
          ),
      ),
    ),
  );
}

/** It fills in by itself, because a report reads up to 20,000 requests. */
export function rollouts() {
  if (session.principal.tenant) return null; // a rollout spans tenants
  const element = keptElement("rollouts", () => h(".stack"));
  const nothing = (title, hint) => put(element, card("Rollouts", null, empty(title, hint)));
  get(["rollouts"]).then(
    (reports) =>
      reports.length
        ? redraw(element, () => put(element, reports.map(endpoint)))
        : nothing(
            "No endpoint is being migrated",
            "When old code is being replaced by an agent, the two are compared here.",
          ),
    (error) => nothing("They cannot be shown", error.message),
  );
  return slotFor(element);
}
