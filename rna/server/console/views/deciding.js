// One escalation or sampled answer, and the form that settles it.

import { link, refresh } from "../address.js";
import { get, may, post } from "../api.js";
import { h, put } from "../dom.js";
import { exact, relative, time } from "../format.js";
import {
  badge,
  card,
  chip,
  edited,
  facts,
  field,
  form,
  jsonOf,
  notice,
  past,
  question,
  select,
  toast,
} from "../parts.js";
import { conclusion, trace } from "./trace.js";

export const KINDS = {
  approval: "Approval",
  uncertain_step: "Uncertain step",
  outcome_unknown: "Outcome unknown",
  repeat: "Repeated write",
  uncertain_answer: "Uncertain answer",
  conflict: "Sources disagree",
  confirmation: "Confirmation",
};
const ENDINGS = {
  escalated: "The episode waits for another decision.",
  failed: "The episode failed.",
};
const OWN = "You made this request, so someone else must approve or edit it. You can reject it.";
const LONG_ARGUMENT = 80;
const readOnly = () =>
  notice("plain", "You can only read this. ", "Deciding needs the scope escalations:decide.");

const episodeLink = (id) =>
  may("episodes:read") && h("a.mono", { href: link(["episodes", id]) }, id);

// A text area, because Enter in a one-line field would press the first button.
const reasonField = () =>
  field(
    "Reason",
    h("textarea", { name: "reason", rows: 1, placeholder: "Optional, and kept in the record" }),
  );

/** What approving means, what an edit is called, its fields, and the edit that they make. */
function terms({ kind, args, draft }) {
  const json = (label, text, hint) =>
    field(label, h("textarea.mono", { name: "json", rows: 6 }, text), hint);
  if (kind === "outcome_unknown") {
    return {
      meaning:
        "Find out whether it acted. If it did, give its result: running it again would do it twice.",
      again: true,
      name: "It acted: give the result",
      fields: json("What it returned, as JSON", '""'),
      edit: (values) => ({ result: jsonOf(values.json, "The result") }),
    };
  }
  if (!draft) {
    return {
      meaning: "Approving runs this call, with exactly these arguments.",
      name: "Edit",
      fields: json("Arguments, as JSON", exact(args), "They are authorised again. One left out is kept."),
      edit: (values) => ({ args: jsonOf(values.json, "The text") }),
    };
  }
  const claims = draft.claims.map((claim) => [claim.id, `${claim.id}: ${claim.text.slice(0, 80)}`]);
  return {
    meaning: "Approving gives this answer to the caller.",
    name: "Edit",
    fields: [
      field("The answer to give", h("textarea", { name: "answer", rows: 3 }, draft.answer)),
      field("Or have a wrong claim repaired", select({ name: "claim" }, [["", "None"], ...claims])),
    ],
    edit: ({ answer, claim }) => (claim ? { claim } : { answer }),
  };
}

function confirmationForm({ escalation, principal, can_confirm: mine }) {
  const send = async ({ reason }, choice) => {
    await post(["escalations", escalation.id, "decision"], { choice, reason: reason || null });
    refresh();
    toast(choice === "approve" ? "Confirmed." : "Rejected.");
  };
  const meaning = mine
    ? "Confirming runs this call, with exactly these arguments."
    : `Only ${principal.id}, who made the request, can confirm it. You can reject it.`;
  return form(
    send,
    h("p.muted", meaning),
    reasonField(),
    h(
      ".buttons",
      mine && h("button.primary", { value: "approve" }, "Confirm"),
      h("button.danger", { value: "reject" }, "Reject"),
    ),
  );
}

function decisionForm({ escalation, own }) {
  const { meaning, again, name, fields, edit } = terms(escalation);
  const [editor, buttons] = [h(".stack", { hidden: true }, fields), h(".buttons")];
  // While an edit is open there is no Approve, which would run the original without a word.
  const editing = (on) => {
    editor.hidden = !on;
    const toggle = h(
      "button",
      { type: "button", disabled: own, onclick: () => editing(!on) },
      on ? "Discard the edit" : name,
    );
    const first = h(
      again && !on ? "button" : "button.primary",
      { value: on ? "edit" : "approve", disabled: own },
      on ? "Submit the edit" : again ? "It did not: run it again" : "Approve",
    );
    const last = !on && h("button.danger", { value: "reject" }, again ? "Fail the step" : "Reject");
    put(buttons, again && !on ? [toggle, first] : [first, toggle], last);
    (on ? editor.querySelector("textarea") : toggle).focus();
  };
  editing(false);
  const send = async (values, choice) => {
    const body = { choice, reason: values.reason || null, ...(choice === "edit" && edit(values)) };
    const { status, escalations = [] } = await post(
      ["escalations", escalation.id, "decision"],
      body,
    );
    const anew = escalations.find((each) => each.step && each.step === escalation.step);
    if (anew) location.hash = link(["inbox", anew.id]);
    else refresh();
    const next =
      status === "running"
        ? "It takes effect when the episode is next driven."
        : (ENDINGS[status] ?? `The episode is ${status}.`);
    toast(anew ? "The step needs another decision." : `${past(choice)}. ${next}`);
  };
  return form(send, h("p.muted", own ? OWN : meaning), editor, reasonField(), buttons);
}

function settled({ state, decision }) {
  if (!decision) return h("p", badge(state));
  return [
    h(
      "p",
      badge(decision.choice, past(decision.choice)),
      ` by ${decision.by} at ${time(decision.at)}`,
    ),
    decision.reason && h("p.text", decision.reason),
    edited(decision),
    h("a", { href: link(["inbox"]) }, "Next in the inbox"),
  ];
}

function subject({ escalation: { tool: name, args, draft }, tool }) {
  if (!name) return card("Proposed answer", null, h(".body", h("p.answer.text", draft?.answer)));
  const rows = Object.entries(args ?? {}).map(([key, value]) => [
    h("dt", exact(key).slice(1, -1)),
    h("dd", h(exact(value).length > LONG_ARGUMENT ? "pre.long" : "pre", exact(value))),
  ]);
  return card(
    h("span.mono", name),
    tool && [chip(tool.effect), tool.scopes.map(chip)],
    h(
      ".body.stack",
      tool?.description && h("p.text.muted", tool.description),
      rows.length ? h("dl.arguments", rows) : "No arguments.",
    ),
  );
}

export async function escalation(id, query) {
  const found = await get(["escalations", id]);
  const { escalation: asked, principal } = found;
  const pending = asked.state === "pending";
  const decision = !pending
    ? settled(asked)
    : may("escalations:decide")
      ? (asked.kind === "confirmation" ? confirmationForm : decisionForm)(found)
      : readOnly();
  const material = {
    claims: asked.draft?.claims,
    conflicts: asked.conflicts,
    evidence: found.evidence,
  };
  return [
    h(
      ".crumbs",
      badge(pending ? "pending" : "plain", KINDS[asked.kind]),
      asked.decision && badge(asked.decision.choice, past(asked.decision.choice)),
      h("span.mono", asked.id),
    ),
    h(".title", question(found.question)),
    facts([
      ["Asked by", [principal.id, principal.tenant && h("span.muted", ` ${principal.tenant}`)]],
      ["Agent", found.agent],
      ["Owner", asked.owner],
      ["Raised", time(asked.created)],
      ["Expires", pending && relative(asked.expires)],
      ["Episode", episodeLink(asked.episode_id)],
    ]),
    notice(pending ? "warn" : "plain", `Why a person ${pending ? "is" : "was"} asked: `, asked.reason),
    trace(material, query, subject(found), card("Decision", null, h(".body.stack", decision))),
  ];
}

export async function sample(id, query, pending) {
  const report = await get(["episodes", id]);
  const send = async ({ note }, verdict) => {
    await post(["audit", id], { correct: verdict === "correct", note: note || null });
    toast(`Labelled as ${verdict}.`);
    refresh();
  };
  const labelling = form(
    send,
    h(
      "p.muted",
      "This answer was drawn at random. Your label goes into the error rate, and changes nothing for the caller.",
    ),
    field("Note", h("textarea", { name: "note", rows: 1, placeholder: "Optional" })),
    h(
      ".buttons",
      h("button.primary", { value: "correct" }, "Correct"),
      h("button.danger", { value: "wrong" }, "Wrong"),
    ),
  );
  const done = [
    h("p", "It does not wait for a label."),
    h("a", { href: link(["inbox"]) }, "Next in the inbox"),
  ];
  const verdict = card(
    "Is it right?",
    null,
    h(".body.stack", !pending ? done : may("escalations:decide") ? labelling : readOnly()),
  );
  return [
    h(".crumbs", badge("running", "Audit sample"), episodeLink(id)),
    h(".title", question(report.question)),
    facts([
      ["Asked by", report.principal.id],
      ["Agent", report.agent.name],
      ["Started", time(report.started)],
    ]),
    report.result && trace(report.result, query, conclusion(report.result), verdict),
  ];
}
