"""Picks the whole sentences that settle a question which no phrase can answer."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from rna.reasoner.pages import Page, names_the_row
from rna.reasoner.ranking import Place
from rna.text.english.questions import Form, form
from rna.text.english.words import LIST_MARK, coverage, terms
from rna.text.statements import heading

_MOST_WORDS = 60
_MOST_OFFERED = 2
_WORTH_A_TRY = 4.0
"""Logits by which a second excerpt may trail the first."""
_NEARLY_AS_GOOD = 4.0
_ONE = re.compile(r"\b(?:first|second|third|last|next|before|after)\b", re.IGNORECASE)
_LEANS_BACK = re.compile(r"(?:it|they|this|these|that|he|she|however|otherwise)\b", re.IGNORECASE)
_NUMBERED = re.compile(r"\(?\d{1,2}[.)] ")
_BARE = re.compile(r"\W*(?:yes|no)\W*", re.IGNORECASE)
_CARRIES_ON = re.compile(
    r"(?:however|but|except|unless|otherwise|the (?:only )?exceptions?|this does not)\b", re.I
)


@dataclass(frozen=True)
class Excerpt:
    page: Page
    indexes: list[int]
    core: str
    """The statement that it was chosen for."""

    @property
    def text(self) -> str:
        return self.page.wording(self.indexes)


def excerpts(
    question: str, pages: Sequence[Page], worth: Mapping[Place, float], parts: int
) -> Iterator[Excerpt]:
    """The likeliest statement with what belongs with it, and then the likeliest of the rest.

    The answers to a request's ``parts`` share the room of one.
    """
    left, least = dict(worth), max(worth.values(), default=0) - _WORTH_A_TRY
    kind, room = form(question), _MOST_WORDS // parts
    for _ in range(_MOST_OFFERED):
        if max(left.values(), default=-math.inf) < least:
            return
        number, index = max(left, key=left.__getitem__)
        page, on_its_page = pages[number], {at[1]: left[at] for at in left if at[0] == number}
        table = _small_table(question, page, index)
        chosen = table or _with_its_company(page, index, kind, on_its_page, room)
        yield Excerpt(page, chosen, page.said[index].text)
        left = {at: value for at, value in left.items() if at[0] != number or at[1] not in chosen}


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
    if first and not page.is_heading(first - 1):
        first -= 1
    return list(range(first, last + 1))


def _with_its_company(
    page: Page, index: int, kind: Form, worth: Mapping[int, float], room: int
) -> list[int]:
    """Steps are never cut, nor a rule from its exception. Others come if there is room."""
    listed = _whole_list(page, index)
    is_long = len(page.wording(listed).split()) > room
    are_steps = kind == "procedure" and any(_NUMBERED.match(page.said[n].text) for n in listed)
    wants_all = are_steps or kind in ("list", "overview") or page.said[index].text.endswith(":")
    if listed and (wants_all or (kind != "yes_no" and not is_long)):
        return listed
    first = last = index
    while last + 1 < len(page.said) and (
        _CARRIES_ON.match(page.said[last + 1].text)
        or page.said[last].text.endswith(":")
        or (_BARE.fullmatch(page.said[last].text) and _same_paragraph(page, last + 1))
    ):
        last += 1
    if index and _LEANS_BACK.match(page.said[index].text) and _same_paragraph(page, index):
        worth = {**worth, index - 1: worth[index]}
    chosen = list(range(first, last + 1))
    for other in sorted(worth, key=lambda each: -worth[each]):
        adjoins = any(abs(other - each) == 1 for each in chosen)
        stands_alone = not _LEANS_BACK.match(page.said[other].text) or other - 1 in chosen
        its_list = _whole_list(page, other)
        # Some items of an enumeration would pass for all of it. Whole sentences stand alone.
        is_a_rule = its_list == listed and page.said[other].text.endswith(".")
        is_prose = not page.said[other].cells and (is_a_rule or not its_list)
        is_near = worth[other] >= worth[index] - _NEARLY_AS_GOOD * (1 if adjoins else 0.75)
        fits = len(page.wording([other, *chosen]).split()) <= room
        if other not in chosen and stands_alone and is_prose and is_near and fits:
            chosen.append(other)
    return sorted(chosen)


def _small_table(question: str, page: Page, index: int) -> list[int]:
    """All rows of a short table, unless the question names this one.

    The models cannot tell that "2 years" falls under "Less than 5 years", and the asker can.
    """
    if not (cells := page.said[index].cells) or names_the_row(question, cells):
        return []
    runs = groupby(range(len(page.said)), key=lambda each: bool(page.said[each].cells))
    rows = next(run for run in (list(run) for _, run in runs) if index in run)
    return rows if len(page.wording(rows).split()) <= _MOST_WORDS else []


def _list_members(page: Page) -> list[bool]:
    """An item's second sentence is a member too."""
    members: list[bool] = []
    for index, said in enumerate(page.said):
        continued = bool(members) and members[-1] and _same_paragraph(page, index)
        members.append(bool(LIST_MARK.match(said.text)) or continued)
    return members


def _same_paragraph(page: Page, index: int) -> bool:
    gap = page.evidence.text[page.said[index - 1].end : page.said[index].start]
    return gap.count("\n") < 2 and not (page.is_heading(index) or page.is_heading(index - 1))
