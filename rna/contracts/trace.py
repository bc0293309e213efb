"""The logic trace: a conclusion, the claims under it, and what each of them rests on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self

from rna.contracts.base import Frozen
from rna.contracts.claims import Citation, Claim, Conflict, Finding


class Trace(Frozen):
    """The reasoning behind a result: its conclusion, the claims, and what each rests on.

    ``str(trace)`` gives it as readable text, and ``trace.model_dump_json()`` as JSON.

    Attributes:
        conclusion: The answer, or None if none was given. The claims are then those of the draft
            that fell short.
        status: The result's status.
        confidence: The evaluator's score from 0 to 1, or None if nothing was scored.
        calibrated: Whether ``confidence`` comes from a calibration on labelled data.
        completeness: The share of claims that were scored and lead back to located quotes, directly
            or through their premises. None if there are no claims.
        claims: The claims, with their quotes and scores.
        findings: The faults that the evaluator found.
        conflicts: Disagreements within the evidence.
    """

    conclusion: str | None
    status: str
    confidence: float | None
    calibrated: bool
    completeness: float | None
    claims: tuple[Claim, ...]
    findings: tuple[Finding, ...]
    conflicts: tuple[Conflict, ...]

    @classmethod
    def of(cls, claims: tuple[Claim, ...], **rest: object) -> Self:
        """Build a trace and compute its ``completeness``.

        Args:
            claims: The claims, each after its premises.
            **rest: The trace's other fields.
        """
        grounded: set[str] = set()
        for claim in claims:
            located = all(citation.start is not None for citation in claim.citations)
            rests = bool(claim.citations or claim.premises) and grounded.issuperset(claim.premises)
            if claim.score is not None and located and rests:
                grounded.add(claim.id)
        completeness = len(grounded) / len(claims) if claims else None
        return cls.model_validate({"claims": claims, "completeness": completeness, **rest})

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        facts = [self.status]
        if self.confidence is not None:
            meaning = "calibrated" if self.calibrated else "uncalibrated"
            facts.append(f"confidence {self.confidence:.2f} ({meaning})")
        if self.completeness is not None:
            facts.append(f"trace {self.completeness:.0%} complete")
        yield _flat(self.conclusion or "No answer")
        yield f"  {', '.join(facts)}"
        for claim in self.claims:
            yield f"  {claim.id}  {_flat(claim.text)}"
            yield from (f"      {line}" for line in self._under(claim))
        yield from (f"  {_fault(finding)}" for finding in self.findings if finding.claim is None)
        for conflict in self.conflicts:
            rule = conflict.settled_by
            yield f"  conflict, {f'settled for the first side by {rule}' if rule else 'unsettled'}"
            for side in conflict.sides:
                yield f"      {_flat(side.answer)}"
                yield from (f"        {_quoted(citation)}" for citation in side.citations)

    def _under(self, claim: Claim) -> Iterator[str]:
        if claim.score is None:
            yield "not scored"
        else:
            by = f" ({claim.model})" if claim.model else ""
            yield f"{claim.verdict or 'scored'} {claim.score:.2f}{by}"
        if claim.question and claim.answer and claim.answer != claim.text:
            yield f"{_flat(claim.question)} {_flat(claim.answer)}"
        if claim.premises:
            yield f"follows from {', '.join(claim.premises)}"
        if claim.calculation:
            yield f"calculation {_flat(claim.calculation)}"
        yield from map(_quoted, claim.citations)
        yield from (_fault(finding) for finding in self.findings if finding.claim == claim.id)


def _quoted(citation: Citation) -> str:
    where = "not found" if citation.start is None else f"{citation.start}-{citation.end}"
    source = _flat(f"{citation.evidence} {citation.source or ''}")
    return f'{source} [{where}] "{_flat(citation.quote)}"'


def _fault(finding: Finding) -> str:
    return f"{finding.kind.replace('_', ' ')}: {_flat(finding.message)}"


def _flat(text: str) -> str:
    """On one line, so that a quoted document cannot pass for a line of the trace."""
    return " ".join(text.split())
