"""One request on its way to the old code or to rna. Only the old code's errors reach a caller."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from rna.agent import Agent
from rna.rollout.adapters import Adapters, Arguments, Asked
from rna.rollout.background import Background
from rna.rollout.capture import Capture
from rna.rollout.comparing import Exchange
from rna.rollout.observations import Observation, Side
from rna.rollout.serving import serve
from rna.runtime.loop import wait_for


class Request:
    """``response`` is rna's once `serve` has returned True; else the caller sets the old code's."""

    def __init__(
        self, agent: Agent, background: Background, adapters: Adapters, arguments: Arguments
    ) -> None:
        self._agent, self._background, self._adapters = agent, background, adapters
        self._setting, self._arguments = background.setting, arguments
        self._asked: Asked | None = None
        self.response: Any = None
        if self._setting.stage != "off":
            try:
                self._asked = adapters.asked(arguments)
            except Exception as error:
                background.warn("a request was left to the old code", error)
        self._for_rna = self._asked is not None and self._setting.serves(self._asked.caller)

    def serve(self) -> bool:
        return self._for_rna and wait_for(self.aserve())

    async def aserve(self) -> bool:
        if not (self._for_rna and self._asked):
            return False
        if (served := await serve(self._agent, self._setting, self._asked)) is None:
            return False
        side, setting = served.side, self._setting
        choices = {"inconclusive": setting.inconclusive, "escalated": setting.escalated}
        wanted = side.status == "answered" or choices.get(side.status) == "respond"
        responds = wanted or served.binding
        try:
            if responds:
                self.response = self._adapters.respond(served.result, self._arguments)
        except Exception as error:
            if served.binding or side.status != "answered":
                raise  # an HTTP error is one way to respond, and a write must not be made twice
            self._background.warn("respond= failed", error)
            side, responds = side.model_copy(update={"status": "failed"}), False
        finally:
            self._note(new=side, served=True, fell_back=not responds)
        return responds

    @contextlib.contextmanager
    def observed(self) -> Iterator[Capture | None]:
        """Around the old code. A fallback is left out: those are the hard questions."""
        if self._asked is None or self._for_rna:
            yield None
            return
        capture, began = Capture(), time.perf_counter()
        try:
            yield capture
        except Exception:
            self._note(old=Side(status="failed", seconds=time.perf_counter() - began))
            raise
        seconds = time.perf_counter() - began
        try:
            answer = self._adapters.answer(self.response, self._arguments)
            passages = self._adapters.passages(self.response, self._arguments)
        except Exception as error:
            self._background.warn("a response could not be read", error)
            return
        if passages is None and (passages := capture.documents) is None:
            self._background.warn("no passages were seen", "pass passages= to migrate()")
        self._background.submit(
            Exchange(self._setting, self._asked, answer, passages, capture, seconds)
        )

    def _note(self, **seen: Any) -> None:
        setting = self._setting
        self._background.note(Observation(stage=setting.stage, revision=setting.revision, **seen))
