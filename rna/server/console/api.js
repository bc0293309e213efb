// Requests, and the token that goes with them.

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
  if (data.wanted && token()) tabs.postMessage({ token: token() });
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
  sessionStorage.removeItem(SLOT);
  location.reload();
}

export function signOut() {
  tabs.postMessage({ signedOut: true });
  forget();
}

/** JSON.parse, except that arguments, and integers too long for a double, keep their digits. */
function parse(text) {
  if (!/\d{16}|"args"/.test(text)) return JSON.parse(text);
  return withNumbers(asWritten(text));
}

/** Keeps each number that JavaScript would write otherwise, such as 1.0, as it was written. */
export const asWritten = (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source
      ? JSON.rawJSON(context.source)
      : value,
  );

function withNumbers(value) {
  if (JSON.isRawJSON?.(value)) return /^-?\d{16,}$/.test(value.rawJSON) ? value : +value.rawJSON;
  if (value && typeof value === "object")
    for (const key of Object.keys(value)) if (key !== "args") value[key] = withNumbers(value[key]);
  return value;
}

export async function request(path, { query = {}, body } = {}) {
  const url = new URL(path.map(encodeURIComponent).join("/"), ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const sent = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { ...headers, "Content-Type": "application/json", Prefer: "respond-async" },
  };
  const response = await fetch(url, sent ?? { headers }).catch(() => {
    throw new Problem(0, "The server cannot be reached. Check that it is running, and try again.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const detail = typeof problem.detail === "string" && problem.detail;
  const said = detail || `The server replied with ${response.status}.`;
  throw new Problem(response.status, said, problem.code);
}

export const get = async (path, query) => parse(await (await request(path, { query })).text());
export const post = async (path, body) => parse(await (await request(path, { body })).text());
