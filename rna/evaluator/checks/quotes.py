"""Finds a quote in its evidence."""

from __future__ import annotations

import re

_ALIKE = ("'‘’`", '"“”', "-‐‑–—−")
_PATTERNS = {char: f"[{re.escape(group)}]" for group in _ALIKE for char in group}


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """The offsets of ``quote`` in ``text``.

    Only spacing, case and the style of quotation marks and dashes may differ. A quote may not
    begin or end inside a word or a number: "5 days" is not in "15 days".
    """
    quote = quote.strip()
    if not any(char.isalnum() for char in quote):
        return None
    start = text.find(quote)
    if start >= 0 and _stands_alone(text, start, start + len(quote)):
        return start, start + len(quote)
    for match in re.finditer(_pattern(quote), text, re.IGNORECASE):
        if _stands_alone(text, *match.span()):
            return match.span()
    return None


def _pattern(quote: str) -> str:
    # JSON is written with and without a space after a key, and between two fields.
    pieces = re.split(r'(?<=":)\s*|(?<=,)\s*(?=")', quote)
    return r"\s*".join(
        r"\s+".join(
            "".join(_PATTERNS.get(char) or re.escape(char) for char in word)
            for word in piece.split()
        )
        for piece in pieces
        if piece
    )


def _stands_alone(text: str, start: int, end: int) -> bool:
    return not (_splits(text, start) or _splits(text, end))


def _splits(text: str, at: int) -> bool:
    before, after = text[max(0, at - 2) : at], text[at : at + 2]
    return bool(
        re.fullmatch(
            r".?[A-Za-z0-9]\0[A-Za-z0-9].?|.?[0-9]\0[.,][0-9]|[0-9][.,]\0[0-9].?",
            f"{before}\0{after}",
            re.DOTALL,
        )
    )
