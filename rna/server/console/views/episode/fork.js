// Forking an episode: what will run live is said first, and what did is said afterwards.

import { go, link, refresh } from "../../address.js";
import { may, post, unique } from "../../api.js";
import { h, put } from "../../dom.js";
import { drafted, forget, keptElement } from "../../drafts.js";
import { exact, plural, totalCost } from "../../format.js";
import { dialog, field, form, jsonOf, select, withLineEndings } from "../../forms.js";
import { notice, toast } from "../../parts.js";
import { CALLS, callCount, isLive, namesOf } from "../steps.js";

const under = (address, prefix) => Boolean(prefix) && `${address}/`.startsWith(`${prefix}/`);
const priced = (events) =>
  `${namesOf(events)} (${totalCost(events.flatMap((each) => each.cost ?? []))} in this episode)`;

/** Which of the recorded calls the change makes again, and which it may. */
function forecast(report, { at, call, reworded }) {
  const writes = report.steps.filter((step) => step.writes);
  const calls = report.events.filter(
    (event) =>
      ["model", "tool"].includes(event.kind) &&
      !writes.some((step) => under(event.address, step.address)),
  );
  const certain = calls.filter((event) => under(event.address, at) && !under(event.address, call));
  const first = report.events.find(
    (event) => under(event.address, at) || under(event.address, call),
  );
  const possible = calls.filter(
    (event) =>
      !certain.includes(event) &&
      !under(event.address, call) &&
      (reworded || event.seq > first?.seq),
  );
  const needed = new Set(report.agent.tools.flatMap((tool) => tool.scopes));
  const lacking = report.principal.scopes.filter((scope) => needed.has(scope) && !may(scope));
  const line = (title, text) => h("p", h("strong", title), text);
  return h(
    `.notice.stack.tight.${certain.length + possible.length ? "warn" : "plain"}`,
    certain.length > 0 && line("Will run live: ", priced(certain)),
    possible.length > 0 && line("Will run live if their input changes: ", priced(possible)),
    h(
      "p",
      "Recorded results are reused for free. A call that the record does not hold runs live, as you. Nothing is written.",
    ),
    lacking.length > 0 &&
      h("p", `You lack ${lacking.join(", ")}, so a live call that needs it is denied.`),
  );
}

function forkForm(report, key) {
  const id = report.episode_id;
  const steps = report.steps.filter((step) => !step.sub_agent);
  const nodes = report.events.flatMap(
    (event) => event.address.match(/^(plan|reason|evaluate)(\.\d+)+/)?.[0] ?? [],
  );
  const named = (step) => [step.address, `${step.tool} (${step.address})`];
  const points = [...[...new Set(nodes)].map((each) => [each, each]), ...steps.map(named)];
  const result = h("textarea.mono", {
    name: "result",
    rows: 4,
    "aria-label": "Its result, as JSON",
  });
  const [expected, progress] = [h("", { role: "status" }), h("p.muted")];
  const attempt = unique(); // the same changes, sent again after a lost reply, give the same fork
  const questionOf = (text) => withLineEndings(text, report.question);
  const oninput = ({ target }) => {
    result.value = exact(steps.find((step) => step.address === target.value)?.result);
    result.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const send = async ({ question, instructions, at, call, result: text }) => {
    const body = {
      question: questionOf(question),
      instructions: instructions || null,
      at: at || null,
      results: call ? { [call]: jsonOf(text, "The result") } : {},
    };
    const began = Date.now();
    const tell = () =>
      put(
        progress,
        `Running for ${Math.round((Date.now() - began) / 1000)} s. You can close this, and it goes on.`,
      );
    const timers = [setInterval(tell, 1000), setTimeout(refresh, 500)];
    tell();
    try {
      const target = [
        "diff",
        id,
        (await post(["episodes", id, "forks"], body, { "Idempotency-Key": attempt })).episode_id,
      ];
      forget(key);
      if (element.isConnected) return go(target);
      toast("The fork has finished. ", h("a", { href: link(target) }, "Compare it"));
      refresh();
    } catch (error) {
      if (!element.isConnected) toast(`The fork did not finish. ${error.message}`);
      throw error;
    } finally {
      timers.forEach(clearTimeout);
      put(progress);
    }
  };
  const element = form(
    send,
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
      select({ name: "call", oninput }, [["", "None"], ...steps.map(named)]),
    ),
    result,
    expected,
    h(".spread", progress, h("button.primary", "Run the fork")),
  );
  const update = () => {
    const { question, instructions, at, call } = Object.fromEntries(new FormData(element));
    result.hidden = !call;
    put(
      expected,
      forecast(report, {
        at,
        call,
        reworded: instructions || questionOf(question) !== report.question,
      }),
    );
  };
  drafted(key, element).addEventListener("input", update);
  update();
  return element;
}

export function fork(report) {
  const key = `fork of ${report.episode_id}`;
  dialog(
    "Fork this episode",
    keptElement(key, () => forkForm(report, key)),
  );
}

/** What a fork ran live, what it took from its parent, and what it was given in vain. */
export function forkNotices({ lineage, events, unused_results: unused }) {
  if (!lineage) return null;
  const live = events.filter(isLive);
  const copied = events.filter((event) => CALLS.includes(event.kind) && event.origin === "parent");
  const cost = totalCost(live.flatMap((event) => event.cost ?? []));
  const title = live.length
    ? `The fork made ${callCount(live)} live: `
    : "The fork made no live call. ";
  const ignored = unused.map((each) => each.replace(/\/(attempt\.1|run)$/, "")).join(", ");
  return [
    notice(
      "plain",
      title,
      live.length > 0 && `${namesOf(live)} (${cost}). `,
      `It reused ${plural(copied.length, "recorded result")}.`,
    ),
    unused.length > 0 &&
      notice(
        "warn",
        "A replaced result was not used. ",
        `The fork never made the call at ${ignored}.`,
      ),
  ];
}
