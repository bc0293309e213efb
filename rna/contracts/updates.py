"""The progress updates that ``stream`` yields before the `Result`.

None of them holds an answer that has not been verified.
"""

from __future__ import annotations

from typing import Literal

from rna.contracts.base import Frozen
from rna.contracts.claims import FindingKind
from rna.contracts.evidence import Evidence
from rna.contracts.plan import Plan, StepOutcome


class Planned(Frozen):
    """A streamed update: a plan was made.

    Attributes:
        kind: Always ``"plan"``.
        episode_id: The episode that it comes from.
        round: The round of planning, counting from 1.
        plan: The plan.
    """

    kind: Literal["plan"] = "plan"
    episode_id: str
    round: int
    plan: Plan


class Stepped(Frozen):
    """A streamed update: a step has an outcome.

    Attributes:
        kind: Always ``"step"``.
        episode_id: The episode that it comes from.
        outcome: How the step ended.
    """

    kind: Literal["step"] = "step"
    episode_id: str
    outcome: StepOutcome


class Gathered(Frozen):
    """A streamed update: a plan's steps have run, and their results are now evidence.

    Attributes:
        kind: Always ``"evidence"``.
        episode_id: The episode that it comes from.
        evidence: All the evidence so far.
    """

    kind: Literal["evidence"] = "evidence"
    episode_id: str
    evidence: tuple[Evidence, ...]


class Judged(Frozen):
    """A streamed update: the evaluator scored a draft. The draft itself is not included.

    Attributes:
        kind: Always ``"verdict"``.
        episode_id: The episode that it comes from.
        score: The draft's score, from 0 to 1.
        findings: The kinds of fault that were found.
    """

    kind: Literal["verdict"] = "verdict"
    episode_id: str
    score: float
    findings: tuple[FindingKind, ...]


class Said(Frozen):
    """A streamed update: the next piece of a turn's reply, which has been verified.

    Attributes:
        kind: Always ``"sentence"``.
        episode_id: The episode that it comes from.
        text: The piece. Joined together, the pieces are `Result.reply`.
    """

    kind: Literal["sentence"] = "sentence"
    episode_id: str
    text: str


Update = Planned | Stepped | Gathered | Judged | Said
