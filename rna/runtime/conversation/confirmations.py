"""Lets a thread's next message decide the confirmations that wait in it."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime

from rna.contracts.base import Json
from rna.contracts.escalation import Choice, Decision, Escalation
from rna.contracts.principal import Principal
from rna.episodes import Store, inbox_of
from rna.episodes.driver import submit_message
from rna.episodes.journal import Record
from rna.errors import ConflictError, NotFoundError
from rna.memory import Conversations
from rna.text.english.fixed_replies import shown_call
from rna.text.english.short_messages import yes_or_no


@dataclass(frozen=True)
class MessageEffect:
    """What a message did to the earlier turns of its thread."""

    continues: str | None = None
    """The episode that the message is a yes or no to. It then has no episode of its own."""
    decided: bool = False
    """This very call made the decision, and is not a retry."""
    to_finish: tuple[str, ...] = ()
    """Episodes to bring to their end first, so that the thread tells the truth about them."""


def settle(
    store: Store, start: dict[str, Json], message_id: str | None, may_answer: bool = True
) -> MessageEffect:
    """``start`` is the first event that the message's own episode would have."""
    if "trial" in start:
        return MessageEffect()
    principal, text = Principal.model_validate(start["principal"]), start["question"]
    agent, thread = start["agent"]["name"], start["thread"]
    asked = inbox_of(store).confirmations(agent, principal, thread)
    if not asked or _exists(store, message_id):
        return MessageEffect()
    if message_id and (episode_id := _retried(store, asked, message_id, text)):
        return MessageEffect(continues=episode_id)
    running = store.find(thread=thread, principal=principal.id, agent=agent, status="running")
    unfinished = {each.episode_id for each in running} & {each.episode_id for each in asked}
    if unfinished and may_answer:
        return MessageEffect(to_finish=tuple(sorted(unfinished)))
    waiting = [each for each in asked if each.decision is None and each.state != "cancelled"]
    records = {each.episode_id: store.get(each.episode_id).record for each in waiting}
    waiting = [each for each in waiting if "chat" in records[each.episode_id].start]
    latest = [each for each in waiting if each.episode_id == waiting[-1].episode_id]
    answer, now = yes_or_no(text) if may_answer else None, datetime.now(UTC)
    if answer is not None and latest and _can_be_answered(store, start, principal, latest):
        episode_id = latest[0].episode_id
        if unseen := _unseen(store, records[episode_id], latest):
            for each in unseen:  # the reply to this message shows them, and the next can decide
                inbox_of(store).announced(each.id)
            return MessageEffect(continues=episode_id)
        choice: Choice = "approve" if answer else "reject"
        decision = Decision(
            choice=choice, by=principal.id, at=now, message=text, message_id=message_id
        )
        _decide(store, latest, decision)
        return MessageEffect(continues=episode_id, decided=True)
    why = "the user went on without confirming"
    _decide(store, waiting, Decision(choice="cancel", by=principal.id, at=now, reason=why))
    return MessageEffect(to_finish=tuple(dict.fromkeys(each.episode_id for each in waiting)))


def _exists(store: Store, episode_id: str | None) -> bool:
    with contextlib.suppress(NotFoundError):
        return episode_id is not None and bool(store.summary(episode_id))
    return False


def _retried(store: Store, asked: list[Escalation], message_id: str, text: str) -> str | None:
    """The episode that an earlier try of this message decided, if there was one."""
    for each in asked:
        if (decision := each.decision) and decision.message_id == message_id:
            if decision.message != text:
                raise ConflictError(f"The id {message_id} came with another message. Use a new id.")
            # A retry decides what its first try was shown and did not get to, and nothing newer.
            own = (one for one in asked if one.episode_id == each.episode_id)
            _decide(store, [one for one in own if one.created <= decision.at], decision)
            return each.episode_id
    return None


def _can_be_answered(
    store: Store, start: dict[str, Json], principal: Principal, waiting: list[Escalation]
) -> bool:
    """Not once they have expired, the thread was reset, or a host's history has moved on."""
    if any(each.state != "pending" for each in waiting):
        return False
    remembered = Conversations(store).history(start["thread"], principal)
    held = any(each.episode_id == waiting[0].episode_id for each in remembered)
    if start["agent"].get("converses") and not held:
        return False
    history = [each for each in start.get("history", ()) if each["role"] != "system"]
    last = history[-1].get("text", "") if history else None
    return last is None or all(shown_call(each.tool, each.args) in last for each in waiting)


def _unseen(store: Store, record: Record, waiting: list[Escalation]) -> list[Escalation]:
    """Those that were raised after a reviewer's decision, whose reply went to the reviewer."""
    kinds = {
        e.data["result"]["id"]: e.data["request"]["kind"]
        for e in record.events
        if e.kind == "escalation"
    }
    raised, users_turn = {}, True
    for event in record.events:
        if event.kind == "decision":
            by_requester = event.data["result"]["by"] == record.start["principal"]["id"]
            users_turn = by_requester and kinds[event.data["name"]] == "confirmation"
        elif event.kind == "escalation":
            raised[event.data["result"]["id"]] = users_turn
    untold = inbox_of(store).unannounced(waiting[0].episode_id, record.start["agent"]["name"])
    return [each for each in untold if each.kind == "confirmation" and not raised[each.id]]


def _decide(store: Store, confirmations: list[Escalation], decision: Decision) -> None:
    for each in confirmations:
        if each.state == "pending":
            with contextlib.suppress(ConflictError):  # another message or a button was quicker
                submit_message(store, each, decision)
