"""Looks through the evidence that a draft did not cite for a different answer."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rna.contracts.claims import Citation, Claim, Side
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.evaluator.judges.base import Judge, Judgement, same_answer
from rna.evaluator.windows import Windows
from rna.text.english.questions import parts, refers_back
from rna.text.english.words import STOP_WORDS, coverage, terms
from rna.text.markup import visible
from rna.text.quantities import quantities
from rna.text.statements import (
    heading,
    introduction,
    joined,
    statements,
    statements_under,
    with_heading,
)

_MOST_RIVALS = 5
_LEAST_FIT = 0.25
_SLACK = 0.1
_RIVAL_ANSWER = 0.7
_SURE_RIVAL = 0.9
_QUOTE_SLACK = 0.35
_CONTRADICTION = 0.8
_LONGEST_VALUE = 5


@dataclass(frozen=True)
class Position:
    """What a draft holds: a phrase in answer to a question, or with no question a statement."""

    claim: str
    text: str
    citations: tuple[Citation, ...]
    question: str | None = None
    about: str = ""
    """The rest of the request, where the question leans on it."""
    settles: str | None = None
    """The question that a statement was given in answer to."""


def positions(claims: Sequence[Claim], question: str, phrase: str | None) -> list[Position]:
    """``phrase`` is the whole answer, where that is one and no claim gives it as its own."""
    cited = [claim for claim in claims if claim.citations and not claim.calculation]
    # No source gives a sum's result, but one may give another figure for what it starts from.
    operands = [
        Position(claim.id, citation.quote, (citation,))
        for claim in claims
        for citation in claim.citations
        if claim.calculation and terms(re.sub(r"\d", "", citation.quote))
    ]
    if phrase and len(cited) == len(claims) == 1:
        return [Position(cited[0].id, phrase, cited[0].citations, question)]
    whole = question if len(claims) == 1 else None
    return operands + [
        Position(
            claim.id,
            claim.answer,
            claim.citations,
            claim.question,
            _leant_on(claim.question, question),
        )
        if claim.question and claim.answer and claim.answer != claim.text
        else Position(claim.id, claim.text, claim.citations, settles=claim.question or whole)
        for claim in cited
    ]


def _leant_on(part: str, question: str) -> str:
    every = parts(question)
    return " ".join(every[: every.index(part)]) if part in every and refers_back(part) else ""


async def sides(
    position: Position, evidence: Sequence[Evidence], judge: Judge, context: Context
) -> tuple[list[Side], list[Judgement]]:
    """The draft's side first, then each one that disagrees, and the rulings that found them."""
    found = [Side(answer=position.text, citations=position.citations)]
    rivals = await asyncio.to_thread(_on_the_same_matter, position, evidence, judge)
    rulings: list[Judgement] = await context.gather(
        *(_hear(position, rival, judge, context.child(rival.id)) for rival in rivals)
    )
    bar = _RIVAL_ANSWER if position.question else _CONTRADICTION
    contested = judge.reasons or not position.question
    for rival, ruling in zip(rivals, rulings, strict=True):
        if ruling.contradicts >= bar:
            citation = _cite(rival, position, ruling.instead)
            if not await _disputes(position, ruling, rival, citation, judge, context):
                continue
            contested = contested or _is_plain(position, ruling, citation)
            answer = ruling.instead or " ".join(citation.quote.split())
            alike = (n for n, side in enumerate(found) if n and same_answer(side.answer, answer))
            _join(found, next(alike, len(found)), answer, citation)
        elif ruling.supports >= bar:
            _join(found, 0, position.text, _cite(rival, position, position.text))
    return found if contested else found[:1], rulings


async def _disputes(
    position: Position,
    ruling: Judgement,
    rival: Evidence,
    citation: Citation,
    judge: Judge,
    context: Context,
) -> bool:
    """Whether the rival answers the same question, with something that the draft's quote lacks.

    "15 days" is no rival to "3 weeks (15 days)", nor is parental leave to a question on vacation.
    """
    if position.question and _is_quoted_too(ruling.instead or "", position.citations):
        return False
    question = position.question or position.settles
    if judge.reasons or not question:
        return True
    here, said = context.child(rival.id), visible(citation.quote).text
    heard = await judge.addresses(here, "addresses", question, with_heading(rival, said))
    if heard.supports < _RIVAL_ANSWER:
        return False
    if position.question:
        return True
    # A true contradiction holds both ways round.
    (back,) = await judge.follows(here, "back", [(position.text, said)])
    return back.contradicts >= _CONTRADICTION


def _is_quoted_too(answer: str, citations: Sequence[Citation]) -> bool:
    """Whether it is an amount, and the quotes have each of its figures."""
    figures, quoted = quantities(answer), quantities(" ".join(each.quote for each in citations))
    return any(figure.unit for figure in figures) and all(
        any(figure.converts_to(own) or same_answer(figure.text, own.text) for own in quoted)
        for figure in figures
    )


def _is_plain(position: Position, ruling: Judgement, citation: Citation) -> bool:
    """Whether a small model's rival answer is clear enough, by itself, to stop the draft.

    Another amount in the same unit is. Anything else needs the model to be sure, and a rival in
    words must come from a sentence that is as much about the question as the draft's own. A
    long phrase is a description, and another description does not rule it out.
    """
    ours, theirs = quantities(position.text), quantities(ruling.instead or "")
    if any(one.unit and one.unit == other.unit for one in ours for other in theirs):
        return True
    if not ours and len(position.text.split()) > _LONGEST_VALUE:
        return False
    question = position.question or ""
    fit = max(coverage(question, each.quote) for each in position.citations)
    as_near = bool(ours and theirs) or coverage(question, citation.quote) >= fit - _QUOTE_SLACK
    return as_near and ruling.contradicts >= _SURE_RIVAL


def _on_the_same_matter(
    position: Position, evidence: Sequence[Evidence], judge: Judge
) -> list[Evidence]:
    """Every piece is screened by its words. The judge, which is slow, reads the closest few.

    A piece that lacks a name or an id which the question and the cited text share is about
    something else.
    """
    topic = position.question or re.sub(r"\b\d[\d,.]*", "", position.text)
    ids = {citation.evidence for citation in position.citations}
    cited = [item for item in evidence if item.id in ids]
    ours = " ".join(map(_everything, cited))
    named = _names(topic).intersection(terms(ours)) if position.question else set()
    named = named or _row_named(position, cited)
    # A small model finds some answer in any related text, so it sees only what fits as well.
    bar = 0 if judge.reasons else max((_fit(topic, item) for item in cited), default=0)
    least = max(_LEAST_FIT, bar - (_SLACK if position.question else 2 * _SLACK))
    latest = max(cited, key=_order, default=None)
    quoted = [_in_full(citation, cited) for citation in position.citations]
    fits = []
    for item in evidence:
        repeats = all(said in item.text for said in quoted)
        if item.id in ids or repeats or not statements(item.text):
            continue
        if latest and _superseded(item, latest):
            continue
        if not judge.reasons and any(_is_a_sibling_case(item, each, position) for each in cited):
            continue
        text = _everything(item)
        if not named.issubset(terms(text)) or coverage(position.about, text) < 0.5:
            continue
        fit = _fit(topic, item)
        if fit >= least or _has_a_like_figure(position.text, topic, item):
            fits.append((fit, item))
    return [item for _, item in sorted(fits, key=lambda pair: -pair[0])[:_MOST_RIVALS]]


def _is_a_sibling_case(item: Evidence, cited: Evidence, position: Position) -> bool:
    """Whether the question picks the cited section of a document, by a word of its own heading.

    "Paternity leave" is no rival to "Maternity leave", when that is what was asked about. The two
    headings must name two kinds of one thing, which "Travel policy" and "Travel update" do not.
    An answer in sentences can have that word instead, since it then says which case it is about.
    """
    if item.source != cited.source or not (item.section and cited.section):
        return False
    ours = terms(cited.section.rpartition(" > ")[2])
    theirs = terms(item.section.rpartition(" > ")[2])
    said = position.question or f"{position.settles or ''} {position.text}"
    asked = [*terms(said), *(str(figure.value) for figure in quantities(said))]
    parallel = len(ours) > 1 and len(theirs) > 1 and ours[-1] == theirs[-1]
    picked = set(asked).intersection(ours[:-1]).difference(theirs, terms(item.text))
    return parallel and bool(picked)


def _in_full(citation: Citation, cited: Sequence[Evidence]) -> str:
    """The statements that a quote is from. A rival may well have "30 days" about something else."""
    text = next((item.text for item in cited if item.id == citation.evidence), "")
    start, end = citation.start or 0, citation.end or 0
    around = statements_under(citation, text)
    return (
        text[min(start, around[0].start) : max(end, around[-1].end)] if around else citation.quote
    )


def _row_named(position: Position, cited: Sequence[Evidence]) -> set[str]:
    """A row that is given whole is about its first cell. The table's other rows do not deny it."""
    for item in cited:
        for said in statements(item.text):
            if said.cells and said.text == position.text:
                return set(terms(said.cells[0].rpartition(": ")[2]))
    return set()


def _fit(topic: str, item: Evidence) -> float:
    """How much of ``topic`` the piece has, counting more what one statement has together."""
    title = heading(item)
    together = max((coverage(topic, f"{title} {s.text}") for s in statements(item.text)), default=0)
    return (together + coverage(topic, _everything(item))) / 2


def _order(item: Evidence) -> tuple[int, str]:
    return len(item.id), item.id


def _superseded(item: Evidence, cited: Evidence) -> bool:
    """A reading from before a write, or before the same call again, is old and not wrong."""
    again = item.tool == cited.tool and item.metadata == cited.metadata
    return item.source == item.tool and _order(item) < _order(cited) and (cited.written or again)


def _has_a_like_figure(answer: str, topic: str, item: Evidence) -> bool:
    """Another sum of money beside a word of the question may be the same rule in other words."""
    ours = {(figure.unit, figure.value) for figure in quantities(answer) if figure.unit}
    return any(
        figure.unit == unit and figure.value != value
        for unit, value in ours
        for said in statements(item.text)
        if coverage(topic, f"{heading(item)} {said.text}") >= _LEAST_FIT
        for figure in quantities(said.text)
    )


async def _hear(position: Position, rival: Evidence, judge: Judge, context: Context) -> Judgement:
    topic = position.question or position.text
    text = await asyncio.to_thread(lambda: Windows([rival]).premise(topic, judge.window))
    text = introduction(rival, topic, text) + text
    if position.question:
        return await judge.answers(context, "answers", position.question, text, position.text)
    return (await judge.follows(context, "follows", [(text, position.text)]))[0]


def _cite(item: Evidence, position: Position, answer: str | None) -> Citation:
    topic = position.question or position.text
    said = max(
        statements(item.text),
        key=lambda said: 2 * coverage(answer or "", said.text) + coverage(topic, said.text),
    )
    quote = item.text[said.start : said.end]
    return Citation(
        evidence=item.id, quote=quote, source=item.source, start=said.start, end=said.end
    )


def _join(found: list[Side], index: int, answer: str, citation: Citation) -> None:
    if index == len(found):
        found.append(Side(answer=answer, citations=()))
    side = found[index]
    found[index] = Side(answer=side.answer, citations=(*side.citations, citation))


def _everything(item: Evidence) -> str:
    return f"{heading(item)} {joined(statements(item.text))}"


def _names(question: str) -> set[str]:
    marked = re.findall(r"(?<=[\s\"“(-])(?:[A-Z]|\w*\d)\w*", question)
    return set(terms(" ".join(word for word in marked if word.lower() not in STOP_WORDS)))
