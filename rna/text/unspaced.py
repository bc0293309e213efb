"""Scripts that put no spaces between words, such as Chinese, Japanese and Thai.

With no dictionary, each character is indexed as a word, and a query asks for neighbouring pairs.
Korean is treated in the same way, since its words run into their endings.
"""

from __future__ import annotations

from itertools import pairwise

import regex

_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_CHARACTER = regex.compile(rf"[{_SCRIPTS}]")
_RUN = regex.compile(rf"([{_SCRIPTS}]+)|[[\p{{L}}\p{{N}}\p{{M}}]--[{_SCRIPTS}]]+", regex.V1)


def apart(text: str) -> str:
    """``text`` with a space on each side of every character of those scripts."""
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", text)


def search_words(text: str) -> list[str]:
    """The words of ``text``. A run of those scripts gives its characters and their pairs."""
    found: list[str] = []
    for run in _RUN.finditer(text):
        if run[1]:
            letters = [char for char in run[1] if char.isalnum()]
            found += [*letters, *map("".join, pairwise(letters))]
        else:
            found.append(run[0])
    return found
