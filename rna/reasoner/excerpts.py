"""Picks the whole sentences that settle a question which no phrase can answer."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from rna.models.questions import Form, subject
from rna.models.reader import Span
from rna.models.statements import heading
from rna.models.text import LIST_MARK, terms
from rna.reasoner.pages import Page

_LEAST_FIT = 0.4
_MOST_STATEMENTS = 12
_FOLLOWING: dict[Form, int] = {"procedure": 4, "overview": 5, "list": 0, "yes_no": 0, "fact": 0}
_CARRIES_ON = re.compile(
    r"(?:however|but|except|unless|otherwise|the (?:only )?exceptions?|this does not)\b", re.I
)


def settling(
    question: str, form: Form, pages: Sequence[Page], spans: Sequence[Span]
) -> tuple[Page, list[int]] | None:
    """The statement that shares most with the question, and what belongs with it.

    The reader's span breaks ties: it is not trained on such questions, but it looks nearby.
    """
    wanted = list(dict.fromkeys(terms(subject(question))))
    found = [[set(terms(said.text)) for said in page.said] for page in pages]
    every = [has for page in found for has in page]
    weights = {
        term: math.log(2 + len(every) / max(1, sum(term in has for has in every)))
        for term in wanted
    }
    total = sum(weights.values()) or 1
    best: tuple[float, Page, int] | None = None
    for rank, (page, span) in enumerate(zip(pages, spans, strict=True)):
        around = set(terms(heading(page.evidence))).union(*found[rank])
        pointed = page.under(span.start, span.end)
        for index, has in enumerate(found[rank]):
            if _is_heading(page, index):
                continue
            shared = sum(
                weight * (1 if term in has else 0.6 if term in around else 0)
                for term, weight in weights.items()
            )
            nudge = 0.3 / (1 + math.exp(-span.margin / 3)) if index in pointed else 0
            fit = shared / total + nudge - 0.05 * rank
            if fit >= _LEAST_FIT and (best is None or fit > best[0]):
                best = fit, page, index
    return best and (best[1], _with_its_company(best[1], best[2], form))


def whole_list(page: Page, index: int) -> list[int]:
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


def _with_its_company(page: Page, index: int, form: Form) -> list[int]:
    listed = whole_list(page, index)
    if listed and (form != "yes_no" or page.said[index].text.endswith(":")):
        return listed
    first = last = index
    while _FOLLOWING[form] and first and index - first < 2 and _same_paragraph(page, first):
        first -= 1
    while last + 1 < len(page.said) and last - first < _MOST_STATEMENTS:
        more = last - index < _FOLLOWING[form] and not _is_heading(page, last + 1)
        if not (more or _CARRIES_ON.match(page.said[last + 1].text)):
            break
        last += 1
    listed = whole_list(page, last) if _FOLLOWING[form] else []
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
