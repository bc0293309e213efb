"""JSON and JSON Lines. An object with a text field is a document; any other is a table's row."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO

from rna.contracts.base import Json
from rna.knowledge.documents import Block, Document, UnreadableError
from rna.knowledge.readers.encodings import clean
from rna.knowledge.readers.markup.markdown import described, paragraphs
from rna.knowledge.readers.tables.rows import row_text

_TEXT_KEYS = ("text", "page_content", "content", "contents", "body")
_ID_KEYS = ("_id", "id")
_ROWS_AT_ONCE = 1000
_MOST_BAD_LINES = 20
_SHORT_WORDS = 5


def read_json(
    stream: IO[str], name: str, limit: int, report: Callable[[str], None]
) -> Iterator[Document]:
    """Either layout, whatever the extension. Lines are streamed, so that file may be any size."""
    lines = ((n, line) for n, line in enumerate(_lines(stream, limit), 1) if clean(line).strip())
    head = list(itertools.islice(lines, 3))
    if _is_a_record_a_line([clean(line).strip() for _, line in head]):
        yield from _documents(_records(itertools.chain(head, lines), report), name)
    else:
        stream.seek(0)
        yield from _whole(stream.read(limit + 1), name, limit)


def _is_a_record_a_line(head: list[str]) -> bool:
    if len(head) < 2 or head[0].endswith(("[", "{")) or head[0].startswith("["):
        return False
    return any(isinstance(_parsed(line), dict) for line in head)


def _lines(stream: IO[str], limit: int) -> Iterator[str]:
    while line := stream.readline(limit + 1):
        if len(line) > limit:
            raise UnreadableError(f"a line is over the limit of {limit >> 20} MB. Split it.")
        yield line


def _parsed(text: str) -> Json:
    """The value, or the error that says why there is none."""
    try:
        return json.loads(text.lstrip("\ufeff").rstrip("\x1a\n "), strict=False)
    except (ValueError, RecursionError) as error:
        return error


def _records(
    lines: Iterable[tuple[int, str]], report: Callable[[str], None]
) -> Iterator[tuple[int, Json]]:
    bad = 0
    for number, line in lines:
        record = _parsed(line)
        if not isinstance(record, Exception):
            yield number, record
        elif (bad := bad + 1) <= _MOST_BAD_LINES:
            report(f"line {number} is not valid JSON ({getattr(record, 'msg', record)}). Mend it.")
    if bad > _MOST_BAD_LINES:
        report(f"{bad - _MOST_BAD_LINES} more lines are not valid JSON.")


def _whole(text: str, name: str, limit: int) -> Iterator[Document]:
    if len(text) > limit:
        raise UnreadableError(f"it is over the limit of {limit >> 20} MB. Write it as JSON Lines.")
    value = _parsed(text) if text.strip() else []
    if isinstance(value, Exception):
        raise UnreadableError(f"it is not valid JSON ({value}). Mend it.")
    if isinstance(value, dict) and len(value) == 1:
        [only] = value.values()
        value = only if isinstance(only, list) and only and _text_key(only[0]) else value
    if isinstance(value, dict) and not _text_key(value):
        owner = _owner(value)
        records = _lift_owned(value)
        if blocks := tuple(_tree(value)):
            yield Document(name, blocks, metadata=owner)
        yield from _documents(enumerate(records, 1), name)
    else:
        yield from _documents(enumerate(value if isinstance(value, list) else [value], 1), name)


def _documents(records: Iterable[tuple[int, Json]], name: str) -> Iterator[Document]:
    """Rows that name different tenants never share a document, and so never a passage."""
    rows: list[Block] = []
    owner: dict[str, Json] = {}
    for number, record in records:
        if key := _text_key(record):
            yield _document(record, key, f"{name}#{number}")
            continue
        if not (named := _owner(record) or _sole_owner(record)):
            yield from _documents(((number, each) for each in _lift_owned(record)), name)
        if rows and (len(rows) == _ROWS_AT_ONCE or named != owner):
            yield Document(name, tuple(rows), metadata=owner)
            rows = []
        owner = named
        if text := row_text(_leaves(record)):
            rows.append(Block(text, None, number))
    if rows:
        yield Document(name, tuple(rows), metadata=owner)


def _owner(record: Json) -> dict[str, Json]:
    if not isinstance(record, dict):
        return {}
    return {"tenant": record["tenant"]} if "tenant" in record else _owner(record.get("metadata"))


def _sole_owner(row: Json) -> dict[str, Json]:
    """The tenant that a field of a row names, as ``{"account": {"tenant": "acme"}}`` does."""
    owners = list(filter(None, map(_owner, row.values()))) if isinstance(row, dict) else []
    return owners[0] if owners and owners.count(owners[0]) == len(owners) else {}


def _lift_owned(value: Json) -> list[dict[str, Json]]:
    """Takes the records that name a tenant out of ``value``, so that no passage is shared."""
    places = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    lifted = []
    for place in places:
        if place != "metadata" and _owner(value[place]):
            lifted.append({"key": place} | value[place] if isinstance(place, str) else value[place])
            value[place] = None
        else:
            lifted += _lift_owned(value[place])
    return lifted


def _text_key(record: Json) -> str | None:
    if not isinstance(record, dict):
        return None
    keys = {key.strip().lower(): key for key, value in record.items() if isinstance(value, str)}
    return next((keys[key] for key in _TEXT_KEYS if key in keys), None)


def _document(record: dict[str, Json], text_key: str, fallback: str) -> Document:
    known = {"title", "metadata", *_ID_KEYS}
    fields = {
        (key.strip().lower() if key.strip().lower() in known else key): value
        for key, value in record.items()
        if key != text_key and value is not None
    }
    id_key = next((key for key in _ID_KEYS if fields.get(key, "") != ""), None)
    source = str(fields.pop(id_key)) if id_key else fallback
    if isinstance(fields.get("metadata"), dict):
        fields = {**fields.pop("metadata"), **fields}
    blocks = paragraphs(clean(record[text_key])) or paragraphs(str(fields.get("title", "")))
    return replace(described(blocks, fields, ""), source=source)


def _tree(value: dict[str, Json]) -> Iterator[Block]:
    """An object's plain fields together, and then a section for each nested one."""
    for key, item in value.items():
        if not isinstance(item, dict | list) and (text := row_text(_leaves(item, key))):
            yield Block(text)
    for key, item in value.items():
        if isinstance(item, list) and item and all(map(_is_short, item)):
            yield Block(row_text(_leaves(item, key)), key)
        elif isinstance(item, list):
            rows = ((n, row_text(_leaves(row))) for n, row in enumerate(item, 1))
            yield from (Block(text, key, n) for n, text in rows if text)
        elif isinstance(item, dict):
            yield from (Block(f"{path}: {text}", key) for path, text in _leaves(item) if text)


def _is_short(value: Json) -> bool:
    return not isinstance(value, dict | list) and len(str(value).split()) < _SHORT_WORDS


def _leaves(value: Json, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value, 1):
            yield from _leaves(item, f"{path}[{index}]")
    elif isinstance(value, list):
        yield path, ", ".join(text for item in value for _, text in _leaves(item))
    elif value is not None and not (isinstance(value, float) and math.isnan(value)):
        yield path, " ".join(value.split()) if isinstance(value, str) else json.dumps(value)
