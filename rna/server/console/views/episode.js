// One episode: its heading, and a tab each for the trace, the calls and the agent.

import { link, note, refresh } from "../address.js";
import { get } from "../api.js";
import { choose, h, put } from "../dom.js";
import { count, duration, money, time, zone } from "../format.js";
import { badge, card, chip, code, edited, facts, notice, past, question, table } from "../parts.js";
import { actions } from "./actions.js";
import { calls, workingTime } from "./calls.js";
import { plans } from "./plan.js";
import { conclusion, trace, writes } from "./trace.js";

const POLL_MS = 1000;

function heading(report, forks, outcome) {
  const { episode_id: id, principal, cost, lineage } = report;
  const filter = (name, value) =>
    value && h("a", { href: link(["episodes"], { [name]: value }) }, value);
  const other = (target) => h("a.mono", { href: link(["episodes", target]) }, target);
  const compare = (first, second) => [
    " · ",
    h("a", { href: link(["diff", first, second]) }, "compare"),
  ];
  return [
    h(
      ".crumbs",
      h("a", { href: link(["episodes"]) }, "Episodes"),
      "/",
      h("span.mono", id),
      badge(report.status),
    ),
    h(".title", question(report.question), actions(report, outcome)),
    facts([
      ["Started", [time(report.started), " ", h("span.muted", zone())]],
      ["Principal", filter("principal", principal.id)],
      ["Tenant", principal.tenant],
      ["Agent", report.agent.name],
      ["Working time", duration(workingTime(report.events))],
      ["Cost", `${money(cost.usd)}${cost.estimated ? " (estimated)" : ""}`],
      ["Tokens", count(cost.input_tokens + cost.output_tokens)],
      ["Thread", filter("thread", report.thread)],
      ["Tags", report.tags.length && report.tags.map(chip)],
      [
        "Feedback",
        report.feedback.length &&
          report.feedback.map(({ correct, by, note }) =>
            h("", `${correct ? "Right" : "Wrong"}, says ${by}${note ? `: ${note}` : ""}`),
          ),
      ],
      ["Part of", report.root !== id && other(report.root)],
      ["Fork of", lineage && [other(lineage.parent), compare(lineage.parent, id)]],
      [
        "Forks",
        forks.episodes.length && [
          forks.episodes.map((each) => h("", other(each.episode_id), compare(id, each.episode_id))),
          forks.next && h("a", { href: link(["episodes"], { parent: id }) }, "All forks"),
        ],
      ],
    ]),
  ];
}

function waiting({ result, status }) {
  if (status === "running") return notice("busy", "Running.", " This page follows it.");
  return result?.escalations.map((each) =>
    notice(
      "warn",
      each.kind === "confirmation" ? "Waiting for the user to confirm. " : "Waiting for a decision. ",
      each.reason,
      h("a.onward", { href: link(["inbox", each.id]) }, "Open in the inbox"),
    ),
  );
}

function described({ agent, principal }) {
  const seams = ["planner", "reasoner", "evaluator", "policy"].map((role) => {
    const { name, version, models } = agent[role];
    return [role, h("span.mono", name), version, models.join(", ")];
  });
  const tools = agent.tools.map((tool) => [
    [h("span.mono", tool.name), h(".muted.text", tool.description)],
    [chip(tool.effect), tool.approval && chip("approval")],
    tool.scopes.map(chip),
    tool.owner,
    money(tool.cost),
  ]);
  return h(
    ".stack",
    card(
      "Seams",
      `Machine version ${agent.machine}`,
      table(["Role", "Name", "Version", "Models"], seams),
    ),
    card("Tools", null, table(["Tool", "Effect", "Scopes", "Owner", "Cost#"], tools)),
    card(
      "The caller's scopes",
      null,
      h(".body", principal.scopes.length ? principal.scopes.map(chip) : "None"),
    ),
    card(
      "As recorded",
      null,
      h("details.body", h("summary", "Instructions, prompts, limits and schemas"), code(agent)),
    ),
  );
}

function decisions({ events }) {
  const row = ({ name, result, result: { choice, by, at, reason } }) =>
    h(
      ".entry",
      h(
        ".spread",
        h("span", badge(choice, past(choice)), ` by ${by} at ${time(at)}`),
        h("a.mono", { href: link(["inbox", name]) }, name),
      ),
      edited(result),
      reason && h("p.text.muted", reason),
    );
  const made = events.filter((event) => event.kind === "decision");
  return made.length > 0 && card("Decisions", null, made.map(row));
}

function explained(report, query, open) {
  const { result } = report;
  const graphs = plans(report, (address) => open("calls", { call: address }));
  if (!result) return graphs;
  const failed = report.events.findLast((event) => event.error && event.kind !== "seam");
  const href = link(["episodes", report.episode_id], { tab: "calls", call: failed?.address });
  const onward = failed && h("a.onward", { href }, "See the call");
  // For a run that waits, the notice above says it.
  const ending = (result.status !== "escalated" || result.reply) && conclusion(result, onward);
  return trace(result, query, [ending, writes(result.actions)], [decisions(report), graphs]);
}

function follow(report, marker) {
  setTimeout(async () => {
    if (!marker.isConnected) return;
    const now = await get(["episodes", report.episode_id]).catch(() => report);
    const changed = now.events.length !== report.events.length || now.status !== report.status;
    if (changed && marker.isConnected) refresh();
    else follow(report, marker);
  }, POLL_MS);
}

export async function episode(id, query) {
  const [report, forks] = await Promise.all([
    get(["episodes", id]),
    get(["episodes"], { parent: id, limit: 3 }),
  ]);
  const views = {
    trace: ["Trace", () => explained(report, query, open)],
    calls: ["Calls", () => calls(report, query)],
    agent: ["Agent", () => described(report)],
  };
  const panel = h("");
  const tabs = Object.entries(views).map(([name, [label]], n) =>
    h("button", { name, "data-key": n + 1, onclick: () => open(name) }, label),
  );
  const draw = () => {
    const name = Object.hasOwn(views, query.tab) ? query.tab : "trace";
    choose(
      tabs,
      tabs.find((tab) => tab.name === name),
    );
    put(panel, views[name][1]());
  };
  const open = (tab, more) => {
    note(Object.assign(query, { tab, claim: null, evidence: null, call: null }, more));
    draw();
  };
  draw();
  if (report.status === "running") follow(report, panel);
  const outcome = h(".outcome", { "aria-live": "polite" });
  const content = [
    heading(report, forks, outcome),
    outcome,
    waiting(report),
    h("nav.tabs", { "aria-label": "Episode" }, tabs),
    panel,
  ];
  return [report.question, content];
}
