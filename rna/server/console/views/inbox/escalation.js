// One escalation: what is asked, the evidence, and its decision with what came of it.

import { link } from "../../address.js";
import { may, session } from "../../api.js";
import { h } from "../../dom.js";
import { drafted, kept } from "../../drafts.js";
import { shown, time } from "../../format.js";
import { EVERY, follow } from "../../live.js";
import {
  ago,
  argumentList,
  badge,
  card,
  chip,
  facts,
  flawNotice,
  notice,
  question,
} from "../../parts.js";
import { KINDS, decided, decisionLine } from "../steps.js";
import { trace } from "../trace.js";
import { decisionForm } from "./decision.js";
import { episodeLink, nextLink, readOnly, unsent } from "./shared.js";

const NOT_MADE = "The call was not made.";
const NO_ANSWER = "No answer was given.";
const OF_A_CALL = {
  succeeded: ["good", "The call succeeded."],
  failed: ["bad", "The call failed."],
  running: ["busy", "The call is in flight."],
  unknown: ["warn", "Nobody knows whether the call acted."],
  denied: ["bad", `It was denied. ${NOT_MADE}`],
  rejected: ["plain", NOT_MADE],
  pending: ["warn", "It waits for another decision."],
  expired: ["plain", `Nobody decided in time. ${NOT_MADE}`],
  cancelled: ["plain", `The episode was cancelled. ${NOT_MADE}`],
  stopped: ["plain", `The episode ended first. ${NOT_MADE}`],
};
const OF_AN_ANSWER = {
  answered: ["good", "The answer was given."],
  replied: ["good", "A reply was given."],
  running: ["busy", "The episode is running."],
  pending: ["warn", "The episode waits for another decision."],
  failed: ["bad", `The episode failed. ${NO_ANSWER}`],
  inconclusive: ["plain", NO_ANSWER],
  expired: ["plain", `Nobody decided in time. ${NO_ANSWER}`],
  cancelled: ["plain", `The episode was cancelled. ${NO_ANSWER}`],
};

function effectOf({ escalation: { tool, kind, decision }, effect, hosted }) {
  const { state, reason, result, next } = effect;
  if (state === "stored") {
    const who = hosted
      ? "the application resumes its graph"
      : "a server or worker with this agent's code takes it up";
    return notice("busy", "The decision is stored. ", `It takes effect when ${who}.`);
  }
  if (state === "asked_again") {
    const onward = h("a.onward", { href: link(["inbox", next]) }, "Open it");
    return notice("warn", "It needs another decision. ", onward, reason);
  }
  const output = result !== null && h("pre.code.scroll.short", shown(result));
  if (kind === "outcome_unknown" && decision?.choice !== "approve") {
    const ending = {
      succeeded: "The step went on with this result.",
      failed: "The step counts as failed.",
    };
    return notice(
      "plain",
      `The call was not made again. ${ending[state] ?? "Its outcome stays unknown."}`,
      output,
    );
  }
  const [tone, title] = (tool ? OF_A_CALL : OF_AN_ANSWER)[state];
  return notice(
    tone,
    `${title} `,
    reason && reason !== decision?.reason && h("p.text", reason),
    output,
  );
}

function settled(found, key) {
  const { kind, decision, args } = found.escalation;
  const final = ["stored", "asked_again"].includes(found.effect.state) ? {} : found.effect.args;
  const edits = Object.entries(decision?.args ?? {}).map(([name, typed]) => [
    name,
    final?.[name] ?? typed,
  ]);
  return [
    decision && h("p", decisionLine(kind, decision)),
    h(".effect", { role: "status" }, effectOf(found)),
    edits.length > 0 && argumentList(Object.fromEntries(edits), args),
    decision?.claim && h("p", `Claim ${decision.claim} was sent back for repair.`),
    decision?.reason && h("p.text", h("span.muted", "Reason: "), decision.reason),
    unsent(key, decision?.by === session.principal.id),
    nextLink(),
  ];
}

function subject({ escalation: { tool: name, args, draft }, tool }) {
  if (!name) return card("Proposed answer", null, h(".body", h("p.answer.text", draft?.answer)));
  return card(
    h("span.mono", name),
    tool && [chip(tool.effect), tool.scopes.map(chip)],
    h(".body.stack", tool?.description && h("p.text.muted", tool.description), argumentList(args)),
  );
}

function pace({ effect, status }) {
  if (effect?.state === "running") return EVERY.running;
  return ["running", "escalated"].includes(status) ? EVERY.waiting : EVERY.resting;
}

export async function escalation(id, query) {
  const found = await follow(["escalations", id], {}, pace);
  const { escalation: asked, principal } = found;
  const [pending, key] = [asked.state === "pending", `decision on ${id}`];
  const mayDecide = may("escalations:decide") || (found.can_confirm && may("episodes:run"));
  const decision = !pending
    ? settled(found, key)
    : mayDecide
      ? kept(key, () => drafted(key, decisionForm(found, key)))
      : readOnly();
  const material = {
    claims: asked.draft?.claims,
    conflicts: asked.conflicts,
    evidence: found.evidence,
  };
  const choice = asked.decision?.choice ?? { expired: "expire", cancelled: "cancel" }[asked.state];
  const thread =
    found.thread &&
    may("episodes:read") &&
    link(["conversations", asked.episode_id], { turn: asked.episode_id });
  return [
    h(
      ".crumbs",
      badge(pending ? "pending" : "plain", KINDS[asked.kind]),
      choice && badge(choice, decided(asked.kind, choice)),
      h("span.mono", asked.id),
    ),
    h(".title", question(found.question)),
    facts([
      ["Asked by", [principal.id, principal.tenant && h("span.muted", ` ${principal.tenant}`)]],
      ["Agent", found.agent],
      ["Owner", asked.owner],
      ["Raised", time(asked.created)],
      ["Expires", pending && ago(asked.expires)],
      ["Episode", episodeLink(asked.episode_id)],
      ["Conversation", thread && h("a", { href: thread }, found.thread)],
    ]),
    flawNotice(found.flaw),
    notice(
      pending ? "warn" : "plain",
      `Why a person ${pending ? "is" : "was"} asked: `,
      asked.reason,
    ),
    trace(material, query, subject(found), card("Decision", null, h(".body.stack", decision))),
  ];
}
