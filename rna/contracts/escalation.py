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
    """How an escalation was resolved: by whom, when and why.

    Attributes:
        choice: What was decided. ``"expire"`` and ``"cancel"`` mean that time ran out or that the
            episode was cancelled.
        by: The id of whoever decided.
        at: When it was decided.
        reason: The decider's explanation.
        args: For an edit of a step, the arguments to change.
        result: For an edit of an unknown outcome, the result to use.
        answer: For an edit of an answer, the answer to give instead.
        claim: For an edit of an answer, the id of a wrong claim to repair.
        message: The user's words, when the thread's next message decided a confirmation.
        message_id: The ``episode_id`` that came with that message, by which a retry of it is
            recognised.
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
    message_id: str | None = None


class Escalation(Frozen):
    """A question that an episode waits for a person to decide, with `Agent.decide`.

    It concerns either one step with its exact arguments, or one draft answer.

    Attributes:
        id: The id to pass to `Agent.decide`.
        episode_id: The episode that waits.
        kind: What is asked, such as ``"approval"`` or ``"uncertain_answer"``.
        reason: Why a person is needed, in words.
        address: Where in the episode's record it arose.
        created: When it was raised.
        expires: When it counts as rejected if nobody has decided.
        step: The id of the step, if it concerns one.
        tool: That step's tool.
        args: That step's arguments.
        owner: The tool's owner, by which notifications can be routed.
        draft: The proposed answer, if it concerns one.
        conflicts: Disagreements in the evidence behind that answer.
        state: Whether it is pending, or how it was closed.
        decision: The decision, once there is one.
    """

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
