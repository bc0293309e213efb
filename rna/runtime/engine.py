"""Starts, continues, forks and cancels episodes for one agent."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from rna.contracts.base import Json
from rna.contracts.description import Description
from rna.contracts.escalation import Decision
from rna.contracts.principal import Principal
from rna.contracts.result import Result, Status
from rna.episodes import deciding, reading
from rna.episodes.driver import Driver, ancestry, new_id
from rna.episodes.episode import Episode
from rna.episodes.forks import Lineage, Parent, resolve, resolve_call
from rna.episodes.journal import Redact, redactor
from rna.episodes.secrets import mark_environment
from rna.episodes.store import Store
from rna.episodes.values import Unrecordable, to_json
from rna.errors import ConflictError, InputError
from rna.runtime.announcing import Notify, announce
from rna.runtime.isolation import isolated
from rna.runtime.restore import restore
from rna.runtime.running import Listener, Runner, output_problem
from rna.runtime.starting import opening, require_id, require_same_request
from rna.runtime.wiring import Code

_NOBODY_IS_ASKED = "nobody is asked about a trial"


def cancellation(by: str, reason: str | None = None) -> Decision:
    return Decision(choice="cancel", by=by, at=datetime.now(UTC), reason=reason)


@dataclass
class Engine:
    """``code`` is None in an engine that was rebuilt from an episode, and can perform nothing."""

    store: Store
    description: Description
    code: Code | None = None
    redact: Redact | None = None
    notify: Notify | None = None
    drives: set[asyncio.Task[Result]] = field(default_factory=set)

    def __post_init__(self) -> None:
        mark_environment()
        self._recorded = redactor(self.redact)(to_json(self.description))
        self.description = Description.model_validate(self._recorded)

    def opening(
        self, question: str, principal: Principal | None, thread: str | None, tags: Sequence[str]
    ) -> dict[str, Json]:
        return opening(self._recorded, question, principal, thread, tags, redactor(self.redact))

    async def run(
        self, start: dict[str, Json], episode_id: str | None, listener: Listener | None = None
    ) -> Result:
        """Cancelling this cancels the episode, since whoever asked has gone."""
        episode_id = new_id() if episode_id is None else require_id(episode_id)
        drivers: list[Driver] = []
        gone: list[Decision] = []

        async def work() -> Result:
            driver = await Driver.begin(self.store, episode_id, start)
            if driver is None:
                require_same_request(
                    episode_id, (await self.episode(episode_id)).record.start, start
                )
                retried.set()
                return await self.resume(episode_id, listener)
            drivers.append(driver)
            for decision in gone:
                driver.cancel(decision)
            return await self._drive(driver, self.description, listener)

        retried = asyncio.Event()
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
                    await self.cancel(episode_id, gone[0].by, gone[0].reason)
            raise

    def _tracked(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = isolated(work)
        self.drives.add(task)
        task.add_done_callback(self.drives.discard)
        return task

    async def submit(self, start: dict[str, Json], episode_id: str | None) -> str:
        """Record a request, and leave it for whoever resumes it."""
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

    async def resume(self, episode_id: str, listener: Listener | None = None) -> Result:
        """Cancelling this leaves the episode for another driver."""
        summary = await self.store._database.run(self.store.summary, episode_id)
        self._require_own(summary.episode_id, summary.agent)
        taken = await Driver.take_over(self.store, summary.episode_id)
        return (
            self.typed(taken)
            if isinstance(taken, Result)
            else await self._tracked(self._drive(taken, None, listener))
        )

    async def episode(self, episode_id: str) -> Episode:
        return await self.store._database.run(self.store.get, episode_id)

    async def decide(
        self,
        escalation_id: str,
        choice: str,
        by: Principal,
        reason: str | None,
        edit: dict[str, Json],
    ) -> str:
        """Store a decision, and give the id of the episode that it lets go on."""
        run, store = self.store._database.run, self.store
        output = self.code.output if self.code else None
        if output and "answer" in edit and (problem := output_problem(output, edit["answer"])):
            raise InputError(f"Nothing was decided: {problem}.")
        self._require_redaction(reason or edit)
        escalation = await run(store.escalation, escalation_id)
        self._require_own(
            escalation.episode_id, (await run(store.summary, escalation.episode_id)).agent
        )
        await run(
            deciding.submit, store, escalation, choice, by, reason, edit, redactor(self.redact)
        )
        return escalation.episode_id

    async def cancel(self, episode_id: str, by: str, reason: str | None) -> Result:
        database = self.store._database
        row = await database.run(reading.find_row, database, episode_id)
        self._require_own(row.id, row.agent)
        self._require_redaction(reason)
        decision = cancellation(by, redactor(self.redact)(to_json(reason)))
        await database.run(self.store._inbox.cancel, row.number, decision)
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
    ) -> Result:
        summary = await self.store._database.run(self.store.summary, episode_id)
        parent = await self.episode(summary.episode_id)
        try:
            supplied = redactor(self.redact)(to_json(list(results.values())))
        except Unrecordable as error:
            raise InputError(
                f"A result for the fork holds {error}, which cannot be recorded."
            ) from error
        lineage = Lineage(
            parent=parent.id,
            at=None if at is None else resolve(parent.record, at),
            results={
                resolve_call(parent.record, k): v for k, v in zip(results, supplied, strict=True)
            },
            allow_writes=allow_writes,
            same_view=principal in (None, parent.principal),
        )
        asked = parent.question if question is None else question
        start = self.opening(asked, principal or parent.principal, parent.thread, parent.tags)
        start["fork"] = to_json(lineage)
        earlier = await self.store._database.run(ancestry, self.store, parent.lineage)
        source = Parent([parent.record, *earlier], lineage)
        driver = await Driver.begin(self.store, new_id(), start, source)
        if driver is None:
            raise ConflictError("The fork's id was taken. Fork again.")
        return await self._tracked(self._drive(driver, self.description, None))

    async def announce(self, episode_id: str | None = None) -> None:
        """Tell of pending escalations, at least once. The next sweep retries a failure."""
        if self.notify is not None:
            await announce(self.store, self.notify, self.description.name, episode_id)

    async def _drive(
        self, driver: Driver, described: Description | None, listener: Listener | None
    ) -> Result:
        code = self.code or restore(Description.model_validate(driver.record.start["agent"]))
        runner = Runner(driver.episode_id, code, described, self.store, listener)
        result = await driver.drive(runner, redact=self.redact, today=self.code is not None)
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
