"""Read-only SQL. The database enforces it: no query is judged by its text."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

import sqlalchemy as sa

from rna.contracts.base import Json
from rna.errors import CallFailed, InputError
from rna.foundation.secrets import Secret, mark_secret
from rna.foundation.values import Unrecordable, dumps, to_json
from rna.tools.builtin.databases import Parameter, Postgres, Sqlite
from rna.tools.builtin.limits import require_positive
from rna.tools.definitions.failures import takes_failed_if
from rna.tools.definitions.functions import FunctionTool, from_function
from rna.tools.registry import ToolOptions

_SCHEMA_CHARACTERS = 6000
_DESCRIPTION = """\
Run one read-only {dialect} query. Write $1, $2 for values and give them in params. Gives \
{{"rows": [{{column: value}}]}}, with "more": true when rows were left out; the most is {rows}. \
Tables:
{tables}"""


@takes_failed_if
def sql(
    url: str | os.PathLike[str] | Secret,
    *,
    max_rows: int = 100,
    max_bytes: int = 2**20,
    seconds: float = 10,
    **options: Unpack[ToolOptions],
) -> FunctionTool:
    """Make the tool ``sql``, which runs read-only queries on SQLite or PostgreSQL.

    A call returns ``{"rows": [...]}``, with ``"more": true`` when rows were left out. Unless you
    give a ``description``, the tables and columns are read now, to describe them to the planner.

    Args:
        url: A SQLite file's path, a database URL, or a `Secret` that holds one.
        max_rows: The most rows that a query returns.
        max_bytes: The most bytes that those rows may take as JSON.
        seconds: How long a query may run.
        **options: Any of `ToolOptions`. ``concurrency`` defaults to 4.

    Raises:
        InputError: If the database is missing or of another kind, its tables cannot be listed, or a
            limit is not positive.

    Example:
        >>> sql(Secret("WAREHOUSE_URL"), name="warehouse", max_rows=50)
    """
    require_positive(max_rows=max_rows, max_bytes=max_bytes, seconds=seconds)
    if not isinstance(url, str | os.PathLike | Secret):
        raise InputError(f"A {type(url).__name__} names no database. Give a path, URL or Secret.")
    database = _open(url.reveal() if isinstance(url, Secret) else os.fspath(url), seconds)

    def sql(query: str, params: list[Parameter] | None = None) -> dict[str, Json]:
        with database.query(query, params or (), int(max_rows) + 1) as (columns, rows):
            return _table(columns, rows, int(max_rows), max_bytes)

    if "description" not in options:
        tables = _tables(database)
        options["description"] = _DESCRIPTION.format(
            dialect=database.dialect, rows=max_rows, tables=tables
        )
    return from_function(sql, {"timeout": seconds + 15, "concurrency": 4, **options})


def _open(text: str, seconds: float) -> Sqlite | Postgres:
    try:
        url = sa.make_url(text) if "://" in text else sa.URL.create("sqlite", database=text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("The database's URL cannot be read. Write sqlite:///FILE.") from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        mark_secret(url.password or "")
        return Postgres(url.set(drivername="postgresql").render_as_string(False), seconds)
    if backend != "sqlite":
        raise InputError(f"sql() can hold only SQLite and PostgreSQL to reading, not {backend}.")
    path = Path(url.database or "").expanduser()
    if not path.is_file():
        raise InputError(f"There is no SQLite database at {path}. Check the path.")
    return Sqlite(path.resolve(), seconds)


def _tables(database: Sqlite | Postgres) -> str:
    try:
        tables = database.tables()
    except CallFailed as error:
        raise InputError(f"The database's tables cannot be listed: {error}") from None
    kept, room = [], _SCHEMA_CHARACTERS
    for table in tables:
        if (room := room - len(table)) >= 0:
            kept.append(table)
    left_out = len(tables) - len(kept)
    return "\n".join([*kept, f"and {left_out} more, in the catalogue"] if left_out else kept)


def _table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], most: int, room: float
) -> dict[str, Json]:
    names: list[str] = []
    for column in columns:  # a join can give one name twice
        while column in names:
            column += "_"
        names.append(column)
    kept: list[Json] = []
    for row in rows:
        record = dict(zip(names, map(_cell, row), strict=True))
        room -= len(dumps(record).encode())
        if len(kept) == most or room < 0:
            return {"rows": kept, "more": True}
        kept.append(record)
    return {"rows": kept}


def _cell(value: object) -> Json:
    try:
        return to_json(value)
    except Unrecordable:  # an infinity, a range, a network address
        return str(value)
