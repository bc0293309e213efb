"""The evaluator's protocol."""

from __future__ import annotations

from typing import Protocol

from rna.contracts.claims import StepVerdict, Verdict
from rna.contracts.context import Context
from rna.contracts.seams import EvaluationRequest, StepRequest


class Evaluator(Protocol):
    """Scores a draft's claims, and a step's arguments. Plain code turns the scores into routes."""

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict: ...

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict: ...
