"""The local extractive reader: finds the span of a text that answers a question."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from rna.contracts.base import Frozen
from rna.contracts.context import Context
from rna.models.local.networks import encoder
from rna.models.local.runtime import encodable, off_loop

DEFAULT_READER = "deepset/roberta-base-squad2"

_WINDOW_TOKENS = 384
_OVERLAP_TOKENS = 96
_QUESTION_TOKENS = 128
_ANSWER_TOKENS = 40
_REMEMBERED = 64
_NO_SPAN = -100.0


class Span(Frozen):
    """``text[start:end]`` is the best answer in a text.

    ``margin`` is by how many logits it beats "no answer": at or below 0 the reader abstains.
    """

    start: int
    end: int
    margin: float


class Weighed(Frozen):
    """The logit of the best span in each part of a text, and the `Span.margin` of the whole."""

    logits: tuple[float, ...]
    margin: float


_NOTHING = Span(start=0, end=0, margin=_NO_SPAN)


@dataclass(frozen=True)
class Reader:
    """A model trained on SQuAD 2, by hub id or folder. Texts of any length are read in windows."""

    model: str = DEFAULT_READER

    async def read(
        self, context: Context, key: str, question: str, texts: Sequence[str]
    ) -> list[Span]:
        """The best span of each text, in one recorded call."""
        if not texts:
            return []
        request = {"question": question, "texts": list(texts)}
        work = partial(_read, self.model, question, texts)
        spans = await context.call(key, request, partial(off_loop, work), name=self.model)
        return [Span.model_validate(span) for span in spans]

    async def weigh(
        self, context: Context, key: str, question: str, text: str, starts: Sequence[int]
    ) -> Weighed:
        """How much like an answer each part of ``text`` is. The parts begin at ``starts``."""
        request = {"question": question, "text": text, "starts": list(starts)}
        work = partial(_weigh, self.model, question, text, starts)
        row = await context.call(key, request, partial(off_loop, work), name=self.model)
        return Weighed.model_validate(row)


def _read(name: str, question: str, texts: Sequence[str]) -> list[dict[str, float]]:
    found = []
    for text in texts:
        best = max(_candidates(name, question, text), key=lambda each: each.margin, default=None)
        found.append((_in_whole_words(best, text) if best else _NOTHING).model_dump())
    return found


def _in_whole_words(best: _Candidate, text: str) -> Span:
    """A token can be part of a word or a number, as "17" is of "1795"."""
    start, end = best.start, best.end
    while start and text[start - 1 : start + 1].isalnum():
        start -= 1
    while end < len(text) and text[end - 1 : end + 1].isalnum():
        end += 1
    return Span(start=start, end=end, margin=best.margin)


def _weigh(name: str, question: str, text: str, starts: Sequence[int]) -> dict[str, Any]:
    candidates, logits = _candidates(name, question, text), [_NO_SPAN] * len(starts)
    for each in candidates:
        if (part := bisect_right(starts, each.start) - 1) >= 0:
            logits[part] = max(logits[part], each.logit)
    return {"logits": logits, "margin": max((each.margin for each in candidates), default=_NO_SPAN)}


class _Candidate(NamedTuple):
    start: int
    end: int
    logit: float
    margin: float


@lru_cache(maxsize=_REMEMBERED)  # A repair or a later round reads much the same passages again.
def _candidates(name: str, question: str, text: str) -> list[_Candidate]:
    """The best span that starts at each token of the text."""
    model = encoder(name, "reader")
    tokenizer = model.tokenizer
    tokenizer.no_truncation()
    asked = tokenizer.encode(encodable(question), add_special_tokens=False)
    # A long request sets the scene first and asks last.
    ending = (
        question[asked.offsets[-_QUESTION_TOKENS][0] :]
        if len(asked) > _QUESTION_TOKENS
        else question
    )
    tokenizer.enable_truncation(_WINDOW_TOKENS, stride=_OVERLAP_TOKENS, strategy="only_second")
    first = tokenizer.encode(encodable(ending), encodable(text))
    return [
        each
        for window in (first, *first.overflowing)
        for each in _in_window(window, model.logits(window))
        if text[each.start : each.end].strip()
    ]


def _in_window(window: Any, logits: Any) -> Iterator[_Candidate]:
    inside = [index for index, part in enumerate(window.sequence_ids) if part == 1]
    offsets, no_answer = window.offsets, float(logits[0].sum())
    for left in inside:
        right = left + int(logits[left : min(left + _ANSWER_TOKENS, inside[-1] + 1), 1].argmax())
        logit = float(logits[left, 0] + logits[right, 1])
        yield _Candidate(
            offsets[left][0], offsets[right][1], round(logit, 3), round(logit - no_answer, 3)
        )
