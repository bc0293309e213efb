// Backtests: how a change would have altered recorded episodes. Each leads to its comparison.

import { link } from "../../address.js";
import { session } from "../../api.js";
import { h } from "../../dom.js";
import { count, money, percent, plural } from "../../format.js";
import { EVERY, follow } from "../../live.js";
import { ago, badge, card, chip, empty, segments, tile } from "../../parts.js";
import { callText } from "../steps.js";

const KINDS = {
  new_action: ["New write", "failed"],
  failed: ["Now fails", "failed"],
  lost_action: ["Lost write", "pending"],
  ruling: ["Ruling", "pending"],
  status: ["Status", "pending"],
  answer: ["Answer", "plain"],
  cost: ["Dearer", "plain"],
};

/** The overview's list of them. */
export async function backtests() {
  if (session.principal.tenant) return null; // a backtest spans tenants
  const found = await follow(["backtests"], {}, EVERY.resting);
  const row = ({ name, updated }) =>
    h(
      "a.item.spread",
      { href: link(["backtests", name]) },
      h("strong.line", name),
      h("span.muted", ago(updated)),
    );
  const none = empty(
    "No backtest has run on this server",
    "A backtest tries a change against recorded episodes.",
  );
  return card("Backtests", null, found.length ? h(".rows", found.map(row)) : none);
}

function side(title, own, other) {
  const theirs = new Set(other.calls.map((each) => JSON.stringify(each)));
  const calls = own.calls.filter((each) => !theirs.has(JSON.stringify(each)));
  return h(
    ".side",
    h(
      ".spread",
      h("span", h("span.muted", `${title} `), badge(own.status)),
      h("span.muted.small", money(own.usd)),
    ),
    own.answer && h("p.text.clamped", own.answer),
    calls.map((each) => h("p", chip(each.ruling), h("span.mono.text", callText(each)))),
  );
}

function change({ question, kinds, before, after, partial }) {
  const href = link(["diff", before.episode_id, after.episode_id]);
  return h(
    ".entry",
    h(
      ".spread.wrapping",
      h("a.text.clamped", { href, "data-item": true }, h("strong", question)),
      h(
        ".buttons",
        kinds.map((kind) => badge(KINDS[kind][1], KINDS[kind][0])),
      ),
    ),
    h(".halves", side("Recorded", before, after), side("With the change", after, before)),
    partial && h("p.muted.small", `Compared in part: ${partial}.`),
  );
}

export async function backtest(name, { kind }) {
  const unfinished = (each) => (each.compared < each.chosen ? 2 * EVERY.list : 6 * EVERY.resting);
  const report = await follow(["backtests", name], {}, unfinished);
  const { chosen, compared, changed, counts } = report;
  const option = (text, value) => [
    text,
    link(["backtests", name], { kind: value }),
    value === kind,
  ];
  const kinds = Object.entries(counts).map(([each, n]) => option(`${KINDS[each][0]} ${n}`, each));
  const listed = changed.filter((each) => !kind || each.kinds.includes(kind));
  const content = [
    h(".crumbs", h("a", { href: link(["overview"]) }, "Overview"), "/", h("span", "Backtests")),
    h(
      ".title",
      h("h1.text", name),
      kinds.length > 0 && segments("Kind", [option("All"), ...kinds]),
    ),
    h(
      ".stack",
      h(
        ".tiles",
        tile("Compared", count(compared), `of ${plural(chosen, "chosen episode")}`),
        tile(
          "Changed",
          count(changed.length),
          `${percent(compared ? changed.length / compared : null)} of those`,
        ),
        tile(
          "Cost with the change",
          money(report.usd_after),
          `${money(report.usd_before)} as recorded`,
        ),
        tile("Spent on this backtest", money(report.spent), "recorded calls were free"),
      ),
      card(
        "What changed",
        listed.length > 0 && "Worst first. Each opens its comparison",
        listed.length ? listed.map(change) : empty("Nothing changed"),
      ),
    ),
  ];
  return [`Backtest ${name}`, content];
}
