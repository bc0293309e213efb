"""The reasoner's protocol."""

from __future__ import annotations

from typing import Protocol

from rna.contracts.claims import Draft
from rna.contracts.context import Context
from rna.contracts.seams import ReasonRequest


class Reasoner(Protocol):
    """Writes an answer and the claims under it from the evidence alone, or says what is missing."""

    async def reason(self, request: ReasonRequest, context: Context) -> Draft: ...
