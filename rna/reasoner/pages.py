"""Evidence laid out for the reader, and the way back from what it points at to a quote."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rna.contracts.claims import Citation
from rna.contracts.evidence import Evidence
from rna.models.statements import Statement, heading, introduction, joined, statements
from rna.models.text import coverage

_MOST_PAGES = 4
_RANK_COST = 0.03
_SLACK = 0.25


@dataclass(frozen=True)
class Page:
    """One piece of evidence. Its statements start at ``offset`` in ``text``, after any heading."""

    evidence: Evidence
    said: tuple[Statement, ...]
    text: str
    offset: int

    @classmethod
    def of(cls, evidence: Evidence, question: str) -> Self:
        said = statements(evidence.text)
        body = joined(said)
        lead = introduction(evidence, question, body)
        return cls(evidence, said, lead + body, len(lead))

    def under(self, start: int, end: int) -> list[int]:
        """The indexes of the statements that ``text[start:end]`` touches."""
        touched, position = [], self.offset
        for index, statement in enumerate(self.said):
            if position < end and start < position + len(statement.text):
                touched.append(index)
            position += len(statement.text) + 1
        return touched

    def cite(self, indexes: Sequence[int]) -> Citation:
        quote = self.evidence.text[self.said[indexes[0]].start : self.said[indexes[-1]].end]
        return Citation(evidence=self.evidence.id, quote=quote)

    def wording(self, indexes: Sequence[int]) -> str:
        return joined(self.said[index] for index in indexes)


def shortlist(evidence: Sequence[Evidence], question: str, topic: str = "") -> list[Page]:
    """The few pages worth reading, in the order given: the first, and those that fit as well.

    Reading is the slow part, and a reader shown enough unrelated text finds an answer in it.
    """
    readable = [item for item in evidence if statements(item.text)]
    fit = []
    for rank, item in enumerate(readable):
        text = f"{heading(item)} {joined(statements(item.text))}"
        share = coverage(question, text)
        if topic:
            share = (2 * share + coverage(topic, text)) / 3
        fit.append(share - _RANK_COST * min(rank, 5))
    best = sorted(range(len(readable)), key=lambda index: -fit[index])
    near = [index for index in best if fit[index] >= fit[best[0]] - _SLACK]
    chosen = list(dict.fromkeys([0, *near]))[:_MOST_PAGES] if readable else []
    return [Page.of(readable[index], question) for index in sorted(chosen)]
