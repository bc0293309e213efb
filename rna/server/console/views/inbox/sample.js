// One answer from the audit sample, and its label.

import { refresh } from "../../address.js";
import { may, post, session } from "../../api.js";
import { h } from "../../dom.js";
import { drafted, kept } from "../../drafts.js";
import { time } from "../../format.js";
import { form } from "../../forms.js";
import { EVERY, follow } from "../../live.js";
import { badge, card, facts, flawNotice, question, rating } from "../../parts.js";
import { conclusion, trace } from "../trace.js";
import { episodeLink, nextLink, readOnly, remarkField, unsent } from "./shared.js";

const PURPOSE =
  "This answer was drawn at random. Your label goes into the error rate, and changes nothing for the caller.";

function labelForm(id) {
  const send = ({ note }, verdict) =>
    post(["audit", id], { correct: verdict === "right", note: note || null }).finally(refresh);
  return form(
    send,
    h("p.muted", PURPOSE),
    remarkField("Note", "note", "Optional"),
    h(
      ".buttons",
      h("button.primary", { value: "right" }, "Right"),
      h("button.danger", { value: "wrong" }, "Wrong"),
    ),
  );
}

function verdict({ episode_id: id, label, own }) {
  const key = `label of ${id}`;
  if (label) return [rating(label), unsent(key, label.by === session.principal.id), nextLink()];
  if (!may("escalations:decide")) return readOnly();
  if (own) return h("p", "You asked this question, so someone else must label its answer.");
  return kept(key, () => drafted(key, labelForm(id)));
}

export async function sample(id, query) {
  const found = await follow(["audit", id], {}, ({ label }) =>
    label ? EVERY.resting : EVERY.waiting,
  );
  const labelling = card("Is it right?", null, h(".body.stack", verdict(found)));
  return [
    h(".crumbs", badge("running", "Audit sample"), episodeLink(id)),
    h(".title", question(found.question)),
    facts([
      ["Asked by", found.principal.id],
      ["Agent", found.agent],
      ["Started", time(found.started)],
    ]),
    flawNotice(found.flaw),
    found.result && trace(found.result, query, conclusion(found.result), labelling),
  ];
}
