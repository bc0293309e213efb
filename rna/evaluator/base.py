"""The evaluator's protocol."""

from __future__ import annotations

from typing import Protocol

from rna.contracts.claims import StepVerdict, Verdict
from rna.contracts.context import Context
from rna.contracts.seams import EvaluationRequest, StepRequest


class Evaluator(Protocol):
    """Scores a draft's claims, and a step's arguments. Plain code turns the scores into routes."""

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict:
        """Score a draft. If the check itself fails, say so in the verdict's ``error``.

        Args:
            request: The draft, the question and all of the evidence.
            context: The position in the episode's record, through which any model is called.
        """

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict:
        """Say whether the arguments that a model chose follow from the request and the evidence.

        Args:
            request: The tool, its arguments, and what they may rest on.
            context: The position in the episode's record, through which any model is called.
        """
