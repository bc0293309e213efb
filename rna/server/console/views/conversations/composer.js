// The chat's message box, and the turn that is on its way.

import { here, note, refresh } from "../../address.js";
import { Problem, post, stream, unique } from "../../api.js";
import { h, put } from "../../dom.js";
import { drafted, keptElement, recall, store } from "../../drafts.js";
import { isPassing } from "../../live.js";
import { forPeople } from "../../messages.js";
import { bubble, formatted } from "./transcript.js";

const NEAR_THE_END = 160;
const MOST_REMEMBERED = 50;

export const atTheEnd = () =>
  document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_THE_END;
export const toTheEnd = () => scrollTo(0, document.documentElement.scrollHeight);

/** The thread that a new chat will have. It lasts until a message is known to have arrived. */
export function newThread() {
  if (!recall("new thread")) store("new thread", `chat-${unique()}`);
  return recall("new thread");
}

/** The same text gets the same key until it is known to have arrived, so it never acts twice. */
function keyFor(thread, text) {
  if (recall(`unsent in ${thread}`)?.text !== text)
    store(`unsent in ${thread}`, { text, key: unique() });
  return recall(`unsent in ${thread}`).key;
}

function arrived(thread, id, text) {
  for (const key of [`unsent in ${thread}`, `message in ${thread}`]) store(key, null);
  if (recall("new thread") !== thread) return;
  store("new thread", null);
  store(
    "chats",
    [{ id, thread, title: text.slice(0, 200) }, ...(recall("chats") ?? [])].slice(
      0,
      MOST_REMEMBERED,
    ),
  );
  if (here().path[0] !== "chat" ? here().path.length : here().path[1]) return;
  note({}, ["chat", id]);
}

/** `outgoing` shows the turn while it streams. */
function build(thread) {
  const state = { sending: false };
  let [earlier, episode] = [[], null];
  // While a turn streams, the server's newer copy of it would show its messages twice.
  state.withoutOutgoing = (turns) => {
    if (!state.sending) return (earlier = turns);
    const streams = (turn) => (episode ? turn.episode_id === episode : turn.status === "running");
    const before = (turn) => earlier.filter((each) => each.episode_id === turn.episode_id);
    return turns.flatMap((turn) => (streams(turn) ? before(turn) : turn));
  };
  // The finished turn stays on the page until the view that holds its record replaces it.
  state.newOutgoing = () =>
    state.sending
      ? state.outgoing
      : (state.outgoing = h("article.turn.outgoing", { "aria-live": "polite" }));
  const box = h("textarea", {
    name: "message",
    id: "message",
    rows: 1,
    "aria-label": "Message",
    placeholder: "Write a message",
  });
  const [problem, button] = [h("p.problem", { role: "alert" }), h("button.primary", "Send")];
  const stop = h("button", { type: "button", hidden: true }, "Stop");
  const send = async (text) => {
    const [reply, doing] = [h("p.text"), h("p.muted.working", "Sending")];
    put(state.outgoing, bubble("user", h("p.text", text)), bubble("assistant", reply, doing));
    if (!state.outgoing.isConnected) refresh();
    toTheEnd();
    episode = null;
    let said = "";
    for await (const [name, data] of stream(
      ["turns"],
      { message: text, thread },
      { "Idempotency-Key": keyFor(thread, text) },
    )) {
      const following = atTheEnd();
      if (name === "episode") {
        episode = data.episode_id;
        arrived(thread, episode, text);
        [box.value, box.readOnly, stop.hidden] = ["", false, false];
        stop.onclick = () =>
          post(["episodes", episode, "cancel"], {}).catch((error) => put(problem, error.message));
        put(doing, "Thinking");
      }
      if (name === "plan" && data.plan.steps.length)
        put(doing, `Using ${[...new Set(data.plan.steps.map((step) => step.tool))].join(", ")}`);
      if (name === "evidence" || name === "verdict") put(doing, "Writing and checking the reply");
      if (name === "sentence") put(reply, formatted((said += data.text)));
      if (name === "error") throw new Problem(500, forPeople(data.code, data.detail));
      if (name === "result") put(doing);
      if (following) toTheEnd();
    }
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    if (state.sending || !box.value.trim()) return;
    state.sending = button.disabled = box.readOnly = true;
    put(problem);
    box.focus();
    try {
      await send(box.value.trim());
    } catch (error) {
      // Once the message has arrived, the conversation shows what became of it.
      if (box.readOnly && isPassing(error))
        put(problem, `${error.message} Sending it again is safe: it will not act twice.`);
      else if (error.status) put(problem, error.message);
    }
    if (box.readOnly) put(state.outgoing);
    state.sending = button.disabled = box.readOnly = false;
    stop.hidden = true;
    refresh();
  };
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  });
  state.form = drafted(
    `message in ${thread}`,
    h("form.composer", { onsubmit }, problem, h(".row", box, stop, button)),
  );
  return state;
}

export const composerOf = (thread) => keptElement(`composer of ${thread}`, () => build(thread));
