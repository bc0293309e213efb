"""Cuts a document where its structure allows, into pieces that fit the embedder."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence

from rna.knowledge.documents import Block, Document, heading, trail

Count = Callable[[str], int]

_SPECIAL_TOKENS = 4
_LONGEST_TOKEN = 24
# Coarsest first. Each match is the space after a piece, and stays with that piece.
_BOUNDARIES = (
    re.compile(
        r"(?<=[.!?])(?<!\b[A-Z]\.)[\"')\]]*\s+(?=[^a-z])|[。！？]|\n(?=\s{0,80}+(?:[-*•|]|\d+[.)]))"
    ),
    re.compile(r"\n"),
    re.compile(r"[;,|]\s+"),
    re.compile(r"\s+"),
)


def chunk(document: Document, count: Count, limit: int) -> list[Block]:
    """Pieces that, with their headings, have at most ``limit`` tokens. None spans two sections.

    Each ends in the space that followed it, so neighbours can be joined again.
    """
    pieces: list[Block] = []
    for (section, _), run in itertools.groupby(
        document.blocks, key=lambda block: (block.section, block.row is None)
    ):
        blocks = list(run)
        last_row = blocks[-1].row
        widest = section if last_row is None else _rows(section, last_row - 1, last_row)
        room = limit - _SPECIAL_TOKENS - count(heading(document.title, widest))
        pieces.extend(_pack(blocks, count, max(room, limit // 2)))
    return pieces


def _pack(blocks: Sequence[Block], count: Count, room: int) -> Iterator[Block]:
    section = blocks[0].section
    # Rows too are parted by a blank line, or the first would be taken for the others' header.
    units = [
        (text, size, block.row)
        for block in blocks
        for text, size in _cut(block.text + "\n\n", count, room)
    ]
    for group in _groups([size for _, size, _ in units], room):
        first, last = units[group.start][2], units[group.stop - 1][2]
        where = section if first is None or last is None else _rows(section, first, last)
        yield Block("".join(text for text, _, _ in units[group]), where)


def _cut(text: str, count: Count, room: int, level: int = 0) -> list[tuple[str, int]]:
    """``text`` whole if it fits, else in even parts that end at the coarsest boundary."""
    # Text too long to fit is not tokenized, which keeps a huge paragraph linear.
    if len(text) <= room * _LONGEST_TOKEN and (size := count(text)) <= room:
        return [(text, size)]
    if level == 0 and (table := _cut_table(text, count, room)):
        return table
    if level == len(_BOUNDARIES):
        step = max(1, min(room, len(text) // 2))
        parts = [text[start : start + step] for start in range(0, len(text), step)]
        return [piece for part in parts for piece in _cut(part, count, room, level)]
    ends = [0, *(match.end() for match in _BOUNDARIES[level].finditer(text)), len(text)]
    parts = [text[start:end] for start, end in itertools.pairwise(ends) if start < end]
    return _join([piece for part in parts for piece in _cut(part, count, room, level + 1)], room)


def _cut_table(text: str, count: Count, room: int) -> list[tuple[str, int]] | None:
    """A table that was written as text, in parts that each repeat its first line."""
    header, *rows = text.strip().split("\n")
    if len(rows) < 2 or not all("|" in line or "\t" in line for line in (header, *rows)):
        return None
    taken = count(header + "\n")
    if taken > room // 2:
        return None
    units = [piece for row in rows for piece in _cut(row + "\n", count, room - taken, 1)]
    return [(f"{header}\n{part}", taken + size) for part, size in _join(units, room - taken)]


def _join(units: Sequence[tuple[str, int]], room: int) -> list[tuple[str, int]]:
    return [
        ("".join(text for text, _ in units[group]), sum(size for _, size in units[group]))
        for group in _groups([size for _, size in units], room)
    ]


def _groups(sizes: Sequence[int], room: int) -> Iterator[slice]:
    """Runs of about equal size, so that no chunk is a leftover sentence."""
    left = sum(sizes)
    start = filled = 0
    for index, size in enumerate(sizes):
        even = left / max(1, math.ceil(left / room))
        if index > start and (filled + size > room or filled + size / 2 > even):
            yield slice(start, index)
            start, left, filled = index, left - filled, 0
        filled += size
    if sizes:
        yield slice(start, len(sizes))


def _rows(section: str | None, first: int, last: int) -> str | None:
    return trail([section, f"row {first}" if first == last else f"rows {first}-{last}"])
