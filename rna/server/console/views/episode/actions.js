// What a reviewer can do with an episode: replay, fork, compare, export and cancel.

import { go, refresh } from "../../address.js";
import { may, post, request, session } from "../../api.js";
import { h, put } from "../../dom.js";
import { ask, field } from "../../forms.js";
import { lacking } from "../../messages.js";
import { ago, notice } from "../../parts.js";
import { differences } from "../contrast.js";
import { fork } from "./fork.js";

function verdict(replay, code) {
  const found = replay.divergence;
  if (found) {
    const table = found.differences.length > 0 && differences(found.differences, "Recorded", "Now");
    return notice("bad", `Diverged at ${found.address} (${found.seam}). `, found.message, table);
  }
  if (replay.playback) {
    return notice("warn", "Verified, and not run. ", "A later release of rna recorded it.");
  }
  const when = h("span.muted", " Replayed ", ago(new Date().toISOString()), ".");
  const notes = [
    `It ran again from its record${code === "current" ? " on today's code" : ""}, and called no model or tool.`,
    !replay.finished && "The record is unfinished, and was followed as far as it goes.",
    replay.served_whole.length > 0 &&
      `Served from the record, not run: ${replay.served_whole.join(", ")}.`,
  ];
  return notice("good", "Identical. ", notes.filter(Boolean).join(" "), when);
}

function compare(id) {
  const other = h("input.mono", { name: "other", required: true, autocomplete: "off" });
  ask("Compare with another episode", field("Its id", other), "Compare", async (values) =>
    go(["diff", id, values.other.trim()]),
  );
}

function cancel(id) {
  const body = [
    h("p.muted", "It ends for good. A write in flight is let finish."),
    field("Reason", h("input", { name: "reason" })),
  ];
  ask("End this episode", body, "End the episode", async ({ reason }) => {
    await post(["episodes", id, "cancel"], { reason: reason || null });
    refresh();
  });
}

async function download(id) {
  const href = URL.createObjectURL(await (await request(["episodes", id, "export"])).blob());
  h("a", { href, download: `${id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

/** `outcome` is where a replay's report, or a failure, is shown. */
export function actions(report, outcome) {
  const id = report.episode_id;
  const failed = ({ code, message }) =>
    put(
      outcome,
      notice("bad", code === "tampered" ? "It was not replayed. " : "That did not work. ", message),
    );
  const replay = (code) => {
    put(outcome, notice("busy", "Replaying…"));
    post(["episodes", id, "replay"], { code }).then(
      (done) => put(outcome, verdict(done, code)),
      failed,
    );
  };
  const button = (label, onclick, more) => h("button", { onclick, ...more }, label);
  const hindrance =
    (report.hosted && "Its calls were chosen by an application's own graph.") ||
    (!report.can_fork && "This server does not run the agent that made it.") ||
    (!may("episodes:run") && lacking("episodes:run")) ||
    (report.root !== id && "Fork the episode that this one is part of.");
  const explain = () => put(outcome, notice("plain", "It cannot be forked here. ", hindrance));
  const open = ["running", "escalated"].includes(report.status);
  const own = report.principal.id === session.principal.id && may("episodes:run");
  return h(
    ".buttons",
    h("button.primary", { "data-key": "r", onclick: () => replay("recorded") }, "Replay"),
    report.can_fork && !report.hosted && button("Replay on today's code", () => replay("current")),
    button("Fork", hindrance ? explain : () => fork(report), { "data-key": "f" }),
    button("Compare", () => compare(id)),
    button("Export", () => download(report.root).catch(failed)),
    open &&
      (own || may("escalations:decide")) &&
      h("button.danger", { onclick: () => cancel(id) }, "End it"),
  );
}
