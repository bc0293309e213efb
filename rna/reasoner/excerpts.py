"""Picks the whole sentences that settle a question which no phrase can answer."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from rna.contracts.context import Context
from rna.models.local import Reranker, encodable
from rna.reasoner.pages import Page
from rna.text.english.questions import Form, form, subject
from rna.text.english.words import LIST_MARK, coverage, terms
from rna.text.statements import heading

_MOST_RANKED = 24
_LEAST_RELEVANCE = -9.0
_ONE = re.compile(r"\b(?:first|second|third|last|next|before|after)\b", re.IGNORECASE)
_MOST_STATEMENTS = 12
_FOLLOWING: dict[Form, int] = {"procedure": 4, "overview": 5, "list": 0, "yes_no": 0, "fact": 0}
_LEANS_BACK = re.compile(r"(?:it|they|this|these|that|he|she|however|otherwise)\b", re.IGNORECASE)
_BARE = re.compile(r"\W*(?:yes|no)\W*", re.IGNORECASE)
_CARRIES_ON = re.compile(
    r"(?:however|but|except|unless|otherwise|the (?:only )?exceptions?|this does not)\b", re.I
)


async def settling(
    question: str, pages: Sequence[Page], ranker: Reranker, context: Context
) -> tuple[Page, list[int]] | None:
    """The statement that the ranker puts first, and what belongs with it."""
    about = subject(question)
    candidates = [
        (page, index, f"{heading(page.evidence)}: {said.text}".removeprefix(": "))
        for page in pages
        for index, said in enumerate(page.said)
        if not _is_heading(page, index)
    ]
    candidates.sort(key=lambda candidate: -coverage(about, candidate[2]))
    texts = [encodable(text) for _, _, text in candidates[:_MOST_RANKED]]
    if not texts:
        return None
    scores = await context.call(
        "rank",
        {"query": about, "texts": texts},
        partial(asyncio.to_thread, ranker.score, encodable(about), texts),
        name=ranker.name,
    )
    if max(scores) < _LEAST_RELEVANCE:
        return None
    page, index, _ = candidates[scores.index(max(scores))]
    return page, _with_its_company(page, index, form(question))


def asks_for_the_list(question: str, page: Page, index: int) -> list[int]:
    """The list around statement ``index``, if the question is about the list and not the item."""
    listed = _whole_list(page, index)
    if not listed or not re.match(r"what|which", question, re.IGNORECASE):
        return []
    about_all = f"{heading(page.evidence)} {page.said[listed[0]].text}"
    singled_out = set(terms(question)).difference(terms(about_all))
    picks_one = not singled_out.isdisjoint(terms(page.said[index].text)) or _ONE.search(question)
    return [] if picks_one else listed


def announced_list(question: str, pages: Sequence[Page]) -> tuple[Page, list[int]] | None:
    """A list whose heading and lead-in have every word of a "what" question.

    The reader looks for one short phrase, and often finds none in a list.
    """
    for page in pages:
        for index, said in enumerate(page.said):
            if LIST_MARK.match(said.text) and (listed := asks_for_the_list(question, page, index)):
                lead = page.said[listed[0]].text
                about = f"{heading(page.evidence)} {lead if lead.endswith(':') else ''}"
                if terms(question) and coverage(question, about) == 1:
                    return page, listed
    return None


def _whole_list(page: Page, index: int) -> list[int]:
    """The list that statement ``index`` is in or leads into, with its lead-in. Else nothing."""
    in_list = _list_members(page)
    if not in_list[index]:
        index += 1
        if index == len(in_list) or not in_list[index]:
            return []
    first = last = index
    while first and in_list[first - 1]:
        first -= 1
    while last + 1 < len(in_list) and in_list[last + 1]:
        last += 1
    if first and not _is_heading(page, first - 1):
        first -= 1
    return list(range(first, last + 1))


def _with_its_company(page: Page, index: int, kind: Form) -> list[int]:
    listed = _whole_list(page, index)
    if listed and (kind != "yes_no" or page.said[index].text.endswith(":")):
        return listed
    first = last = index
    if index and _LEANS_BACK.match(page.said[index].text) and _same_paragraph(page, index):
        first -= 1
    while _FOLLOWING[kind] and first and index - first < 2 and _same_paragraph(page, first):
        first -= 1
    while last + 1 < len(page.said) and last - first < _MOST_STATEMENTS:
        more = last - index < _FOLLOWING[kind] and not _is_heading(page, last + 1)
        if _BARE.fullmatch(page.said[last].text):
            more = _same_paragraph(page, last + 1)
        if not (more or _CARRIES_ON.match(page.said[last + 1].text)):
            break
        last += 1
    listed = _whole_list(page, last) if _FOLLOWING[kind] else []
    return list(range(first, max([last, *listed]) + 1))


def _list_members(page: Page) -> list[bool]:
    """An item's second sentence is a member too."""
    members: list[bool] = []
    for index, said in enumerate(page.said):
        continued = bool(members) and members[-1] and _same_paragraph(page, index)
        members.append(bool(LIST_MARK.match(said.text)) or continued)
    return members


def _same_paragraph(page: Page, index: int) -> bool:
    gap = page.evidence.text[page.said[index - 1].end : page.said[index].start]
    return gap.count("\n") < 2 and not (_is_heading(page, index) or _is_heading(page, index - 1))


def _is_heading(page: Page, index: int) -> bool:
    return page.said[index].text.startswith("#")
