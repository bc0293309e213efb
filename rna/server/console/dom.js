// The only way that elements are made. A string becomes a text node, and never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

function maker(create) {
  return (selector, ...rest) => {
    const [tag, ...classes] = selector.split(".");
    const element = create(tag || "div");
    if (classes.length) element.classList.add(...classes);
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    return fill(element, attributes, rest);
  };
}

/** h("a.button", {href}, "text"). Pass recorded JSON through `shown`, never as a child. */
export const h = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

/** Replace an element's children. Those that are null, false or empty are left out. */
export function put(element, ...children) {
  const kept = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) kept.append(child);
  element.replaceChildren(kept);
  return element;
}

/** Mark one of `items` as the current one. */
export function choose(items, chosen) {
  for (const item of items) item.setAttribute("aria-current", String(item === chosen));
}

/** Make a long list one stop for Tab. Its other items are reached with j, k and the arrows. */
export function oneStop(items) {
  const stop = items.find((item) => item.ariaCurrent === "true") ?? items[0];
  for (const item of items) item.tabIndex = item === stop ? 0 : -1;
}

/** Scroll `frame`, and not the page, until `element` can be seen in it. */
export function reveal(frame, element) {
  if (!element) return;
  const [outer, inner] = [frame, element].map((each) => each.getBoundingClientRect());
  const bottom = outer.top < innerHeight - 100 ? Math.min(outer.bottom, innerHeight) : outer.bottom;
  if (inner.top >= outer.top && inner.bottom <= bottom) return;
  frame.scrollTop += inner.top - outer.top - Math.max(96, bottom - outer.top - inner.height) / 2;
}

let redrawing = false;
export const setRedrawing = (value) => (redrawing = value);

/** Run `act` once a new view is on the page. One that is only drawn again stays as it was. */
export function whenShown(act) {
  if (!redrawing) requestAnimationFrame(act);
}
