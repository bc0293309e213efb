// Forms, their fields, and dialogs.

import { asWritten } from "./api.js";
import { h, put } from "./dom.js";

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export function select(attributes, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, options.map(option));
}

/** A browser turns every line ending in a field into LF. This gives the original's back. */
export function withLineEndings(typed, original) {
  if (typed === original.replace(/\r\n?/g, "\n")) return original;
  const windows = original.includes("\r\n") && !/(?<!\r)\n/.test(original);
  return windows ? typed.replaceAll("\n", "\r\n") : typed;
}

/** Whether a decimal has more digits than the server's floating-point numbers keep. */
export function tooPrecise(written) {
  const trimmed = written.replace(/\.?0*$/, "");
  return /^-?\d+\.\d+$/.test(written) && trimmed.length > 16 && trimmed !== String(+written);
}

export function jsonOf(text, what) {
  let found;
  try {
    found = asWritten(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${error.message}`);
  }
  JSON.stringify(found, (_, value) => {
    if (JSON.isRawJSON?.(value) && tooPrecise(value.rawJSON))
      throw new Error(`${value.rawJSON} has more digits than a number keeps. Put it in quotes.`);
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
    if (controls.disabled) return;
    const values = Object.fromEntries(new FormData(event.target));
    const focused = document.activeElement;
    put(problem);
    controls.disabled = true;
    try {
      await send(values, event.submitter?.value);
    } catch (error) {
      put(problem, error.message).scrollIntoView({ block: "nearest" });
    }
    controls.disabled = false;
    if (focused.isConnected && document.activeElement === document.body) focused.focus();
  };
  // A refusal is about what the form held then, so it goes when that changes.
  const clear = () => put(problem);
  // The second half of a double click can land on a button that has only just appeared.
  const onclick = (event) =>
    event.detail > 1 && event.target.type === "submit" && event.preventDefault();
  return h(
    "form.stack",
    { onsubmit: submit, onclick, oninput: clear, onreset: clear },
    controls,
    problem,
  );
}

/** Show `content` in a modal dialog, which can be closed whatever its content is doing. */
export function dialog(title, content) {
  const close = { "aria-label": "Close", title: "Close", onclick: () => box.close() };
  const box = h(
    "dialog",
    { "aria-label": title, onclose: () => box.remove() },
    h("h2", title),
    content,
    h("button.quiet.icon.close", close, "✕"),
  );
  document.body.append(box);
  box.showModal();
  return box;
}

/** A dialog with one button, which closes once `send` succeeds. */
export function ask(title, body, action, send) {
  const button = h(".buttons.end", h("button.primary", action));
  const sendAndClose = (values) => send(values).then(() => box.close());
  const box = dialog(title, form(sendAndClose, body, button));
}
