// Draws a view again without disturbing whoever is using it.

const FOCUSABLE = "a, button, summary, input, select, textarea, [tabindex]";
const SCROLLING = ".scroll, .queue, .calls, .wide, .answer, textarea";
const LONGEST_WAIT_MS = 5000;
let busy = false;

for (const type of ["pointerdown", "compositionstart"]) addEventListener(type, () => (busy = true));
for (const type of ["pointerup", "pointercancel", "contextmenu", "compositionend"])
  addEventListener(type, () => setTimeout(() => (busy = false)));

const isChoosing = () => CSS.supports("selector(:open)") && document.querySelector("select:open");

/** Waits out a click, an open list or a character being composed, which a redraw would lose. */
export async function untilIdle() {
  const end = Date.now() + LONGEST_WAIT_MS;
  while ((busy || isChoosing()) && Date.now() < end)
    await new Promise((done) => setTimeout(done, 50));
}

/** The elements under `root` by names that their successors will have too. */
function named(root, selector, describe) {
  const [found, counts] = [new Map(), new Map()];
  for (const element of root.querySelectorAll(selector)) {
    const name = element.id || describe(element);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    found.set(`${counts.get(name)} ${name}`, element);
  }
  return found;
}

const disclosures = (root) => named(root, "details", (each) => each.firstChild.textContent);
const panes = (root) => named(root, SCROLLING, (each) => each.className);
const controls = (root) =>
  named(root, FOCUSABLE, (each) => each.name || each.ariaLabel || each.textContent.slice(0, 80));

function textNodes(root) {
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), []];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

/** A function that selects the same text again, at the same occurrence of it. */
function selectedText(root) {
  const range = getSelection().rangeCount && getSelection().getRangeAt(0);
  const text = range && root.contains(range.commonAncestorContainer) && range.toString();
  if (!text) return () => {};
  const lead = new Range();
  lead.setStart(root, 0);
  lead.setEnd(range.startContainer, range.startOffset);
  const earlier = lead.toString().split(text).length - 1;
  const point = (offset, isEnd) => {
    for (const node of textNodes(root)) {
      if (offset < node.length + isEnd) return [node, offset];
      offset -= node.length;
    }
  };
  return () => {
    const parts = root.textContent.split(text);
    if (parts.length < earlier + 2) return;
    const start = parts.slice(0, earlier + 1).join(text).length;
    getSelection().setBaseAndExtent(...point(start, false), ...point(start + text.length, true));
  };
}

/** Run `replace`, and carry over what was open, scrolled, focused and selected under `root`. */
export function redraw(root, replace) {
  const active = root.contains(document.activeElement) && document.activeElement;
  const focused = [...controls(root)].find(([, each]) => each === active)?.[0];
  const open = [...disclosures(root)].map(([name, each]) => [name, each.open]);
  const scrolled = [...panes(root)].map(([name, each]) => [name, each.scrollLeft, each.scrollTop]);
  const [reselect, top] = [selectedText(root), scrollY];
  const caret = active?.selectionStart != null && [active.selectionStart, active.selectionEnd];
  replace();
  const [details, frames] = [disclosures(root), panes(root)];
  for (const [name, was] of open) details.get(name)?.toggleAttribute("open", was);
  for (const [name, ...position] of scrolled) frames.get(name)?.scrollTo(...position);
  scrollTo(0, top);
  if (active) {
    const successor = active.isConnected ? active : controls(root).get(focused);
    (successor ?? root).focus({ preventScroll: true });
    if (caret) successor?.setSelectionRange?.(...caret);
  }
  reselect();
}
