// Two episodes side by side.

import { link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { exact, money, plural, shown, time } from "../format.js";
import { badge, card, chip, empty, facts } from "../parts.js";

const NAMES = { "(start)": "The request and the agent", "(result)": "The result" };
const OPEN = 6;
const FOLDED_FROM = 3;

/** Both values, with what lies between their common beginning and end marked. */
function contrast(first, second) {
  const show = typeof first === typeof second ? shown : exact;
  const [a, b] = [first, second].map((value) => show(value).split(/(\s+)/));
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  while (tail < most - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [a, b].map((parts, side) => {
    if ([first, second][side] === "(absent)") return h("pre.muted", "(absent)");
    const join = (from, to) => parts.slice(from, to).join("");
    const end = parts.length - tail;
    return h(
      "pre",
      join(0, head),
      end > head && h(side ? "ins" : "del", join(head, end)),
      join(end),
    );
  });
}

export function differences(found, ...titles) {
  const rows = found.map(({ path, recorded, now }) => [
    h(".path.mono", path || "value"),
    contrast(recorded, now),
  ]);
  return h(
    ".sides",
    titles.map((title) => h("h3", title)),
    rows,
  );
}

function side(letter, report) {
  const { result, episode_id: id } = report;
  return card(
    [chip(letter), h("a.mono", { href: link(["episodes", id]) }, id)],
    badge(report.status),
    h(
      ".body.stack",
      h("p.text.muted", report.question),
      result?.answer != null
        ? h("p.answer.text", result.answer)
        : result && h("p.text", h("strong", "No answer: "), result.reason),
      facts([
        ["Started", time(report.started)],
        ["Principal", report.principal.id],
        ["Confidence", result?.confidence?.toFixed(2)],
        ["Cost", money(report.cost.usd)],
      ]),
    ),
  );
}

/** Neighbouring calls that only one side made, together. */
function runs(changes) {
  const found = [];
  for (const each of changes) {
    if (each.only_in && found.at(-1)?.[0].only_in === each.only_in) found.at(-1).push(each);
    else found.push([each]);
  }
  return found;
}

export async function diff(first, second) {
  const [a, b, changes] = await Promise.all([
    get(["episodes", first]),
    get(["episodes", second]),
    get(["episodes", first, "diff", second]),
  ]);
  const change = ({ address, only_in: only, differences: found }, n) => {
    const name = Object.hasOwn(NAMES, address)
      ? h("strong", NAMES[address])
      : h("strong.mono", address);
    if (only) {
      const href = link(["episodes", only], { tab: "calls", call: address });
      return h(
        ".change.spread.lone",
        name,
        h("a", { href }, `Only in ${only === a.episode_id ? "A" : "B"}`),
      );
    }
    return h(
      "details.change",
      { open: n < OPEN || address === "(result)" },
      h(
        "summary",
        { "data-item": true },
        name,
        h("span.muted", plural(found.length, "difference")),
      ),
      differences(found),
    );
  };
  const run = (calls, n) => {
    if (calls.length < FOLDED_FROM) return calls.map((each) => change(each, n));
    const title = `${calls.length} calls only in ${calls[0].only_in === a.episode_id ? "A" : "B"}`;
    return h(
      "details.change",
      h("summary", { "data-item": true }, h("strong", title), h("span.muted.mono", calls[0].address)),
      calls.map(change),
    );
  };
  const same = empty("No differences", "They made the same calls, with the same results.");
  const content = [
    h(
      ".title",
      h("h1", "Comparison"),
      h("a", { href: link(["diff", second, first]) }, "Swap sides"),
    ),
    h(
      ".stack",
      h(".halves", side("A", a), side("B", b)),
      card(
        "What differs",
        changes.length > 0 && "In order, A on the left",
        changes.length ? runs(changes).map(run) : same,
      ),
    ),
  ];
  return ["Comparison", content];
}
