// One conversation for a reviewer: its turns as the user saw them, each opening to what lay behind it.

import { link } from "../../address.js";
import { may, session } from "../../api.js";
import { h, whenShown } from "../../dom.js";
import { count, money, plural, time, totalCost } from "../../format.js";
import { badge, empty, facts, notice, rating, segments } from "../../parts.js";
import { KINDS, callText, decisionLine, stepBadge, stepEntry } from "../steps.js";
import { fault } from "../trace.js";
import { followConversation, messages } from "./transcript.js";

function check({ text, verdict: { score, findings, error }, withheld }, href) {
  const state = withheld
    ? badge("failed", "Withheld")
    : badge(findings.length ? "pending" : "succeeded", "Checked");
  return h(
    ".entry",
    h(
      ".spread",
      h(`a.text${withheld ? ".withheld" : ""}`, { href }, text),
      h("span.nowrap", state, h("span.muted.small", ` ${score.toFixed(2)}`)),
    ),
    error && h("p.fault.text", error),
    findings.map(fault),
  );
}

function behind(turn) {
  const { episode_id: id, steps, checks, result } = turn;
  const call = (address) => link(["episodes", id], { tab: "calls", call: address });
  const withheld = checks.filter((each) => each.withheld).length;
  const asked = turn.escalations.map((each) =>
    h(
      ".entry",
      h(
        ".spread",
        h("a", { href: link(["inbox", each.id]) }, KINDS[each.kind]),
        each.decision
          ? h("span.small", decisionLine(each.kind, each.decision))
          : stepBadge(each.state),
      ),
      h("p.text.muted", each.reason),
    ),
  );
  const group = (title, entries) => entries.length > 0 && [h("h3", title), entries];
  const gist = [
    steps.length && plural(steps.length, "tool call"),
    checks.length && plural(checks.length, "check"),
    money(turn.cost.usd),
  ];
  return h(
    "details.card.behind",
    { id: `behind-${id}` },
    h(
      "summary",
      { "data-item": true },
      badge(turn.status),
      withheld > 0 && badge("failed", `${plural(withheld, "draft")} withheld`),
      h("span.muted", gist.filter(Boolean).join(" · "), " · ", h("time", time(turn.started))),
    ),
    group(
      "Tool calls",
      steps.map((step) => stepEntry(step, h("a", { href: call(step.call) }, callText(step)))),
    ),
    group("Asked of people", asked),
    group(
      "Checks of the reply",
      checks.map((each) => check(each, call(each.address))),
    ),
    h(
      ".entry",
      result?.reason && h("p.text.muted", result.reason),
      h("a", { href: link(["episodes", id]) }, "Open the episode"),
    ),
  );
}

function turnOf(turn, chosen) {
  const waits = turn.waiting.map((each) =>
    notice(
      "warn",
      each.kind === "confirmation"
        ? "Waiting for the user to confirm. "
        : "Waiting for a decision. ",
      h("a.onward", { href: link(["inbox", each.id]) }, "Open in the inbox"),
    ),
  );
  const label = turn.label && rating({ ...turn.label, by: `the audit (${turn.label.by})` });
  return h(
    "article.turn",
    { id: `turn-${turn.episode_id}`, "aria-current": String(turn.episode_id === chosen) },
    messages(turn),
    waits,
    turn.feedback.map(rating),
    label,
    behind(turn),
  );
}

export async function conversation(id, { turn, feedback }) {
  let found = await followConversation(id, Boolean(feedback));
  if (turn && found.earlier && !found.turns.some((each) => each.episode_id === turn))
    found = await followConversation(id, true);
  const { agent, principal, tenant, thread, turns, earlier, more } = found;
  const marks = (each) => each.feedback.some(({ correct }) => correct === (feedback === "right"));
  const listed = feedback ? turns.filter(marks) : turns;
  const option = (text, value) => [
    text,
    link(["conversations", id], { feedback: value }),
    value === feedback,
  ];
  const mine =
    thread &&
    agent === session.agent &&
    principal === session.principal.id &&
    tenant === session.principal.tenant;
  if (turn)
    whenShown(() => document.getElementById(`turn-${turn}`)?.scrollIntoView({ block: "nearest" }));
  const title = turns[0]?.messages[0]?.text ?? thread ?? id;
  const content = h(
    ".reading",
    h(
      ".crumbs",
      h("a", { href: link(["conversations"]) }, "Conversations"),
      "/",
      h("span.mono.text", thread ?? id),
    ),
    h(
      ".title",
      h("h1.text", `${principal ?? "Someone"} with ${agent}`),
      segments("Turns", [
        option("All turns"),
        option("Marked wrong", "wrong"),
        option("Marked right", "right"),
      ]),
    ),
    facts([
      ["Tenant", tenant],
      ["Turns", count(turns.length + earlier)],
      [earlier ? "Cost of those shown" : "Cost", totalCost(turns.map((each) => each.cost))],
      ["Yours", mine && may("episodes:run") && h("a", { href: link(["chat", id]) }, "Continue it")],
    ]),
    h(
      ".transcript",
      more,
      listed.length
        ? listed.map((each) => turnOf(each, turn))
        : h(
            ".card",
            empty(feedback ? `No turn is marked ${feedback}` : "There is no turn to show"),
          ),
    ),
  );
  return [title, content];
}
