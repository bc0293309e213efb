// Outcomes, cost and latency over time, the audited error rate, and each endpoint's rollout.

import { go, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { count, duration, money, percent, plural, zone } from "../format.js";
import { chart } from "./charts.js";
import { rollouts } from "./rollouts.js";

const RANGES = { "1h": "Hour", "24h": "Day", "7d": "Week", "30d": "30 days", "90d": "90 days" };
const OUTCOMES = ["answered", "replied", "inconclusive", "escalated", "failed", "cancelled", "running"];

const tile = (name, value, hint) =>
  h(".card.tile", h("span.muted", name), h("strong", value), h("small.muted", hint));

function tiles({ outcomes, usd, unpriced, p50_ms, p95_ms }, audit) {
  const total = Object.values(outcomes).reduce((sum, each) => sum + each, 0);
  const of = (status) => outcomes[status] ?? 0;
  const interval = `${percent(audit.low)} to ${percent(audit.high)}, from ${plural(audit.reviewed, "label")}`;
  return h(
    ".tiles",
    tile(
      "Episodes",
      count(total),
      `${count(of("escalated"))} waiting, ${count(of("failed"))} failed`,
    ),
    tile(
      "Answered",
      percent(total ? of("answered") / total : null),
      `${count(of("inconclusive"))} inconclusive`,
    ),
    tile(
      "Cost",
      money(usd),
      unpriced ? `and ${plural(unpriced, "unpriced call")}` : "forks included",
    ),
    tile("Median latency", duration(p50_ms), `95th percentile ${duration(p95_ms)}`),
    tile(
      "Audited error rate",
      percent(audit.rate),
      audit.reviewed ? interval : "no labels yet",
    ),
  );
}

export async function overview(query) {
  const since = query.since ?? "7d";
  const { agent, tenant } = query;
  const { trends, audit } = await get(["overview"], { since, agent, tenant, tz: zone() });
  const href = ({ start }) => {
    const until = new Date(Date.parse(start) + trends.seconds * 1000).toISOString();
    return link(["episodes"], { since: start, until, agent, tenant });
  };
  const draw = (title, series, format, describe) =>
    chart({ title, trends, series, format, describe, href });
  const ranges = Object.entries(RANGES).map(([range, name]) =>
    h(
      "a",
      {
        id: `range-${range}`,
        href: link(["overview"], { ...query, since: range }),
        "aria-current": String(range === since),
      },
      name,
    ),
  );
  const onchange = ({ target }) => go(["overview"], { ...query, agent: target.value.trim() });
  const byAgent = h("input", {
    id: "agent",
    value: agent,
    placeholder: "All agents",
    "aria-label": "Agent",
    onchange,
  });
  const content = [
    h(
      ".title",
      h("h1", "Overview"),
      h(".buttons", byAgent, h("nav.segments", { "aria-label": "Period" }, ranges)),
    ),
    h(
      ".stack",
      tiles(trends.total, audit),
      draw(
        "Outcomes",
        Object.fromEntries(
          OUTCOMES.map((status) => [status, (period) => period.outcomes[status] ?? 0]),
        ),
        count,
        (period) =>
          Object.entries(period.outcomes)
            .map(([status, n]) => `${n} ${status}`)
            .join(", "),
      ),
      h(
        ".halves",
        draw(
          "Cost",
          { cost: (period) => Number(period.usd) },
          (usd) => `$${+usd.toPrecision(2)}`,
          (period) => money(period.usd),
        ),
        draw(
          "Latency",
          {
            median: (period) => period.p50_ms ?? 0,
            "95th percentile": (period) => period.p95_ms - period.p50_ms,
          },
          duration,
          (period) =>
            `median ${duration(period.p50_ms)}, 95th percentile ${duration(period.p95_ms)}`,
        ),
      ),
      rollouts(),
    ),
  ];
  return ["Overview", content];
}
