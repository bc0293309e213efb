// Edits a call's arguments in a form made from the tool's schema, or as JSON.

import { asWritten } from "../../api.js";
import { h, put } from "../../dom.js";
import { exact } from "../../format.js";
import { jsonOf, select, tooPrecise, withLineEndings } from "../../forms.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

/** The plain schemas that `part` allows, with references and unions opened. */
function alternatives(part, root, depth = 0) {
  if (!part || typeof part !== "object" || depth > 8) return [{}];
  const named = part.$ref?.match(/^#\/(\$defs|definitions)\/([^/]+)$/);
  const inner = named ? [root[named[1]]?.[named[2]]] : (part.anyOf ?? part.oneOf);
  if (inner) return inner.flatMap((each) => alternatives(each, root, depth + 1));
  return [part.type].flat().map((type) => ({ ...part, type }));
}

function numberOf(text, name, types) {
  const whole = !types.has("number");
  if (!NUMBER.test(text) || (whole && text.includes("."))) {
    const example = whole
      ? "a whole number such as 1200"
      : "a number such as 1200.50, with a point";
    throw new Error(`${name} must be ${example} and no other signs.`);
  }
  if (!tooPrecise(text)) return asWritten(text);
  if (types.has("string")) return text;
  throw new Error(`${text} has more digits than a number keeps.`);
}

/** How one argument is shown and read: its control, its text for a value, and its value for a text. */
function codec(name, part, root, original) {
  const all = alternatives(part, root);
  const kinds = all.filter((each) => each.type !== "null");
  const types = new Set(kinds.map((each) => each.type));
  const only = (...names) => types.size > 0 && [...types].every((type) => names.includes(type));
  const optional = kinds.length < all.length;
  const orNull = (read) => (text) => (optional && text === "" ? null : read(text));
  const asText = (value) =>
    value === null ? "" : typeof value === "string" ? value : exact(value);
  const choices = kinds.map((each) => each.enum ?? (each.type === "boolean" && [true, false]));
  if (kinds.length && choices.every(Boolean)) {
    const values = [
      ...choices.flat(),
      ...(optional ? [null] : []),
      ...(original === undefined ? [] : [original]),
    ];
    const options = new Map(values.map((value) => [exact(value), asText(value) || exact(value)]));
    return { options: [...options], write: exact, read: asWritten };
  }
  // A decimal type takes a number or its digits as text. Other mixtures are edited as JSON.
  const decimal =
    only("number", "string") &&
    types.has("number") &&
    (original == null || NUMBER.test(asText(original)));
  if (only("number", "integer") || decimal) {
    const read = (text) => {
      const number = numberOf(text.trim(), name, types);
      return decimal && typeof original === "string" ? text.trim() : number;
    };
    return { tag: "input", write: asText, read: orNull(read) };
  }
  if (only("string")) {
    const read = (text) => withLineEndings(text, typeof original === "string" ? original : "");
    return { tag: "textarea", write: asText, read: orNull(read) };
  }
  return { tag: "textarea", json: true, write: exact, read: (text) => jsonOf(text, name) };
}

function argumentField(name, schema, args, saved) {
  const [part, given] = [schema.properties[name], Object.hasOwn(args, name)];
  const { tag, options, json, write, read } = codec(
    name,
    part,
    schema,
    given ? args[name] : undefined,
  );
  const initial = given ? write(args[name]) : "";
  const placeholder = given
    ? null
    : part?.default === undefined
      ? "Not given"
      : `The default: ${exact(part.default)}`;
  const attributes = {
    name: `args.${name}`,
    placeholder,
    autocomplete: "off",
    spellcheck: "false",
  };
  const control = options
    ? select(attributes, given ? options : [["", placeholder], ...options], initial)
    : tag === "input"
      ? h("input.mono", { ...attributes, value: initial })
      : h("textarea.mono", { ...attributes, rows: 1 }, initial);
  const untouched = control.value;
  const remark = h("small");
  const describe = (problem) => {
    const was =
      control.value !== untouched && (given ? `Was ${exact(args[name])}` : "Was not given");
    control.ariaInvalid = problem ? "true" : null;
    remark.className = problem ? "fault" : was ? "changed" : "";
    put(remark, problem || was || part?.description);
  };
  control.value = saved?.[control.name] ?? untouched;
  control.addEventListener("input", () => describe());
  describe();
  return {
    name,
    describe,
    element: h("label.field", h("span.mono", name, json && " (JSON)"), control, remark),
    /** Undefined if it was not touched, so that it stays exactly as it is. */
    value: () => (control.value === untouched ? undefined : read(control.value)),
    set(value) {
      control.value = value === undefined ? untouched : write(value);
      control.dispatchEvent(new Event("input", { bubbles: true }));
    },
  };
}

/** `saved` is the form's draft. `edit` gives only the arguments that were changed. */
export function argumentEditor(schema, args, saved) {
  const names = schema?.properties
    ? [...new Set([...Object.keys(schema.properties), ...Object.keys(args)])]
    : [];
  const rows = names.map((name) => argumentField(name, schema, args, saved));
  const text = h("textarea.mono", { name: "json", rows: 4, spellcheck: "false" });
  const [asForm, asJson] = [
    h(
      ".stack",
      rows.map((row) => row.element),
    ),
    h("label.field", h("span", "Arguments, as JSON"), text),
  ];
  const problem = h("p.problem", { role: "alert" });

  const fromJson = () => {
    const all = jsonOf(text.value, "The text");
    if (all?.constructor !== Object) throw new Error("The arguments must be a JSON object.");
    const removed = Object.keys(args).find((name) => !Object.hasOwn(all, name));
    if (removed) throw new Error(`${removed} cannot be left out. Give it a value, or null.`);
    return Object.entries(all).filter(
      ([name, value]) => !Object.hasOwn(args, name) || exact(value) !== exact(args[name]),
    );
  };
  const fromForm = () =>
    rows.flatMap((row) => {
      try {
        return row.value() === undefined ? [] : [[row.name, row.value()]];
      } catch (error) {
        row.describe(error.message);
        throw error;
      }
    });
  const changes = () => Object.fromEntries(asJson.hidden ? fromForm() : fromJson());
  const show = (json) => {
    [asForm.hidden, asJson.hidden] = [json, !json];
    put(toggle, json ? "Edit in the form" : "Edit as JSON");
  };
  const swap = () => {
    try {
      const [changed, toJson] = [changes(), asJson.hidden];
      const unknown = Object.keys(changed).find((name) => !names.includes(name));
      if (unknown) throw new Error(`The form has no field for ${unknown}.`);
      if (!toJson) for (const row of rows) row.set(changed[row.name]);
      text.value = toJson ? exact({ ...args, ...changed }) : "";
      text.dispatchEvent(new Event("input", { bubbles: true }));
      put(problem);
      show(toJson);
    } catch (error) {
      put(problem, error.message);
    }
  };
  const toggle = h("button.link", { type: "button", onclick: swap });
  const reset = () => {
    for (const row of rows) row.describe();
    put(problem);
    show(!rows.length);
  };
  text.defaultValue = rows.length ? "" : exact(args);
  show(!rows.length || Boolean(saved?.json));
  return {
    fields: [asForm, asJson, rows.length > 0 && toggle, problem],
    reset,
    mark: (problems) =>
      rows.forEach((row) => row.describe(Object.hasOwn(problems, row.name) && problems[row.name])),
    edit: () => {
      const changed = changes();
      if (!Object.keys(changed).length)
        throw new Error("Nothing is changed. Discard the edit to approve it as it is.");
      return { args: changed };
    },
  };
}
