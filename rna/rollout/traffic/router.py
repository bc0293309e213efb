"""One request on its way to the old code or to rna. Only the old code's errors reach a caller."""

from __future__ import annotations

import contextlib
import time
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from rna.agent import Agent
from rna.rollout.adapters import Adapters, Arguments, Asked, http_status, is_http_error
from rna.rollout.observations import Observation
from rna.rollout.traffic.background import Background
from rna.rollout.traffic.capture import Capture
from rna.rollout.traffic.cutover import Served, serve, was_refused
from rna.rollout.traffic.sentences import Sentences
from rna.rollout.traffic.shadow import Exchange
from rna.rollout.traffic.streams import is_stream, watched
from rna.runtime import iterate, wait_for


class RoutedRequest:
    """``response`` is rna's once `serve` has returned True; else the caller sets the old code's."""

    def __init__(
        self,
        agent: Agent,
        background: Background,
        adapters: Adapters,
        denied: str,
        arguments: Arguments,
    ) -> None:
        self._denied = denied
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
        side, responds = served.side, self._responds(served)
        try:
            if responds:
                self.response = self._adapters.respond(served.result, self._arguments)
        except Exception as error:
            if side.status != "answered" and is_http_error(error):
                raise  # which is one way to respond
            self._background.warn("respond= failed", error)
            answered, side = side.status == "answered", side.model_copy(update={"status": "failed"})
            # A write must not be made twice, nor the old code answer what rna was told to keep.
            if served.binding or self._keeps_refusal(served) or not answered:
                raise
            responds = False
        finally:
            self._note(new=side, served=True, fell_back=not responds)
        return responds

    def _keeps_refusal(self, served: Served) -> bool:
        return self._denied == "respond" and was_refused(served.result)

    def _responds(self, served: Served) -> bool:
        status, setting = served.side.status, self._setting
        choices = {"inconclusive": setting.inconclusive, "escalated": setting.escalated}
        wanted = status in ("answered", "replied") or choices.get(status) == "respond"
        return wanted or served.binding or self._keeps_refusal(served)

    def stream(self) -> bool:
        """As `serve`, but ``response`` is made from an iterator of verified sentences."""
        if not self._for_rna or (sentences := wait_for(self._sentences())) is None:
            return False
        self.response = self._adapters.stream(iterate(self._chunks(sentences)), self._arguments)
        return True

    async def astream(self) -> bool:
        if (sentences := await self._sentences()) is None:
            return False
        self.response = self._adapters.stream(self._chunks(sentences), self._arguments)
        return True

    async def _sentences(self) -> Sentences | None:
        if not (self._for_rna and self._asked):
            return None
        sentences = Sentences(self._agent, self._setting, self._asked)
        if await sentences.begin():
            sentences.when_served(lambda served: self._note(new=served.side, served=True))
            return sentences
        if (served := sentences.task.result()) is None:
            return None
        responds = self._responds(served)
        self._note(new=served.side, served=True, fell_back=not responds)
        return sentences if responds else None

    async def _chunks(self, sentences: Sentences) -> AsyncGenerator[Any, None]:
        async with contextlib.aclosing(sentences.all()) as pieces:
            async for said in pieces:
                yield self._adapters.chunk(said, self._arguments)

    def has(self, role: str) -> bool:
        """Whether `migrate` was given this function."""
        return self._adapters.has(role)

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
        asked = self._asked

        def ended(outcome: Any) -> None:
            self._submit(asked, outcome, capture, time.perf_counter() - began)

        if is_stream(self.response) and http_status(self.response) < 400:
            self.response = watched(self.response, capture, ended)
        else:
            ended(self.response)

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
