// What a reviewer can do with an episode: replay, fork, compare, export and cancel.

import { go, refresh } from "../address.js";
import { may, post, request, session } from "../api.js";
import { h, put } from "../dom.js";
import { exact } from "../format.js";
import { dialog, field, jsonOf, notice, select } from "../parts.js";
import { differences } from "./diff.js";

function verdict(replay, code) {
  const found = replay.divergence;
  if (found) {
    const table = found.differences.length > 0 && differences(found.differences, "Recorded", "Now");
    return notice("bad", `Diverged at ${found.address} (${found.seam}). `, found.message, table);
  }
  if (replay.playback) {
    return notice(
      "warn",
      "Verified, and not run. ",
      "It was recorded under another machine version.",
    );
  }
  const notes = [
    `It ran again from its record${code === "current" ? " on today's code" : ""}, and called no model or tool.`,
    !replay.finished && "The record is unfinished, and was followed as far as it goes.",
    replay.served_whole.length > 0 &&
      `Served from the record, not run: ${replay.served_whole.join(", ")}.`,
  ];
  return notice("good", "Identical. ", notes.filter(Boolean).join(" "));
}

function fork(report) {
  const stepOf = (event) => event.address.replace(/\/attempt\.\d+$/, "");
  const tools = report.events.filter(
    (event) => event.kind === "tool" && event.address.endsWith("/attempt.1"),
  );
  const nodes = report.events.flatMap(
    (event) => event.address.match(/^(plan|reason|evaluate)\.\d+/)?.[0] ?? [],
  );
  const points = [...new Set([...nodes, ...tools.map(stepOf)])].map((address) => [
    address,
    address,
  ]);
  const result = h("textarea.mono", {
    name: "result",
    rows: 5,
    hidden: true,
    "aria-label": "Its result, as JSON",
  });
  const onchange = ({ target }) => {
    result.hidden = !target.value;
    result.value = exact(tools.find((event) => event.address === target.value)?.result);
  };
  const replaceable = tools.map((event) => [event.address, `${event.name} (${stepOf(event)})`]);
  const needed = new Set(report.agent.tools.flatMap((tool) => tool.scopes));
  const lacking = report.principal.scopes.filter((scope) => needed.has(scope) && !may(scope));
  const body = [
    lacking.length > 0 &&
      notice(
        "warn",
        `You lack ${lacking.join(", ")}. `,
        "The fork cannot use the tools that need this, so it may differ for that reason alone.",
      ),
    h(
      "p.muted",
      "Calls that the change leaves alone are served from the record, free. A fork runs as you, and never writes.",
    ),
    field(
      "Question",
      h("textarea", { name: "question", rows: 2, required: true }, report.question),
    ),
    field(
      "Instructions",
      h("textarea", { name: "instructions", rows: 2, placeholder: "The agent's own" }),
    ),
    field("Go again from", select({ name: "at" }, [["", "Wherever something changes"], ...points])),
    field(
      "Replace a tool's result",
      select({ name: "call", onchange }, [["", "None"], ...replaceable]),
    ),
    result,
  ];
  dialog("Fork this episode", body, "Run the fork", async (values) => {
    const forked = await post(["episodes", report.episode_id, "forks"], {
      question: values.question,
      instructions: values.instructions || null,
      at: values.at || null,
      results: values.call ? { [values.call]: jsonOf(values.result, "The result") } : {},
    });
    go(["diff", report.episode_id, forked.episode_id]);
  });
}

function compare(id) {
  const other = h("input.mono", { name: "other", required: true, autocomplete: "off" });
  dialog("Compare with another episode", field("Its id", other), "Compare", async (values) =>
    go(["diff", id, values.other.trim()]),
  );
}

function cancel(id) {
  const body = [
    h("p.muted", "It ends for good. A write in flight is let finish."),
    field("Reason", h("input", { name: "reason" })),
  ];
  dialog("End this episode", body, "End it", async ({ reason }) => {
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
  const failed = (error) => put(outcome, notice("bad", "That did not work. ", error.message));
  const replay = (code) => {
    put(outcome, notice("busy", "Replaying…"));
    post(["episodes", id, "replay"], { code }).then(
      (done) => put(outcome, verdict(done, code)),
      failed,
    );
  };
  const button = (label, onclick, more) => h("button", { onclick, ...more }, label);
  const hindrance =
    (!report.can_fork && `This server does not run its agent. Use: rna fork ${report.root}`) ||
    (!may("episodes:run") && "Forking needs the scope episodes:run.") ||
    (report.root !== id && "Fork the episode that this one is part of.");
  const explain = () => put(outcome, notice("plain", "It cannot be forked here. ", hindrance));
  const open = ["running", "escalated"].includes(report.status);
  const own = report.principal.id === session.principal.id && may("episodes:run");
  return h(
    ".buttons",
    h("button.primary", { "data-key": "r", onclick: () => replay("recorded") }, "Replay"),
    report.can_fork && button("Replay on today's code", () => replay("current")),
    button("Fork", hindrance ? explain : () => fork(report), { "data-key": "f" }),
    button("Compare", () => compare(id)),
    button("Export", () => download(report.root).catch(failed)),
    open &&
      (own || may("escalations:decide")) &&
      h("button.danger", { onclick: () => cancel(id) }, "Cancel"),
  );
}
