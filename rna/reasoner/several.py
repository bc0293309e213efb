"""Decides whether a question about several things must be asked about each one separately."""

from __future__ import annotations

from collections.abc import Sequence

from rna.contracts.claims import Claim
from rna.contracts.evidence import Evidence
from rna.text.english.subjects import Subject, stand_together
from rna.text.quantities import quantities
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
        # Sentences show what they cover, and the text may have "classes" for "courses".
        left_out = [each for each in subjects if not each.is_in(shown)]
        anywhere = "\n\n".join(map(_whole, evidence[:3]))
        is_unknown = all(each.name.islower() and not each.is_in(anywhere) for each in left_out)
        if claim.answer == claim.text and is_unknown:
            return False
        # An answer that names none has a word for them all, as "meals" is for lunch and dinner.
        return any(each.is_in(shown) for each in subjects)
    # One sentence that has both "forested" and "recovered" is about one thing. Names are not.
    if all(each.name.islower() for each in subjects) and len(quantities(claim.text)) < 2:
        return False
    return claim.answer != claim.text and not stand_together(subjects, shown)


def leaves_some_out(
    subjects: Sequence[Subject], claim: Claim, evidence: Sequence[Evidence]
) -> bool:
    shown = _shown(claim, evidence)
    return not all(each.is_in(shown) for each in subjects)


def evidence_on(subject: Subject, evidence: Sequence[Evidence]) -> Sequence[Evidence]:
    """The evidence that mentions the subject. If none does, all of it, in case of a synonym."""
    return [item for item in evidence if speaks_of(item, subject)] or evidence


def speaks_of(item: Evidence, subject: Subject) -> bool:
    return subject.is_in(_whole(item))


def _whole(item: Evidence) -> str:
    return f"{heading(item)}\n\n{item.text}"


def _shown(claim: Claim, evidence: Sequence[Evidence]) -> str:
    """What someone who is given this answer sees: its quotes, and where they stand."""
    headings = {item.id: heading(item) for item in evidence}
    cited = (f"{headings.get(each.evidence, '')}\n\n{each.quote}" for each in claim.citations)
    return "\n\n".join([*cited, claim.text])
