// Pieces that several views share.

import { link, refresh } from "./address.js";
import { h, put } from "./dom.js";
import { exact, relative, words } from "./format.js";

const TONES = {
  good: "answered replied succeeded supported approve live decided right",
  warn: "escalated pending uncertain unknown edit canary",
  bad: "failed denied rejected unsupported reject wrong",
  busy: "running shadow",
};

const LASTING = {
  not_found: "Not found",
  erased: "This episode was erased",
  tampered: "This record cannot be trusted",
  not_allowed: "Your key does not allow this",
  invalid: "This link is wrong",
};
const PAST = {
  approve: "Approved",
  edit: "Edited",
  reject: "Rejected",
  expire: "Expired",
  cancel: "Cancelled",
};
const FLAWS = {
  edited: ["Edited in the database", "What is shown here comes from the record, which is intact."],
  unsigned: ["Not signed", "It may be forged."],
  tampered: ["Fails its hash chain", ""],
};
const LONG_QUESTION = 160;

export const STATUSES = [
  "answered",
  "replied",
  "inconclusive",
  "escalated",
  "failed",
  "cancelled",
  "running",
];
export const past = (choice) => PAST[choice];
export const tone = (state) =>
  Object.keys(TONES).find((name) => TONES[name].split(" ").includes(state)) ?? "plain";

export const badge = (state, text = words(state)) => h(`span.badge.${tone(state)}`, text);
export const chip = (text) => h("span.chip", text);
export const code = (value) => h("pre.code", exact(value));
export const empty = (title, hint) => h(".empty", h("h3", title), hint && h("p", hint));
export const notice = (kind, title, ...rest) => h(`.notice.${kind}`, h("strong", title), rest);

export const ago = (iso) => h("time.relative", { datetime: iso }, relative(iso));

export const flawBadge = (flaw) => flaw && badge("failed", FLAWS[flaw.kind][0]);
export const flawNotice = (flaw) =>
  flaw && notice("bad", `${FLAWS[flaw.kind][0]}. `, `${flaw.detail} ${FLAWS[flaw.kind][1]}`);

/** Feedback, or an audit's label. */
export const rating = ({ correct, by, note }) =>
  h("p.text", badge(correct ? "right" : "wrong"), ` says ${by}`, note && `: ${note}`);

/** Links of which one is current. Each option is its text, its address and whether it is chosen. */
export const segments = (label, options) =>
  h(
    "nav.segments",
    { "aria-label": label },
    options.map(([text, href, chosen]) =>
      h("a", { id: `${label}-${text}`, href, "aria-current": String(chosen) }, text),
    ),
  );

export const tile = (name, value, hint) =>
  h(".card.tile", h("span.muted", name), h("strong", value), h("small.muted", hint));

/** A call's arguments, in which nothing can hide. Those that differ from `before` say so. */
export function argumentList(args, before = args) {
  const rows = Object.entries(args ?? {}).map(([name, value]) => {
    const [now, was] = [
      exact(value),
      Object.hasOwn(before, name) ? exact(before[name]) : "not given",
    ];
    const old = now !== was && h("small.muted", `was ${was}`);
    return [
      h("dt", exact(name).slice(1, -1)),
      h("dd", h(now.length > 80 ? "pre.long" : "pre", now), old),
    ];
  });
  return rows.length ? h("dl.arguments", rows) : h("p.muted", "No arguments.");
}

export const question = (text) => h(`h1.text${text.length > LONG_QUESTION ? ".long" : ""}`, text);

/** Why a view is missing. Trying again is offered only where it could help. */
export function failure({ code, message }) {
  const lasting = Object.hasOwn(LASTING, code) && LASTING[code];
  return h(
    `.empty${code === "tampered" ? ".bad" : ""}`,
    { role: "alert" },
    h("h3", lasting || "This cannot be shown"),
    h("p", message),
    lasting
      ? h("a", { href: link([]) }, "Back to the start")
      : h("button", { onclick: refresh }, "Try again"),
  );
}

/** What a decision changed, if it was an edit. */
export function edited({ args, answer, claim, result }) {
  const edit = args ?? answer ?? claim ?? result ?? null;
  return edit !== null && code(edit);
}

export const card = (title, aside, ...body) =>
  h("section.card", h("header", h("h2", title), aside && h(".aside", aside)), body);

/** Pairs of a label and a value. Those with no value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs
      .filter(([, value]) => value)
      .map(([name, value]) => h("", h("dt", name), h("dd", [value]))),
  );

/** A header that ends in # is of a column of numbers. */
export function table(headers, rows) {
  const cell = (tag, n, content) => h(headers[n].endsWith("#") ? `${tag}.number` : tag, content);
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headers.map((name, n) => cell("th", n, name.replace("#", ""))),
      ),
    ),
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          row.map((content, n) => cell("td", n, [content])),
        ),
      ),
    ),
  );
}

let fading;

export function toast(...content) {
  const element = put(document.getElementById("toast"), content);
  clearTimeout(fading);
  fading = setTimeout(() => put(element), 8000);
}
