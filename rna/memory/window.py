"""Fits a conversation into a number of tokens by cutting its oldest parts, visibly."""

from __future__ import annotations

from collections.abc import Sequence

from rna.contracts.conversation import ChatMessage
from rna.foundation.memo import once_per_object
from rna.foundation.values import dumps
from rna.models.chat import tokens

_TOKENS_PER_MESSAGE = 8
_KEPT_OF_A_RESULT = 120
_STEPS = 4
_LEFT_OUT = "Earlier messages of this conversation were left out, because it is too long."


@once_per_object
def size(message: ChatMessage) -> int:
    calls = "".join(each.name + dumps(each.args) for each in message.calls)
    return _TOKENS_PER_MESSAGE + tokens.estimate(message.text + calls)


def fit(messages: Sequence[ChatMessage], budget: int) -> list[ChatMessage]:
    """Cuts tools' results, oldest first, and then leaves out the oldest turns.

    The latest results go last, and only as far as they must. What the user said last is never cut.
    """
    fitted = list(messages)
    total = sum(map(size, fitted))
    if total <= budget:
        return fitted
    note = ChatMessage(role="note", text=_LEFT_OUT, cut=True)
    total += size(note)
    # Cutting a quarter of the budget at a time keeps the prompt's start, and so its cache, stable.
    step = max(1, budget // _STEPS)
    goal = total - -(-(total - budget) // step) * step
    latest = len(fitted)
    while latest and fitted[latest - 1].role == "tool":
        latest -= 1
    for at, message in enumerate(fitted[:latest]):
        if total > goal and message.role == "tool":
            fitted[at] = _cut(message, _KEPT_OF_A_RESULT)
            total += size(fitted[at]) - size(message)
    first = 0
    if total > budget:
        for at in (at for at, each in enumerate(fitted) if _begins_a_turn(each)):
            if total > goal:
                total -= sum(map(size, fitted[first:at]))
                first = at
    if total > budget and (results := fitted[latest:]):
        room = budget - total + sum(map(size, results))
        for left, at in enumerate(
            sorted(range(latest, len(fitted)), key=lambda n: size(fitted[n]))
        ):
            share = room // (len(results) - left) - 4 * _TOKENS_PER_MESSAGE
            fitted[at] = _cut(fitted[at], max(_KEPT_OF_A_RESULT, 4 * share))
            room -= size(fitted[at])
    return [note, *fitted[first:]] if first else fitted


def what_was_cut(messages: Sequence[ChatMessage]) -> str | None:
    """What `fit` took from these messages, in words for the caller."""
    roles = [each.role for each in messages if each.cut]
    losses = ["its oldest messages were left out"] if "note" in roles else []
    if results := roles.count("tool"):
        losses.append(f"{results} tool {'result was' if results == 1 else 'results were'} cut")
    return f"the conversation is too long, so {' and '.join(losses)}" if losses else None


def _begins_a_turn(message: ChatMessage) -> bool:
    return message.role == "user" and not message.confirmation


def _cut(message: ChatMessage, most_bytes: int) -> ChatMessage:
    kept = message.text.encode()[:most_bytes].decode(errors="ignore")
    note = f" [cut: {len(message.text) - len(kept):,} more characters]"
    if len(kept) + len(note) >= len(message.text):
        return message
    # That a write was made stays true when its result is no longer shown.
    written = [each.model_copy(update={"text": kept}) for each in message.evidence if each.written]
    changes = {"text": kept + note, "evidence": tuple(written), "cut": True}
    return message.model_copy(update=changes)
