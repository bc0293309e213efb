"""How each step of an episode stands, including one that is still running."""

from __future__ import annotations

from collections import defaultdict
from typing import Literal

from rna.contracts.base import Frozen, Json
from rna.contracts.claims import StepVerdict
from rna.episodes import Episode
from rna.episodes.driver import UNSURE
from rna.episodes.journal import Event
from rna.foundation import addresses

StepState = Literal[
    "running",
    "pending",
    "succeeded",
    "failed",
    "unknown",
    "denied",
    "rejected",
    "expired",
    "cancelled",
    "stopped",
    "not_repeated",
]
_Standing = tuple[StepState, str | None]
_REFUSALS: dict[str, StepState] = {"reject": "rejected", "expire": "expired", "cancel": "cancelled"}
_HALTS: dict[str, StepState] = {"denied": "denied", "cancelled": "cancelled", "budget": "stopped"}


class StepReport(Frozen):
    """One step that got as far as its permission.

    `args` are those after any edit. `pending` means that it waits for a person, and `stopped` that
    the episode ended first. `call` is the address of the event that tells most about it, and
    `sub_agent` the id of the episode that it ran.
    """

    address: str
    tool: str
    args: dict[str, Json]
    writes: bool
    state: StepState
    reason: str | None
    result: Json
    check: StepVerdict | None
    call: str
    sub_agent: str | None


def steps_of(episode: Episode, status: str) -> dict[str, StepReport]:
    """The steps of the episode and of its sub-agents, by address. ``status`` is the root's."""
    grouped: dict[str, list[Event]] = defaultdict(list)
    owners: dict[str, str] = {}
    for event in episode.record.events:
        step = addresses.parent(event.address)
        if event.kind in ("decision", "child", "return"):
            step = addresses.parent(step)
        if event.kind == "permission" or (step in grouped and event.kind != "host"):
            grouped[step].append(event)
        if event.kind == "permission" and (write := event.data.get("result", {}).get("write")):
            owners.setdefault(write, step)
    return {
        step: _report(step, events, owners, status)
        for step, events in grouped.items()
        if addresses.under(step, episode.prefix)
    }


def _report(address: str, events: list[Event], owners: dict[str, str], status: str) -> StepReport:
    permissions = [each.data for each in events if each.kind == "permission"]
    usable = [each for each in permissions if each.get("result", {}).get("effect") != "invalid"]
    permission = (usable or permissions)[-1]
    permit, last = permission.get("result", {}), events[-1]
    state, reason = _standing(events, status, "write" in permit)
    if state == "stopped" and owners.get(permit.get("write"), address) != address:
        state, reason = "not_repeated", "another step makes exactly this call"
    checks = (each for each in events if addresses.last_key(each.address) == addresses.STEP_CHECK)
    child = next((each for each in events if each.kind == "child"), None)
    return StepReport(
        address=address,
        tool=permission["name"],
        args=last.data.get("args") or permit.get("args", permission["request"]["args"]),
        writes="write" in permit,
        state=state,
        reason=reason,
        result=_result(last) if state == "succeeded" else None,
        check=next((each.data.get("result") for each in checks), None),
        call=(child or last).address,
        sub_agent=child and child.data["result"],
    )


def _result(last: Event) -> Json:
    if last.kind == "return":
        return last.data["request"].get("answer")
    result: Json = last.data.get("result")
    return result.get("result") if last.kind == "decision" else result


def _standing(events: list[Event], status: str, writes: bool) -> _Standing:
    last, key = events[-1], addresses.last_key(events[-1].address)
    result: Json = last.data.get("result")
    if "error" in last.data:
        return _after_error(events, writes)
    if last.kind == "tool" or key == addresses.COMPOSITE:
        return "succeeded", None
    if last.kind == "intent":
        return ("running" if status == "running" else "unknown"), None
    if last.kind == "return":
        ending = last.data["request"]
        return ("succeeded" if ending["status"] == "answered" else "failed"), ending.get("reason")
    if last.kind == "permission" and result["effect"] in ("deny", "invalid"):
        return ("denied" if result["effect"] == "deny" else "failed"), result["reason"]
    if key == addresses.ADMISSION and result["denied"]:
        return "denied", result["denied"]
    asked: Json = next((e.data["request"] for e in events[::-1] if e.kind == "escalation"), {})
    unsure = asked.get("kind") == "outcome_unknown"
    if last.kind == "escalation" and (unsure or status in ("running", "escalated")):
        return ("unknown" if unsure else "pending"), asked["reason"]
    if last.kind == "decision" and (choice := result["choice"]) != "approve":
        if unsure:
            settled: dict[str, StepState] = {"edit": "succeeded", "reject": "failed"}
            return settled.get(choice, "unknown"), result.get("reason")
        if choice in _REFUSALS:
            return _REFUSALS[choice], result.get("reason")
    if status == "running":
        return "running", None
    return ("pending" if status == "escalated" and last.kind == "child" else "stopped"), None


def _after_error(events: list[Event], writes: bool) -> _Standing:
    error = events[-1].data["error"]
    if writes and error["code"] == "unrecordable":
        return "succeeded", error["message"]
    for event in reversed(events):
        if event.kind == "decision":  # a person has settled what came before
            break
        if writes and event.kind == "tool" and event.data.get("error", {}).get("code") in UNSURE:
            return "unknown", error["message"]
    return _HALTS.get(error["code"], "failed"), error["message"]
