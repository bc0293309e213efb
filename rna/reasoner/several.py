"""Decides whether a question about several things must be asked about each one separately."""

from __future__ import annotations

from collections.abc import Sequence

from rna.contracts.claims import Claim
from rna.contracts.evidence import Evidence
from rna.text.english.subjects import Subject, stand_together
from rna.text.statements import heading


def treated_apart(
    subjects: Sequence[Subject], claim: Claim | None, evidence: Sequence[Evidence]
) -> bool:
    """``claim`` is the answer to the question as a whole, if there was one."""
    if claim is None:
        text = "\n\n".join(map(_whole, evidence))
        return all(each.is_in(text) for each in subjects) and not stand_together(subjects, text)
    shown = _shown(claim, evidence)
    if leaves_some_out(subjects, claim, evidence):
        # An answer that names none has a word for them all, as "meals" is for lunch and dinner.
        return any(each.is_in(shown) for each in subjects)
    return claim.answer != claim.text and not stand_together(subjects, shown)


def leaves_some_out(
    subjects: Sequence[Subject], claim: Claim, evidence: Sequence[Evidence]
) -> bool:
    shown = _shown(claim, evidence)
    return not all(each.is_in(shown) for each in subjects)


def evidence_on(subject: Subject, evidence: Sequence[Evidence]) -> Sequence[Evidence]:
    """The evidence that mentions the subject. If none does, all of it, in case of a synonym."""
    return [item for item in evidence if subject.is_in(_whole(item))] or evidence


def _whole(item: Evidence) -> str:
    return f"{heading(item)}\n\n{item.text}"


def _shown(claim: Claim, evidence: Sequence[Evidence]) -> str:
    """What someone who is given this answer sees: its quotes, and where they stand."""
    headings = {item.id: heading(item) for item in evidence}
    cited = (f"{headings.get(each.evidence, '')}\n\n{each.quote}" for each in claim.citations)
    return "\n\n".join([*cited, claim.text])
