"""What makes an agent a LangChain Runnable: its input, its callbacks and its stream."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from rna.contracts.result import Result
from rna.contracts.updates import Update
from rna.errors import InputError
from rna.runtime.engine import Engine
from rna.runtime.running import Listener

Input = str | Mapping[str, Any]
_OPTIONS = ("principal", "thread", "episode_id", "tags")


def request_of(
    input: Input, config: RunnableConfig | None, kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of ``run``: from keywords, else the input, else ``configurable``."""
    if unknown := sorted(kwargs.keys() - set(_OPTIONS)):
        raise InputError(f"There is no option {', '.join(unknown)}. Use: {', '.join(_OPTIONS)}.")
    given = input if isinstance(input, Mapping) else {"question": input}
    if "question" not in given:
        raise InputError("The input has no 'question'. Pass a string, or {'question': ...}.")
    merged = {**ensure_config(config).get("configurable", {}), **given, **kwargs}
    return {key: merged.get(key) for key in ("question", *_OPTIONS)}


async def traced(
    runnable: Runnable[Any, Any],
    engine: Engine,
    request: dict[str, Any],
    config: RunnableConfig | None,
    listener: Listener | None,
) -> Result:
    """One episode as one run in the caller's callbacks."""

    async def run(_: object) -> Result:
        start = engine.opening(
            request["question"], request["principal"], request["thread"], request["tags"] or ()
        )
        return await engine.run(start, request["episode_id"], listener)

    result: Result = await runnable._acall_with_config(run, request["question"], config)
    return result


async def streamed(
    start: Callable[[Listener], Coroutine[Any, Any, Result]],
) -> AsyncGenerator[Update | Result, None]:
    updates: asyncio.Queue[Update | None] = asyncio.Queue()
    task = asyncio.create_task(start(updates.put_nowait))
    task.add_done_callback(lambda _: updates.put_nowait(None))
    try:
        while (update := await updates.get()) is not None:
            yield update
        yield task.result()
    finally:
        if task.cancel():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.shield(task)
