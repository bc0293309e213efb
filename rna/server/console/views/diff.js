// Two episodes side by side.

import { link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { money, plural, time } from "../format.js";
import { EVERY, follow } from "../live.js";
import { badge, card, chip, empty, facts, flawNotice } from "../parts.js";
import { differences } from "./contrast.js";
import { forkNotices } from "./episode/fork.js";

const NAMES = { "(start)": "The request and the agent", "(result)": "The result" };
const OPEN = 6;
const FOLDED_FROM = 3;

function side(letter, report) {
  const { result, episode_id: id } = report;
  return card(
    [chip(letter), h("a.mono", { href: link(["episodes", id]) }, id)],
    badge(report.status),
    h(
      ".body.stack",
      flawNotice(report.flaw),
      h("p.text.muted.clamped", report.question),
      (result?.reply ?? result?.answer) != null
        ? h("p.answer.text.short", result.reply ?? result.answer)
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
  const pace = ({ status }) => (status === "running" ? EVERY.running : EVERY.resting);
  const [a, b] = await Promise.all([first, second].map((id) => follow(["episodes", id], {}, pace)));
  const changes = await get(["episodes", first, "diff", second]);
  const change = ({ address, only_in: only, differences: found }, n) => {
    const name = Object.hasOwn(NAMES, address)
      ? h("strong", NAMES[address])
      : h("strong.mono", address);
    if (only) {
      // A sub-agent's calls are compared by their addresses within it.
      const call = [(only === a.episode_id ? a : b).address, address].filter(Boolean).join("/");
      const href = link(["episodes", only], { tab: "calls", call });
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
      h(
        "summary",
        { "data-item": true },
        h("strong", title),
        h("span.muted.mono", calls[0].address),
      ),
      calls.map(change),
    );
  };
  const same = empty("No differences", "They made the same calls, with the same results.");
  const values = changes.reduce((sum, each) => sum + each.differences.length, 0);
  const lone = changes.filter((each) => each.only_in).length;
  const counted = [
    plural(values, "difference"),
    lone && `${plural(lone, "call")} on one side only`,
  ];
  const forked = [a, b].find(({ lineage }) =>
    [a.episode_id, b.episode_id].includes(lineage?.parent),
  );
  const content = [
    h(
      ".title",
      h("h1", "Comparison"),
      h("a", { href: link(["diff", second, first]) }, "Swap sides"),
    ),
    h(
      ".stack",
      forked && forkNotices(forked),
      h(".halves", side("A", a), side("B", b)),
      card(
        "What differs",
        changes.length > 0 && `${counted.filter(Boolean).join(", and ")}. A is on the left`,
        changes.length ? runs(changes).map(run) : same,
      ),
    ),
  ];
  return ["Comparison", content];
}
