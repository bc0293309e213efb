"""One request on its way to the old code or to rna. Only the old code's errors reach a caller."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from rna.agent import Agent
from rna.rollout.adapters import Adapters, Arguments, Asked, http_status, is_http_error
from rna.rollout.observations import Observation
from rna.rollout.traffic.background import Background
from rna.rollout.traffic.capture import Capture
from rna.rollout.traffic.cutover import serve
from rna.rollout.traffic.shadow import Exchange
from rna.runtime import wait_for


class RoutedRequest:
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
            if side.status != "answered" and is_http_error(error):
                raise  # which is one way to respond
            self._background.warn("respond= failed", error)
            answered, side = side.status == "answered", side.model_copy(update={"status": "failed"})
            # A write must not be made twice, nor the old code answer what rna was told to keep.
            if served.binding or not answered:
                raise
            responds = False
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
        except Exception as error:
            self._submit(self._asked, error, capture, time.perf_counter() - began)
            raise
        self._submit(self._asked, self.response, capture, time.perf_counter() - began)

    def _submit(self, asked: Asked, outcome: Any, capture: Capture, seconds: float) -> None:
        try:
            if (status := http_status(outcome)) >= 500:
                # It queues like an answer, or a busy service would record little but failures.
                failure = Exchange(self._setting, asked, None, None, capture, seconds, failed=True)
                self._background.submit(failure)
            if status >= 400:  # below 500 the caller was refused, and the question never tried
                return
            answer = self._adapters.answer(outcome, self._arguments)
            passages = self._adapters.passages(outcome, self._arguments)
        except Exception as error:
            self._background.warn("a response could not be read", error)
            return
        if passages is None and (passages := capture.documents) is None:
            self._background.warn("no passages were seen", "pass passages= to migrate()")
        self._background.submit(Exchange(self._setting, asked, answer, passages, capture, seconds))

    def _note(self, **seen: Any) -> None:
        setting = self._setting
        self._background.note(Observation(stage=setting.stage, revision=setting.revision, **seen))
