"""The reasoner's protocol."""

from __future__ import annotations

from typing import Protocol

from rna.contracts.claims import Draft
from rna.contracts.context import Context
from rna.contracts.seams import ReasonRequest


class Reasoner(Protocol):
    """The protocol for writing an answer from evidence. Any object with `reason` will do.

    Pass your own as ``Agent(reasoner=...)``. The evaluator checks whatever it writes.
    """

    async def reason(self, request: ReasonRequest, context: Context) -> Draft:
        """Write an answer from the evidence alone, with claims that quote it.

        Args:
            request: The question and the evidence. On a repair, it also has the previous draft and
                its faults.
            context: Make every model or service call through this, so that it is recorded.

        Returns:
            The draft. If the evidence does not settle the question, it has no ``answer``, and
            ``missing`` says what is needed.

        Raises:
            CallFailed: If no draft can be written, as when a model fails.
        """
