// Outcomes, cost and latency over time, the audited error rate, and each endpoint's rollout.

import { go, here, link } from "../../address.js";
import { h } from "../../dom.js";
import { drafted, forget, kept } from "../../drafts.js";
import { count, duration, money, percent, plural, time, zone } from "../../format.js";
import { EVERY, follow } from "../../live.js";
import { STATUSES, segments, tile } from "../../parts.js";
import { backtests } from "./backtests.js";
import { chart } from "./charts.js";
import { rollouts } from "./rollouts.js";

const RANGES = { "1h": "Hour", "24h": "Day", "7d": "Week", "30d": "30 days", "90d": "90 days" };

function tiles({ outcomes, waiting, usd, unpriced, p50_ms, p95_ms }, audit, wrong) {
  const total = Object.values(outcomes).reduce((sum, each) => sum + each, 0);
  const of = (status) => outcomes[status] ?? 0;
  const interval = `${percent(audit.low)} to ${percent(audit.high)}, from ${plural(audit.reviewed, "label")}`;
  return h(
    ".tiles",
    tile("Episodes", count(total), `${count(waiting)} waiting, ${count(of("failed"))} failed`),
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
      audit.reviewed ? h("a", { href: wrong }, interval) : "no labels in this period",
    ),
  );
}

export async function overview(query) {
  const since = query.since ?? "7d";
  const { agent, tenant } = query;
  const asked = { since, agent, tenant, tz: zone() };
  const { trends, audit } = await follow(["overview"], asked, EVERY.resting);
  const href = ({ start, end }, more) =>
    link(["episodes"], { since: start, until: end, agent, tenant, forks: "false", ...more });
  const draw = (title, series, format, describe, more) =>
    chart({ title, trends, series, format, describe, href: (period) => href(period, more) });
  const ranges = Object.entries(RANGES).map(([range, name]) => [
    name,
    link(["overview"], { ...query, since: range }),
    range === since,
  ]);
  const key = `overview of ${agent}`;
  const onsubmit = (event) => {
    event.preventDefault();
    forget(key);
    go(["overview"], { ...here().query, agent: event.target.agent.value.trim() });
  };
  const field = {
    id: "agent",
    name: "agent",
    value: agent,
    placeholder: "All agents",
    "aria-label": "Agent",
  };
  const byAgent = kept(key, () => drafted(key, h("form", { onsubmit }, h("input", field))));
  const [from, until] = [trends.total.start, trends.total.end].map((each) =>
    time(each).slice(0, 16),
  );
  const content = [
    h(".title", h("h1", "Overview"), h(".buttons", byAgent, segments("Period", ranges))),
    h(
      ".stack",
      h("p.muted", `Episodes that started from ${from} to ${until}, ${zone()}.`),
      tiles(trends.total, audit, href(trends.total, { label: "wrong" })),
      draw(
        "Outcomes",
        Object.fromEntries(
          STATUSES.map((status) => [status, (period) => period.outcomes[status] ?? 0]),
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
          { forks: null },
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
      await backtests(),
      rollouts(),
    ),
  ];
  return ["Overview", content];
}
