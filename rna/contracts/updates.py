"""What ``stream`` yields before the `Result`. None of it holds an answer that is not verified."""

from __future__ import annotations

from typing import Literal

from rna.contracts.base import Frozen
from rna.contracts.claims import FindingKind
from rna.contracts.evidence import Evidence
from rna.contracts.plan import Plan, StepOutcome


class Planned(Frozen):
    kind: Literal["plan"] = "plan"
    episode_id: str
    round: int
    plan: Plan


class Stepped(Frozen):
    kind: Literal["step"] = "step"
    episode_id: str
    outcome: StepOutcome


class Gathered(Frozen):
    """All the evidence so far, best first."""

    kind: Literal["evidence"] = "evidence"
    episode_id: str
    evidence: tuple[Evidence, ...]


class Judged(Frozen):
    kind: Literal["verdict"] = "verdict"
    episode_id: str
    score: float
    findings: tuple[FindingKind, ...]


class Said(Frozen):
    """The next piece of a turn's reply. It is verified, and the pieces add up to `Result.reply`."""

    kind: Literal["sentence"] = "sentence"
    episode_id: str
    text: str


Update = Planned | Stepped | Gathered | Judged | Said
