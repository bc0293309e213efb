"""The one wrapper that goes around an existing function or Runnable."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from rna.errors import InputError
from rna.rollout.adapters import Adapters, Arguments
from rna.rollout.settings import require_name

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.rollout.traffic.router import RoutedRequest

Old = TypeVar("Old")
Function = Callable[..., Any]
_USAGE = "Write it as: migrate(name, agent, respond=lambda result: ...), or give stream=."


def migrate(
    endpoint: str,
    agent: Agent,
    *,
    respond: Function | None = None,
    question: Function | None = None,
    answer: Function | None = None,
    passages: Function | None = None,
    principal: Function | None = None,
    thread: Function | None = None,
    queue: int = 100,
    rate: float = 1,
    refresh: float = 1,
    history: Function | None = None,
    stream: Function | None = None,
    denied: Literal["respond", "fallback"] = "respond",
) -> Callable[[Old], Old]:
    """Wrap a function, generator or Runnable so that rna can take it over in stages.

    Nothing changes until ``rna rollout set`` names a stage. Each of the functions below may also
    take, by name, any arguments of the wrapped function. A Runnable's are ``input`` and ``config``.

    Args:
        endpoint: The name by which the stage is set and reported.
        agent: The agent that takes over. Its store holds the stage and the observations.
        respond: Turns a `Result` into the shape of the old response. For a generator, it is
            given each sentence as a result of its own, and by default sentences go as text.
        question: Reads the question from a request.
        answer: Reads the answer from an old response.
        passages: Reads from an old response the passages that it rests on.
        principal: Reads the caller from a request.
        thread: Reads the conversation's id from a request.
        queue: The most requests that may wait to be checked.
        rate: How many of those checks may begin in a second.
        refresh: The seconds between two readings of the stage.
        history: Reads a chat's earlier messages from a request. By default they are an argument,
            or a field of one, named ``history``, ``chat_history`` or ``messages``.
        stream: Turns an iterator of verified sentences into the old, streamed response, as
            ``StreamingResponse`` does. For async code, the iterator is async.
        denied: With ``"fallback"``, the old code may answer a request whose write rna refused.

    Returns:
        A decorator. What it returns has ``.rollout.flush()`` and ``.rollout.close()``.
    """
    from langchain_core.runnables import Runnable

    from rna.agent import Agent
    from rna.rollout.runnable import MigratedRunnable
    from rna.rollout.traffic.background import Background
    from rna.rollout.traffic.router import RoutedRequest

    require_name(endpoint)
    if not isinstance(agent, Agent):
        raise InputError(_USAGE)
    if denied not in ("respond", "fallback"):
        raise InputError(f"denied={denied!r} is not a choice. Use 'respond' or 'fallback'.")
    if not (queue >= 1 and rate > 0 and refresh > 0):
        raise InputError("queue, rate and refresh must be positive.")
    given = {"respond": respond, "question": question, "answer": answer, "passages": passages}
    given |= {"principal": principal, "thread": thread, "history": history, "stream": stream}

    def wrap(old: Old) -> Old:
        names = ["input", "config"] if isinstance(old, Runnable) else _parameters(old)
        if respond is None and (isinstance(old, Runnable) or not (stream or _generates(old))):
            raise InputError(_USAGE)
        adapters = Adapters(given, names)
        background = Background(endpoint, agent, queue, rate, refresh)
        begin = functools.partial(RoutedRequest, agent, background, adapters, denied)
        new: Any = (
            MigratedRunnable(old, begin)
            if isinstance(old, Runnable)
            else _function(cast(Function, old), begin)
        )
        new.rollout = background
        return cast(Old, new)

    return wrap


def _parameters(old: Any) -> list[str]:
    if not callable(old):
        raise InputError(f"A {type(old).__name__} cannot be wrapped. Give a function or Runnable.")
    return list(inspect.signature(old).parameters)


def _generates(old: Any) -> bool:
    return inspect.isgeneratorfunction(old) or inspect.isasyncgenfunction(old)


def _function(old: Function, begin: Callable[[Arguments], RoutedRequest]) -> Function:
    from rna.rollout.traffic.capture import capturing

    signature = inspect.signature(old)
    # A plain decorator over an async function hands its coroutine on, and FastAPI awaits that.
    hides_async = inspect.iscoroutinefunction(inspect.unwrap(old))

    def request_of(args: Any, kwargs: Any) -> RoutedRequest:
        try:
            bound = signature.bind_partial(*args, **kwargs)
        except TypeError:  # a decorator underneath may take arguments that it does not pass on
            known = {name: kwargs[name] for name in kwargs.keys() & signature.parameters.keys()}
            return begin({**dict(zip(signature.parameters, args, strict=False)), **known})
        bound.apply_defaults()
        return begin(bound.arguments)

    @functools.wraps(old)
    def routed(*args: Any, **kwargs: Any) -> Any:
        if hides_async and asyncio._get_running_loop() is not None:
            return awaited(*args, **kwargs)
        request = request_of(args, kwargs)
        if not (request.stream() if request.has("stream") else request.serve()):
            with request.observed() as capture:
                token = capturing.set(capture)
                try:
                    request.response = old(*args, **kwargs)
                finally:
                    capturing.reset(token)
        return request.response

    @functools.wraps(old)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        request = request_of(args, kwargs)
        if not await (request.astream() if request.has("stream") else request.aserve()):
            with request.observed() as capture:
                token = capturing.set(capture)
                try:
                    request.response = await old(*args, **kwargs)
                finally:
                    capturing.reset(token)
        return request.response

    @functools.wraps(old)
    def generated(*args: Any, **kwargs: Any) -> Iterator[Any]:
        request = request_of(args, kwargs)
        if not request.stream():
            with request.observed():
                request.response = old(*args, **kwargs)
        yield from request.response

    @functools.wraps(old)
    async def agenerated(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        request = request_of(args, kwargs)
        if not await request.astream():
            with request.observed():
                request.response = old(*args, **kwargs)
        async with contextlib.aclosing(request.response) as chunks:
            async for chunk in chunks:
                yield chunk

    is_async = inspect.iscoroutinefunction(old) or inspect.iscoroutinefunction(type(old).__call__)
    new: Any = awaited if is_async else routed
    if _generates(old):
        new = generated if inspect.isgeneratorfunction(old) else agenerated
    # An older FastAPI looks a postponed annotation's names up in the wrapper's module.
    with contextlib.suppress(Exception):
        new.__signature__ = inspect.signature(old, eval_str=True)
    return cast(Function, new)
