"""Holds an episode's lease while its host keeps calling, and lets go when the host stops."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import weakref
from collections.abc import Awaitable, Callable

from rna.contracts.base import Json
from rna.contracts.result import Result, Status
from rna.episodes import Episode
from rna.episodes.driver import Driver
from rna.episodes.journal import CodeAbsent, Diverged, Record, Replay, Waiting, explain
from rna.errors import ChangedError, NotFoundError
from rna.machine import HostCall, HostedRun, State, answer_in
from rna.runtime.engine import Engine
from rna.runtime.event_loop import wait_for
from rna.runtime.replay import replay_episode
from rna.runtime.runner import Runner

IDLE_SECONDS = 5.0
"""A host does not say when it gives up, so an episode is let go after this long without a call."""

Opening = Callable[[Record | None], dict[str, Json]]
"""Gives an episode's first event, and is told the record of the one that it follows, if any."""


class _Session:
    """One drive of one episode. ``opened`` gives its run, or its record if it had ended."""

    def __init__(self, engine: Engine, episode_id: str, start: dict[str, Json] | None) -> None:
        loop = asyncio.get_running_loop()
        self.opened: asyncio.Future[HostedRun | Record] = loop.create_future()
        self.closing: asyncio.Future[None] = loop.create_future()
        self.callers, self.error = 0, ""
        self.timer: asyncio.TimerHandle | None = None
        self.task = asyncio.create_task(self._drive(engine, episode_id, start))

    def close(self) -> None:
        if not self.closing.done():
            self.closing.set_result(None)

    async def _drive(self, engine: Engine, episode_id: str, start: dict[str, Json] | None) -> None:
        assert engine.code is not None
        try:
            driver = start and await Driver.begin(engine.store, episode_id, start)
            taken = driver or await Driver.take_over(engine.store, episode_id)
            if not isinstance(taken, Result):
                described = engine.description if driver else None
                runner = Runner(episode_id, engine.code, described, engine.store, host=self._serve)
                with contextlib.suppress(CodeAbsent):
                    result = await taken.drive(runner, redact=engine.redact)
                    if result.status == Status.ESCALATED:
                        await engine.announce(episode_id)
            if not self.opened.done():
                self.opened.set_result((await engine.episode(episode_id)).record)
        except Exception as error:
            if self.opened.done():
                raise
            self.opened.set_exception(error)
        finally:
            self.close()

    async def _serve(self, state: State) -> Result:
        if not self.opened.done():
            run = HostedRun(state)
            await run.catch_up()
            self.opened.set_result(run)
            await self.closing
            if self.error and not (run.result or run.waits or run.journal.stopped):
                await run.ask(HostCall("end", "error", {"error": self.error}))
            if run.result or (run.waits and not run.journal.stopped):
                return run.result or run.suspended()
        raise CodeAbsent("The episode is left for its host's next call.")


class Sessions:
    """The episodes that one engine has open for hosts. Use it on the background loop only."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._open: dict[str, _Session] = {}
        _all.add(self)

    async def begin(self, episode_id: str, start: dict[str, Json]) -> None:
        """Record the request. An id that exists is continued."""
        await self._within(episode_id, start, None)

    async def ask(
        self, episode_id: str, call: HostCall, opening: Opening
    ) -> tuple[dict[str, Json], Record]:
        """The answer to ``call``, and the record that holds it.

        An episode that has ended repeats its answers. A call that it does not hold goes to a new
        episode, whose id has a ``+`` more.

        Raises:
            Waiting: If a person must decide first. The episode has then been suspended.
        """
        start = None
        while True:
            try:
                answer, record = await self._within(episode_id, start, call)
            except NotFoundError:
                if start is not None:
                    raise
                start = opening(None)  # the host's state is from before the guard, or was pruned
                continue
            answer = answer_in(record, call.key) if answer is None else answer
            if answer is None and record.ending["status"] == Status.CANCELLED:
                stopped = {"status": "denied", "reason": "the request was cancelled"}
                answer = stopped | {"text": record.ending.get("reply") or _CANCELLED}
            if answer is not None:
                return answer, record
            episode_id, start = f"{episode_id}+", opening(record)

    async def note_failure(self, episode_id: str, error: BaseException) -> None:
        """If the host does not call again, its episode ends as failed with this error."""
        for id, session in self._open.items():
            if id.rstrip("+") == episode_id:
                session.error = explain(error)

    async def _within(
        self, episode_id: str, start: dict[str, Json] | None, call: HostCall | None
    ) -> tuple[dict[str, Json] | None, Record]:
        while (session := self._open.get(episode_id)) and session.closing.done():
            await asyncio.wait([session.task])
            await asyncio.sleep(0)
        if session is None:
            session = self._open[episode_id] = _Session(self._engine, episode_id, start)
            session.task.add_done_callback(lambda _: self._open.pop(episode_id))
        session.callers, session.error = session.callers + 1, ""
        if session.timer is not None:
            session.timer.cancel()
        run, waits = None, False
        try:
            if isinstance(opened := await asyncio.shield(session.opened), Record):
                return None, opened
            run = opened
            if run.result is not None:
                session.close()
                await asyncio.shield(session.task)
                return None, run.journal.record
            return (await run.ask(call) if call else None), run.journal.record
        except Waiting as waiting:
            assert run is not None
            waits = True
            raise Waiting(*(waiting.escalations or run.pending())) from None
        except Diverged as diverged:
            raise ChangedError(
                f"Episode {episode_id} was stopped, because the application asks for something "
                f"else {diverged}. Resume it with the code that began it, or cancel it."
            ) from None
        finally:
            session.callers -= 1
            over = run is not None and bool(run.result or run.waits or run.journal.stopped)
            if not session.callers and over:
                session.close()
            elif not session.callers:
                session.timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, session.close)
            if waits or (run is not None and session.closing.done()):
                await asyncio.shield(session.task)

    async def close(self) -> None:
        """Let go of every episode that no call is using."""
        for episode_id in list(self._open):
            await self.let_go(episode_id)

    async def let_go(self, episode_id: str) -> bool:
        """Release an episode's lease. False if a call is still using it."""
        if (session := self._open.get(episode_id)) is not None:
            if session.callers:
                return False
            session.close()
            await asyncio.wait([session.task])
        return True

    async def replay(
        self, episode: Episode, host: Callable[[HostedRun], Awaitable[None]]
    ) -> Replay:
        """Replay with today's policy and evaluator, while ``host`` asks for the calls."""
        engine = self._engine
        assert engine.code is not None

        async def follow(state: State) -> Result:
            await host(run := HostedRun(state))
            if run.journal.stopped is not None:
                raise run.journal.stopped
            return run.where_it_stopped()

        today = (engine.description, engine.code)
        return await replay_episode(episode, today, engine.redact, host=follow)


_CANCELLED = "This request was cancelled."
_all: weakref.WeakSet[Sessions] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for each in list(_all):
        if each._open:
            wait_for(each.close())
