"""Question and example files: JSON Lines, a JSON list, CSV or TSV, as people save them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rna.contracts.base import Json
from rna.errors import InputError, RnaError
from rna.foundation.values import Unrecordable, to_json
from rna.knowledge.documents import UnreadableError
from rna.knowledge.readers.encodings import clean, decode
from rna.knowledge.readers.tables.delimited import delimited_rows

MAX_BYTES = 256 * 1024 * 1024
_HEADER_WITHIN = 20


@dataclass(frozen=True)
class Row:
    """``fields`` has lower-case names. ``where`` names the file and line, for a message."""

    where: str
    number: int
    fields: dict[str, Json]

    @property
    def id(self) -> Json:
        """Its ``id``, or else its position among the rows."""
        given = self.fields.get("id")
        return self.number if given in (None, "") else given

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise InputError(f"{self.where}: {name!r} must be text. Mend that line.")
        return clean(str(value)).strip()


def read_rows(
    path: str | os.PathLike[str], required: Sequence[str], one_of: Sequence[str] = ()
) -> list[Row]:
    """Every row, each with the ``required`` fields, or an error naming the line and the field.

    Where no one field is required, a table's header is told by ``one_of``.
    """
    wanted = ", ".join(required) or " or ".join(one_of)
    text = _text(Path(path))
    is_json = text.lstrip()[:1] in ("{", "[") and Path(path).suffix.lower() not in (".csv", ".tsv")
    rows: list[Row] = []
    for line, found in _json(text, path) if is_json else _table(text, path, required, one_of):
        where = f"{path}, {line}"
        if not isinstance(found, dict):
            raise InputError(f"{where} is not an object. Write one with: {wanted}.")
        fields = {_name(name): value for name, value in found.items()}
        for name in required:
            value = fields.get(name)
            if value is None or (isinstance(value, str) and not clean(value).strip()):
                raise InputError(f"{where} has no {name!r}. Fill it in, or remove the line.")
        rows.append(Row(where, len(rows) + 1, fields))
    if not rows:
        raise InputError(f"{path} has no rows. Write one a line, with: {wanted}.")
    return rows


def _name(cell: str) -> str:
    return clean(cell).strip().lower()


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
        text = re.sub(r"\r\n?", "\n", decode(path.read_bytes()))
        return text.lstrip("\ufeff").rstrip("\x1a")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except (RnaError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _json(text: str, path: object) -> Iterator[tuple[str, Json]]:
    """One value after another, so that a line may be a row, or a row may span lines."""
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    at = counted = 0
    line = 1
    while found := _NEXT.search(text, at):
        line += text.count("\n", counted, counted := found.start())
        try:
            value, at = decoder.raw_decode(text, found.start())
            value = to_json(value)
        except (ValueError, RecursionError, Unrecordable) as error:
            raise InputError(
                f"{path}, line {line} is not valid JSON ({getattr(error, 'msg', error)}). Mend it."
            ) from error
        if isinstance(value, list):
            yield from ((f"item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"line {line}", value


_NEXT = re.compile(r"[^\s,\ufeff]")


def _table(
    text: str, path: object, required: Sequence[str], one_of: Sequence[str]
) -> Iterator[tuple[str, Json]]:
    """The header is the first row that names the required fields; titles may stand above it."""
    header: list[str] | None = None
    try:
        for number, cells in delimited_rows(text):
            names = list(map(_name, cells))
            if (
                header is None
                and set(required) <= set(names)
                and (required or {*one_of} & {*names})
            ):
                header = names
            elif header is None and number > _HEADER_WITHIN:
                break
            elif header is not None and any(names) and names != header:
                if any(names[len(header) :]):
                    raise InputError(
                        f"{path}, row {number} has more cells than the header. "
                        "Put quotes around text that holds the separator."
                    )
                yield f"row {number}", dict(zip(header, map(str.strip, cells), strict=False))
    except UnreadableError as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if header is None and text.strip():
        wanted = ", ".join(required) or " or ".join(one_of)
        raise InputError(
            f"{path} has no header that names: {wanted}. Add one, or write JSON Lines."
        )
