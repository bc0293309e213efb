"""Reads a source into values: each detail with its name, its place, and the record that owns it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal

from rna.contracts.claims import Citation
from rna.contracts.evidence import Evidence
from rna.evaluator.replies.details import Detail, details
from rna.text.english.words import terms, words
from rna.text.statements import is_json, statements

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\]]|[^\s,:{}\[\]"]+')
_NAMING_KEY = re.compile(r"(?:\b|_)(?:id|number|no|name|title|code|sku)$|[a-z](?:Id|Name)$")
_DEEPEST = 16
_SHORT_FIELD = 40


@dataclass(eq=False)
class Node:
    """A JSON value, a table's row or a cell. A container has ``children``, a scalar ``text``."""

    key: str
    start: int
    end: int
    shape: Literal["object", "list", "scalar"] = "scalar"
    text: str = ""
    children: list[Node] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Value:
    """A detail of a source. ``start`` and ``end`` enclose the words to quote for it."""

    detail: Detail
    source: Evidence
    start: int
    end: int
    label: frozenset[str] = frozenset()
    """The terms of its field's name, or of the sentence that holds it."""
    owners: Mapping[str, str] = field(default_factory=dict)
    """The ids and names of the records around it, by field: ``{"order_id": "w123"}``."""
    trail: tuple[Node, ...] = ()
    """The containers around it, the outermost first, and then its own node. Empty in prose."""
    role: Literal["stated", "count", "argument"] = "stated"
    """A ``count`` is a list's length. An ``argument`` was given to the tool, not returned by it."""

    @property
    def key(self) -> str:
        """The name of its field, or of the list that holds it."""
        return next((node.key for node in self.trail[::-1] if node.key), "")

    @property
    def citation(self) -> Citation:
        source, quote = self.source, self.source.text[self.start : self.end]
        return Citation(
            evidence=source.id, quote=quote, source=source.source, start=self.start, end=self.end
        )


def read_values(source: Evidence) -> list[Value]:
    args = source.metadata.get("args")
    asked = _json_tree(json.dumps(args if isinstance(args, dict) else {}))
    owners = _owners(asked)
    found = [
        replace(value, start=0, end=min(len(source.text), 200), role="argument")
        for value in _walk(source, (asked,), {})
    ]
    if is_json(source.text):
        return [*_walk(source, (_json_tree(source.text),), owners), *found]
    table = Node("rows", 0, len(source.text), "list")
    stated = []
    for said in statements(source.text):
        if said.cells:
            cells = [cell.rpartition(": ") for cell in said.cells]
            row = [Node(name, said.start, said.end, text=text) for name, _, text in cells]
            table.children.append(Node("", said.start, said.end, "object", children=row))
            continue
        label = frozenset(terms(said.text))
        for detail in _with_parts(said.text):
            stated.append(Value(detail, source, said.start, said.end, label, owners))
    if table.children:
        stated += _walk(source, (table,), owners)
    for detail in details(f"{source.title or ''}\n{source.section or ''}"):
        stated.append(Value(detail, source, 0, min(len(source.text), 200)))
    return stated + found


def name_of(text: str) -> str:
    """An id or a name in the form in which it is compared."""
    return " ".join(words(text))


def overlap(name: Iterable[str], label: Iterable[str]) -> int:
    """How many terms they share. A short form counts, as "bag" does for "baggage"."""
    return sum(
        any(
            a == b or (min(len(a), len(b)) > 2 and (a.startswith(b) or b.startswith(a)))
            for b in label
        )
        for a in name
        if not a[0].isdigit()
    )


def spelt_out(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", key).lower()


def _json_tree(text: str) -> Node:
    stack = [Node("", 0, len(text), "list")]
    key: re.Match[str] | None = None
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in ("}", "]"):
            stack.pop().end = token.end()
        elif stack[-1].shape == "object" and key is None:
            key = token
        else:
            node = Node(json.loads(key[0]) if key else "", (key or token).start(), token.end())
            stack[-1].children.append(node)
            key = None
            if token[0] in ("{", "["):
                node.shape = "object" if token[0] == "{" else "list"
                stack.append(node)
            else:
                node.text = json.loads(token[0]) if token[0].startswith('"') else token[0]
    return stack[0].children[0]


def _walk(source: Evidence, trail: tuple[Node, ...], owners: Mapping[str, str]) -> Iterator[Value]:
    node = trail[-1]
    names = [each.key for each in trail if each.key and not details(each.key)][-2:]
    label = frozenset(terms(spelt_out(" ".join(names))))
    for detail in _with_parts(node.key):
        yield Value(detail, source, node.start, node.start + len(node.key) + 2, label, owners)
    if node.shape == "scalar":
        prose = len(node.text) > _SHORT_FIELD
        for text in [said.text for said in statements(node.text)] if prose else [node.text]:
            own = label.union(terms(text))
            word = [] if prose else [Detail("word", name_of(text), text, 0, len(text))]
            for detail in list(_with_parts(text)) or word:
                yield Value(detail, source, node.start, node.end, own, owners, trail)
        return
    if node.shape == "list" or all(child.shape == "object" for child in node.children):
        size = len(node.children)
        count = Detail("number", Decimal(size), str(size), 0, 0)
        end = min(node.end, node.start + 200)
        yield Value(count, source, node.start, end, label, owners, trail, "count")
    if len(trail) < _DEEPEST:
        inner = {**owners, **_owners(node)}
        for child in node.children:
            yield from _walk(source, (*trail, child), inner)


def _owners(node: Node) -> dict[str, str]:
    """The fields that say which record this is."""
    return {
        child.key: name_of(child.text)
        for child in node.children
        if child.key
        and 0 < len(child.text) <= _SHORT_FIELD
        and (_NAMING_KEY.search(child.key) or [d.kind for d in details(child.text)] == ["id"])
    }


def _with_parts(text: str) -> Iterator[Detail]:
    """Its details, and the parts that people use alone: a date's year, an id's last digits."""
    for detail in details(text):
        yield detail
        parts = [detail.unit] if detail.kind == "date" and detail.unit else []
        if detail.kind == "id" or (detail.text.isdigit() and len(detail.text) > 6):
            runs = re.findall(r"[0-9]{3,40}", detail.text)
            parts = [*runs, *(run[-4:] for run in runs[-1:])]
        for part in dict.fromkeys(parts):
            yield Detail("id", part, part, detail.start, detail.end)
