// What the page of an escalation and that of a sampled answer have in common.

import { link } from "../../address.js";
import { may } from "../../api.js";
import { h } from "../../dom.js";
import { forget, recall } from "../../drafts.js";
import { field } from "../../forms.js";
import { lacking } from "../../messages.js";
import { notice } from "../../parts.js";

export const readOnly = () =>
  notice("plain", "You can only read this. ", lacking("escalations:decide"));

export const episodeLink = (id) =>
  may("episodes:read") && h("a.mono", { href: link(["episodes", id]) }, id);

export const nextLink = () => h("a", { href: link(["inbox"]) }, "Next in the inbox");

// A text area, because Enter in a one-line field would press the first button.
export const remarkField = (label, name, placeholder) =>
  field(label, h("textarea", { name, rows: 1, placeholder }));

/** What was typed into a form that someone else then settled. */
export function unsent(key, settledByMe) {
  if (settledByMe) forget(key);
  const typed = Object.entries(recall(key) ?? {}).filter(([, text]) => text.trim());
  const line = ([name, text]) =>
    h("p.text", h("span.muted", `${name.replace("args.", "")}: `), text);
  return typed.length > 0 && notice("plain", "What you typed was not sent.", typed.map(line));
}
