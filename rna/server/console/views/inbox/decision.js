// The form that settles an escalation. An edit is checked before it is sent.

import { refresh } from "../../address.js";
import { post } from "../../api.js";
import { h, put } from "../../dom.js";
import { recall, store } from "../../drafts.js";
import { exact } from "../../format.js";
import { field, form, jsonOf, select, withLineEndings } from "../../forms.js";
import { argumentEditor } from "./arguments.js";
import { remarkField } from "./shared.js";

const OWN = "You made this request, so someone else must approve or edit it. You can reject it.";
const UNCHECKED =
  "This server does not have the agent's code, so it cannot check the edit. If the policy denies " +
  "it, the call ends for good. Submit it again to send it unchecked.";
const SOON_MS = 500;

/** What approving means, what an edit is called, its fields, and the edit that they make. */
function terms({ escalation: { kind, args, draft }, tool, principal, can_confirm: mine }, key) {
  if (kind === "confirmation") {
    const meaning = mine
      ? "Confirming runs this call, with exactly these arguments."
      : `Only ${principal.id}, who made the request, can confirm it. You can reject it.`;
    return { meaning, approve: mine && "Confirm" };
  }
  if (kind === "outcome_unknown") {
    return {
      meaning:
        "Find out whether it acted. If it did, give its result: running it again would do it twice.",
      again: true,
      name: "It acted: give the result",
      fields: field(
        "What it returned, as JSON",
        h("textarea.mono", { name: "result", rows: 4 }, '""'),
      ),
      edit: (values) => ({ result: jsonOf(values.result, "The result") }),
    };
  }
  if (!draft) {
    const meaning = "Approving runs this call, with exactly these arguments.";
    return {
      meaning,
      approve: "Approve",
      name: "Edit",
      ...argumentEditor(tool?.parameters, args ?? {}, recall(key)),
    };
  }
  const claims = draft.claims.map((claim) => [claim.id, `${claim.id}: ${claim.text.slice(0, 80)}`]);
  return {
    meaning: "Approving gives this answer to the caller.",
    approve: "Approve",
    name: "Edit",
    fields: [
      field("The answer to give", h("textarea", { name: "answer", rows: 3 }, draft.answer)),
      field("Or have a wrong claim repaired", select({ name: "claim" }, [["", "None"], ...claims])),
    ],
    edit: ({ answer, claim }) => {
      const written = withLineEndings(answer, draft.answer ?? "");
      if (claim && written !== draft.answer)
        throw new Error("Either rewrite the answer or choose a claim, not both.");
      if (!claim && written === draft.answer)
        throw new Error("Nothing is changed. Discard the edit to approve it as it is.");
      return claim ? { claim } : { answer: written };
    },
  };
}

/** Why the server's check should stop an edit, and whether sending it again overrides that. */
function objection({ verdict, reason, problems, args }, typed) {
  const why = reason?.replace(/\.$/, "");
  if (verdict === "unknown") return [UNCHECKED, true];
  if (verdict === "denied")
    return [`This edit would be denied: ${why}. Nothing was decided.`, false];
  if (verdict === "invalid") {
    const faults = Object.entries(problems).map(([name, problem]) => `${name}: ${problem}`);
    return [`This edit is not valid: ${faults.join("; ") || why}. Nothing was decided.`, false];
  }
  const plain = (value) => JSON.stringify(JSON.parse(exact(value)));
  const other = Object.keys(typed ?? {}).filter(
    (name) => args && plain(args[name]) !== plain(typed[name]),
  );
  const read = other.map((name) => `${name} as ${exact(args[name])}`).join(", ");
  return [read && `The tool would take ${read}. Submit it again if that is what you mean.`, true];
}

export function decisionForm(found, key) {
  const { escalation, own } = found;
  const { meaning, again, approve, name, fields, edit, mark, reset } = terms(found, key);
  const [explanation, editor, buttons] = [h("p.muted"), h(".stack", fields), h(".buttons")];
  const discard = () => {
    const { value } = element.reason;
    element.reset();
    reset?.();
    element.reason.value = value;
    store(key, { reason: value });
  };
  // While an edit is open there is no Approve, which would run the original without a word.
  const editing = (on) => {
    editor.hidden = !on;
    put(
      explanation,
      own ? OWN : on && approve ? "The edit is checked first, and then takes effect." : meaning,
    );
    const onclick = () => (on && discard(), editing(!on));
    const toggle =
      name &&
      h("button", { type: "button", disabled: own, onclick }, on ? "Discard the edit" : name);
    const submit = (kind, value, text) =>
      h(`button${kind}`, { value, disabled: own && value !== "reject" }, text);
    if (on) put(buttons, submit(".primary", "edit", "Submit the edit"), toggle);
    else if (again)
      put(
        buttons,
        toggle,
        submit("", "approve", "It did not: run it again"),
        submit(".danger", "reject", "Fail the step"),
      );
    else
      put(
        buttons,
        approve && submit(".primary", "approve", approve),
        toggle,
        submit(".danger", "reject", "Reject"),
      );
    (on ? editor.querySelector("input, select, textarea") : toggle)?.focus();
  };
  let warnedOf;
  const check = async (body) => {
    const result = await post(["escalations", escalation.id, "check"], body);
    mark?.(result.problems);
    const [message, overridable] = objection(result, body.args);
    const warning = JSON.stringify([message, body.args, body.answer]);
    if (!message || (overridable && warnedOf === warning)) return;
    warnedOf = warning;
    throw new Error(message);
  };
  const send = async (values, choice) => {
    const body = { choice, reason: values.reason || null, ...(choice === "edit" && edit(values)) };
    try {
      if (choice === "edit") await check(body);
      const slow = setTimeout(refresh, SOON_MS); // shows the call in flight
      await post(["escalations", escalation.id, "decision"], body).finally(() =>
        clearTimeout(slow),
      );
    } catch (error) {
      if (error.status !== undefined) refresh(); // someone may have decided, or only the reply was lost
      throw error;
    }
    element.inert = true;
    refresh();
  };
  const element = form(
    send,
    explanation,
    editor,
    remarkField("Reason", "reason", "Optional, and kept in the record"),
    buttons,
  );
  // Enter in a one-line field must not decide anything.
  editor.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault(),
  );
  editing(Object.keys(recall(key) ?? {}).some((each) => each !== "reason"));
  return element;
}
