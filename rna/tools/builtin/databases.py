"""How each database is made to refuse writes and to stop on time.

Every query has a connection of its own, so no setting or lock outlives it.
"""

from __future__ import annotations

import itertools
import math
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rna.errors import CallFailed, import_extra

Parameter = str | int | float | bool | None
Rows = tuple[list[str], Iterable[Sequence[Any]]]

_ONLY_READS = "only a single query that reads is allowed"


def _too_slow(seconds: float) -> CallFailed:
    return CallFailed(f"the query was stopped after {seconds:g} s; ask for less")


def _quoted(name: str) -> str:
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


class Sqlite:
    """Runs queries on a read-only file. An authorizer also blocks ATTACH and VACUUM INTO."""

    dialect = "SQLite"
    _LONGEST_VALUE = 16 * 2**20
    _READS = frozenset(
        (
            sqlite3.SQLITE_SELECT,
            sqlite3.SQLITE_READ,
            sqlite3.SQLITE_FUNCTION,
            sqlite3.SQLITE_RECURSIVE,
        )
    )
    _TABLES = """
        SELECT name FROM sqlite_master
        WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name"""
    _COLUMNS = "SELECT name, type FROM pragma_table_info(?)"

    def __init__(self, path: Path, seconds: float) -> None:
        self._uri, self._seconds = f"{path.as_uri()}?mode=ro", seconds

    def tables(self) -> list[str]:
        found = []
        with self._connection() as connection:
            for (table,) in connection.execute(self._TABLES).fetchall():
                try:
                    columns = connection.execute(self._COLUMNS, [table]).fetchall()
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                        raise
                    continue  # a view of a dropped table, or a table of an absent extension
                listed = ", ".join(f"{_quoted(name)} {kind}".strip() for name, kind in columns)
                found.append(f"{_quoted(table)}({listed})")
        return found

    @contextmanager
    def query(self, text: str, params: Sequence[Parameter], most: int) -> Iterator[Rows]:
        with self._connection() as connection:
            connection.set_authorizer(self._authorise)
            cursor = connection.execute(text, {str(n): each for n, each in enumerate(params, 1)})
            if cursor.description is None:
                raise CallFailed(_ONLY_READS)
            yield [column[0] for column in cursor.description], itertools.islice(cursor, most)

    def _authorise(self, action: int, subject: str | None, *_: str | None) -> int:
        # Opening a virtual table, such as json_each or a full-text index, asks for these two.
        if (action, subject) == (sqlite3.SQLITE_UPDATE, "sqlite_master"):
            return sqlite3.SQLITE_IGNORE
        harmless = (action, subject) == (sqlite3.SQLITE_PRAGMA, "data_version")
        return sqlite3.SQLITE_OK if harmless or action in self._READS else sqlite3.SQLITE_DENY

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        deadline = time.monotonic() + self._seconds
        try:
            with closing(sqlite3.connect(self._uri, self._seconds, uri=True)) as connection:
                connection.text_factory = lambda data: data.decode(errors="replace")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, self._LONGEST_VALUE)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
                yield connection
        except (sqlite3.Error, OverflowError, ValueError) as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_INTERRUPT:
                raise _too_slow(self._seconds) from None
            if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
                raise CallFailed(_ONLY_READS) from None
            if isinstance(error, sqlite3.ProgrammingError) and "binding" in str(error).lower():
                raise CallFailed("write $1, $2 for values, and give each in params") from None
            busy = code == sqlite3.SQLITE_BUSY
            raise CallFailed(str(error), code="transient" if busy else "error") from None


class Postgres:
    """Runs each query in a read-only transaction, through a cursor that accepts only one query."""

    dialect = "PostgreSQL"
    _TABLES = """
        SELECT c.oid::regclass || '(' || string_agg(
            quote_ident(attname) || ' ' || format_type(atttypid, NULL), ', ' ORDER BY attnum) || ')'
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            JOIN pg_attribute ON attrelid = c.oid
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
            AND nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')
            AND attnum > 0 AND NOT attisdropped AND has_column_privilege(c.oid, attnum, 'SELECT')
        GROUP BY c.oid ORDER BY 1"""
    # A query can switch to any role that its own is a member of.
    _PREPARE = """
        SELECT set_config('statement_timeout', %s, true), EXISTS (
            SELECT FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')
                AND (rolsuper OR rolreplication OR rolname = 'pg_signal_backend'))"""

    def __init__(self, url: str, seconds: float) -> None:
        self._psycopg = import_extra("psycopg", "postgres", "SQL over PostgreSQL")
        self._url, self._seconds = url, seconds

    def tables(self) -> list[str]:
        with self._connection() as connection:
            return [row[0] for row in connection.execute(self._TABLES)]

    @contextmanager
    def query(self, text: str, params: Sequence[Parameter], most: int) -> Iterator[Rows]:
        if "\0" in text:  # the driver would send only what comes before it
            raise CallFailed("the query contains a null character")
        with (
            self._connection() as connection,
            self._psycopg.RawServerCursor(connection, "rna") as cursor,
        ):
            # One fetch, so that the time limit covers every row.
            rows = cursor.execute(text, params).fetchmany(most)
            yield [column.name for column in cursor.description or ()], rows

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        psycopg = self._psycopg
        try:
            connection = psycopg.connect(self._url, connect_timeout=10, client_encoding="utf8")
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
            raise CallFailed(f"{cause}. Check the URL.", code="transient", billed=False) from None
        try:
            with closing(connection):  # without a commit
                connection.read_only = True
                milliseconds = str(math.ceil(self._seconds * 1000))
                if connection.execute(self._PREPARE, [milliseconds]).fetchone()[1]:
                    raise CallFailed(
                        "this role is a superuser, or may replicate or stop other sessions, which "
                        "a read-only transaction does not prevent. Use a role that has only SELECT."
                    )
                yield connection
        except psycopg.errors.QueryCanceled:
            raise _too_slow(self._seconds) from None
        except psycopg.errors.ReadOnlySqlTransaction:
            raise CallFailed(_ONLY_READS) from None
        except psycopg.Error as error:
            message = error.diag.message_primary or str(error)
            syntax = isinstance(error, psycopg.errors.SyntaxError)
            raise CallFailed(f"{message} ({_ONLY_READS})" if syntax else message) from None
