"""AG-UI: a turn as events for a front end, with confirmations as interrupts."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

from ag_ui import core
from ag_ui.encoder import EventEncoder
from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from rna.agent import engine_of
from rna.contracts.base import Json, problems_of
from rna.contracts.escalation import Escalation
from rna.contracts.result import Result
from rna.contracts.updates import Planned, Said, Stepped, Update
from rna.episodes import Episode
from rna.errors import InputError
from rna.foundation import addresses
from rna.foundation.values import as_text
from rna.server.access import Asker, Caller, missing
from rna.server.guard import GuardedRoute
from rna.server.problems import refusal_for
from rna.server.protocols.conversations import turn_of
from rna.server.protocols.summary import summary_of
from rna.server.responses import HEARTBEAT, Frames, without_line_breaks
from rna.server.starting import Started, id_for, start
from rna.text.english.fixed_replies import confirmation_request

router = APIRouter(route_class=GuardedRoute, tags=["protocols"])

_STREAM = {"content": {"text/event-stream": {"schema": {"type": "string"}}}}
_ANSWER = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}},
    "required": ["approved"],
}


@router.post("/ag-ui", response_class=Response, responses={200: _STREAM})
async def run_ag_ui(
    body: Annotated[dict[str, Json], Body(description="AG-UI's `RunAgentInput`.")],
    caller: Asker,
    request: Request,
) -> Response:
    """Take one turn, or answer the interrupts of the last one, and stream AG-UI's events."""
    try:
        given = core.RunAgentInput.model_validate(body)
    except ValidationError as error:
        raise InputError(f"The body is not a RunAgentInput: {problems_of(error)}.") from None
    caller.service.require_agent()
    previous: Episode | None
    if given.resume:
        started, previous = await _resume(given, caller)
    else:
        own_id = id_for(caller, None)
        turn = await run_in_threadpool(
            turn_of, caller, list(_messages(given)), given.thread_id, None, own_id
        )
        started = await start(turn.request, caller, own_id, streamed=True, watch=request)
        previous = turn.previous
    continued = previous if previous and previous.id == started.episode_id else None
    return Frames(_frames(started, _Events(given, continued)))


def _messages(given: core.RunAgentInput) -> Iterator[dict[str, Json]]:
    """The tool calls in a client's history are rna's own, and the thread already holds them."""
    for each in given.context or ():
        yield {"role": "system", "content": f"{each.description}: {each.value}"}
    for message in given.messages:
        content = message.model_dump(mode="json").get("content")
        if message.role in ("user", "assistant", "system", "developer") and content:
            yield {"role": message.role, "content": content}


async def _resume(given: core.RunAgentInput, caller: Caller) -> tuple[Started, Episode]:
    """Every answer is checked before any is stored."""
    service, entries = caller.service, given.resume or []
    service.workload.require_open()
    asked = [await run_in_threadpool(_own, caller, each, given.thread_id) for each in entries]
    choices = list(map(_choice, entries))
    if len({each.episode_id for each in asked}) > 1:
        raise InputError("These interrupts are from several runs. Answer only the latest run's.")
    episode = await run_in_threadpool(caller.episode, asked[0].episode_id)
    for each, choice in zip(asked, choices, strict=True):
        await engine_of(service.require_agent()).decide(each.id, choice, caller.principal, None, {})
    updates: asyncio.Queue[Update | None] = asyncio.Queue()
    task = service.workload.start(service.finish_decided(episode.id, updates.put_nowait))
    return Started(episode.id, updates, task), episode


def _own(caller: Caller, entry: core.ResumeEntry, thread: str) -> Escalation:
    asked = caller.escalation(entry.interrupt_id)
    summary = caller.summary(asked.episode_id)
    if asked.kind != "confirmation" or not caller.made(summary) or summary.thread != thread:
        raise missing("escalation", entry.interrupt_id)
    return asked


def _choice(entry: core.ResumeEntry) -> str:
    if entry.status == "cancelled":
        return "reject"
    answer: Any = entry.payload
    if isinstance(answer, dict) and answer.keys() == {"approved"}:
        answer = answer["approved"]
    if not isinstance(answer, bool):
        raise InputError('Nothing was decided. The payload is {"approved": true} or false.')
    return "approve" if answer else "reject"


class _Events:
    """An episode that goes on runs from its top, so what the client has seen is left out."""

    def __init__(self, given: core.RunAgentInput, continued: Episode | None) -> None:
        self._run: dict[str, Any] = {"thread_id": given.thread_id, "run_id": given.run_id}
        self._message, self._speaking = f"{given.run_id}:reply", False
        events = continued.events if continued else ()
        self._rounds = max((addresses.round_of(each.address) for each in events), default=0)
        waiting = continued.result.escalations if continued and continued.result else ()
        self._unfinished = {step for each in waiting for step in addresses.step_ids(each.address)}

    def first(self) -> core.BaseEvent:
        return core.RunStartedEvent(**self._run)

    def of(self, update: Update, root: str) -> Iterator[core.BaseEvent]:
        if isinstance(update, Said):
            if not self._speaking:
                self._speaking = True
                yield core.TextMessageStartEvent(message_id=self._message, role="assistant")
            yield core.TextMessageContentEvent(message_id=self._message, delta=update.text)
        elif update.episode_id != root:
            return
        elif isinstance(update, Planned) and update.round > self._rounds:
            for step in update.plan.steps:
                id = f"{root}:{step.id}"
                yield core.ToolCallStartEvent(tool_call_id=id, tool_call_name=step.tool)
                yield core.ToolCallArgsEvent(tool_call_id=id, delta=json.dumps(step.args))
                yield core.ToolCallEndEvent(tool_call_id=id)
        elif isinstance(update, Stepped) and (done := update.outcome).status != "pending":  # noqa: SIM102
            if done.round > self._rounds or done.step in self._unfinished:
                id, made = f"{root}:{done.step}", done.status == "succeeded"
                text = as_text(done.result) if made else f"{done.status}: {done.reason}"
                yield core.ToolCallResultEvent(
                    message_id=f"{id}:result", tool_call_id=id, content=text, role="tool"
                )

    def last(self, ending: Result | Exception) -> Iterator[core.BaseEvent]:
        if self._speaking:
            yield core.TextMessageEndEvent(message_id=self._message)
        if isinstance(ending, Exception):
            problem = refusal_for(ending).problem
            yield core.RunErrorEvent(message=problem.detail, code=problem.code)
            return
        interrupts = [
            core.Interrupt(
                id=each.id,
                reason="confirmation",
                message=confirmation_request([each], in_thread=False),
                tool_call_id=f"{each.episode_id}:{addresses.step_ids(each.address)[0]}",
                response_schema=_ANSWER,
                expires_at=each.expires.isoformat(),
            )
            for each in ending.escalations
            if each.kind == "confirmation"
        ]
        outcome = (
            core.RunFinishedInterruptOutcome(interrupts=interrupts)
            if interrupts
            else core.RunFinishedSuccessOutcome()
        )
        yield core.RunFinishedEvent(**self._run, result=summary_of(ending), outcome=outcome)


async def _frames(started: Started, events: _Events) -> AsyncIterator[str]:
    def encoded(event: core.BaseEvent) -> str:
        return without_line_breaks(EventEncoder().encode(event))

    yield encoded(events.first())
    async for update in started.updates():
        if update is None:
            yield HEARTBEAT
        elif frames := "".join(map(encoded, events.of(update, started.episode_id))):
            yield frames
    ending: Result | Exception
    try:
        ending = await started.result()
    except Exception as error:
        ending = error
    yield "".join(map(encoded, events.last(ending)))
