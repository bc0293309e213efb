"""What makes an agent a LangChain Runnable: its input, its callbacks and its stream."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from rna.contracts.result import Result
from rna.contracts.updates import Update
from rna.errors import InputError
from rna.machine import Listener
from rna.memory import read_messages
from rna.runtime.engine import Engine
from rna.runtime.submission import Submission, require_question

Input = str | Mapping[str, Any] | Sequence[Any]
_OPTIONS = ("principal", "thread", "episode_id", "tags")
# A host's own "configurable" may have keys of these names, which were never meant for rna.
_KEYWORDS_ONLY = ("instructions", "deps")
_HISTORIES = ("history", "chat_history")


def request_of(
    input: Input, config: RunnableConfig | None, kwargs: Mapping[str, Any]
) -> tuple[Submission, str | None]:
    """The request and its episode's id: from keywords, else the input, else ``configurable``."""
    if unknown := sorted(kwargs.keys() - {*_OPTIONS, *_KEYWORDS_ONLY}):
        known = ", ".join((*_OPTIONS, *_KEYWORDS_ONLY))
        raise InputError(f"There is no option {', '.join(unknown)}. Use: {known}.")
    given = _as_fields(input)
    merged = {**ensure_config(config).get("configurable", {}), **given, **kwargs}
    options: dict[str, Any] = {key: merged.get(key) for key in ("principal", "thread")}
    options |= {"tags": merged.get("tags") or ()}
    options |= {key: kwargs[key] for key in _KEYWORDS_ONLY if key in kwargs}
    messages = _messages_in(given)
    if messages is None:
        return Submission(given["question"], **options), merged.get("episode_id")
    return Submission.turn(messages, **options), merged.get("episode_id")


def _as_fields(input: object) -> Mapping[str, Any]:
    if isinstance(input, Mapping):
        return {"messages": [input]} if "role" in input and "content" in input else input
    if isinstance(input, PromptValue):
        return {"messages": input.to_messages()}
    is_chat = isinstance(input, list | tuple | BaseMessage)
    return {"messages": input} if is_chat else {"question": input}


def _messages_in(given: Mapping[str, Any]) -> object:
    """None when the input is a question alone."""
    if "question" not in given:
        if "messages" not in given:
            raise InputError(
                "The input has no 'question' or 'messages'. Pass a string, {'question': ...} "
                "or a list of messages."
            )
        names, last = [key for key in _HISTORIES if given.get(key)], None
    else:
        names = [key for key in ("messages", *_HISTORIES) if given.get(key)]
        last = {"role": "user", "content": require_question(given["question"])}
    if len(names) > (last is not None):
        raise InputError(f"The input has two histories, one of them {names[-1]!r}. Pass only one.")
    if last is None:
        return given["messages"]
    if names and not isinstance(given[names[0]], list | tuple):
        raise InputError(
            f"The input's {names[0]!r} is not a list of messages. Pass one, or omit it."
        )
    if not names:
        return None
    history = list(given[names[0]])
    with contextlib.suppress(InputError):
        if read_messages(history)[0] == last["content"]:  # the question is already its last message
            return history
    return [*history, last]


async def traced(
    runnable: Runnable[Any, Any],
    engine: Engine,
    request: Submission,
    episode_id: str | None,
    config: RunnableConfig | None,
    listener: Listener | None,
) -> Result:
    """One episode as one run in the caller's callbacks."""

    async def run(_: object) -> Result:
        asked = dataclasses.replace(request, stream=listener is not None)
        return await engine.ask(asked, episode_id, listener)

    result: Result = await runnable._acall_with_config(run, request.question, config)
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
