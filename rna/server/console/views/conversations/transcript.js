// A conversation's messages, as the chat page and a reviewer's view both show them.

import { refresh } from "../../address.js";
import { h } from "../../dom.js";
import { recall, store } from "../../drafts.js";
import { count, time } from "../../format.js";
import { dialog } from "../../forms.js";
import { EVERY, follow } from "../../live.js";
import { flawNotice } from "../../parts.js";
import { decisionLine } from "../steps.js";
import { grounds, marked, placeOf } from "../trace.js";

const PAGE = 30;
const MOST_TURNS = 1000;

function pace({ turns }) {
  if (turns.some((turn) => turn.status === "running")) return EVERY.running;
  return turns.some((turn) => turn.waiting.length) ? EVERY.waiting : EVERY.list;
}

/** The latest turns of the conversation that an episode is in, and a button for earlier ones. */
export async function followConversation(id, all) {
  const limit = all ? MOST_TURNS : (recall(`turns of ${id}`) ?? PAGE);
  const found = await follow(["conversations", id], { limit }, all ? EVERY.resting : pace);
  const onclick = () => (store(`turns of ${id}`, Math.min(MOST_TURNS, limit + PAGE)), refresh());
  const button = limit < MOST_TURNS && h("button", { onclick }, "Show earlier turns");
  return {
    ...found,
    more: found.earlier > 0 && h("p.aside.middle", `${count(found.earlier)} earlier `, button),
  };
}

/** Markdown's code spans and bold. Links and images stay text, since a document may have set them. */
export const formatted = (text) =>
  text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, n) => {
    if (n % 2 === 0) return part;
    return part[0] === "`" ? h("code", part.slice(1, -1)) : h("strong", part.slice(2, -2));
  });

function showSource({ item, source, citations }) {
  const place = item && placeOf(item).join(" › ");
  const text = item ? marked(item.text, citations) : citations.map((each) => h("mark", each.quote));
  const box = dialog(source, [
    place && h("p.muted", place),
    h("p.text.passage", { tabindex: -1, autofocus: true }, text),
  ]);
  box.querySelector("mark")?.scrollIntoView({ block: "center" });
}

/** The reply with a numbered mark after each claim, and the sources that the numbers stand for. */
function cited(text, { claims, evidence }) {
  const [sources, pieces] = [new Map(), []];
  let done = 0;
  for (const claim of claims.filter((each) => each.verdict !== "unsupported")) {
    const marks = [...Map.groupBy(grounds(claim, claims), (each) => each.evidence)].map(
      ([id, citations]) => {
        const item = evidence.find((each) => each.id === id);
        if (!sources.has(id))
          sources.set(id, {
            number: sources.size + 1,
            item,
            source: item?.source ?? citations[0].source ?? id,
            citations: [],
          });
        const source = sources.get(id);
        source.citations.push(...citations);
        const onclick = () => showSource({ ...source, citations });
        return h(
          "button.cite",
          { "aria-label": `Source ${source.number}`, title: source.source, onclick },
          source.number,
        );
      },
    );
    const at = text.indexOf(claim.text, done);
    const lead = text.slice(done, at + claim.text.length);
    if (at < 0 || lead.split(/`|\*\*/).length % 2 === 0) continue; // reworded, or it ends inside a span
    pieces.push(formatted(lead), marks);
    done = at + claim.text.length;
  }
  const named = ({ item, source }) => [source, item?.section].filter(Boolean).join(" › ");
  const buttons = [...sources.values()].map((each) =>
    h(
      "button.origin",
      { onclick: () => showSource(each) },
      h("span.cite", each.number),
      h("span.line", named(each)),
    ),
  );
  return [
    h("p.text", pieces, formatted(text.slice(done))),
    buttons.length > 0 && h(".buttons.origins", buttons),
  ];
}

export const bubble = (role, ...content) => h(`.bubble.${role}`, content);

export function messages({ messages: all, result, flaw }) {
  const last = all.findLast((each) => each.role === "assistant");
  const message = (each) => {
    const { role, text, kind, decision } = each;
    if (role === "decision")
      return h("p.event", decisionLine(kind, decision), decision.reason && `: ${decision.reason}`);
    // Without an answer, the claims are those of a draft that was withheld.
    const isAnswer = each === last && result?.answer != null;
    const element = bubble(
      role,
      isAnswer ? cited(text, result) : h("p.text", role === "user" ? text : formatted(text)),
    );
    element.title = time(each.at);
    return element;
  };
  return [flawNotice(flaw), all.map(message)];
}
