"""A question for a person, and their answer."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from rna.contracts.base import Frozen, Json
from rna.contracts.claims import Conflict, Draft

EscalationKind = Literal[
    "approval",
    "uncertain_step",
    "outcome_unknown",
    "repeat",
    "uncertain_answer",
    "conflict",
    "confirmation",
]
EscalationState = Literal["pending", "decided", "expired", "cancelled"]
Choice = Literal["approve", "edit", "reject"]


class Decision(Frozen):
    """Who decided what, when and why.

    An edit carries ``args`` for a step, ``result`` for an unknown outcome, and for an answer
    either a new ``answer`` or the id of a wrong ``claim`` to repair.
    """

    choice: Choice | Literal["expire", "cancel"]
    by: str
    at: datetime
    reason: str | None = None
    args: dict[str, Json] | None = None
    result: Json = None
    answer: str | None = None
    claim: str | None = None
    message: str | None = None
    """The user's words, when the thread's next message decided a confirmation."""
    message_id: str | None = None
    """The ``episode_id`` that came with that message, by which a retry of it is recognised."""


class Escalation(Frozen):
    """It binds to one step and its exact arguments, or to one draft."""

    id: str
    episode_id: str
    kind: EscalationKind
    reason: str
    address: str
    created: datetime
    expires: datetime
    step: str | None = None
    tool: str | None = None
    args: dict[str, Json] | None = None
    owner: str | None = None
    draft: Draft | None = None
    conflicts: tuple[Conflict, ...] = ()
    state: EscalationState = "pending"
    decision: Decision | None = None
