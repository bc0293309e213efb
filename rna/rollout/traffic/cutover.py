"""Runs rna while a caller waits, and says whether the old code may still answer instead."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from rna.agent import Agent, engine_of
from rna.contracts.description import Description
from rna.contracts.result import Result, Status
from rna.contracts.updates import Planned, Said, Update
from rna.episodes.driver import new_id
from rna.episodes.journal import explain
from rna.errors import InputError, RnaError
from rna.rollout.adapters import Asked
from rna.rollout.observations import Side
from rna.rollout.settings import Setting
from rna.rollout.traffic.shadow import tags_of
from rna.runtime import Submission

log = logging.getLogger("rna")
_NOT_RUN = ("denied", "rejected", "skipped", "pending")
_ending: set[asyncio.Task[Result]] = set()


@dataclass(frozen=True)
class Served:
    """``binding``: rna has written, may write or has spoken, so the old code must not run."""

    result: Result
    side: Side
    binding: bool


def _writers(described: Description) -> set[str]:
    own = {spec.name for spec in described.tools if spec.effect == "write"}
    return own.union(*map(_writers, described.agents.values()))


def _wrote(result: Result) -> bool:
    """A write that failed may have got part of the way."""
    return any(action.status not in _NOT_RUN for action in result.actions)


def _asks_the_user(result: Result, asked: Asked) -> bool:
    """In a chat with a thread, the next message can confirm, so the request is rna's reply."""
    confirms = any(each.kind == "confirmation" for each in result.escalations)
    return confirms and result.reply is not None and asked.thread is not None


def was_refused(result: Result) -> bool:
    """Whether the policy or a person said no to a write, which the old code might then make."""
    return any(action.status in ("denied", "rejected") for action in result.actions)


async def serve(
    agent: Agent,
    setting: Setting,
    asked: Asked,
    on_sentence: Callable[[Said], None] | None = None,
    has_spoken: Callable[[], bool] = bool,
) -> Served | None:
    """None for a request that rna does not take, such as an empty question.

    With ``on_sentence`` the reply is streamed, and ``has_spoken`` says if any has been sent.
    """
    engine, episode_id, began = engine_of(agent), new_id(), time.perf_counter()
    if engine.notify is not None and setting.escalated == "fallback":
        engine = dataclasses.replace(engine, notify=None)  # the escalation will be withdrawn
    writers, planned = _writers(engine.description), set[str]()

    def listen(update: Update) -> None:
        # When the store fails, this is all that is known of whether a write may have begun.
        if isinstance(update, Planned):
            planned.update(step.tool for step in update.plan.steps if step.tool in writers)
        elif isinstance(update, Said) and on_sentence is not None:
            on_sentence(update)

    tags = tags_of(setting, setting.stage)
    try:
        streams = on_sentence is not None
        history = asked.history or () if streams else asked.history
        request = Submission(asked.question, asked.principal, asked.thread, tags, history=history)
        start = engine.opening(dataclasses.replace(request, stream=streams))
    except InputError:
        return None
    task = asyncio.create_task(engine.run(start, episode_id, listen))
    try:
        if (await asyncio.wait([task], timeout=setting.timeout))[0]:
            result = task.result()
        else:
            result = await _timed_out(agent, task, episode_id, planned)
        binding = _wrote(result) or has_spoken() or _asks_the_user(result, asked)
    except asyncio.CancelledError:
        _abandon(task)
        raise
    except Exception as error:
        log.warning("Episode %s of %s failed: %s", episode_id, setting.endpoint, explain(error))
        result = Result(episode_id=episode_id, status=Status.FAILED, reason=explain(error))
        binding = bool(planned) or has_spoken()
    side = Side.of(result, time.perf_counter() - began)
    if result.status == Status.ESCALATED and setting.escalated == "fallback" and not binding:
        binding = not await _withdrawn(agent, result) and bool(planned)
    if result.status == Status.ESCALATED and binding and engine is not engine_of(agent):
        with contextlib.suppress(RnaError):
            await engine_of(agent).announce(episode_id)
    return Served(result, side, binding)


async def _timed_out(
    agent: Agent, task: asyncio.Task[Result], episode_id: str, planned: set[str]
) -> Result:
    _abandon(task)
    await asyncio.sleep(0)  # the cancellation is delivered, after which no call is admitted
    if planned:
        await asyncio.wait([task])
        if (result := (await engine_of(agent).episode(episode_id)).result) is not None:
            return result
    raise RnaError("it gave no result within the endpoint's timeout")


def _abandon(task: asyncio.Task[Result]) -> None:
    _ending.add(task)
    task.add_done_callback(_ending.discard)
    task.cancel()


async def _withdrawn(agent: Agent, result: Result) -> bool:
    """The old code is about to answer, so nobody may approve this episode afterwards."""
    with contextlib.suppress(RnaError):
        ended = await engine_of(agent).cancel(result.episode_id, "rna", "the old code answered")
        return not _wrote(ended)
    return False
