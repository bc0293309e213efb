"""Routes for escalations: what waits, what a decision would do, and deciding."""

from __future__ import annotations

import asyncio
import contextlib
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from rna.contracts.base import Frozen, Json
from rna.contracts.escalation import Choice, Decision, Escalation
from rna.contracts.evidence import Evidence
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.contracts.tool import ToolSpec
from rna.contracts.updates import Gathered, Update
from rna.episodes import Episode, inbox_of
from rna.episodes.driver import is_own, is_requester, require_genuine
from rna.episodes.storage import state_after
from rna.errors import IntegrityError
from rna.foundation import addresses
from rna.runtime import DecisionCheck, asking_episode, check_decision, replay_episode
from rna.server.access import Caller, DeciderOrRequester, Reviewer
from rna.server.guard import Given, GuardedRoute
from rna.server.reports.effects import Effect, effect_of
from rna.server.reports.integrity import Flaw, flaw_of
from rna.server.reports.turns import status_of
from rna.server.responses import PENDING, reply

router = APIRouter(route_class=GuardedRoute, tags=["reviewing"])

DECISION_SECONDS = 20
"""How long the reply to a decision waits for the episode's next result."""


class EscalationDetail(Frozen):
    """An escalation, with what it takes to decide it. `question` is the asking agent's.

    `own` says that you made the request, and so can only reject it. A confirmation is the other
    way round: only its requester can approve it, and `can_confirm` says that you are they.
    `status` is the episode's, and `hosted` says that only its host's graph can continue it.
    """

    escalation: Escalation
    question: str
    principal: Principal
    agent: str
    tool: ToolSpec | None
    evidence: tuple[Evidence, ...]
    own: bool
    can_confirm: bool = False
    thread: str | None
    status: str
    hosted: bool
    effect: Effect | None
    flaw: Flaw | None


class DecisionBody(Given):
    """An edit takes one of `args`, `result`, `answer` and `claim`, by the escalation's kind."""

    choice: Choice
    reason: str | None = Field(default=None, max_length=10_000)
    args: dict[str, Json] | None = None
    result: Json = None
    answer: str | None = None
    claim: str | None = None

    def edit(self) -> dict[str, Json]:
        given = {k: v for k, v in self if k not in ("choice", "reason") and v is not None}
        # Null is a result too, but generated clients also send it for every unused field.
        if not given and self.choice == "edit" and "result" in self.model_fields_set:
            return {"result": None}
        return given


@router.get("/escalations")
def list_escalations(
    caller: Reviewer,
    pending: Annotated[bool, Query(description="False adds those that are settled.")] = True,
    episode_id: Annotated[str | None, Query(max_length=256)] = None,
    tenant: Annotated[str | None, Query(min_length=1, max_length=256)] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 200,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Escalation]:
    """Oldest first, each with the exact arguments or the proposed answer."""
    return caller.store.escalations(
        pending=pending,
        tenant=caller.tenant(tenant),
        episode_id=episode_id,
        limit=limit,
        offset=offset,
    )


@router.get("/escalations/{escalation_id}")
async def get_escalation(escalation_id: str, caller: Reviewer) -> EscalationDetail:
    """One escalation, with its question, its evidence, and what came of its decision."""
    escalation, root, status = await run_in_threadpool(_verified, caller, escalation_id)
    asking = asking_episode(root, escalation.address)
    agent, confirms = asking.agent, escalation.kind == "confirmation"
    return EscalationDetail(
        escalation=escalation,
        question=asking.question,
        principal=asking.principal,
        agent=agent.name,
        tool=next((spec for spec in agent.tools if spec.name == escalation.tool), None),
        evidence=await _evidence(asking, escalation),
        own=not confirms and is_own(root, escalation, caller.principal),
        can_confirm=confirms and is_requester(root, caller.principal),
        thread=None if root.lineage else root.thread,
        status=status,
        hosted="host" in root.record.start,
        effect=effect_of(escalation, asking, status),
        flaw=flaw_of(root),
    )


def _verified(caller: Caller, escalation_id: str) -> tuple[Escalation, Episode, str]:
    """The escalation as the record has it, with its episode and that episode's status."""
    shown = caller.escalation(escalation_id)
    row, root = caller.summary(shown.episode_id), caller.episode(shown.episode_id)
    require_genuine(root, shown)
    recorded = root.record.results.get(addresses.join(shown.address, addresses.DECISION))
    if recorded is not None:
        decision = Decision.model_validate(recorded.data["result"])
        state = state_after(decision.choice)
        shown = shown.model_copy(update={"decision": decision, "state": state})
    elif shown.decision is not None or shown.state == "decided":
        inbox_of(caller.store).require_signed(shown.id)
    return shown, root, status_of(root, row)


async def _evidence(episode: Episode, escalation: Escalation) -> tuple[Evidence, ...]:
    """What had been gathered when the person was asked, where the record says."""
    since = episode.record.results[escalation.address].seq
    for event in () if episode.prefix else episode.record.events[since:]:
        if event.kind == "end":
            return Result.model_validate(event.data["result"]).evidence
    if episode.result is not None:
        return episode.result.evidence
    # A sub-agent that waits has no result in the record, and its root numbers evidence otherwise.
    updates: list[Update] = []
    with contextlib.suppress(IntegrityError):  # the reply's `flaw` says why there is none
        await replay_episode(episode, listener=updates.append)
    own = [u for u in updates if isinstance(u, Gathered) and u.episode_id == episode.id]
    return own[-1].evidence if own else ()


@router.post("/escalations/{escalation_id}/check")
async def check_escalation(
    escalation_id: str, body: DecisionBody, caller: DeciderOrRequester
) -> DecisionCheck:
    """What validation and the policy make of a decision. Nothing is stored, and no tool runs."""
    escalation = await run_in_threadpool(caller.escalation, escalation_id)
    engine = caller.service.engine_of(
        await run_in_threadpool(caller.episode, escalation.episode_id)
    )
    return await check_decision(
        engine, escalation.id, body.choice, caller.principal, body.reason, body.edit()
    )


@router.post("/escalations/{escalation_id}/decision", response_model=Result, responses=PENDING)
async def decide_escalation(
    escalation_id: str, body: DecisionBody, caller: DeciderOrRequester
) -> Response:
    """Approve, edit or reject. 202 says that the decision is stored, and its effect is to come.

    Your own confirmation needs only `episodes:run`.
    """
    service = caller.service
    service.workload.require_open()
    escalation = await run_in_threadpool(caller.escalation, escalation_id)
    episode = await run_in_threadpool(caller.episode, escalation.episode_id)
    await service.engine_of(episode).decide(
        escalation.id, body.choice, caller.principal, body.reason, body.edit()
    )
    task = service.workload.start(service.carry_on(episode))
    await asyncio.wait([task], timeout=DECISION_SECONDS)
    if service.queue is not None:
        task.cancel()  # it only watches
    # Whatever went wrong after this point, the decision stands, so no error may say otherwise.
    worked = task.done() and not task.cancelled() and task.exception() is None
    return reply(episode.id, task.result() if worked else None)
