"""Everything that touches the store or a model, on threads that no request ever waits for."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import random
import threading
import time
import weakref
from collections import deque

from rna.agent import Agent
from rna.episodes.journal import explain
from rna.rollout.observations import WINDOW, Observation, Side, breach
from rna.rollout.rollouts import Rollouts
from rna.rollout.settings import Setting
from rna.rollout.traffic.shadow import Comparer, Exchange

log = logging.getLogger("rna")
_AT_ONCE = 4
_MOST_UNSAVED = 10_000
_QUIET_SECONDS = 60
_EXIT_SECONDS = 2
_FORK_SECONDS = 15
_all: weakref.WeakSet[Background] = weakref.WeakSet()
_paused: list[threading.Lock] = []


def _pause() -> None:
    """A server that preloads the application must not fork while the store's locks are held."""
    locks = [each._ticking for each in _all if each._pid == os.getpid()]
    _paused.extend(lock for lock in locks if lock.acquire(timeout=_FORK_SECONDS))


def _carry_on() -> None:
    while _paused:
        _paused.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_carry_on, after_in_child=_carry_on)


class Background:
    """``rate`` bounds the comparisons begun in a second: they share the interpreter's lock."""

    def __init__(self, name: str, agent: Agent, queue: int, rate: float, refresh: float) -> None:
        self._setting = Setting(endpoint=name)
        self._rollouts, self._comparer = Rollouts(agent.store), Comparer(name, agent)
        self._size, self._pause, self._refresh = queue, 1 / rate, refresh
        self._warned: dict[str, float] = {}
        self._start()
        _all.add(self)
        atexit.register(self.close, _EXIT_SECONDS)

    def _start(self) -> None:
        self._pid = os.getpid()
        self._queue: deque[Exchange] = deque()
        self._unsaved: deque[Observation] = deque(maxlen=_MOST_UNSAVED)
        self._recent: deque[tuple[int, Side]] = deque(maxlen=WINDOW)
        self._breached: Setting | None = None
        self._dropped = self._counted = self._running = self._served = self._judged = 0
        self._closed, self._ticking = threading.Event(), threading.Lock()
        self._threads = [
            threading.Thread(target=target, name="rna-rollout", daemon=True)
            for target in (self._watch, lambda: asyncio.run(self._work()))
        ]
        for thread in self._threads:
            thread.start()

    @property
    def setting(self) -> Setting:
        """As last read, which is ``off`` until the store has answered once."""
        if self._pid != os.getpid():  # a worker that was forked from a preloaded server
            self._start()
        return self._setting

    def submit(self, exchange: Exchange) -> None:
        if len(self._queue) < self._size:
            self._queue.append(exchange)
        else:
            self._dropped += 1

    def note(self, seen: Observation) -> None:
        self._unsaved.append(seen)
        if seen.served and seen.new:
            self._recent.append((seen.revision, seen.new))
            self._served += 1

    def warn(self, what: str, error: BaseException | str) -> None:
        """Once a minute for each kind of trouble, so that an outage cannot flood the log."""
        if time.monotonic() - self._warned.get(what, -_QUIET_SECONDS) >= _QUIET_SECONDS:
            self._warned[what] = time.monotonic()
            why = error if isinstance(error, str) else explain(error)
            log.warning("Endpoint %s: %s: %s", self._setting.endpoint, what, why)

    def flush(self, timeout: float = 60) -> bool:
        """Wait for the queue, save what was seen and read the stage again. False on a timeout."""
        deadline = time.monotonic() + timeout
        while (busy := bool(self._queue or self._running)) and time.monotonic() < deadline:
            time.sleep(0.01)
        self._tick()
        return not busy

    def close(self, timeout: float = 60) -> None:
        """Drop the queue, cancel what runs and save what was seen. Only the old code runs after."""
        atexit.unregister(self.close)
        _all.discard(self)
        self._closed.set()
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._setting = Setting(endpoint=self._setting.endpoint)

    def _watch(self) -> None:
        self._tick()
        while not self._closed.wait(self._refresh):
            self._tick()
        self._threads[1].join(_EXIT_SECONDS / 2)
        if self._unsaved:
            self._tick()

    def _tick(self) -> None:
        with self._ticking:
            setting, served = self._setting, self._served
            # This process's own requests come first, since the store may be what is failing.
            self._judge(setting, [s for rev, s in self._recent.copy() if rev == setting.revision])
            try:
                self._save()
                if served != self._judged:
                    self._judge(setting, self._rollouts._served(setting))
                    self._judged = served
                if self._breached is not None:
                    changes = self._setting.model_dump(include={"stage", "reason", "rolled_back"})
                    self._rollouts._after(self._breached, changes | {"by": "rna"})
                    self._breached = None
                self._setting = self._rollouts._registered(setting.endpoint)
            except Exception as error:
                self.warn(f"it stays in {self._setting.stage}, as the store failed", error)

    def _judge(self, setting: Setting, sides: list[Side]) -> None:
        serving = setting.stage in ("canary", "live") and self._breached is None
        if serving and (reason := breach(setting, sides)):
            back = {"stage": "observe", "reason": reason, "rolled_back": True}
            self._breached, self._setting = setting, setting.model_copy(update=back)
            log.error("Endpoint %s was rolled back to observe: %s", setting.endpoint, reason)

    def _save(self) -> None:
        setting = self._setting
        if dropped := self._dropped - self._counted:
            self._counted += dropped
            self.note(Observation(stage=setting.stage, revision=setting.revision, dropped=dropped))
        batch = [self._unsaved.popleft() for _ in range(len(self._unsaved))]
        try:
            if batch:
                self._rollouts._add(setting.endpoint, batch)
        except Exception:
            self._unsaved.extendleft(reversed(batch))
            raise

    async def _work(self) -> None:
        tasks: set[asyncio.Task[None]] = set()
        while not self._closed.is_set():
            if self._queue and self._running < _AT_ONCE:
                self._running += 1
                tasks.add(task := asyncio.create_task(self._compare(self._queue.popleft())))
                task.add_done_callback(tasks.discard)
                await asyncio.sleep(self._pause)
            else:
                await asyncio.sleep(0.05)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _compare(self, exchange: Exchange) -> None:
        try:
            self.note(await self._comparer.compare(exchange, await self._shadows(exchange.setting)))
        except Exception as error:
            self._dropped += 1
            self.warn("a request could not be recorded", error)
        finally:
            self._running -= 1

    async def _shadows(self, setting: Setting) -> bool:
        if not setting.stage == self._setting.stage == "shadow":
            return False
        if random.random() * 100 >= setting.sample:
            return False
        if setting.shadow_usd_per_day is None:
            return True
        await asyncio.to_thread(self._tick)
        spent = await asyncio.to_thread(self._rollouts._shadow_usd_today, setting.endpoint)
        return spent < setting.shadow_usd_per_day
