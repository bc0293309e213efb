// Pieces that several views share.

import { link, refresh } from "./address.js";
import { asWritten } from "./api.js";
import { h, put } from "./dom.js";
import { exact, words } from "./format.js";

const TONES = {
  good: "answered replied succeeded supported approve live decided",
  warn: "escalated pending uncertain unknown edit canary",
  bad: "failed denied rejected unsupported reject",
  busy: "running shadow",
};

const LASTING = {
  not_found: "Not found",
  erased: "This episode was erased",
  tampered: "This record fails its hash chain",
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
const LONG_QUESTION = 160;

export const past = (choice) => PAST[choice];
export const tone = (state) =>
  Object.keys(TONES).find((name) => TONES[name].split(" ").includes(state)) ?? "plain";

export const badge = (state, text = words(state)) => h(`span.badge.${tone(state)}`, text);
export const chip = (text) => h("span.chip", text);
export const code = (value) => h("pre.code", exact(value));
export const empty = (title, hint) => h(".empty", h("h3", title), hint && h("p", hint));
export const notice = (kind, title, ...rest) => h(`.notice.${kind}`, h("strong", title), rest);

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

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export function select(attributes, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, options.map(option));
}

export function jsonOf(text, what) {
  let found;
  try {
    found = asWritten(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${error.message}`);
  }
  JSON.stringify(found, (_, value) => {
    const written = JSON.isRawJSON?.(value) ? value.rawJSON : "";
    const trimmed = written.replace(/\.?0*$/, "");
    if (/^-?\d+\.\d+$/.test(written) && trimmed.length > 16 && trimmed !== String(+written))
      throw new Error(`${written} has more digits than a number keeps. Put it in quotes.`);
    return value;
  });
  return found;
}

/** A form that is sent once at a time, and shows what `send(values, buttonValue)` throws. */
export function form(send, ...body) {
  const problem = h("p.problem", { role: "alert" });
  const controls = h("fieldset", body);
  const submit = async (event) => {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.target));
    const focused = document.activeElement;
    put(problem);
    controls.disabled = true;
    try {
      await send(values, event.submitter?.value);
    } catch (error) {
      put(problem, error.message);
    }
    controls.disabled = false;
    if (focused.isConnected && document.activeElement === document.body) focused.focus();
  };
  return h("form.stack", { onsubmit: submit }, controls, problem);
}

/** A modal dialog. With `send` it is a form, and closes once that succeeds. */
export function dialog(title, body, action, send) {
  const close = () => box.close();
  const buttons = h(
    ".buttons.end",
    h("button", { type: "button", onclick: close }, send ? "Cancel" : "Close"),
    send && h("button.primary", action),
  );
  const content = send
    ? form((values) => send(values).then(close), body, buttons)
    : [body, buttons];
  const box = h(
    "dialog",
    { "aria-label": title, onclose: () => box.remove() },
    h("h2", title),
    content,
  );
  document.body.append(box);
  box.showModal();
}

let fading;

export function toast(...content) {
  const element = put(document.getElementById("toast"), content);
  clearTimeout(fading);
  fading = setTimeout(() => put(element), 6000);
}
