"""A stored run: a header line, then a line for each question as it is finished.

It holds ids and numbers, so that erasing an episode leaves no text behind.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from rna.contracts.base import Frozen
from rna.errors import InputError, NotFoundError
from rna.evals import metrics
from rna.evals.intervals import Estimate, fraction, mean, paired, quantile, share
from rna.foundation.home import home

FORMAT = 1
_LISTED_CHANGES = ("correctness", "reasoning", "recall", "tool_recall", "calls", "subquestions")
_NAME = re.compile(r"\w[\w.\-]{0,99}")


class Header(Frozen):
    """``agent`` is a digest of its description and the caller. ``questions`` is the file."""

    format: int = FORMAT
    name: str
    started: datetime
    agent: str
    questions: str | None = None
    total: int = Field(ge=1)
    """How many questions there are. A run that was stopped has fewer rows."""
    stages: tuple[str, ...]
    k: int = Field(ge=1, le=50)
    repeat: int = Field(ge=1, le=100)


class Row(Frozen):
    id: str
    key: str
    """A digest of the case."""
    scores: dict[str, float] = Field(default_factory=dict)
    episode_id: str | None = None
    status: str | None = None
    failed: bool = False
    """Some stage broke. Resuming the run asks this question again."""
    confidence: float | None = None
    """Of the last draft, which ``draft_right`` judges, whether or not it was given."""
    draft_right: bool | None = None
    repeats: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    """The episodes with the passages held fixed: as given, and then reordered."""


class ScoreChange(Frozen):
    id: str
    metric: str
    before: float
    after: float
    better: bool
    episodes: tuple[str | None, str | None]


class Comparison(Frozen):
    """``differences`` are this run minus the baseline, over the questions that both have."""

    baseline: str
    questions: int
    differences: dict[str, Estimate]
    changes: tuple[ScoreChange, ...]


def new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"


def path_of(name: str | os.PathLike[str]) -> Path:
    """A run's file: under ``$RNA_HOME/evals`` for a name, or as given when it ends in .jsonl."""
    if os.fspath(name).endswith(".jsonl"):
        return Path(name)
    if not _NAME.fullmatch(os.fspath(name)):
        raise InputError("A run's name is letters, digits or any of . _ - or a path to a .jsonl.")
    return home() / "evals" / f"{name}.jsonl"


@dataclass(frozen=True)
class Run:
    """The stored scores of one evaluation.

    Attributes:
        header: The run's name and settings, and how many questions it has.
        rows: The scores and the episode's id for each question that was finished.
    """

    header: Header
    rows: tuple[Row, ...]

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> Run:
        """Read a stored run.

        Args:
            name: The run's name, or a path that ends in ``.jsonl``.
        """
        if not (path := path_of(name)).is_file():
            raise NotFoundError(f"There is no run at {path}. List them with: rna eval")
        # What follows the last newline is a line that a crash cut short.
        lines = path.read_bytes().split(b"\n")[:-1]
        try:
            newer = json.loads(lines[0])["format"] > FORMAT
            if not newer:
                rows = {row.id: row for row in map(Row.model_validate_json, lines[1:])}
                return cls(Header.model_validate_json(lines[0]), tuple(rows.values()))
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is not a run of rna eval. Name another.") from error
        raise InputError(f"A newer rna wrote {path}. Upgrade rna-agents.")

    def summary(self) -> dict[str, Estimate]:
        """Each metric that any question has, with its 95% interval."""
        found = {}
        for name in metrics.NAMES:
            if values := [row.scores[name] for row in self.rows if name in row.scores]:
                estimate = share if name in metrics.SHARES else mean if name == "usd" else fraction
                found[name] = quantile(values, 0.95) if name == "p95_seconds" else estimate(values)
        return found

    def against(self, baseline: Run) -> Comparison:
        """Compare this run with another, over the questions that both have.

        Args:
            baseline: The earlier run. Each difference is this run's score minus the baseline's.
        """
        earlier = {row.key: row for row in baseline.rows}
        pairs = [(earlier[row.key], row) for row in self.rows if row.key in earlier]
        if not pairs:
            raise InputError(
                f"The runs {baseline.header.name} and {self.header.name} share no question. "
                "Compare runs of the same file."
            )
        other_k = metrics.STAGES["retrieval"] if baseline.header.k != self.header.k else ()
        differences = {
            "seconds" if name == "p95_seconds" else name: paired(
                ((a.scores.get(name), b.scores.get(name)) for a, b in pairs),
                binary=name in metrics.SHARES,
            )
            for name in metrics.NAMES
            if name not in other_k
        }
        changes = [
            ScoreChange(
                id=b.id,
                metric=name,
                before=a.scores[name],
                after=b.scores[name],
                better=b.scores[name] > a.scores[name],
                episodes=(a.episode_id, b.episode_id),
            )
            for a, b in pairs
            for name in _LISTED_CHANGES
            if name in a.scores.keys() & b.scores.keys() and name in differences
            if a.scores[name] != b.scores[name]
        ]
        return Comparison(
            baseline=baseline.header.name,
            questions=len(pairs),
            differences={name: found for name, found in differences.items() if found.n},
            changes=tuple(sorted(changes, key=lambda change: change.better)),
        )

    def breaches(self, under: Mapping[str, float], over: Mapping[str, float]) -> list[str]:
        """List the gates that the run fails, with a line more if it is unfinished.

        A metric that was not measured fails its gate.

        Args:
            under: For each metric, the value that it must not fall under.
            over: For each metric, the value that it must not go over.
        """
        values = {name: found.value for name, found in self.summary().items()}
        found, total = [], self.header.total
        if (unasked := total - len(self.rows)) > 0:
            found.append(f"{unasked} of {total} questions were never asked; --resume asks them")
        for gates, sign, word in ((under, 1, "under"), (over, -1, "over")):
            for name, limit in gates.items():
                if (value := values.get(name)) is None:
                    found.append(f"{name} was not measured")
                elif sign * value < sign * limit:
                    found.append(f"{name} is {value:.3f}, {word} {limit:g}")
        return found

    def risk_coverage(self) -> list[tuple[float, float, float]]:
        """For each threshold: it, the share of questions answered, and the error among those."""
        labelled = [row for row in self.rows if "correctness" in row.scores]
        scored = [(r.confidence, r.draft_right) for r in labelled if r.confidence is not None]
        points, wrong = {}, 0
        for n, (score, right) in enumerate(sorted(scored, key=lambda pair: -pair[0]), 1):
            wrong += not right
            points[score] = (score, n / len(labelled), wrong / n)
        return list(points.values())
