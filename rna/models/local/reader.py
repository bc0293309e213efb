"""The local extractive reader: finds the span of a text that answers a question."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rna.contracts.base import Frozen
from rna.contracts.context import Context
from rna.models.local.runtime import LocalModel, batches, encodable, local_model, off_loop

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
    model = local_model(name, "AutoModelForQuestionAnswering")
    windows = model.tokenizer(
        [_ending(model, encodable(question))] * len(texts),
        [encodable(text) for text in texts],
        truncation="only_second",
        max_length=_WINDOW_TOKENS,
        stride=_OVERLAP_TOKENS,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    best = [_NOTHING] * len(texts)
    for batch in batches([len(ids) for ids in windows["input_ids"]]):
        starts, ends = model.run(partial(_logits, model, windows, batch))
        for row, window in enumerate(batch):
            owner = windows["overflow_to_sample_mapping"][window]
            span = _best_span(windows, window, starts[row], ends[row])
            if span.margin > best[owner].margin and texts[owner][span.start : span.end].strip():
                best[owner] = span
    return [span.model_dump() for span in best]


def _ending(model: LocalModel, question: str) -> str:
    """A long request sets the scene first and asks last."""
    tokens = model.tokenizer(question, add_special_tokens=False, return_offsets_mapping=True)
    offsets = tokens["offset_mapping"]
    return question[offsets[-_QUESTION_TOKENS][0] :] if offsets[_QUESTION_TOKENS:] else question


def _logits(model: LocalModel, windows: Any, batch: list[int], network: Any) -> tuple[Any, Any]:
    ids, mask = model.padded([windows["input_ids"][i] for i in batch])
    inputs = {"input_ids": ids, "attention_mask": mask}
    if "token_type_ids" in windows:
        inputs["token_type_ids"] = model.padded([windows["token_type_ids"][i] for i in batch])[0]
        inputs["token_type_ids"] *= mask
    output = network(**inputs)
    return model.finite(output.start_logits), model.finite(output.end_logits)


def _best_span(windows: Any, window: int, starts: Any, ends: Any) -> Span:
    inside = [i for i, part in enumerate(windows.sequence_ids(window)) if part == 1]
    if not inside:
        return _NOTHING
    first, stop = inside[0], inside[-1] + 1
    pairs = starts[first:stop, None] + ends[None, first:stop]
    allowed = pairs.new_ones(pairs.shape).triu().tril(_ANSWER_TOKENS - 1).bool()
    left, right = divmod(int(pairs.masked_fill(~allowed, float("-inf")).argmax()), stop - first)
    offsets = windows["offset_mapping"][window]
    return Span(
        start=offsets[first + left][0],
        end=offsets[first + right][1],
        margin=round(float(pairs[left, right] - starts[0] - ends[0]), 3),
    )
