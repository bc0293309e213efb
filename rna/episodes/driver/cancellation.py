"""Ends a cancelled episode from its record alone, when the code at hand cannot run it."""

from __future__ import annotations

from rna.contracts.escalation import Decision
from rna.contracts.plan import StepStatus
from rna.contracts.result import Action, Result, Status
from rna.episodes.journal.events import Event, Record
from rna.foundation import addresses
from rna.text.english.fixed_replies import fixed_reply

UNSURE = ("timeout", "unknown")


def attempts_of(record: Record, step: str) -> list[Event]:
    """The result of each attempt at the step at that address, or its intent if it has none."""
    found: list[Event] = []
    while (
        record.asked(address := addresses.join(step, addresses.attempt(len(found) + 1))) is not None
    ):
        found.append(record.results.get(address) or record.intents[address])
    return found


def may_have_acted(attempts: list[Event]) -> bool:
    return any(
        each.kind == "intent" or each.data.get("error", {}).get("code") in UNSURE
        for each in attempts
    )


def abandoned(episode_id: str, record: Record, decision: Decision) -> Result:
    permits = {
        addresses.parent(event.address): event
        for event in record.events
        if event.kind == "permission" and "write" in event.data.get("result", {})
    }
    actions = []
    for step, permit in permits.items():
        attempts = attempts_of(record, step)
        last = attempts[-1].data if attempts else {}
        status: StepStatus = "failed" if "cost" in last else "skipped"
        if "result" in last or last.get("error", {}).get("code") == "unrecordable":
            status = "succeeded"
        elif may_have_acted(attempts):
            status = "unknown"
        action = Action(
            step="/".join(addresses.step_ids(step)),
            tool=permit.data["name"],
            args=permit.data["result"].get("args", permit.data["request"]["args"]),
            status=status,
            result=last.get("result"),
        )
        actions.append(action)
    result = Result(
        episode_id=episode_id,
        status=Status.CANCELLED,
        reason=cancelled_by(decision),
        actions=tuple(actions),
        cost=record.cost(),
    )
    reply = fixed_reply(result, in_thread=False) if "chat" in record.start else None
    return result.model_copy(update={"reply": reply})


def cancelled_by(decision: Decision) -> str:
    return f"cancelled by {decision.by}" + (f": {decision.reason}" if decision.reason else "")
