"""A claim that is left for the local verifier, and how its ruling becomes a score."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from rna.evaluator.replies.assessment import Assessment
from rna.models.local import Entailment


@dataclass(frozen=True)
class Question:
    """The score is a logistic function of the ruling's log-odds and of ``signals``."""

    premise: str
    claim: str
    assessment: Assessment
    """All of the outcome but its score."""
    weights: tuple[float, ...] = (1.0, 0.0, 0.85)
    """For support, for contradiction, for each signal, and a constant. By default a claim gets
    0.7 when the verifier finds it as likely as not."""
    signals: tuple[float, ...] = ()

    @property
    def pair(self) -> tuple[str, str]:
        return self.premise, self.claim

    def inputs(self, ruling: Entailment) -> tuple[float, ...]:
        return _logit(ruling.supports), _logit(ruling.contradicts), *self.signals, 1

    def settle(self, ruling: Entailment) -> Assessment:
        total = sum(w * x for w, x in zip(self.weights, self.inputs(ruling), strict=True))
        return replace(self.assessment, score=round(1 / (1 + math.exp(-total)), 4))


def _logit(probability: float) -> float:
    bounded = min(max(probability, 0.001), 0.999)
    return math.log(bounded / (1 - bounded))
