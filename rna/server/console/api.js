// Requests, and the token that goes with them.

import { forPeople } from "./messages.js";

const ROOT = new URL("../v1/", document.baseURI);
const SLOT = `rna-token:${ROOT.pathname}`;

export const session = { principal: null, agent: null };
export const may = (scope) => session.principal.scopes.includes(scope);

export class Problem extends Error {
  constructor(status, detail, code) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

// The token ends with the tab. A new tab asks the open ones for it, so that links work.
const tabs = new BroadcastChannel(SLOT);
export const token = () => sessionStorage.getItem(SLOT);
export const keepToken = (value) => sessionStorage.setItem(SLOT, value);

tabs.addEventListener("message", ({ data }) => {
  if (data.wanted && token() && session.principal) tabs.postMessage({ token: token() });
  if (data.signedOut) forget();
});

export function borrowToken() {
  return new Promise((done) => {
    const take = ({ data }) => data.token && finish(data.token);
    const finish = (value) => {
      tabs.removeEventListener("message", take);
      done(value);
    };
    tabs.addEventListener("message", take);
    tabs.postMessage({ wanted: true });
    setTimeout(finish, 400);
  });
}

function forget() {
  for (const name of Object.keys(sessionStorage))
    if (name === SLOT || name.startsWith("rna-draft:")) sessionStorage.removeItem(name);
  location.reload();
}

export function signOut() {
  tabs.postMessage({ signedOut: true });
  forget();
}

/** JSON.parse, except that the numbers in an application's own values stay as they were written. */
export const parse = (text) => withNumbers(asWritten(text));

/** Keeps each number that JavaScript would write otherwise, such as 1.0, as it was written. */
export const asWritten = (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source
      ? JSON.rawJSON(context.source)
      : value,
  );

const isVerbatim = (holder, key) =>
  ["args", "recorded", "now", "default", "enum"].includes(key) ||
  (key === "result" && (holder.kind === "tool" || "args" in holder));

function withNumbers(value) {
  if (JSON.isRawJSON?.(value)) return /^-?\d{16,}$/.test(value.rawJSON) ? value : +value.rawJSON;
  if (value && typeof value === "object")
    for (const key of Object.keys(value))
      if (!isVerbatim(value, key)) value[key] = withNumbers(value[key]);
  return value;
}

function unreachable() {
  throw new Problem(0, "The server cannot be reached, or its reply was lost. Try again.");
}

export async function request(path, { query = {}, body, headers: more } = {}) {
  const url = new URL(path.map(encodeURIComponent).join("/"), ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const headers = { ...(token() && { Authorization: `Bearer ${token()}` }), ...more };
  const sent = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { ...headers, "Content-Type": "application/json" },
  };
  const response = await fetch(url, sent ?? { headers }).catch(unreachable);
  if (response.ok) return response;
  const { code, detail } = await response.json().catch(() => ({}));
  const said = typeof detail === "string" ? detail : `The server replied with ${response.status}.`;
  throw new Problem(response.status, forPeople(code, said), code);
}

const textOf = async (path, options) => (await request(path, options)).text().catch(unreachable);
export const getText = (path, query) => textOf(path, { query });
export const get = async (path, query) => parse(await getText(path, query));
export const post = async (path, body, headers) => parse(await textOf(path, { body, headers }));

/** Posts `body`, and yields the name and the data of each server-sent event. */
export async function* stream(path, body, headers) {
  const response = await request(path, {
    body,
    headers: { ...headers, Accept: "text/event-stream" },
  });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ;) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) return;
    const frames = (unread + value).split("\n\n");
    unread = frames.pop();
    for (const frame of frames) {
      const [, name, data] = frame.match(/^event: (.*)\ndata: (.*)$/) ?? [];
      if (name) yield [name, parse(data)];
    }
  }
}

/** A name that nobody else will choose. `randomUUID` is missing on plain HTTP. */
export const unique = () =>
  [...crypto.getRandomValues(new Uint32Array(3))].map((each) => each.toString(36)).join("");
