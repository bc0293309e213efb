"""A small classifier that tells what a sentence does: ask, thank, state a fact, report an action.

It is a linear model over the sentence's embedding and its word pairs.
``benchmarks/replies_classifier.py`` trains it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from rna.contracts.context import Context
from rna.models.local.embedder import DEFAULT_EMBEDDER
from rna.models.local.runtime import off_loop
from rna.models.local.similarity import vector_of

SpeechAct = Literal["nothing", "fact", "action", "request", "unknown", "rewrite"]
"""``request`` repeats what the user said or wants. ``rewrite`` is a user's request to translate,
summarise or reword a text."""

NAME = f"{DEFAULT_EMBEDDER}+speech-acts-1"
WEIGHTS = Path(__file__).with_suffix(".json")
_TOKEN = re.compile(r"[^\W_]+|[?!:]")
_LONGEST = 600


async def classify_speech_acts(
    context: Context, key: str, sentences: Sequence[str]
) -> list[dict[SpeechAct, float]]:
    """The probability of each speech act for each sentence, in one recorded call."""
    if not sentences:
        return []
    texts = [sentence[:_LONGEST] for sentence in sentences]
    perform = partial(off_loop, partial(_probabilities, texts))
    return list(await context.call(key, {"sentences": texts}, perform, name=NAME))


def word_features(sentence: str) -> set[str]:
    """Its words, word pairs and opening. An embedding alone blurs "will do" and "have done"."""
    words = ["0" if word[0].isdigit() else word for word in _TOKEN.findall(sentence.lower())]
    forms = [_form(word) for word in words]
    found = {*words, *forms, "^ " + " ".join(words[:2])}
    for sequence in (words, forms):
        found.update(" ".join(pair) for pair in pairwise(["^", *sequence, "$"]))
    found.update(f"{one} _ {other}" for one, other in zip(forms, forms[2:], strict=False))
    return found


def _form(word: str) -> str:
    endings = (ending for ending in ("ed", "ing", "ly") if word.endswith(ending))
    return f"-{ending}" if len(word) > 4 and (ending := next(endings, "")) else word


@cache
def _weights() -> dict[str, Any]:
    return dict(json.loads(WEIGHTS.read_text(encoding="utf-8")))


def _probabilities(sentences: Sequence[str]) -> list[dict[str, float]]:
    import numpy as np

    weights = _weights()
    dense = np.array(weights["embedding"])
    rows = []
    for sentence in sentences:
        scores = vector_of(sentence) @ dense + weights["bias"]
        for feature in sorted(word_features(sentence)):
            scores += weights["words"].get(feature, 0)
        odds = np.exp(scores - scores.max())
        rows.append(dict(zip(weights["acts"], (odds / odds.sum()).round(3).tolist(), strict=True)))
    return rows
