"""Runs an episode in its conversation: recalls the thread before it, and adds to it afterwards."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Recollection
from rna.contracts.result import Result, Status
from rna.episodes import Store
from rna.episodes.journal import Call, Record
from rna.errors import CallFailed, StoreError
from rna.foundation import addresses
from rna.graph import run_machine
from rna.machine import THREAD_PLACEHOLDERS, Dialogue, State, transcript, worth_remembering
from rna.memory import Thread, as_recollections, paired, summarise
from rna.text.english.fixed_replies import fixed_reply
from rna.text.english.short_messages import courtesy


async def run_in_thread(state: State, store: Store | None) -> Result:
    """``store`` is None in a replay, which is served what the thread held."""
    cursor, start = state.env.cursor, state.env.cursor.journal.record.start
    if state.env.is_turn and not state.dialogue and (text := courtesy(state.inquiry.question)):
        return Result(episode_id=cursor.episode_id, status=Status.REPLIED, reply=text)
    thread = None
    if store and state.env.in_thread:
        token = cursor.journal.live.writer.lease.token if cursor.journal.live else None
        thread = Thread(store, cursor.principal, start["thread"], token)
    try:
        recalled = await _recall(state, thread) if state.env.in_thread else []
        if recalled and state.description.redacts and state.env.patched(THREAD_PLACEHOLDERS):
            await _recall_placeholders(state, thread, recalled[-1]["episode_id"])
    except CallFailed as failure:
        reason = f"the conversation could not be read: {failure}"
        failed = Result(episode_id=cursor.episode_id, status=Status.FAILED, reason=reason)
        reply = fixed_reply(failed, in_thread=True) if state.env.is_turn else None
        return failed.model_copy(update={"reply": reply})
    cut = _begin(state, recalled)
    result = _noting(await run_machine(state), cut)
    if not state.env.in_thread or "fork" in start:
        return result
    try:
        await _remember(state, thread, result)
    except CallFailed as failure:
        return _noting(result, f"this turn was not remembered: {failure}")
    return result


def _memory_call(perform: Callable[[], Awaitable[object]] | None) -> Call:
    """A lost connection is not recorded, or the thread would lack this turn for good."""
    return Call("read", "memory", perform, raises=(StoreError,))


def _noting(result: Result, note: str | None) -> Result:
    reason = "; ".join(filter(None, (result.reason, note)))
    return result.model_copy(update={"reason": reason}) if note else result


async def _recall(state: State, thread: Thread | None) -> Json:
    read: Callable[[], Awaitable[object]] | None = None
    if thread is not None:
        recall = thread.recall_messages if state.dialogue else thread.recall
        read = functools.partial(recall, state.description.memory)
    request = {"as": "messages"} if state.dialogue else {}
    return await state.env.cursor.journal.call(addresses.RECALL, request, _memory_call(read))


async def _recall_placeholders(state: State, thread: Thread | None, latest: str) -> None:
    """Each episode records what the one before it knew, so the latest has them all."""
    read = functools.partial(thread.placeholders, latest) if thread else None
    await state.env.cursor.journal.call(addresses.RECALL_PLACEHOLDERS, {}, _memory_call(read))


def _begin(state: State, recalled: Json) -> str | None:
    """A host's own history is what the model is shown. Evidence comes from the thread alone.

    Returns a note for the caller if that history was cut here. A `Dialogue` keeps its own note.
    """
    record = state.env.cursor.journal.record
    history = list(map(ChatMessage.model_validate, record.start.get("history", ())))
    if state.dialogue is None:
        state.inquiry.memory = tuple(map(Recollection.model_validate, recalled))
        if history:
            given = as_recollections(history, "history")
            state.inquiry.memory = tuple(summarise(given, state.description.memory.chat_tokens))
            if list(state.inquiry.memory) != given:
                return "the conversation is too long, so some of it was left out"
        return None
    held = paired(ChatMessage.model_validate(each["message"]) for each in recalled)
    only_instructions = all(each.role == "system" for each in history)
    state.dialogue = Dialogue.begin(
        [*history, *held] if only_instructions else history, held, state.inquiry.question
    )
    state.dialogue.streams, state.dialogue.resumed_in = "stream" in record.start, _last_wait(record)
    return None


def _last_wait(record: Record) -> int:
    waits = (event.address for event in record.events if event.kind == "escalation")
    return max(map(addresses.round_of, waits), default=0)


async def _remember(state: State, thread: Thread | None, result: Result) -> None:
    episode_id, waits = state.env.cursor.episode_id, result.status == Status.ESCALATED
    write: Callable[[], Awaitable[object]] | None = None
    if state.dialogue is None:
        if waits:
            return
        request: object = (items := worth_remembering(state, result))
        write = functools.partial(thread.remember, episode_id, items) if thread else None
    else:
        request = {"messages": len(messages := transcript(state, result))}
        waited = bool(state.env.cursor.journal.decided)
        if thread is not None:
            write = functools.partial(thread.remember_messages, episode_id, messages, waited=waited)
    if not waits:
        await state.env.cursor.journal.call(addresses.REMEMBER, request, _memory_call(write))
    elif write is not None:
        # The conversation may go on meanwhile, and must know what waits. This is not recorded,
        # because a resumed episode does not come this way again.
        await write()
