"""Asks people about a step: the requester to confirm it, and a reviewer to approve or edit it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.contracts.escalation import Decision, EscalationKind
from rna.contracts.plan import StepStatus
from rna.foundation import addresses

if TYPE_CHECKING:
    from rna.tools.execution.tool_call import PermittedCall


class Refused(Exception):
    """The step ends without a result."""

    def __init__(self, status: StepStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def refusal(decision: Decision) -> str:
    """Why a decision that was no approval stops what it was about."""
    if decision.choice == "expire":
        return "nobody decided before the escalation expired"
    return f"rejected by {decision.by}" + (f": {decision.reason}" if decision.reason else "")


def confirm(call: PermittedCall, permit: dict[str, Json], edit: int = 0) -> None:
    """Has the requester confirm the call's arguments, if its permit asks for that."""
    if "confirm" not in permit or call.will_not_be_made():
        return
    decision = _ask(call, addresses.confirmation(edit), "confirmation", permit["confirm"], None)
    if decision.choice != "approve":
        raise Refused("rejected", refusal(decision))
    call.confirmed = True


def review(call: PermittedCall, number: int, kind: EscalationKind, reason: str) -> Decision:
    """Asks a reviewer, and returns their approval or their edit."""
    decision = _ask(call, addresses.approval(number), kind, reason, call.spec.owner)
    if decision.choice not in ("approve", "edit"):
        raise Refused("rejected", refusal(decision))
    return decision


def ask_what_happened(call: PermittedCall, attempt: int, failure: Exception) -> Decision:
    """Asks a reviewer about a write that may have acted. They retry it, or give its result."""
    reason = f"{call.spec.name} may or may not have acted: {failure}"
    key = addresses.unknown_outcome(attempt)
    decision = _ask(call, key, "outcome_unknown", reason, call.spec.owner)
    if decision.choice in ("reject", "expire"):
        raise Refused("failed" if decision.choice == "reject" else "unknown", refusal(decision))
    return decision


def _ask(
    call: PermittedCall, key: str, kind: EscalationKind, reason: str, owner: str | None
) -> Decision:
    return call.here.escalate(
        key,
        kind,
        reason,
        call.decision_seconds,
        step=call.step,
        tool=call.spec.name,
        args=call.args,
        owner=owner,
    )
