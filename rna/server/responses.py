"""Waiting on work for a client that may leave, as one reply or as a stream of events."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any, Literal, TypeVar

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from rna.contracts.base import Frozen
from rna.contracts.result import Result
from rna.contracts.updates import Update
from rna.server.problems import RETRY, Refusal, refusal_for

T = TypeVar("T")
_HEARTBEAT_SECONDS = 15
HEARTBEAT = ": running\n\n"


class Pending(Frozen):
    """The episode is recorded and has no result yet. Ask for that at `/episodes/{id}/result`."""

    episode_id: str
    status: Literal["running"] = "running"


PENDING: dict[int | str, dict[str, Any]] = {
    202: {"model": Pending, "description": "It has no result yet."}
}


def reply(episode_id: str, result: Result | None) -> Response:
    body = result or Pending(episode_id=episode_id)
    return Response(body.model_dump_json(), 200 if result else 202, media_type="application/json")


async def outcome(task: asyncio.Task[T], episode_id: str | None = None) -> T:
    """The task's value. It goes on if this request is cancelled."""
    await asyncio.wait([task])
    if task.cancelled():
        then = f"Episode {episode_id} was handed over: ask for its result" if episode_id else None
        raise Refusal(503, "shutting_down", f"The server shut down. {then or 'Try again'}.", RETRY)
    return task.result()


def when_client_leaves(
    request: Request, task: asyncio.Task[Any], act: Callable[[], object]
) -> None:
    """Call ``act`` if the connection closes before ``task`` is done."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        if not task.done():
            act()

    watching = asyncio.create_task(watch())
    task.add_done_callback(lambda _: watching.cancel())


class Frames(StreamingResponse):
    """Server-sent events."""

    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterator[str]) -> None:
        super().__init__(frames, headers={"X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette's would take the disconnect that `when_client_leaves` is waiting for.
        with contextlib.suppress(OSError):
            await self.stream_response(send)


async def updates_until_done(
    updates: asyncio.Queue[Update | None], task: asyncio.Task[Result]
) -> AsyncIterator[Update | None]:
    """None says that nothing has happened for a while, and a heartbeat is due."""
    task.add_done_callback(lambda _: updates.put_nowait(None))
    while True:
        try:
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                update = await updates.get()
        except TimeoutError:
            yield None
            continue
        if update is None:
            return
        yield update


async def events(
    episode_id: str, updates: asyncio.Queue[Update | None], task: asyncio.Task[Result]
) -> AsyncIterator[str]:
    """rna's own events: ``episode``, the updates, and then ``result`` or ``error``."""
    yield _event("episode", Pending(episode_id=episode_id).model_dump_json())
    async for update in updates_until_done(updates, task):
        yield HEARTBEAT if update is None else _event(update.kind, update.model_dump_json())
    try:
        last = _event("result", (await outcome(task, episode_id)).model_dump_json())
    except Exception as error:
        last = _event("error", refusal_for(error).body)
    yield last


def _event(name: str, data: str) -> str:
    return f"event: {name}\ndata: {without_line_breaks(data)}\n\n"


def without_line_breaks(data: str) -> str:
    """JSON allows these raw, and clients that split on Unicode's line breaks would cut an event."""
    for character in "\x85\u2028\u2029":
        data = data.replace(character, f"\\u{ord(character):04x}")
    return data
