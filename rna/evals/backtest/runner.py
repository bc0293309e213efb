"""Forks the chosen episodes one by one, and notes each fork so that the run can be resumed.

The run's file holds ids and numbers only, so that erasing an episode leaves no text behind.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from rna.agent import Agent, builder_of
from rna.contracts.base import Frozen
from rna.contracts.result import Status
from rna.episodes import Episode, Store
from rna.errors import ConflictError, ErasedError, InputError, NotFoundError, RnaError
from rna.evals.backtest.comparison import Difference, Kind, compare, counts
from rna.evals.backtest.recorded_tools import with_recorded_tools
from rna.evals.runner import locked
from rna.evals.runs import path_of
from rna.foundation.home import home
from rna.foundation.values import digest, to_json
from rna.runtime import Engine, wait_for

FORMAT = 1
_FAILURES_IN_A_ROW = 10


class _Header(Frozen):
    format: int = FORMAT
    agent: str
    episodes: tuple[str, ...]


class _Row(Frozen):
    """A row that is not ``done`` only counts what an unfinished try spent."""

    episode: str
    fork: str
    usd: Decimal
    done: bool = True


class Backtest(Frozen):
    """``changed`` lists the worst first. ``stopped`` says why some episodes were not tried."""

    name: str
    chosen: int
    compared: int
    counts: dict[Kind, int]
    changed: tuple[Difference, ...]
    usd_before: Decimal
    usd_after: Decimal
    spent: Decimal
    stopped: str | None = None


def choose(store: Store, filters: Mapping[str, Any], limit: int) -> list[str]:
    """The newest episodes that an agent ran for a caller, and that came to a result."""
    found: list[str] = []
    for each in store.scan(**filters):
        if each.erased or each.parent or each.status in ("running", "cancelled"):
            continue
        if not {"host", "trial"} & store.get(each.episode_id).record.start.keys():
            found.append(each.episode_id)
        if len(found) == limit:
            break
    return found


def changed_engine(agent: Agent, changes: Mapping[str, Any]) -> Engine:
    """``changes`` may hold a ``model``, an ``evaluator``, a ``policy`` and ``instructions``."""
    builder, parts = builder_of(agent), dict(changes)
    settings = {**builder.settings}
    if "instructions" in parts:
        settings["instructions"] = parts.pop("instructions")
    if "model" in parts:
        parts["reasoner"] = None  # else the new model would write nothing
        if getattr(builder.planner, "converses", False):
            parts["planner"] = None
    return dataclasses.replace(builder, **parts, settings=settings).engine(agent.store)


@dataclass
class Backtester:
    """``budget`` is for the whole run, with whatever it spent before it was resumed."""

    engine: Engine
    name: str
    budget: Decimal | None
    progress: Callable[[int, int], None] = lambda done, total: None

    @property
    def path(self) -> Path:
        given = path_of(self.name)
        return given if self.name.endswith(".jsonl") else _folder() / given.name

    def run(self, episodes: Sequence[str] | None) -> Backtest:
        """With no ``episodes``, it goes on with those that the run began with."""
        with locked(self.path):
            header, rows = self._resumed() if episodes is None else self._begun(episodes)
            done = {row.episode for row in rows if row.done}
            stopped, failures = None, 0
            for episode_id in (each for each in header.episodes if each not in done):
                with contextlib.suppress(NotFoundError, ErasedError):
                    row, stopped, failed = self._fork(episode_id, _spent(rows))
                    rows.append(row)
                    with self.path.open("a", encoding="utf-8") as file:
                        file.write(f"{row.model_dump_json()}\n")
                    if (failures := failures + 1 if failed else 0) == _FAILURES_IN_A_ROW:
                        stopped = f"{failures} forks in a row failed, the last because {failed}"
                if stopped:
                    break
                done.add(episode_id)
                self.progress(len(done), len(header.episodes))
        report = _report(self.engine.store, self.name, header, rows, stopped)
        if not report.compared and not stopped:
            raise RnaError("The backtest's episodes are no longer in the store. Start a new one.")
        return report

    def _fingerprint(self) -> str:
        return digest(to_json(self.engine.description))

    def _begun(self, episodes: Sequence[str]) -> tuple[_Header, list[_Row]]:
        if not episodes:
            raise InputError("No finished episode matches. See them with: rna episodes list")
        if self.path.exists():
            raise ConflictError(f"{self.path} exists. Add --resume, or use another --run.")
        header = _Header(agent=self._fingerprint(), episodes=tuple(episodes))
        self.path.write_text(f"{header.model_dump_json()}\n", encoding="utf-8")
        return header, []

    def _resumed(self) -> tuple[_Header, list[_Row]]:
        if not self.path.is_file():
            raise NotFoundError(f"There is no backtest at {self.path}. Leave --resume out.")
        header, rows, length = _read(self.path)
        if header.agent != self._fingerprint():
            raise ConflictError(f"The backtest {self.name} tried another change. Start a new one.")
        with self.path.open("r+b") as file:
            file.truncate(length)
        return header, rows

    def _fork(self, episode_id: str, spent: Decimal) -> tuple[_Row, str | None, str | None]:
        """The fork's row, why the run must stop, and why the fork newly failed."""
        parent = self.engine.store.get(episode_id)
        left = None if self.budget is None else max(Decimal(0), self.budget - spent)
        engine = with_recorded_tools(self.engine, parent.record, left)
        same: dict[str, Any] = {"at": None, "question": None, "results": {}, "principal": None}
        # No tool runs, so any deps= will do for an episode that had its own.
        result = wait_for(engine.fork(episode_id, **same, allow_writes=False, deps=object()))
        fork = engine.store.get(result.episode_id)
        if result.status == Status.ESCALATED:
            wait_for(engine.cancel(fork.id, "rna", "nobody is asked about a backtest"))
        own = engine.description.budget.usd
        binding = left is not None and (own is None or left < own)
        stopped = _refusal(fork) if binding else None
        usd = sum((cost.usd or 0 for _, cost in fork.record.charges()), Decimal(0))
        failed = result.reason if result.status == "failed" != parent.status else None
        return _Row(episode=episode_id, fork=fork.id, usd=usd, done=not stopped), stopped, failed


def stored_backtests() -> dict[str, datetime]:
    """The name of each backtest under ``$RNA_HOME``, and when it last ran. Newest first."""
    times = {path.stem: path.stat().st_mtime for path in _folder().glob("*.jsonl")}
    newest = sorted(times, key=lambda name: times[name], reverse=True)
    return {name: datetime.fromtimestamp(times[name], UTC) for name in newest}


def read_backtest(store: Store, name: str) -> Backtest:
    """The results of one of `stored_backtests`, as far as it has got."""
    if name not in stored_backtests():
        raise NotFoundError(f"There is no backtest {name[:160]!r}. Check the name.")
    header, rows, _ = _read(_folder() / f"{name}.jsonl")
    return _report(store, name, header, rows, None)


def _folder() -> Path:
    return home() / "backtests"


def _read(path: Path) -> tuple[_Header, list[_Row], int]:
    """Also gives the length of the whole lines. What follows them, a crash cut short."""
    whole = path.read_bytes().rpartition(b"\n")[0]
    try:
        first, *lines = whole.split(b"\n")
        header = _Header.model_validate_json(first)
        rows = list(map(_Row.model_validate_json, lines))
    except ValueError as error:
        raise InputError(f"{path.name} is not a run of rna backtest. Name another.") from error
    if header.format > FORMAT:
        raise InputError(f"A newer rna wrote {path.name}. Upgrade rna-agents.")
    return header, rows, len(whole) + 1


def _report(
    store: Store, name: str, header: _Header, rows: Sequence[_Row], stopped: str | None
) -> Backtest:
    found = []
    for row in (each for each in rows if each.done):
        with contextlib.suppress(NotFoundError, ErasedError):
            found.append(compare(store.get(row.episode), store.get(row.fork)))
    return Backtest(
        name=name,
        chosen=len(header.episodes),
        compared=len(found),
        counts=counts(found),
        changed=tuple(sorted((each for each in found if each.kinds), key=lambda d: d.rank)),
        usd_before=sum((each.before.usd or 0 for each in found), Decimal(0)),
        usd_after=sum((each.after.usd or 0 for each in found), Decimal(0)),
        spent=_spent(rows),
        stopped=stopped,
    )


def _spent(rows: Sequence[_Row]) -> Decimal:
    return sum((row.usd for row in rows), Decimal(0))


def _refusal(fork: Episode) -> str | None:
    """Why a budget in dollars refused one of the fork's calls, if it did."""
    errors = (event.data.get("error", {}) for event in fork.events)
    refusals = (each["message"] for each in errors if each.get("code") == "budget")
    signs = ("$", "no known price", "overrun")
    return next((each for each in refusals if any(sign in each for sign in signs)), None)
