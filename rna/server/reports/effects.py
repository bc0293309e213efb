"""What came of a decision."""

from __future__ import annotations

from typing import Literal

from rna.contracts.base import Frozen, Json
from rna.contracts.escalation import Escalation
from rna.episodes import Episode
from rna.foundation import addresses
from rna.server.reports.steps import StepState, steps_of


class Effect(Frozen):
    """What the record says came of a decision.

    `state` is the step's, or for a proposed answer the episode's. `stored` means that the call
    is not recorded as begun. `asked_again` means that the same step or answer needs the
    decision on the escalation `next`. `result` is the tool's result, or the answer that was given.
    """

    state: StepState | Literal["stored", "asked_again", "answered", "replied", "inconclusive"]
    reason: str | None = None
    args: dict[str, Json] | None = None
    result: Json = None
    next: str | None = None


def effect_of(escalation: Escalation, asking: Episode, status: str) -> Effect | None:
    """None while nothing is decided. ``status`` is the root episode's."""
    record, subject = asking.record, addresses.parent(escalation.address)
    decided = record.results.get(addresses.join(escalation.address, addresses.DECISION))
    if decided is None:
        if escalation.state == "pending":
            return None
        return Effect(state="stored" if escalation.state == "decided" else escalation.state)
    later = [each for each in record.events[decided.seq + 1 :] if each.kind != "host"]
    for event in later:
        if event.kind == "escalation" and addresses.parent(event.address) == subject:
            reason, id = event.data["request"]["reason"], event.data["result"]["id"]
            return Effect(state="asked_again", reason=reason, next=id)
    if escalation.tool is None:
        result = asking.result
        if result is None or result.status == "escalated":
            return Effect(state="running" if status == "running" else "pending")
        return Effect(state=result.status.value, reason=result.reason, result=result.answer)
    step = steps_of(asking, status)[subject]
    if step.state == "not_repeated":  # only an edit makes a step that was asked about another's
        return Effect(state="denied", reason=step.reason, args=step.args)
    if step.state == "running" and step.sub_agent is None and step.call not in record.intents:
        return Effect(state="stored", args=step.args)
    return Effect(state=step.state, reason=step.reason, args=step.args, result=step.result)
