"""The one wrapper that goes around an existing function or Runnable."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from rna.errors import InputError
from rna.rollout.adapters import Adapters, Arguments
from rna.rollout.settings import require_name

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.rollout.traffic.router import RoutedRequest

Old = TypeVar("Old")
Function = Callable[..., Any]


def migrate(
    endpoint: str,
    agent: Agent,
    *,
    respond: Function,
    question: Function | None = None,
    answer: Function | None = None,
    passages: Function | None = None,
    principal: Function | None = None,
    thread: Function | None = None,
    queue: int = 100,
    rate: float = 1,
    refresh: float = 1,
) -> Callable[[Old], Old]:
    """A decorator that changes nothing until ``rna rollout set`` names a stage for ``endpoint``.

    ``respond`` turns a `Result` into the old response's shape. ``answer`` and ``passages`` read
    an old response, and ``question``, ``principal`` and ``thread`` a request. Each also takes, by
    name, any arguments of the wrapped function; a Runnable's are ``input`` and ``config``.

    At most ``queue`` requests wait to be checked, and ``rate`` of them begin in a second. The stage
    is read every ``refresh`` seconds. What is returned has ``.rollout.flush()`` and ``.close()``.
    """
    from langchain_core.runnables import Runnable

    from rna.agent import Agent
    from rna.rollout.runnable import MigratedRunnable
    from rna.rollout.traffic.background import Background
    from rna.rollout.traffic.router import RoutedRequest

    require_name(endpoint)
    if not isinstance(agent, Agent) or respond is None:
        raise InputError("Write it as: migrate(name, agent, respond=lambda result: ...)")
    if not (queue >= 1 and rate > 0 and refresh > 0):
        raise InputError("queue, rate and refresh must be positive.")
    given = {"respond": respond, "question": question, "answer": answer, "passages": passages}
    given |= {"principal": principal, "thread": thread}

    def wrap(old: Old) -> Old:
        names = ["input", "config"] if isinstance(old, Runnable) else _parameters(old)
        adapters = Adapters(given, names)
        background = Background(endpoint, agent, queue, rate, refresh)
        begin = functools.partial(RoutedRequest, agent, background, adapters)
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
    if inspect.isgeneratorfunction(old) or inspect.isasyncgenfunction(old):
        raise InputError("A generator cannot be wrapped. Wrap the Runnable that it streams from.")
    return list(inspect.signature(old).parameters)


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
        if not request.serve():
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
        if not await request.aserve():
            with request.observed() as capture:
                token = capturing.set(capture)
                try:
                    request.response = await old(*args, **kwargs)
                finally:
                    capturing.reset(token)
        return request.response

    is_async = inspect.iscoroutinefunction(old) or inspect.iscoroutinefunction(type(old).__call__)
    new: Any = awaited if is_async else routed
    # An older FastAPI looks a postponed annotation's names up in the wrapper's module.
    with contextlib.suppress(Exception):
        new.__signature__ = inspect.signature(old, eval_str=True)
    return cast(Function, new)
