"""Evidence as short statements that a small model can read, each tied to its place in the text.

Prose gives sentences, without their markup. A table row is given its column names, and JSON becomes
"name: value".
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from rna.contracts.claims import Citation
from rna.contracts.evidence import Evidence
from rna.text.english.words import LIST_MARK, sentences, terms
from rna.text.markup import visible

_LONGEST = 600
_OVERLAP = 120
_RECORD_CHARS = 160
_HEADING_CHARS = 200
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\]]|[^\s,:{}\[\]"]+')
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_LITERALS = {"true": "yes", "false": "no", "null": "unknown"}


@dataclass(frozen=True)
class Statement:
    """``text`` says what the evidence says between ``start`` and ``end``."""

    text: str
    start: int
    end: int
    cells: tuple[str, ...] = ()
    """Of a table's row, each after its column's name."""


@lru_cache(maxsize=128)
def statements(text: str) -> tuple[Statement, ...]:
    """Every part of ``text`` is in some statement, and none is longer than a short paragraph."""
    found = _records(text) if is_json(text) else _prose(text)
    return tuple(part for statement in found for part in _bounded(statement) if part.text)


def statements_under(citation: Citation, text: str) -> list[Statement]:
    """The statements of ``text`` that a located quote touches."""
    start, end = citation.start or 0, citation.end or 0
    return [said for said in statements(text) if said.start < end and start < said.end]


def joined(said: Iterable[Statement]) -> str:
    """Statements as one text. One character parts them, so positions can be counted."""
    pieces: list[str] = []
    for statement in said:
        if pieces:
            runs_on = pieces[-1][-1] in '.!?"”)' and not LIST_MARK.match(statement.text)
            pieces.append(" " if runs_on else "\n")
        pieces.append(statement.text)
    return "".join(pieces)


def heading(evidence: Evidence) -> str:
    """What the evidence is about, which its text often leaves to a title or a tool call."""
    parts = [evidence.title, *(evidence.section or "").split(" > ")]
    if evidence.source == evidence.tool:
        args = evidence.metadata.get("args")
        called = args.items() if isinstance(args, dict) else ()
        parts = [_spelt_out(evidence.tool), *(f"{_spelt_out(k)} {v}" for k, v in called), *parts]
    named = list(dict.fromkeys(filter(None, parts)))
    # The innermost heading says the most. In a page of questions and answers it is the question.
    while len(named) > 2 and len(", ".join(named)) > _HEADING_CHARS:
        del named[1]
    return ", ".join(named)[:_HEADING_CHARS]


def with_heading(evidence: Evidence, text: str) -> str:
    """``text``, after the evidence's heading if it has one."""
    return f"{title}: {text}" if (title := heading(evidence)) else text


def introduction(evidence: Evidence, question: str, text: str) -> str:
    """The heading to put before ``text``, if it has a word of the question that is not there."""
    lacking = set(terms(question)).difference(terms(text))
    title = heading(evidence)
    return "" if lacking.isdisjoint(terms(title)) else f"{title}:\n"


def is_json(text: str) -> bool:
    if text.lstrip()[:1] not in ("{", "["):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _prose(text: str) -> Iterator[Statement]:
    header: list[str] = []
    last, shown = 0, visible(text)
    for start, end in _whole_rows(text):
        if _BLANK_LINE.search(text, last, start):
            header = []
        last = end
        line = " ".join(shown.between(start, end).split())
        cells = [cell.strip() for cell in line.removeprefix("|").removesuffix("|").split("|")]
        row: list[str] = []
        if len(cells) < 2:
            header = []
        elif not header and sum(": " in cell for cell in cells) >= max(len(cells) - 1, 2):
            row = cells  # It names its own columns.
        elif not header:
            header = cells
        elif 0 <= len(cells) - len(header) <= 1:
            names = [""] * (len(cells) - len(header)) + header
            pairs = zip(names, cells, strict=True)
            row = [f"{name}: {cell}" if name else cell for name, cell in pairs if cell]
        yield Statement(f"{'; '.join(row)}." if row else line, start, end, tuple(row))


def _whole_rows(text: str) -> list[tuple[int, int]]:
    """Sentences, except that a table row stays in one piece."""
    spans: list[tuple[int, int]] = []
    for start, end in sentences(text):
        if spans and "|" in text[spans[-1][0] : end] and "\n" not in text[spans[-1][1] : start]:
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _records(text: str) -> Iterator[Statement]:
    """Neighbouring short fields of one object stay together, so a price keeps its product."""
    group: Statement | None = None
    group_owner = -1
    for owner, label, start, token in _fields(text):
        quoted = token[0].startswith('"')
        value = json.loads(token[0]) if quoted else _LITERALS.get(token[0], token[0])
        field = f"{label}: {value}" if label else value
        if group and owner == group_owner and len(group.text) + len(field) < _RECORD_CHARS:
            group = Statement(f"{group.text} {_closed(field)}", group.start, token.end())
            continue
        if group:
            yield group
        group, group_owner = None, owner
        if len(field) < _RECORD_CHARS:
            group = Statement(_closed(field), start, token.end())
        else:
            for left, right in sentences(field):
                yield Statement(" ".join(field[left:right].split()), start, token.end())
    if group:
        yield group


def _fields(text: str) -> Iterator[tuple[int, str, int, re.Match[str]]]:
    """Each scalar: where its container opens, its name, where its key starts, and its token."""
    stack: list[tuple[re.Match[str], str]] = []
    key: re.Match[str] | None = None
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in ("}", "]"):
            stack.pop()
        elif stack and stack[-1][0][0] == "{" and key is None:
            key = token
        else:
            name = _spelt_out(json.loads(key[0])) if key else ""
            if token[0] in ("{", "["):
                stack.append((token, name or (stack[-1][1] if stack else "")))
            else:
                opening, parent = stack[-1]
                repeats = not set(parent.split()).isdisjoint(name.split())
                label = name if repeats else f"{parent} {name}".strip()
                yield opening.start(), label, (key or token).start(), token
            key = None


def _spelt_out(key: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})|_", " ", key).lower()


def _closed(field: str) -> str:
    return field if field.endswith((".", "!", "?")) else f"{field}."


def _bounded(statement: Statement) -> Iterator[Statement]:
    text = statement.text
    if len(text) <= _LONGEST:
        yield statement
        return
    start = 0
    while True:
        end = start + _LONGEST
        if end < len(text) and (space := text.rfind(" ", end - _OVERLAP // 2, end)) > 0:
            end = space
        yield Statement(text[start:end], statement.start, statement.end, statement.cells)
        if end >= len(text):
            return
        start = text.find(" ", end - _OVERLAP, end) + 1 or end - _OVERLAP
