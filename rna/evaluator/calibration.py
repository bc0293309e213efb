"""Chooses a threshold that bounds the error among answered questions, by Learn-then-Test.

Each threshold on a fixed grid is a hypothesis, "the error above it exceeds the limit", tested
with an exact binomial tail. Going from strict to loose, a rejected hypothesis hands its share of
the failure probability on to the next (the fallback procedure), so the chance that any accepted
threshold breaks the limit is at most ``1 - confidence``.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError

from rna.contracts.base import Component, Frozen, Score
from rna.errors import InputError

FORMAT = 1
LOOSEST = 0.5

_GRID = [round(1 - step / 200, 3) for step in range(1, 101)]
_STARTS = (0.97, 0.9, 0.8)
"""Where testing may begin. One start would fail on any set with few scores above it."""
_MOST_NEEDED = 1_000_000


class Label(Frozen):
    """An episode's score, or None if it had no answer to offer, and whether that was right."""

    score: Score | None
    right: bool = False
    answerable: bool = True


class Calibration(Frozen):
    """A threshold, the promise that it keeps, and the models and prompts that it holds for.

    Make one with ``rna calibrate``, and pass it or its file to `ClaimEvaluator`.

    Attributes:
        format: The version of the file's format.
        threshold: The score from which an answer is given.
        max_error: The most that may be wrong, as a share of the answers that are given.
        confidence: The probability with which that bound holds.
        labels: How many labelled episodes it was made from.
        answered: How many of them reach the threshold.
        wrong: How many of those are wrong.
        yield_before: Right answers over answerable questions, at the loosest threshold.
        yield_after: The same, at this threshold.
        evaluator: A digest of the evaluator that it was made with.
        reasoner: A digest of the reasoner that it was made with.
    """

    format: int = FORMAT
    threshold: Score
    max_error: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    labels: int
    answered: int
    wrong: int
    yield_before: float
    yield_after: float
    evaluator: str = ""
    reasoner: str = ""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, replacing any file there in one step.

        Args:
            path: The file. Its folder is made if need be.

        Raises:
            InputError: If the file cannot be written.
        """
        target = Path(path)
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(self.model_dump_json(indent=2) + "\n")
            draft.replace(target)
        except OSError as error:
            raise InputError(f"Cannot write {target} ({error.strerror}). Name another.") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read one that `save` wrote.

        Args:
            path: The file.

        Raises:
            InputError: If it cannot be read, is not a calibration, or is from a later release.
        """
        again = "Make one with: rna calibrate"
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(f"The calibration {path} is from a newer rna. Upgrade rna.")
            return cls.model_validate(stored)
        except OSError as error:
            raise InputError(f"Cannot read {path} ({error.strerror}). {again}") from error
        except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a calibration. {again}") from error


class TooFewLabels(InputError):
    """No threshold can be certified. ``needed`` is None when more labels would not help."""

    def __init__(self, message: str, needed: int | None) -> None:
        super().__init__(message)
        self.needed = needed


def fingerprint(seam: Component) -> str:
    """A digest of the models, prompts and code version behind a seam's scores."""
    routing = ("thresholds", "calibration")
    settings = {key: value for key, value in seam.settings.items() if key not in routing}
    described = json.dumps([seam.name, seam.version, seam.models, settings], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def require_shares(max_error: float, confidence: float) -> None:
    if not (0 < max_error < 1 and 0 < confidence < 1):
        raise InputError("The error and the confidence are shares: give each between 0 and 1.")


def calibrate(
    labels: Sequence[Label], max_error: float, confidence: float, *, loosest: float = LOOSEST
) -> Calibration:
    """The loosest threshold that is certified. ``labels`` must be a random sample.

    Where only episodes that scored above some level could be labelled, pass that as ``loosest``.
    """
    require_shares(max_error, confidence)
    grid = [t for t in _GRID if t > loosest] + [max(loosest, LOOSEST)]
    counts = [_counts(labels, threshold) for threshold in grid]
    chosen = _certified(grid, counts, max_error, confidence)
    if chosen is None:
        raise _too_few(len(labels), grid, counts, max_error, confidence)
    answerable = sum(label.answerable for label in labels) or 1
    (answered, wrong), (most, most_wrong) = counts[chosen], counts[-1]
    return Calibration(
        threshold=grid[chosen],
        max_error=max_error,
        confidence=confidence,
        labels=len(labels),
        answered=answered,
        wrong=wrong,
        yield_before=round((most - most_wrong) / answerable, 4),
        yield_after=round((answered - wrong) / answerable, 4),
    )


def _counts(labels: Sequence[Label], threshold: float) -> tuple[int, int]:
    answered = [one for one in labels if one.score is not None and one.score >= threshold]
    return len(answered), sum(not one.right for one in answered)


def _certified(
    grid: Sequence[float], counts: Sequence[tuple[int, int]], limit: float, confidence: float
) -> int | None:
    starts = [max(start, grid[-1]) for start in _STARTS]
    chosen, level = None, 0.0
    for index, (threshold, (answered, wrong)) in enumerate(zip(grid, counts, strict=True)):
        level += starts.count(threshold) * (1 - confidence) / len(starts)
        if level and _at_most(wrong, answered, limit) <= level:
            chosen = index
        else:
            level = 0.0
    return chosen


def _at_most(wrong: int, trials: int, rate: float) -> float:
    """The binomial probability of ``wrong`` errors or fewer."""
    if wrong > trials * rate:
        return 1.0  # at least a half, which rejects nothing
    total = 0.0
    for k in range(wrong, -1, -1):
        ways = math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1)
        term = math.exp(ways + k * math.log(rate) + (trials - k) * math.log1p(-rate))
        total += term
        if term <= total * 1e-15:
            break
    return total


def _too_few(
    have: int,
    grid: Sequence[float],
    counts: Sequence[tuple[int, int]],
    limit: float,
    confidence: float,
) -> TooFewLabels:
    goal = f"at most {limit * 100:g}% error with {confidence * 100:g}% confidence"
    if not counts[-1][0]:
        least = math.ceil(math.log(1 - confidence) / math.log1p(-limit))
        message = f"Too few labels: {goal} needs at least {least} answered episodes, and none was."
        return TooFewLabels(message, least)
    needed = have
    while needed < _MOST_NEEDED:
        needed = max(needed + 1, int(needed * 1.02))
        scaled = [(n * needed // have, round(wrong * needed / have)) for n, wrong in counts]
        if _certified(grid, scaled, limit, confidence) is not None:
            return TooFewLabels(
                f"Too few labels: {have} cannot certify {goal}. At the error rate seen, about "
                f"{needed} are needed. Label more, or allow more error.",
                needed,
            )
    best = min(wrong / answered for answered, wrong in counts if answered)
    return TooFewLabels(
        f"No threshold gives {goal} on these {have} labels: the best has {best:.0%} wrong. "
        "Allow more error, or use a stronger reasoner or verifier.",
        None,
    )
