"""Runs rna's part of a host's call on the background loop, and the host's part where it was called.

A host's model and tools may depend on their thread, their event loop and their context variables.
So the work that rna hands back runs in the very call that is waiting for rna.
"""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import queue
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from typing import Any, TypeVar

from rna.errors import CallFailed, InputError
from rna.runtime.adapters.isolation import isolated
from rna.runtime.event_loop import background_loop

T = TypeVar("T")
OnHost = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Calls a function in the host's context, and awaits its result there if that is awaitable."""
_Job = tuple[Callable[[], Any], Future[Any]]


class _Jobs:
    def __init__(self, deliver: Callable[[_Job | None], object]) -> None:
        self._deliver, self._left = deliver, False
        self._replies: list[Future[Any]] = []

    def start(self, work: Callable[[OnHost], Coroutine[Any, Any, T]]) -> Future[T]:
        async def run() -> T:
            return await isolated(work(self._on_host))

        done = asyncio.run_coroutine_threadsafe(run(), background_loop())
        done.add_done_callback(lambda _: self._left or self._deliver(None))
        return done

    async def _on_host(self, function: Callable[[], Any]) -> Any:
        self._replies.append(reply := Future[Any]())
        if self._left:
            raise CallFailed("the caller stopped waiting before the call was made", billed=False)
        self._deliver((function, reply))
        return await asyncio.wrap_future(reply)

    def leave(self) -> None:
        """The host was cancelled. rna's part still ends, so that the record says what happened."""
        self._left = True
        for reply in self._replies:
            with contextlib.suppress(InvalidStateError):
                reply.set_exception(CallFailed("the caller stopped waiting", code="unknown"))


def run_for_host(work: Callable[[OnHost], Coroutine[Any, Any, T]]) -> T:
    if asyncio._get_running_loop() is background_loop():
        raise InputError("An async tool called a guarded graph's invoke. Await ainvoke instead.")
    inbox: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
    jobs = _Jobs(inbox.put)
    done = jobs.start(work)
    try:
        while (job := inbox.get()) is not None:
            function, reply = job
            with contextlib.suppress(InvalidStateError):  # it timed out meanwhile
                try:
                    result = None if reply.done() else function()
                except Exception as error:
                    reply.set_exception(error)
                else:
                    reply.set_result(result)
    except BaseException:
        jobs.leave()
        raise
    return done.result()


async def arun_for_host(work: Callable[[OnHost], Coroutine[Any, Any, T]]) -> T:
    loop, inbox = asyncio.get_running_loop(), asyncio.Queue[_Job | None]()
    jobs = _Jobs(lambda job: loop.call_soon_threadsafe(inbox.put_nowait, job))
    done = jobs.start(work)
    try:
        while (job := await inbox.get()) is not None:
            await _serve(*job)
    except BaseException:
        jobs.leave()
        raise
    return done.result()


async def _serve(function: Callable[[], Any], reply: Future[Any]) -> None:
    async def call() -> Any:
        result = function()
        return await result if inspect.isawaitable(result) else result

    task = asyncio.create_task(call())
    loop = task.get_loop()
    reply.add_done_callback(lambda _: reply.cancelled() and loop.call_soon_threadsafe(task.cancel))
    with contextlib.suppress(InvalidStateError):
        try:
            result = await task
        except asyncio.CancelledError:
            if not reply.cancelled():
                raise
        except Exception as error:
            reply.set_exception(error)
        else:
            reply.set_result(result)
