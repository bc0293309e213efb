"""The local extractive reader: finds the span of a text that answers a question."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rna.contracts.base import Frozen
from rna.contracts.context import Context
from rna.models.local.networks import encoder
from rna.models.local.runtime import encodable, off_loop

DEFAULT_READER = "deepset/roberta-base-squad2"

_WINDOW_TOKENS = 384
_OVERLAP_TOKENS = 96
_QUESTION_TOKENS = 128
_ANSWER_TOKENS = 40
_REMEMBERED = 256

_recent: dict[bytes, dict[str, float]] = {}


class Span(Frozen):
    """``text[start:end]`` is the best answer in a text.

    ``margin`` is by how many logits it beats "no answer": at or below 0 the reader abstains.
    """

    start: int
    end: int
    margin: float


_NOTHING = Span(start=0, end=0, margin=-100)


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
        work = partial(_read_once, self.model, question, tuple(texts))
        spans = await context.call(key, request, partial(off_loop, work), name=self.model)
        return [Span.model_validate(span) for span in spans]


def _read_once(name: str, question: str, texts: tuple[str, ...]) -> list[dict[str, float]]:
    """A repair or a later round reads much the same passages again."""
    keys = [hashlib.sha256(repr((name, question, text)).encode()).digest() for text in texts]
    new = {key: text for key, text in zip(keys, texts, strict=True) if key not in _recent}
    if new:
        _recent.update(zip(new, _read(name, question, list(new.values())), strict=True))
    spans = [_recent[key] for key in keys]
    for key in list(_recent)[:-_REMEMBERED]:
        del _recent[key]
    return spans


def _read(name: str, question: str, texts: Sequence[str]) -> list[dict[str, float]]:
    model = encoder(name, "reader")
    tokenizer, found = model.tokenizer, []
    tokenizer.no_truncation()
    asked = tokenizer.encode(encodable(question), add_special_tokens=False)
    # A long request sets the scene first and asks last.
    ending = (
        question[asked.offsets[-_QUESTION_TOKENS][0] :]
        if len(asked) > _QUESTION_TOKENS
        else question
    )
    tokenizer.enable_truncation(_WINDOW_TOKENS, stride=_OVERLAP_TOKENS, strategy="only_second")
    for text in texts:
        first = tokenizer.encode(encodable(ending), encodable(text))
        spans = (_best_span(each, model.logits(each)) for each in (first, *first.overflowing))
        worded = [span for span in spans if text[span.start : span.end].strip()]
        found.append(max(worded, key=lambda span: span.margin, default=_NOTHING).model_dump())
    return found


def _best_span(window: Any, logits: Any) -> Span:
    import numpy as np

    inside = [index for index, part in enumerate(window.sequence_ids) if part == 1]
    if not inside:
        return _NOTHING
    first, stop = inside[0], inside[-1] + 1
    pairs = logits[first:stop, 0, None] + logits[None, first:stop, 1]
    allowed = np.tril(np.triu(np.ones(pairs.shape, bool)), _ANSWER_TOKENS - 1)
    left, right = divmod(int(np.where(allowed, pairs, -np.inf).argmax()), stop - first)
    return Span(
        start=window.offsets[first + left][0],
        end=window.offsets[first + right][1],
        margin=round(float(pairs[left, right] - logits[0].sum()), 3),
    )
