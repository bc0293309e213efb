// Every view and selection lives in the URL's fragment.

export function here() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  const decoded = (part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part;
    }
  };
  return {
    path: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** A zone that was chosen goes into every link, so that all who open it see the same times. */
export function link(path, query = {}) {
  const tz = query.tz || here().query.tz || localStorage.getItem("rna-zone");
  const search = new URLSearchParams(Object.entries({ ...query, tz }).filter(([, value]) => value));
  return `#/${path.map(encodeURIComponent).join("/")}${search.size ? `?${search}` : ""}`;
}

/** Draw the current view again. */
export const refresh = () => window.dispatchEvent(new Event("refresh"));

export function go(path, query) {
  const target = link(path, query);
  if (target === location.hash) refresh();
  else location.hash = target;
}

/** Keep a selection in the URL without drawing the view again. */
export function note(changes, path = here().path) {
  history.replaceState(null, "", link(path, { ...here().query, ...changes }));
}
