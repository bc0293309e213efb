"""One episode as a turn of a conversation: what was said, and what lay behind it."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from rna.contracts.base import Frozen
from rna.contracts.budget import Cost
from rna.contracts.claims import Verdict
from rna.contracts.escalation import Decision, Escalation, EscalationKind
from rna.contracts.result import Result
from rna.episodes import Audit, Episode, Feedback, Rating, Review, Store
from rna.episodes.storage import Summary, state_after
from rna.errors import ErasedError, IntegrityError
from rna.foundation import addresses
from rna.server.reports.integrity import Flaw, flaw_of
from rna.server.reports.steps import StepReport, steps_of


class Utterance(Frozen):
    """Something that was said. The role `decision` is a choice that was made without words."""

    role: Literal["user", "assistant", "decision"]
    at: datetime
    text: str = ""
    escalation_id: str | None = None
    kind: EscalationKind | None = None
    decision: Decision | None = None


class DraftCheck(Frozen):
    """The evaluator's verdict on a draft, or on one sentence of a streamed one."""

    address: str
    text: str
    verdict: Verdict
    withheld: bool


class TurnReport(Frozen):
    """`waiting` holds what can still be decided.

    `steps`, `checks`, `escalations`, `label` and other people's decisions and feedback need
    `episodes:read`.
    """

    episode_id: str
    started: datetime
    status: str
    flaw: Flaw | None = None
    messages: tuple[Utterance, ...] = ()
    result: Result | None = None
    waiting: tuple[Escalation, ...] = ()
    cost: Cost = Cost()
    feedback: tuple[Rating, ...] = ()
    label: Review | None = None
    steps: tuple[StepReport, ...] = ()
    checks: tuple[DraftCheck, ...] = ()
    escalations: tuple[Escalation, ...] = ()


def turn_report(store: Store, row: Summary, *, whole: bool) -> TurnReport | None:
    """None for what no user saw: a shadow run, an evaluation, or an episode that was erased."""
    listed = {"episode_id": row.episode_id, "started": row.started, "status": row.status}
    try:
        episode = store.get(row.episode_id)
    except ErasedError:
        return None
    except IntegrityError as error:
        return TurnReport(**listed, flaw=Flaw(kind="tampered", detail=str(error)))
    if "trial" in episode.record.start:
        return None
    flaw, asker = flaw_of(episode), episode.principal
    if (asker.id, asker.tenant) != (row.principal, row.tenant):
        return TurnReport(**listed, flaw=flaw)
    status, result = status_of(episode, row), episode.result
    asked = tuple(_escalations(store, episode))
    messages = tuple(_messages(episode))
    feedback = Feedback(store).of(episode.id)
    turn = TurnReport(
        **listed | {"status": status},
        flaw=flaw,
        messages=tuple(m for m in messages if whole or not m.decision or m.decision.by == asker.id),
        result=result,
        waiting=tuple(each for each in asked if each.state == "pending"),
        cost=episode.cost,
        feedback=tuple(each for each in feedback if whole or each.by == asker.id),
    )
    if not whole:
        return turn
    behind = {
        "escalations": asked,
        "label": Audit(store).label_of(episode.id),
        "steps": tuple(steps_of(episode, status).values()),
        "checks": tuple(_checks(episode, messages)),
    }
    return turn.model_copy(update=behind)


def status_of(root: Episode, row: Summary) -> str:
    """The record's status, except that only the row knows of a decision that was just stored."""
    return "running" if (root.status, row.status) == ("escalated", "running") else root.status


def _escalations(store: Store, episode: Episode) -> Iterator[Escalation]:
    """As the record has them. Only the inbox knows of an expiry, or of a decision just stored."""
    raised = [each for each in episode.events if each.kind == "escalation"]
    rows = store.escalations(pending=False, episode_id=episode.id, limit=10_000) if raised else ()
    states = {each.id: each.state for each in rows}
    for event in raised:
        asked = event.data["request"] | event.data["result"]
        asked["state"] = states.get(asked["id"], "cancelled")
        decided = episode.record.results.get(addresses.join(event.address, addresses.DECISION))
        if decided is not None:
            decision = decided.data["result"]
            asked |= {"decision": decision, "state": state_after(decision["choice"])}
        yield Escalation(**asked, episode_id=episode.id, address=event.address)


def _messages(episode: Episode) -> Iterator[Utterance]:
    yield Utterance(role="user", at=episode.events[0].at, text=episode.question)
    record, previous = episode.record, None
    for event in record.events:
        if event.kind == "decision":
            decision = Decision.model_validate(event.data["result"])
            if decision.message is None:
                asked = record.results[addresses.parent(event.address)].data["request"]
                about = {"escalation_id": event.data["name"], "kind": asked["kind"]}
                yield Utterance(role="decision", at=decision.at, decision=decision, **about)
            elif decision != previous:  # one yes answers every confirmation that was shown
                yield Utterance(role="user", at=decision.at, text=decision.message)
            previous = decision
        elif event.kind == "end":
            ending = event.data["result"]
            text = ending.get("reply") or ending.get("answer")
            # A host is interrupted and given no text, and nobody is told of a withdrawn request.
            interrupted = "host" in record.start and ending["status"] == "escalated"
            unseen = interrupted or (ending["status"] == "cancelled" and not _acted(ending))
            if text and text != previous and not unseen:
                yield Utterance(role="assistant", at=event.at, text=text)
                previous = text


def _acted(ending: dict[str, list[dict[str, str]]]) -> bool:
    return any(each["status"] in ("succeeded", "unknown") for each in ending.get("actions", ()))


def _checks(episode: Episode, messages: tuple[Utterance, ...]) -> Iterator[DraftCheck]:
    said = "\n".join(each.text for each in messages if each.role == "assistant")
    for event in episode.events:
        own = event.kind == "seam" and not addresses.parent(event.address)
        if own and "result" in event.data and addresses.seam_of(event.address) == "evaluator":
            text = event.data["request"].get("draft", {}).get("answer") or ""
            verdict = Verdict.model_validate(event.data["result"])
            agreed = all(each.settled_by for each in verdict.conflicts)
            passed = agreed and verdict.score >= verdict.thresholds.accept
            withheld = not passed and text.strip() not in said
            yield DraftCheck(address=event.address, text=text, verdict=verdict, withheld=withheld)
