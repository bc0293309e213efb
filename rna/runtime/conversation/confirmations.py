"""Lets a thread's next message decide the confirmations that wait in it."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime

from rna.contracts.base import Json
from rna.contracts.escalation import Decision, Escalation
from rna.contracts.principal import Principal
from rna.contracts.result import Status
from rna.episodes import Store, inbox_of
from rna.episodes.driver import submit_message
from rna.errors import ConflictError, NotFoundError
from rna.text.english.short_messages import yes_or_no


@dataclass(frozen=True)
class MessageEffect:
    """What a message did to the earlier turns of its thread."""

    continues: str | None = None
    """The episode that the message is a yes or no to. It then has no episode of its own."""
    withdrawn: tuple[str, ...] = ()
    """Episodes to bring to their end, before the message begins its own."""


def settle(store: Store, start: dict[str, Json], message_id: str | None) -> MessageEffect:
    """``start`` is the first event that the message's own episode would have."""
    if not ("chat" in start and "thread" in start) or "trial" in start:
        return MessageEffect()
    principal, text = Principal.model_validate(start["principal"]), start["question"]
    asked = inbox_of(store).confirmations(start["agent"]["name"], principal, start["thread"])
    if not asked or _exists(store, message_id):
        return MessageEffect()
    for each in asked:
        if message_id and each.decision and each.decision.message_id == message_id:
            if each.decision.message != text:
                raise ConflictError(f"The id {message_id} came with another message. Use a new id.")
            # A retry decides what its first try was shown and did not get to, and nothing newer.
            shown = [one for one in asked if one.created <= each.decision.at]
            _decide(
                store, [one for one in shown if one.episode_id == each.episode_id], each.decision
            )
            return MessageEffect(continues=each.episode_id)
    waiting = [each for each in asked if each.decision is None and each.state != "cancelled"]
    waiting = [each for each in waiting if "chat" in store.get(each.episode_id).record.start]
    latest = _latest_turn(store, start, principal) if waiting else None
    # One that an earlier turn raised later, after an approval, has not been put to the user here.
    current = [each for each in waiting if each.episode_id == latest]
    answer, now = yes_or_no(text), datetime.now(UTC)
    if answer is not None and _awaits_an_answer(store, current):
        decision = Decision(
            choice="approve" if answer else "reject",
            by=principal.id,
            at=now,
            message=text,
            message_id=message_id,
        )
        _decide(store, current, decision)
        return MessageEffect(continues=latest)
    why = "the user went on without confirming"
    _decide(store, current, Decision(choice="cancel", by=principal.id, at=now, reason=why))
    return MessageEffect(withdrawn=tuple(dict.fromkeys(each.episode_id for each in current)))


def _exists(store: Store, episode_id: str | None) -> bool:
    with contextlib.suppress(NotFoundError):
        return episode_id is not None and bool(store.summary(episode_id))
    return False


def _latest_turn(store: Store, start: dict[str, Json], principal: Principal) -> str | None:
    turns = store.scan(thread=start["thread"], principal=principal.id, agent=start["agent"]["name"])
    own = (each for each in turns if each.tenant == principal.tenant and each.parent is None)
    return next((each.episode_id for each in own), None)


def _awaits_an_answer(store: Store, current: list[Escalation]) -> bool:
    """Until the turn has returned, the user has not seen what they would be agreeing to."""
    if not current or any(each.state != "pending" for each in current):
        return False
    return store.summary(current[0].episode_id).status == Status.ESCALATED


def _decide(store: Store, confirmations: list[Escalation], decision: Decision) -> None:
    for each in confirmations:
        if each.state == "pending":
            with contextlib.suppress(ConflictError):  # another message or a button was quicker
                submit_message(store, each, decision)
