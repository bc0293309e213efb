// Talks to the served agent: streamed replies, their sources, and buttons to confirm a write.

import { link, refresh } from "../../address.js";
import { Problem, may, post, session } from "../../api.js";
import { h, whenShown } from "../../dom.js";
import { kept, recall, slotFor } from "../../drafts.js";
import { form } from "../../forms.js";
import { lacking } from "../../messages.js";
import { ago, argumentList, empty, toast } from "../../parts.js";
import { atTheEnd, composerOf, newThread, toTheEnd } from "./composer.js";
import { conversationPages } from "./list.js";
import { bubble, followConversation, messages } from "./transcript.js";

function confirmation({ id, tool, args }) {
  const send = async (_, choice) => {
    await post(["escalations", id, "decision"], { choice }).finally(refresh);
    element.inert = true;
  };
  const buttons = h(
    ".buttons",
    h("button.primary", { value: "approve" }, "Confirm"),
    h("button", { value: "reject" }, "Decline"),
  );
  const element = form(send, h("strong.mono", tool), argumentList(args), buttons);
  return h(".card.body.confirm", element);
}

function feedback({ episode_id: id, feedback: given }) {
  const mine = given.find((each) => each.by === session.principal.id);
  const button = (text, correct) => {
    const onclick = () =>
      post(["episodes", id, "feedback"], { correct }).then(refresh, (error) =>
        toast(error.message),
      );
    return h(
      "button.link",
      { id: `${text}-${id}`, "aria-pressed": String(mine?.correct === correct), onclick },
      text,
    );
  };
  const why = may("episodes:read") && h("a", { href: link(["episodes", id]) }, "How it answered");
  return h(".afterword", button("Right", true), button("Wrong", false), why);
}

function turnOf(turn) {
  const confirmations = turn.waiting.filter((each) => each.kind === "confirmation");
  const review = turn.waiting.find((each) => each.kind !== "confirmation");
  const onward =
    review &&
    may("episodes:read") &&
    h("a", { href: link(["inbox", review.id]) }, "See what was asked");
  const expired = turn.status === "escalated" && !turn.waiting.length;
  return h(
    "article.turn",
    messages(turn),
    confirmations.map((each) => kept(`confirmation ${each.id}`, () => confirmation(each))),
    review && h("p.event", "Waiting for a reviewer. The reply will appear here. ", onward),
    expired && h("p.event", "Nobody decided in time, so this was not done."),
    turn.status === "running" && bubble("assistant", h("p.muted.working", "Working")),
    turn.status === "cancelled" &&
      turn.messages.at(-1)?.role === "user" &&
      h("p.event", "Stopped."),
    ["answered", "inconclusive"].includes(turn.status) && feedback(turn),
  );
}

/** Without `episodes:read` the server lists nothing, so these are the chats of this tab. */
async function earlierChats() {
  if (!may("episodes:read")) return { chats: recall("chats") ?? [] };
  const { id, tenant } = session.principal;
  const { found, more } = await conversationPages({ principal: id, agent: session.agent });
  const own = found.filter(({ first }) => first.tenant === tenant);
  return {
    more,
    chats: own.map(({ first, updated }) => ({
      id: first.episode_id,
      thread: first.thread,
      title: first.question,
      updated,
    })),
  };
}

function sidebar({ chats, more }, thread) {
  const item = (each) =>
    h(
      "a.item",
      { href: link(["chat", each.id]), "aria-current": String(each.thread === thread) },
      h("span.line", each.title),
      each.updated && h("span.muted.small", ago(each.updated)),
    );
  return h(
    "nav.card.queue",
    { "aria-label": "Your chats" },
    h("a.item.new", { href: link(["chat"]) }, "New chat"),
    chats.map(item),
    more && h("p", more),
  );
}

export async function chat(id) {
  if (!may("episodes:run")) throw new Problem(403, lacking("episodes:run"), "not_allowed");
  if (!session.agent)
    return ["Chat", empty("This server runs no agent", "It only reviews episodes.")];
  const [found, earlier] = await Promise.all([id && followConversation(id), earlierChats()]);
  const { id: me, tenant } = session.principal;
  if (
    found &&
    !(
      found.thread &&
      found.agent === session.agent &&
      found.principal === me &&
      found.tenant === tenant
    )
  )
    throw new Problem(
      403,
      "You can continue only your own conversations with this server's agent.",
      "not_allowed",
    );
  const thread = found ? found.thread : newThread();
  const composer = composerOf(thread);
  const turns = composer.withoutOutgoing(found ? found.turns : []);
  const welcome = empty(
    `Chat with ${session.agent}`,
    "Each reply is checked before you see it, and its sources open at the quote.",
  );
  const following = document.querySelector(".talk") && atTheEnd();
  requestAnimationFrame(() => following && toTheEnd());
  whenShown(() => {
    toTheEnd();
    composer.form.message.focus({ preventScroll: true });
  });
  const transcript = h(
    ".transcript",
    found?.more,
    found ? turns.map(turnOf) : welcome,
    slotFor(composer.newOutgoing()),
  );
  return [
    "Chat",
    h(".inbox.chat", sidebar(earlier, thread), h(".talk", transcript, slotFor(composer.form))),
  ];
}
