"""Splits a reply into sentences and clauses, and remembers the headings that each stands under."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rna.text.english.words import LIST_MARK, sentences

_EMPHASIS = re.compile(r"\*{1,3}(?=\S)|(?<=\S)\*{1,3}|`+|^#{1,6} |^> ")
_JOINT = re.compile(
    r"; | [—–] |—|, (?:and|but|so|yet|however,?|although|though|while|as|(?=which )) ?(?<= )"
    r"|,? (?:because|since|now that|given that) "
    r"| (?:and|but) (?=(?:I|we|you|your|it|there)\b)",
)
_OPENING_REASON = re.compile(
    r"(?:\w{1,15}, )?(?:since|because|now that|given that|although|while|as) ([^,]{1,300}), ",
    re.IGNORECASE,
)
_SUBJECT = re.compile(
    r"(?:I|we|you|your|it|there|they|the|enjoy|remember|note)\b"
    r"|(?:\w+ ){1,3}(?:is|are|was|were|has|have|will|can)\b"
)
_FIELD = re.compile(r"([^:.?!]{1,48}): +(\S.*)")
_FEWEST_WORDS = 3


@dataclass(frozen=True)
class Sentence:
    text: str
    """Without its list mark and emphasis."""
    headings: tuple[int, ...] = ()
    """The positions of the sentences that it is listed under, the nearest first."""
    listed: bool = False
    """True for an item of a list or a row of a table."""
    line: int = 0

    @property
    def field(self) -> tuple[str, str] | None:
        """Its name and value, when it has the form "Price: $105"."""
        found = _FIELD.fullmatch(self.text)
        return (found[1], found[2]) if found and len(found[1].split()) <= 6 else None


def split_reply(text: str) -> list[Sentence]:
    found: list[Sentence] = []
    above: list[tuple[tuple[int, int], int]] = []
    for number, (rank, line, listed) in enumerate(_lines(text)):
        spans = sentences(line)
        if not spans:
            continue
        while above and above[-1][0] >= rank:
            above.pop()
        headings = tuple(position for _, position in reversed(above))
        first = len(found)
        for start, end in spans:
            # What follows an item's first sentence is still about that item.
            own = (first,) if listed and len(found) > first else ()
            found.append(Sentence(line[start:end], own + headings, listed, number))
        above.append((rank, first if listed else len(found) - 1))
    return found


def clauses(sentence: str) -> list[str]:
    """The parts of a sentence that can each claim something, such as a question and its reason."""
    parts = []
    if reason := _OPENING_REASON.match(sentence):
        subject = "You are " if reason[1].startswith(("a ", "an ")) else ""
        parts.append(subject + reason[1])
        sentence = sentence[reason.end() :]
    start = 0
    for joint in _JOINT.finditer(sentence):
        before, after = sentence[start : joint.start()], sentence[joint.end() : joint.end() + 80]
        # Without a subject of its own, what follows "and" ends a list or shares the first verb.
        runs_on = joint[0] == ", and " and not _SUBJECT.match(after)
        if len(before.split()) >= 2 and len(after.split()) >= _FEWEST_WORDS and not runs_on:
            parts.append(before)
            start = joint.end()
    parts.append(sentence[start:])
    if len(parts) == 1:
        return parts
    asks = sentence.endswith("?")
    return [_standing_alone(part, asks) for part in parts]


def _standing_alone(clause: str, asks: bool) -> str:
    """As a sentence of its own. It is a question only when it opens as one."""
    text = re.sub(r"^which ", "it ", clause.strip(" ,"))
    opener = r"(?:would|could|can|shall|should|may|do|does|did|is|are|will|have|what|which|how)\b"
    if asks:
        text = text.rstrip("?") + ("?" if re.search(rf"(?i)(?:^|, ){opener}", text) else "")
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!", ":")) else ".")


def _lines(text: str) -> Iterator[tuple[tuple[int, int], str, bool]]:
    """Each line's rank in the outline, its plain text, and whether it is listed."""
    columns: list[str] = []
    for raw in text.splitlines():
        line = " ".join(raw.split())
        indent = len(raw) - len(raw.lstrip())
        if line.startswith("|"):
            cells = [_EMPHASIS.sub("", cell.strip()) for cell in line.strip("|").split("|")]
            if len(cells) != len(columns):
                columns = cells
                yield (indent, 2), ", ".join(cells) + ":", False
            elif any(cell.strip("-: ") for cell in cells):
                pairs = zip(columns, cells, strict=True)
                yield (indent, 3), ", ".join(f"{name}: {cell}" for name, cell in pairs), True
            continue
        columns = []
        if mark := LIST_MARK.match(line):
            rank = 2 if any(map(str.isdigit, mark[0])) else 3
            yield (indent, rank), _EMPHASIS.sub("", line[mark.end() :]), True
        else:
            yield (indent, 0 if line.startswith("#") else 1), _EMPHASIS.sub("", line), False
