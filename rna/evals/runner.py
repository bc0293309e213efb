"""Runs a set of questions, keeping each result as it comes."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from filelock import FileLock, Timeout

from rna.agent import engine_of
from rna.contracts.base import checked
from rna.contracts.principal import Principal
from rna.contracts.seams import describe
from rna.errors import ConflictError, InputError, RnaError
from rna.evals import metrics
from rna.evals.cases import Case, read_cases
from rna.evals.retriever import Search
from rna.evals.runs import Header, Row, Run, new_name, path_of
from rna.evals.scorer import Scorer
from rna.foundation.values import digest, to_json
from rna.runtime import wait_for

if TYPE_CHECKING:
    from rna.agent import Agent

Questions = str | os.PathLike[str] | Sequence[Case]
_FAILURES_IN_A_ROW = 10


class Options(TypedDict, total=False):
    name: str | None
    """Or a path that ends in .jsonl. By default, the time."""
    resume: bool
    stages: Sequence[str] | None
    """By default, every stage that the questions have expectations for."""
    k: int
    repeat: int
    principal: Principal | None
    judge: Any
    """A `ClaimEvaluator` that scores faithfulness in place of the agent's own evaluator."""
    tags: Sequence[str]
    concurrency: int
    progress: Callable[[int, int], None] | None
    """Told how many questions are done, of how many."""


def evaluate(agent: Agent, questions: Questions, **options: Unpack[Options]) -> Run:
    """Score each stage of an agent on a set of questions. Writes are refused throughout.

    Each result is saved as it comes, so a run that was stopped can be resumed.

    Args:
        agent: The agent to score.
        questions: The path of a question file, or a list of `Case`.
        **options: ``name`` names the run, and ``resume=True`` continues it. ``stages`` picks what
            is scored, ``k`` is how many passages retrieval is scored on, and ``repeat`` is how
            often each question is asked. ``principal`` is the caller, ``judge`` is another
            evaluator for faithfulness, and ``tags`` go on each episode. ``concurrency`` questions
            run at once, and ``progress`` is called with the number done and the total.
    """
    return wait_for(aevaluate(agent, questions, **options))


async def aevaluate(agent: Agent, questions: Questions, **options: Unpack[Options]) -> Run:
    """The async form of `evaluate`."""
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        known = ", ".join(Options.__annotations__)
        raise InputError(f"There is no option {unknown[0]}. Use: {known}.")
    if not 1 <= (concurrency := options.get("concurrency", 1)) <= 64:
        raise InputError("concurrency is from 1 to 64.")
    if isinstance(questions, str | os.PathLike):
        cases, file = read_cases(questions), os.path.abspath(questions)
    else:
        cases, file = list(questions), None
    if not cases or len({case.id for case in cases}) < len(cases):
        raise InputError("Give at least one case, each with its own id.")
    _require_tools(cases, agent, options.get("stages"))
    now, principal = datetime.now(UTC), options.get("principal") or Principal()
    path = path_of(options.get("name") or new_name())
    judge = options.get("judge")
    header = checked(
        Header,
        name=path.stem,
        started=now,
        agent=digest(to_json([engine_of(agent).description, principal, judge and describe(judge)])),
        questions=file,
        total=len(cases),
        stages=_stages(options.get("stages"), cases, agent),
        k=options.get("k", 5),
        repeat=options.get("repeat", 1),
    )
    with locked(path):
        rows = _kept(path, header, cases) if options.get("resume") else _none_yet(path)
        _write(path, header, list(rows.values()))
        scorer = Scorer(agent, header, principal, judge, options.get("tags", ()))
        await _score_rest(scorer, cases, rows, path, concurrency, options.get("progress"))
        _write(path, header, ordered := [rows[case.key] for case in cases])
    return Run(header, tuple(ordered))


def _require_tools(cases: Sequence[Case], agent: Agent, stages: Sequence[str] | None) -> None:
    """A misspelt tool would count against the planner."""
    names = [spec.name for spec in engine_of(agent).description.tools]
    for case in cases if not stages or "plan" in stages else ():
        named = {"tools": case.tools or (), "calls": [each.name for each in case.calls or ()]}
        for field, wanted in named.items():
            if unknown := sorted(set(wanted).difference(names)):
                raise InputError(
                    f"Question {case.id}, field {field!r}: the agent has no tool {unknown[0]!r}. "
                    f"Use: {', '.join(names)}."
                )


def _stages(asked: Sequence[str] | None, cases: Sequence[Case], agent: Agent) -> list[str]:
    if unknown := sorted(set(asked or ()) - set(metrics.STAGES)):
        raise InputError(f"There is no stage {unknown[0]!r}. Use: {', '.join(metrics.STAGES)}.")
    sources = any(case.relevant for case in cases) and bool(Search.of(agent).tools)
    passages = any(case.passages for case in cases)
    needs = {
        "retrieval": (sources, "'relevant' in the questions, and a search tool"),
        "plan": (
            any(c.tools is not None or c.calls is not None or c.subquestions for c in cases),
            "'tools', 'calls' or 'subquestions' in the questions",
        ),
        "reasoning": (passages or (sources and bool(asked)), "'passages' or 'relevant'"),
        "answer": (True, ""),
    }
    for stage in asked or ():
        if not needs[stage][0]:
            raise InputError(f"The {stage} stage needs {needs[stage][1]}. Add that, or drop it.")
    return [stage for stage, (met, _) in needs.items() if met and stage in (asked or needs)]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ConflictError(f"The run {path.stem} is going on elsewhere. Wait for it.") from None
    try:
        yield
    finally:
        lock.release()


def _none_yet(path: Path) -> dict[str, Row]:
    if path.exists():
        raise ConflictError(f"{path} exists. Add --resume to go on with it, or use another name.")
    return {}


def _kept(path: Path, header: Header, cases: Sequence[Case]) -> dict[str, Row]:
    if not path.exists():
        return {}
    earlier, keys = Run.load(path), {case.key for case in cases}
    for name in ("agent", "stages", "k", "repeat"):
        if getattr(earlier.header, name) != getattr(header, name):
            what = "agent, caller or judge" if name == "agent" else f"value of {name}"
            raise ConflictError(
                f"The run {header.name} began with another {what}. Start a new one."
            )
    # Resuming drops the rows of questions that are gone, so a wrong file would lose them all.
    moved = earlier.header.questions != header.questions
    if moved and any(row.key not in keys for row in earlier.rows):
        raise ConflictError(
            f"The run {header.name} has other questions. Give its own file, or start a new one."
        )
    return {row.key: row for row in earlier.rows if row.key in keys and not row.failed}


def _write(path: Path, header: Header, rows: Sequence[Row]) -> None:
    draft = path.with_name(f".{path.name}.new")
    lines = [
        header.model_dump_json(),
        *(row.model_dump_json(exclude_defaults=True) for row in rows),
    ]
    draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    draft.replace(path)


async def _score_rest(
    scorer: Scorer,
    cases: Sequence[Case],
    rows: dict[str, Row],
    path: Path,
    concurrency: int,
    progress: Callable[[int, int], None] | None,
) -> None:
    waiting, streak = iter([case for case in cases if case.key not in rows]), 0
    tell = progress or (lambda done, total: None)

    async def work() -> None:
        nonlocal streak
        for case in waiting:
            row = rows[case.key] = await scorer.score(case)
            with path.open("a", encoding="utf-8") as file:
                file.write(f"{row.model_dump_json(exclude_defaults=True)}\n")
            tell(len(rows), len(cases))
            if (streak := streak + 1 if row.failed else 0) >= _FAILURES_IN_A_ROW:
                raise RnaError(
                    f"{streak} questions in a row failed. Mend the cause, then go on with: "
                    f"--run {path} --resume"
                )

    tell(len(rows), len(cases))
    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(concurrency):
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
