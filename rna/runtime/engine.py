"""Starts, continues, forks and cancels episodes for one agent."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from rna.contracts.base import Json
from rna.contracts.description import Description
from rna.contracts.escalation import Decision, Escalation
from rna.contracts.principal import Principal
from rna.contracts.result import Result, Status
from rna.episodes import Episode, Store, database_of, inbox_of
from rna.episodes.driver import Driver, ancestry, new_id, prepare_decision
from rna.episodes.journal import (
    CodeAbsent,
    Lineage,
    Parent,
    Redact,
    redactor,
    resolve,
    resolve_call,
)
from rna.episodes.storage import find_row, hurried_when
from rna.errors import ChangedError, ConflictError, InputError
from rna.foundation.secrets import mark_environment
from rna.foundation.values import Unrecordable, to_json
from rna.machine import Listener
from rna.runtime.adapters.isolation import isolated
from rna.runtime.conversation.confirmations import MessageEffect, settle
from rna.runtime.conversation.reply_relay import ReplyRelay
from rna.runtime.notifications import Notify, announce
from rna.runtime.restore import restore_code
from rna.runtime.runner import Runner, output_problem
from rna.runtime.seams import AgentCode
from rna.runtime.submission import Submission, opening, require_id, require_same_request
from rna.tools import ABSENT

_NOBODY_IS_ASKED = "nobody is asked about a trial"
_MOST_DEPS = 1000


def cancellation(by: str, reason: str | None = None) -> Decision:
    return Decision(choice="cancel", by=by, at=datetime.now(UTC), reason=reason)


@dataclass
class Engine:
    """``code`` is None in an engine that was rebuilt from an episode, and can perform nothing."""

    store: Store
    description: Description
    code: AgentCode | None = None
    redact: Redact | None = None
    notify: Notify | None = None
    for_turns: Callable[[], Engine] | None = None
    """Gives the same agent with the seams of ``chat``, where they are not those of ``run``."""
    drives: set[asyncio.Task[Result]] = field(default_factory=set)
    _deps: dict[str, object] = field(default_factory=dict)
    """The ``deps=`` that came with single calls, for as long as their episodes may go on."""

    def __post_init__(self) -> None:
        mark_environment()
        self._recorded = redactor(self.redact)(to_json(self.description))
        self.description = Description.model_validate(self._recorded)

    def opening(self, request: Submission) -> dict[str, Json]:
        """The first event of the episode that ``request`` would begin."""
        engine = self.variant(request.history is not None)
        return opening(engine._recorded, request, redactor(self.redact))

    def variant(self, turn: bool) -> Engine:
        """The engine that has the description and the code for a turn, or else for a run."""
        return self.for_turns() if turn and self.for_turns else self

    async def ask(
        self, request: Submission, episode_id: str | None = None, listener: Listener | None = None
    ) -> Result:
        """Begins the episode that ``request`` asks for, and drives it until it ends or waits."""
        return await self.run(self.opening(request), episode_id, listener, request.deps)

    async def run(
        self,
        start: dict[str, Json],
        episode_id: str | None,
        listener: Listener | None = None,
        deps: object = None,
    ) -> Result:
        """Cancelling this cancels the episode, since whoever asked has gone."""
        own_id = new_id() if episode_id is None else require_id(episode_id)
        drivers: list[Driver] = []
        gone: list[Decision] = []

        def follow(driver: Driver) -> None:
            drivers.append(driver)
            for decision in gone:
                driver.cancel(decision)

        async def work() -> Result:
            effect = await self._settle(start, episode_id)
            if effect.continues and effect.decided:
                return await self.resume(effect.continues, listener, deps, follow)
            driver = None if effect.continues else await Driver.begin(self.store, own_id, start)
            if driver is None:
                if not effect.continues:
                    require_same_request(own_id, (await self.episode(own_id)).record.start, start)
                retried.set()
                return await self.resume(effect.continues or own_id, listener, deps)
            follow(driver)
            self._keep_deps(own_id, deps)
            return await self._drive(driver, listener, fresh=True)

        retried = asyncio.Event()
        with hurried_when(lambda: bool(gone)):
            task = self._tracked(work())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            gone.append(cancellation(start["principal"]["id"], "the caller stopped waiting"))
            for driver in drivers:
                driver.cancel(gone[0])
            if retried.is_set():  # the episode is an earlier request's, and only this retry stops
                task.cancel()
            with contextlib.suppress(Exception):
                if (await asyncio.shield(task)).status == Status.ESCALATED and drivers:
                    await self.cancel(drivers[0].episode_id, gone[0].by, gone[0].reason)
            raise

    async def _settle(self, start: dict[str, Json], episode_id: str | None) -> MessageEffect:
        """Has a thread's next message decide or withdraw the confirmations that wait in it."""
        if "chat" not in start or "thread" not in start:
            return MessageEffect()
        run, message_id = database_of(self.store).run, episode_id and require_id(episode_id)
        # A turn that had to be finished first may ask for more, which this message cannot answer.
        for may_answer in (True, False):
            effect = await run(settle, self.store, start, message_id, may_answer)
            for earlier in effect.to_finish:
                try:
                    await self.resume(earlier)
                except (ChangedError, CodeAbsent):
                    await self.cancel(earlier, "rna", "the conversation went on without it")
            if not effect.to_finish:
                break
        return effect

    def _keep_deps(self, episode_id: str, deps: object) -> None:
        if deps is not None:
            self._deps[episode_id] = deps
            for oldest in list(self._deps)[:-_MOST_DEPS]:
                self._deps.pop(oldest, None)

    def _tracked(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = isolated(work)
        self.drives.add(task)
        task.add_done_callback(self.drives.discard)
        return task

    async def submit(self, start: dict[str, Json], episode_id: str | None) -> str:
        """Record a request, and give the id of the episode that is left for a driver to resume."""
        if (confirmed := (await self._settle(start, episode_id)).continues) is not None:
            return confirmed
        episode_id = new_id() if episode_id is None else require_id(episode_id)

        async def work() -> None:
            if (driver := await Driver.begin(self.store, episode_id, start)) is not None:
                await driver.drop()
            else:
                require_same_request(
                    episode_id, (await self.episode(episode_id)).record.start, start
                )

        await asyncio.shield(work())
        return episode_id

    async def resume(
        self,
        episode_id: str,
        listener: Listener | None = None,
        deps: object = None,
        on_driver: Callable[[Driver], None] | None = None,
    ) -> Result:
        """Cancelling this leaves the episode for another driver."""
        summary = await database_of(self.store).run(self.store.summary, episode_id)
        self._require_own(summary.episode_id, summary.agent)
        taken = await Driver.take_over(self.store, summary.episode_id)
        if isinstance(taken, Result):
            ReplyRelay(listener).finish(taken)
            return self.typed(taken)
        if on_driver is not None:
            on_driver(taken)
        self._keep_deps(summary.episode_id, deps)
        return await self._tracked(self._drive(taken, listener, fresh=False))

    async def episode(self, episode_id: str) -> Episode:
        return await database_of(self.store).run(self.store.get, episode_id)

    async def decide(
        self,
        escalation_id: str,
        choice: str,
        by: Principal,
        reason: str | None,
        edit: dict[str, Json],
    ) -> str:
        """Store a decision, and give the id of the episode that it lets go on."""
        _, escalation, decision = await self.prepare(escalation_id, choice, by, reason, edit)
        await database_of(self.store).run(inbox_of(self.store).submit, escalation.id, decision)
        return escalation.episode_id

    async def prepare(
        self,
        escalation_id: str,
        choice: str,
        by: Principal,
        reason: str | None,
        edit: dict[str, Json],
    ) -> tuple[Episode, Escalation, Decision]:
        """All that `decide` does before it stores the decision."""
        output = self.code.output if self.code else None
        if output and "answer" in edit and (problem := output_problem(output, edit["answer"])):
            raise InputError(f"Nothing was decided: {problem}.")
        self._require_redaction(reason or edit)
        escalation = await database_of(self.store).run(self.store.escalation, escalation_id)
        episode = await self.episode(escalation.episode_id)
        self._require_own(episode.id, episode.record.start["agent"]["name"])
        redact = redactor(self.redact)
        decision = prepare_decision(episode, escalation, choice, by, reason, edit, redact)
        return episode, escalation, decision

    async def cancel(self, episode_id: str, by: str, reason: str | None) -> Result:
        database = database_of(self.store)
        row = await database.run(find_row, database, episode_id)
        self._require_own(row.id, row.agent)
        self._require_redaction(reason)
        decision = cancellation(by, redactor(self.redact)(to_json(reason)))
        await database.run(inbox_of(self.store).cancel, row.number, decision)
        return await self.resume(row.id)

    async def fork(
        self,
        episode_id: str,
        *,
        at: str | None,
        question: str | None,
        results: Mapping[str, object],
        allow_writes: bool,
        principal: Principal | None,
        deps: object = None,
        reviewing: bool = False,
        fork_id: str | None = None,
    ) -> Result:
        """``reviewing`` says that ``principal`` may read the parent, and so gets its reads.

        A second call with the same ``fork_id`` gives the first one's result.
        """
        summary = await database_of(self.store).run(self.store.summary, episode_id)
        parent = await self.episode(summary.episode_id)
        try:
            supplied = redactor(self.redact)(to_json(list(results.values())))
        except Unrecordable as error:
            raise InputError(
                f"A result for the fork holds {error}, which cannot be recorded."
            ) from error
        same_caller = principal in (None, parent.principal)
        lineage = Lineage(
            parent=parent.id,
            at=None if at is None else resolve(parent.record, at),
            results={
                resolve_call(parent.record, k): v for k, v in zip(results, supplied, strict=True)
            },
            allow_writes=allow_writes,
            same_view=same_caller or reviewing,
            reviewing=reviewing and not same_caller,
        )
        asked = parent.question if question is None else question
        began = parent.record.start
        request = Submission(asked, principal or parent.principal, parent.thread, parent.tags)
        start = self.opening(dataclasses.replace(request, history=() if "chat" in began else None))
        start |= {
            key: began[key] for key in ("history", "instructions", "own_deps") if key in began
        }
        if "placeholders" in began:
            start["placeholders"] = sorted({*began["placeholders"], *start.get("placeholders", ())})
        start["fork"] = to_json(lineage)
        earlier = await database_of(self.store).run(ancestry, self.store, parent.lineage)
        source = Parent([parent.record, *earlier], lineage)
        driver = await Driver.begin(self.store, fork_id or new_id(), start, source)
        if driver is None and fork_id is not None:
            return await self.resume(fork_id)
        if driver is None:
            raise ConflictError("The fork's id was taken. Fork again.")
        self._keep_deps(driver.episode_id, deps)
        return await self._tracked(self._drive(driver, None, fresh=True))

    async def announce(self, episode_id: str | None = None) -> None:
        """Tell of pending escalations, at least once. The next sweep retries a failure."""
        if self.notify is not None:
            await announce(self.store, self.notify, self.description.name, episode_id)

    async def _drive(self, driver: Driver, listener: Listener | None, *, fresh: bool) -> Result:
        start, relay = driver.record.start, ReplyRelay(listener)
        engine = self.variant(start["agent"].get("converses", False))
        try:
            code = engine.code or restore_code(Description.model_validate(start["agent"]))
        except BaseException:
            await driver.drop()
            raise
        deps = self._deps.get(driver.episode_id, ABSENT if "own_deps" in start else None)
        code = code if deps is None else dataclasses.replace(code, deps=deps)
        described = engine.description if fresh else None
        runner = Runner(driver.episode_id, code, described, self.store, listener and relay)
        try:
            result = await driver.drive(
                runner, redact=self.redact, with_application=self.code is not None
            )
        except CodeAbsent:
            if deps is not ABSENT or self.code is None:
                raise
            raise CodeAbsent(
                f"Episode {driver.episode_id} began with its own deps=, which are not recorded. "
                "Any decision is stored. Go on with: agent.resume(episode_id, deps=...)"
            ) from None
        if result.status != Status.ESCALATED:
            self._deps.pop(driver.episode_id, None)
        relay.finish(result)
        if result.status == Status.ESCALATED and driver.record.start.get("trial"):
            await self.cancel(driver.episode_id, "rna", _NOBODY_IS_ASKED if self.code else None)
        elif result.status == Status.ESCALATED:
            await self.announce(driver.episode_id)
        return self.typed(result)

    def typed(self, result: Result) -> Result:
        """The record holds the answer as text. Here it becomes the application's own type."""
        output = self.code.output if self.code else None
        if output is None or result.answer is None or output_problem(output, result.answer):
            return result
        return result.model_copy(update={"output": output.model_validate_json(result.answer)})

    def _require_redaction(self, text: object) -> None:
        if text and self.description.redacts and self.redact is None:
            raise InputError(
                f"The agent {self.description.name!r} redacts what it records, and its code is not "
                "here. Give no reason or edit, or name it with --app module:agent."
            )

    def _require_own(self, episode_id: str, agent: str) -> None:
        if agent != self.description.name:
            raise InputError(
                f"Episode {episode_id} belongs to the agent {agent!r}, and this is "
                f"{self.description.name!r}. Use that agent."
            )
