"""Finds a quote in its evidence."""

from __future__ import annotations

import re

from rna.text.markup import visible

_ALIKE = ("'‘’`", '"“”', "-‐‑–—−")
_PATTERNS = {char: f"[{re.escape(group)}]" for group in _ALIKE for char in group}
# The last form is the note that rna puts where it cut a passage to fit a prompt.
_OMISSION = re.compile(r"\[(?:\.\.\.|…)\]|\.\.\.|…|\[cut: [\d,]{1,20} more characters\]")


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """The offsets of ``quote`` in ``text``.

    Only spacing, case, markup and the style of quotation marks and dashes may differ. A quote may
    not begin or end inside a word or a number: "5 days" is not in "15 days".
    """
    if span := _locate(quote, text):
        return span
    shown = visible(text)
    span = _locate(visible(quote).text, shown.text)
    return span and shown.in_source(*span)


def _locate(quote: str, text: str) -> tuple[int, int] | None:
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


def parts_of(quote: str, text: str) -> list[str]:
    """A quote that a model shortened with an ellipsis, as the parts that it kept.

    Each part must be in ``text``, after the one before it. Otherwise the quote is returned whole,
    and fails its check.
    """
    parts = [part.strip() for part in _OMISSION.split(quote) if any(map(str.isalnum, part))]
    if not parts or parts == [quote.strip()] or locate(quote, text):
        return [quote]
    for part in parts:
        if (span := locate(part, text)) is None:
            return [quote]
        text = text[span[1] :]
    return parts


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
