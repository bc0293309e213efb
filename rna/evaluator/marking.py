"""Marks an answer against known ones, as SQuAD does."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Sequence

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def is_right(answer: str, accepted: Sequence[str]) -> bool:
    """Whether its token F1 with some accepted answer is at least a half."""
    mine = _tokens(answer)
    return any(
        4 * (mine & theirs).total() >= mine.total() + theirs.total() > 0
        for theirs in map(_tokens, accepted)
    )


def _tokens(text: str) -> Counter[str]:
    return Counter(
        re.sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()
    )
