// One episode: its heading, and a tab each for the trace, the calls and the agent.

import { link, note } from "../../address.js";
import { choose, h, put } from "../../dom.js";
import { keptElement, slotFor } from "../../drafts.js";
import { count, duration, money, time, zone } from "../../format.js";
import { EVERY, follow } from "../../live.js";
import {
  badge,
  card,
  chip,
  code,
  edited,
  facts,
  flawNotice,
  notice,
  question,
  rating,
  table,
} from "../../parts.js";
import { decisionLine } from "../steps.js";
import { conclusion, trace, writes } from "../trace.js";
import { actions } from "./actions.js";
import { calls, workingTime } from "./calls.js";
import { forkNotices } from "./fork.js";
import { plans } from "./plan.js";

const PACE = { running: EVERY.running, escalated: EVERY.waiting };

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
      [
        "Conversation",
        report.thread &&
          !lineage &&
          h(
            "a",
            { href: link(["conversations", report.root], { turn: report.root }) },
            report.thread,
          ),
      ],
      ["Tags", report.tags.length && report.tags.map(chip)],
      ["Feedback", report.feedback.length && report.feedback.map(rating)],
      ["Audit label", report.label && rating(report.label)],
      ["Part of", report.root !== id && other(report.root)],
      ["Fork of", lineage && [other(lineage.parent), compare(lineage.parent, id)]],
      [
        "Forks",
        forks.episodes.length && [
          forks.episodes.map((each) =>
            h("", other(each.episode_id), " ", badge(each.status), compare(id, each.episode_id)),
          ),
          forks.next && h("a", { href: link(["episodes"], { parent: id }) }, "All forks"),
        ],
      ],
    ]),
  ];
}

function waiting({ waiting: asked, status }) {
  if (status === "running") return notice("busy", "Running.", " This page follows it.");
  if (status === "escalated" && !asked.length)
    return notice(
      "plain",
      "Nobody decided in time. ",
      "That counts as a rejection, and the episode goes on when it is next resumed.",
    );
  return asked.map((each) =>
    notice(
      "warn",
      each.kind === "confirmation"
        ? "Waiting for the user to confirm. "
        : "Waiting for a decision. ",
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
  const kinds = new Map(
    events
      .filter((each) => each.kind === "escalation")
      .map((each) => [each.result.id, each.request.kind]),
  );
  const row = ({ name, result, result: { reason } }) =>
    h(
      ".entry",
      h(
        ".spread",
        h("span", decisionLine(kinds.get(name), result)),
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

export async function episode(id, query) {
  const [report, forks] = await Promise.all([
    follow(["episodes", id], {}, ({ status }) => PACE[status] ?? EVERY.resting),
    follow(["episodes"], { parent: id, limit: 3 }),
  ]);
  const views = {
    trace: ["Trace", () => explained(report, query, open)],
    calls: ["Calls", () => calls(report)],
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
    note(
      Object.assign(
        query,
        { tab, claim: null, evidence: null, call: null, find: null, show: null, folded: null },
        more,
      ),
    );
    draw();
  };
  draw();
  // A verdict outlives a redraw, but not the discovery that the episode was tampered with.
  const outcome = keptElement(`replay of ${id} ${report.flaw?.kind}`, () =>
    h(".outcome", { "aria-live": "polite" }),
  );
  const content = [
    heading(report, forks, outcome),
    flawNotice(report.flaw),
    slotFor(outcome),
    waiting(report),
    forkNotices(report),
    h("nav.tabs", { "aria-label": "Episode" }, tabs),
    panel,
  ];
  return [report.question, content];
}
