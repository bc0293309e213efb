"""Picks the whole sentences that settle a question which no phrase can answer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

from rna.reasoner.pages import Page, names_the_row
from rna.reasoner.ranking import Place
from rna.text.english.questions import form
from rna.text.english.words import LIST_MARK, coverage, terms
from rna.text.statements import heading

_MOST_WORDS = 60
_WORTH_GIVING = 0.04
"""The least chance of being the answer at which a sentence is given beside a likelier one."""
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
    question: str, pages: Sequence[Page], chances: Mapping[Place, float], parts: int
) -> list[Excerpt]:
    """The likeliest statement, and those others that may well be the answer and fit beside it.

    There is one excerpt for each page, the likeliest first. The answers to a request's ``parts``
    share the room of one.
    """
    room, chosen = _MOST_WORDS // parts, dict[int, Excerpt]()

    def add(number: int, indexes: Sequence[int], core: int) -> None:
        page = pages[number]
        had = chosen.get(number) or Excerpt(page, [], page.said[core].text)
        wider = {**chosen, number: replace(had, indexes=sorted({*had.indexes, *indexes}))}
        if not chosen or sum(len(each.text.split()) for each in wider.values()) <= room:
            chosen.update(wider)

    in_order = sorted(chances, key=lambda at: -chances[at])
    likely = in_order[:1] + [at for at in in_order[1:] if chances[at] >= _WORTH_GIVING]
    for number, index in likely:
        page = pages[number]
        # After another sentence, an "it" would seem to stand for something in that one.
        before = _antecedent(page, index) if chosen else []
        add(number, [*before, *_needed(question, page, index, room)], index)
    for number, index in in_order[:1]:
        add(number, _antecedent(pages[number], index), index)
        if _lead_in(pages[number], index):
            add(number, _whole_list(pages[number], index), index)
    return list(chosen.values())


def asks_for_the_list(question: str, page: Page, index: int) -> list[int]:
    """The list around statement ``index``, if the question is about the list and not the item."""
    listed = _whole_list(page, index)
    if not listed or not re.match(r"what|which", question, re.IGNORECASE):
        return []
    if not (_enumerates(page, listed) or _fits(page, listed, _MOST_WORDS)):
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


def _needed(question: str, page: Page, index: int, room: int) -> list[int]:
    """Statement ``index``, with whatever it would mislead without.

    Steps are never cut, nor a rule from its exception. Some items of an enumeration would pass for
    all of it, whereas an item that is a whole sentence stands alone.
    """
    if table := _small_table(question, page, index):
        return table
    kind, listed = form(question), _whole_list(page, index)
    leads_in, is_an_item = (
        page.said[index].text.endswith(":"),
        LIST_MARK.match(page.said[index].text),
    )
    if leads_in and is_an_item and kind != "procedure":  # It heads a list within the list.
        after = (each for each in listed if each > index)
        listed = [index, *takewhile(lambda each: not page.said[each].text.endswith(":"), after)]
    fits, enumerates = _fits(page, listed, room), _enumerates(page, listed)
    are_steps = kind == "procedure" and any(_NUMBERED.match(page.said[n].text) for n in listed)
    is_announced = (leads_in or kind == "overview") and (fits or enumerates)
    is_one_of_a_few = is_an_item and enumerates and fits and kind != "yes_no"
    if listed and (are_steps or kind == "list" or is_one_of_a_few or is_announced):
        return sorted({*_lead_in(page, index), *listed})
    last = index
    while last + 1 < len(page.said) and (
        _CARRIES_ON.match(page.said[last + 1].text)
        or page.said[last].text.endswith(":")
        or (_BARE.fullmatch(page.said[last].text) and _same_paragraph(page, last + 1))
    ):
        last += 1
    return [*_lead_in(page, index), *range(index, last + 1)]


def _fits(page: Page, indexes: Sequence[int], room: int) -> bool:
    return len(page.wording(indexes).split()) <= room


def _enumerates(page: Page, listed: Sequence[int]) -> bool:
    """Whether most of a list's items are less than sentences."""
    return 2 * sum(page.said[each].text.endswith(".") for each in listed[1:]) < len(listed[1:])


def _antecedent(page: Page, index: int) -> list[int]:
    leans_back = index and _LEANS_BACK.match(page.said[index].text)
    return [index - 1] if leans_back and _same_paragraph(page, index) else []


def _lead_in(page: Page, index: int) -> list[int]:
    """What leads into the statement's list. "- alcohol" says nothing without "Not covered:"."""
    listed = _whole_list(page, index)
    return listed[:1] if index in listed[1:] and page.said[listed[0]].text.endswith(":") else []


def _small_table(question: str, page: Page, index: int) -> list[int]:
    """All rows of a short table, unless the question names this one.

    The models cannot tell that "2 years" falls under "Less than 5 years", and the asker can.
    """
    if not (cells := page.said[index].cells) or names_the_row(question, cells):
        return []
    runs = groupby(range(len(page.said)), key=lambda each: bool(page.said[each].cells))
    rows = next(run for run in (list(run) for _, run in runs) if index in run)
    return rows if _fits(page, rows, _MOST_WORDS) else []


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
