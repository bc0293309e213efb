"""Answers a question of several hops one hop at a time, putting each answer into the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rna.contracts.claims import Claim
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.models.local import Reader
from rna.reasoner.pages import Page
from rna.text.english.hops import hops
from rna.text.english.names import names_in
from rna.text.english.words import coverage, terms
from rna.text.statements import heading

_MOST_HOPS = 3
_PAGES = 2
_LEAST_MARGIN = 0.0
_LONGEST_NAME = 8
_SHARE_OF_NAMES = 0.5
"""The share of a hop's names that a page must have to be read for it."""


@dataclass(frozen=True)
class Chain:
    """Each hop's claim, in order. If there are none, ``lacks`` is where the chain broke."""

    claims: tuple[Claim, ...] = ()
    lacks: str | None = None


def is_direct(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    """Whether the claim's own sentence speaks of everything that its question describes."""
    item = next(item for item in evidence if item.id == claim.citations[0].evidence)
    sentence, passage = (f"{heading(item)} {text}" for text in (claim.text, item.text))
    return all(hop.is_settled_by(sentence, passage) for hop in hops(claim.question or ""))


def led_to(claim: Claim, evidence: Sequence[Evidence]) -> set[str]:
    """The ids of the evidence whose subject the claim's passage names, and its question does not.

    "The museum opened in 1992" may be said of a branch, when it is the parent that was asked about.
    """
    cited = next(item for item in evidence if item.id == claim.citations[0].evidence)
    return {
        item.id
        for item in evidence
        if (name := (item.title or "").partition(" (")[0]) and item.title != cited.title
        if name in cited.text and coverage(name, claim.question or "") < 1
    }


async def follow(
    question: str,
    evidence: Sequence[Evidence],
    reader: Reader,
    context: Context,
    known: tuple[str, ...] = (),
) -> Chain:
    """The first whole chain, trying the innermost description first."""
    lacks = None
    for number, hop in enumerate(hops(question) if len(known) + 1 < _MOST_HOPS else (), 1):
        here = context.child(str(number))
        first = await _read(hop.question, evidence, known, reader, here.child("first"))
        name = first.claims[0].answer or "" if first.claims else ""
        if not _is_a_new_name(name, question):
            continue
        left, named = hop.then(name), (*known, name)
        rest = await _read(left, evidence, named, reader, here.child("next"))
        if not (rest.claims and is_direct(rest.claims[0], evidence)):
            further = await follow(left, evidence, reader, here.child("further"), named)
            rest = further if further.claims or further.lacks else rest
        if rest.claims:
            return Chain((*first.claims, *rest.claims))
        lacks = lacks or rest.lacks or left
    return Chain(lacks=lacks)


async def _read(
    question: str,
    evidence: Sequence[Evidence],
    known: Sequence[str],
    reader: Reader,
    context: Context,
) -> Chain:
    """One hop. It is read only on pages that name what the hop before it found."""
    subject = known[-1] if known and known[-1] in question else ""
    pages = [Page.of(item, question, headed=True) for item in evidence]
    pages = [page for page in pages if page.said and _is_about(page, subject)]
    names = " ".join(names_in(question))
    pages = [page for page in pages if coverage(names, page.text) >= _SHARE_OF_NAMES]

    def fit(page: Page) -> float:
        titled = coverage(page.evidence.title or "", question) * bool(page.evidence.title)
        return coverage(question, page.text) + coverage(names, page.text) + titled / 2

    pages = sorted(pages, key=lambda page: -fit(page))[:_PAGES]
    spans = await reader.read(context, "read", question, [page.text for page in pages])
    found = [
        (span.margin + 4 * fit(page), page, span)
        for page, span in zip(pages, spans, strict=True)
        if span.margin > _LEAST_MARGIN and page.under(span.start, span.end)
        if coverage(page.phrase(span), question) < 1
        and coverage(page.phrase(span), page.text[page.offset :]) == 1
    ]
    if not found:
        return Chain()
    _, page, span = max(found, key=lambda each: each[0])
    claim = page.claim(question, page.under(span.start, span.end), page.phrase(span))
    return Chain((claim,))


def _is_about(page: Page, name: str) -> bool:
    """A page with "University" here and "Miami" there is not about the University of Miami."""
    in_one_piece = f" {' '.join(terms(name))} " in f" {' '.join(terms(page.text))} "
    opening = f"{heading(page.evidence)} {page.said[0].text}"
    return in_one_piece or coverage(name, opening) == 1


def _is_a_new_name(phrase: str, question: str) -> bool:
    is_name = any(char.isupper() for char in phrase) and len(phrase.split()) <= _LONGEST_NAME
    return is_name and bool(terms(phrase)) and coverage(phrase, question) < 1
