"""The work that follows a response: check the old answer, and try rna on the same request."""

from __future__ import annotations

import asyncio
import dataclasses
import functools
import logging
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rna.agent import Agent, engine_of
from rna.contracts.budget import Budget
from rna.episodes.driver import new_id
from rna.episodes.journal import explain
from rna.errors import StoreError
from rna.evals import agreement
from rna.foundation.values import digest
from rna.rollout.adapters import Asked, passage_of
from rna.rollout.observations import Observation, Side
from rna.rollout.settings import Setting
from rna.rollout.traffic.capture import Capture
from rna.rollout.traffic.observer import Answered, Observer
from rna.runtime import Engine, Submission

log = logging.getLogger("rna")
_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Exchange:
    """A request that the old code answered. ``passages`` is None when they were not seen."""

    setting: Setting
    asked: Asked
    answer: str | None
    passages: list[Any] | None
    capture: Capture
    seconds: float
    failed: bool = False


def tags_of(setting: Setting, stage: str) -> list[str]:
    return [f"endpoint={setting.endpoint}", f"stage={stage}"]


class Comparer:
    def __init__(self, endpoint: str, agent: Agent) -> None:
        self._agent, self._observer = agent, Observer(endpoint, agent)
        self._engine = functools.lru_cache(maxsize=2)(self._shadow_engine)

    async def compare(self, exchange: Exchange, shadow: bool) -> Observation:
        setting = exchange.setting
        if exchange.failed:
            old = Side(status="failed", seconds=exchange.seconds)
            return Observation(stage=setting.stage, revision=setting.revision, old=old)
        old = await self._observe(exchange)
        new, answer = await self._shadow(setting, exchange.asked) if shadow else (None, None)
        return Observation(
            stage=setting.stage,
            revision=setting.revision,
            old=old,
            new=new,
            agreement=agreement(exchange.answer, answer) if exchange.answer and answer else None,
        )

    async def _observe(self, exchange: Exchange) -> Side:
        found = [passage_of(each, n) for n, each in enumerate(exchange.passages or (), 1)]
        old, episode_id = Answered(exchange.answer, found, exchange.capture.cost()), new_id()
        status = "inconclusive" if old.answer is None else "answered"
        side = Side(status=status, seconds=exchange.seconds, usd=old.cost.usd)
        tags = tags_of(exchange.setting, "observe")
        try:
            async with asyncio.timeout(exchange.setting.timeout):
                result = await self._observer.record(exchange.asked, old, tags, episode_id)
        except TimeoutError:
            return side.model_copy(update={"episode_id": episode_id})
        if exchange.passages is None:  # an answer cannot be faulted for what was not seen
            return side.model_copy(update={"episode_id": episode_id})
        return Side.of(result, exchange.seconds, status).model_copy(update={"usd": old.cost.usd})

    async def _shadow(self, setting: Setting, asked: Asked) -> tuple[Side, str | None]:
        began, episode_id = time.perf_counter(), new_id()
        # A conversation of its own, so that no later turn recalls what the caller never saw.
        thread = asked.thread and f"shadow:{digest(asked.thread)[:32]}"
        try:
            async with asyncio.timeout(setting.timeout + _GRACE_SECONDS):
                tags = tags_of(setting, "shadow")
                request = Submission(
                    asked.question, asked.principal, thread, tags, history=asked.history, trial=True
                )
                engine = self._engine(
                    setting.timeout, setting.shadow_usd, asked.history is not None
                )
                result = await engine.ask(request, episode_id)
        except StoreError:
            raise
        except Exception as error:
            log.warning("The shadow run %s failed: %s", episode_id, explain(error))
            seconds = time.perf_counter() - began
            return Side(status="failed", seconds=seconds, episode_id=episode_id), None
        seconds = time.perf_counter() - began
        status = "blocked" if result.actions else "failed" if seconds >= setting.timeout else None
        said = result.reply if result.status == "replied" else result.answer
        return Side.of(result, seconds, status), None if status else said

    def _shadow_engine(self, seconds: float, usd: Decimal | None, turn: bool) -> Engine:
        """Its budget has no daily part, so a shadow run never spends a caller's allowance."""
        engine = engine_of(self._agent).variant(turn)
        own = engine.description.budget
        budget = Budget(
            usd=own.usd if usd is None else usd, tokens=own.tokens, calls=own.calls, seconds=seconds
        )
        described = engine.description.model_copy(update={"budget": budget})
        code = engine.code and dataclasses.replace(engine.code, budget=budget)
        return Engine(engine.store, described, code, engine.redact)
