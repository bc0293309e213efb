"""Routes that start and end episodes."""

from __future__ import annotations

from typing import Annotated, Literal, cast

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, StrictBool, field_validator

from rna.agent import builder_of
from rna.contracts.base import Json
from rna.contracts.principal import DECIDE_SCOPE, Principal
from rna.contracts.result import Result
from rna.episodes import Feedback, Rating
from rna.errors import ConflictError, InputError
from rna.foundation.values import digest
from rna.memory import MAX_MESSAGES
from rna.runtime import MAX_QUESTION, Changes, Submission, fork
from rna.server.access import Anyone, Asker, Caller
from rna.server.guard import Given, GuardedRoute
from rna.server.keys import READ_SCOPE
from rna.server.responses import PENDING, Frames, events, outcome, reply
from rna.server.starting import id_for, start

router = APIRouter(route_class=GuardedRoute, tags=["running"])

_Text = Annotated[str, Field(min_length=1, max_length=MAX_QUESTION)]
# Tags with "=" are the application's: the command line reads paths and models from them.
_Tag = Annotated[str, Field(pattern=r"^[^=\x00-\x1f]{1,256}$")]


class Question(Given):
    question: _Text
    thread: str | None = Field(default=None, min_length=1, max_length=256)
    tags: list[_Tag] = Field(default_factory=list, max_length=8)


class Message(Given):
    """One message of a history that the client keeps, in OpenAI's form."""

    role: Literal["user", "assistant", "tool"]
    content: str | list[dict[str, Json]] | None = None
    name: str | None = None
    tool_calls: list[dict[str, Json]] | None = None
    tool_call_id: str | None = None

    @field_validator("role", mode="before")
    @classmethod
    def _gives_no_instructions(cls, role: object) -> object:
        if role in ("system", "developer"):
            raise ValueError(
                "a client cannot send a system message. Put it in the agent's instructions"
            )
        return role


class Turn(Given):
    """Give `message`, or else `messages` that end with the user's. A `thread` keeps the history."""

    message: _Text | None = None
    messages: list[Message] | None = Field(default=None, min_length=1, max_length=MAX_MESSAGES)
    thread: str | None = Field(default=None, min_length=1, max_length=256)
    tags: list[_Tag] = Field(default_factory=list, max_length=8)


class ForkChanges(Given):
    """`at` is a step or address to go again from; `results` stand in for calls, by step."""

    at: str | None = Field(default=None, max_length=1000)
    question: _Text | None = None
    instructions: str | None = Field(default=None, max_length=MAX_QUESTION)
    results: dict[str, Json] = Field(default_factory=dict, max_length=100)


class FeedbackBody(Given):
    correct: StrictBool
    note: str | None = Field(default=None, max_length=10_000)


class Cancellation(Given):
    reason: str | None = Field(default=None, max_length=2000)


_STREAM = {"content": {"text/event-stream": {"schema": {"type": "string"}}}}
_Key = Annotated[str | None, Header(min_length=1, max_length=256)]
_Prefer = Annotated[str, Header(description="`respond-async` gives 202 at once.")]


@router.post("/episodes", response_model=Result, responses={200: _STREAM, **PENDING})
async def run_episode(
    body: Question,
    caller: Asker,
    request: Request,
    idempotency_key: _Key = None,
    prefer: _Prefer = "",
) -> Response:
    """Run an episode. With `Accept: text/event-stream`, its updates come as they happen.

    A client that disconnects cancels it, unless it sent an `Idempotency-Key` to come back with.
    """
    asked = Submission(body.question, caller.principal, body.thread, body.tags)
    return await _respond(asked, caller, request, idempotency_key, prefer)


@router.post("/turns", response_model=Result, responses={200: _STREAM, **PENDING})
async def take_turn(
    body: Turn,
    caller: Asker,
    request: Request,
    idempotency_key: _Key = None,
    prefer: _Prefer = "",
) -> Response:
    """Take one turn of a conversation. Show the result's `reply`, whatever its status.

    With `Accept: text/event-stream`, each sentence comes as soon as it is verified. A plain yes or
    no to a confirmation continues the episode that asked for it, and gives that episode's id.
    """
    if (body.message is None) == (body.messages is None):
        raise InputError("Give either message, or messages with the whole history; not both.")
    said = body.message or [each.model_dump(exclude_none=True) for each in body.messages or ()]
    asked = Submission.turn(said, principal=caller.principal, thread=body.thread, tags=body.tags)
    return await _respond(asked, caller, request, idempotency_key, prefer)


async def _respond(
    asked: Submission, caller: Caller, request: Request, key: str | None, prefer: str
) -> Response:
    detached = "respond-async" in prefer.lower()
    streamed = "text/event-stream" in request.headers.get("accept", "") and not detached
    watch = request if key is None and not detached else None
    started = await start(asked, caller, id_for(caller, key), streamed=streamed, watch=watch)
    episode_id = started.episode_id
    if detached:
        if caller.service.queue is not None:
            started.task.cancel()  # a worker has it, and nobody is waiting
        response = reply(episode_id, None)
    elif streamed:
        response = Frames(events(episode_id, started.queue, started.task))
    else:
        response = reply(episode_id, await started.result())
    response.headers["Location"] = f"episodes/{episode_id}/result"
    return response


@router.get("/episodes/{episode_id}/result", response_model=Result, responses=PENDING)
def get_result(episode_id: str, caller: Anyone) -> Response:
    """The result alone. Whoever ran the episode may read this without `episodes:read`."""
    root = caller.own_or(episode_id, READ_SCOPE).episode_id
    # A decision that no driver has taken up yet leaves the record ending in its escalation.
    running = caller.store.summary(root).status == "running"
    return reply(episode_id, None if running else caller.episode(episode_id).result)


@router.post("/episodes/{episode_id}/cancel")
async def cancel_episode(episode_id: str, body: Cancellation, caller: Anyone) -> Result:
    """End an episode that runs or waits: your own, or with `escalations:decide` anyone's."""
    root = (await run_in_threadpool(caller.own_or, episode_id, DECIDE_SCOPE)).episode_id
    service = caller.service
    service.workload.require_open()
    return await outcome(
        service.workload.start(service.cancel(root, caller.principal.id, body.reason))
    )


@router.post("/episodes/{episode_id}/feedback")
def give_feedback(episode_id: str, body: FeedbackBody, caller: Anyone) -> Rating:
    """Mark an answer right or wrong: your own, or with `escalations:decide` anyone's.

    It replaces your earlier feedback, and never counts towards the audit's error rate.
    """
    episode = caller.episode(caller.own_or(episode_id, DECIDE_SCOPE).episode_id)
    feedback = Feedback(caller.store, redact=caller.service.engine_of(episode).redact)
    return feedback.give(episode.id, correct=body.correct, by=caller.principal, note=body.note)


@router.post("/episodes/{episode_id}/forks")
async def fork_episode(
    episode_id: str, body: ForkChanges, caller: Asker, idempotency_key: _Key = None
) -> Result:
    """Try a change. What it leaves alone comes from the record, and it never writes.

    A call that is made anew runs as you, with the scopes that both callers have.
    """
    caller.require(READ_SCOPE)
    parent = (await run_in_threadpool(caller.episode, episode_id)).root
    caller.service.require_agent()
    if (agent := caller.service.agent_of(parent)) is None:
        raise ConflictError(
            f"Episode {parent.id} is another agent's, or was asked of other documents. "
            "Fork it with: rna fork"
        )
    principal = Principal(
        id=caller.principal.id,
        scopes=caller.principal.scopes & parent.principal.scopes,
        tenant=parent.principal.tenant,  # the fork copies that tenant's data, so it stays theirs
    )
    changes = {name: value for name, value in body if value is not None}
    key = idempotency_key and digest([idempotency_key, parent.id, changes])
    work = fork(
        builder_of(agent),
        agent.store,
        parent.id,
        cast(Changes, changes | {"principal": principal}),
        reviewing=True,
        fork_id=id_for(caller, key),
    )
    return await outcome(caller.service.workload.admit(caller.principal, work))
