"""Lays evidence out as pages for the local reader, and turns the spans it finds into quotes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Self

from rna.contracts.claims import Citation, Claim
from rna.contracts.evidence import Evidence
from rna.models.local import Span
from rna.text.english.names import has_a_near_name, names_another
from rna.text.english.questions import form, over_all
from rna.text.english.words import coverage, terms, words
from rna.text.statements import Statement, heading, introduction, joined, statements

_MOST_PAGES = 4
_RANK_COST = 0.03
_SLACK = 0.25
_MOST_LINKED = 8
_LINK_GAIN = 0.2


@dataclass(frozen=True)
class Page:
    """One piece of evidence. Its statements start at ``offset`` in ``text``, after any heading."""

    evidence: Evidence
    said: tuple[Statement, ...]
    text: str
    offset: int
    link: Citation | None = None
    """What another document says that leads to this one."""

    @classmethod
    def of(cls, evidence: Evidence, question: str, *, headed: bool = False) -> Self:
        """Unless it is ``headed``, it has its heading only if that adds a word of the question."""
        said = tuple(s for s in statements(evidence.text) if _may_answer(s, question, evidence))
        if _picks_no_row(question, evidence):
            said = tuple(each for each in said if not each.cells)
        body = joined(said)
        title = heading(evidence)
        lead = f"{title}:\n" if headed and title else introduction(evidence, question, body)
        return cls(evidence, said, lead + body, len(lead))

    @property
    def starts(self) -> list[int]:
        """Where each statement begins in ``text``."""
        sizes = (len(statement.text) + 1 for statement in self.said)
        return list(accumulate(sizes, initial=self.offset))[:-1]

    def under(self, start: int, end: int) -> list[int]:
        """The indexes of the statements that ``text[start:end]`` touches."""
        return [
            index
            for index, position in enumerate(self.starts)
            if position < end and start < position + len(self.said[index].text)
        ]

    def is_heading(self, index: int) -> bool:
        return self.said[index].text.startswith("#")

    def cite(self, indexes: Sequence[int]) -> Citation:
        quote = self.evidence.text[self.said[indexes[0]].start : self.said[indexes[-1]].end]
        return Citation(evidence=self.evidence.id, quote=quote)

    def wording(self, indexes: Sequence[int]) -> str:
        return joined(self.said[index] for index in indexes)

    def claim(self, question: str, indexes: Sequence[int], phrase: str | None = None) -> Claim:
        """These statements as the answer to ``question``, or as the grounds for ``phrase``."""
        runs = [
            [index for _, index in run]
            for _, run in groupby(enumerate(indexes), key=lambda pair: pair[1] - pair[0])
        ]
        text = "\n".join(map(self.wording, runs))
        citations = (*map(self.cite, runs), *([self.link] if self.link else []))
        return Claim(text=text, citations=citations, question=question, answer=phrase or text)

    def phrase(self, span: Span) -> str:
        return " ".join(self.text[span.start : span.end].split()).strip(",;:*")


def _may_answer(said: Statement, question: str, evidence: Evidence) -> bool:
    """No row is the cheapest, the total or the whole list, unless it says so or is named."""
    if not said.cells:
        return not has_a_near_name(question, said.text, f"{heading(evidence)} {evidence.text}")
    if names_another(question, said.cells):
        return False
    wanted = words(" ".join(over_all(question)))
    return names_the_row(question, said.cells) or set(words(said.text)).issuperset(wanted)


def names_the_row(question: str, cells: Sequence[str]) -> bool:
    return set(words(question)).issuperset(words(cells[0].rpartition(": ")[2]))


def _picks_no_row(question: str, evidence: Evidence) -> bool:
    """Whether it names columns alone, as "When does the lease end?" does of a list of leases."""
    rows = dict.fromkeys(said.cells for said in statements(evidence.text) if said.cells)
    cells = [cell.rpartition(": ") for row in rows for cell in row]
    columns = terms(" ".join([heading(evidence), *(column for column, _, _ in cells)]))
    values = terms(" ".join(value for _, _, value in cells))
    asked = set(terms(question))
    is_open = asked.issubset(columns) and asked.isdisjoint(values)
    return len(rows) > 1 and is_open and form(question) == "fact"


def shortlist(
    evidence: Sequence[Evidence], question: str, topic: str = "", *, headed: bool = False
) -> list[Page]:
    """The few pages worth reading, in the order given: the first, and those that fit as well.

    Reading is the slow part, and a reader shown enough unrelated text finds an answer in it.
    """
    pages = [page for item in evidence if (page := Page.of(item, question, headed=headed)).said]
    pages[:_MOST_LINKED] = [
        _linked(p, pages[:_MOST_LINKED], question) for p in pages[:_MOST_LINKED]
    ]
    fit = []
    for rank, page in enumerate(pages):
        share = coverage(question, page.text)
        if topic:
            share = (2 * share + coverage(topic, f"{heading(page.evidence)} {page.text}")) / 3
        fit.append(share - _RANK_COST * min(rank, 5))
    best = sorted(range(len(pages)), key=lambda index: -fit[index])
    near = [index for index in best if fit[index] >= fit[best[0]] - _SLACK]
    chosen = list(dict.fromkeys([0, *near]))[:_MOST_PAGES] if pages else []
    return [pages[index] for index in sorted(chosen)]


def _linked(page: Page, others: Sequence[Page], question: str) -> Page:
    """``page``, led by another document's mention of it where the question needs both.

    "Where was the director of Vertigo born?" is on Hitchcock's page, once he is known to be meant.
    """
    name = (page.evidence.title or "").partition(" (")[0]
    best, most = page, coverage(question, page.text) + _LINK_GAIN
    for other in others if terms(name) else ():
        if other.evidence.title == page.evidence.title:
            continue
        for index, said in enumerate(other.said):
            if name in said.text:
                lead = f"{introduction(other.evidence, question, said.text)}{said.text}\n"
                if (share := coverage(question, lead + page.text)) >= most:
                    text, offset = lead + page.text, len(lead) + page.offset
                    best = Page(page.evidence, page.said, text, offset, other.cite([index]))
                    most = share
    return best
