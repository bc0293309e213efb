"""The SQLite half of an index: every chunk, its full-text index, and the files that were read.

Chroma is written first and holds everything, so this can always be rebuilt from it.
"""

from __future__ import annotations

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rna.contracts.base import Json
from rna.errors import InputError, RnaError
from rna.knowledge.documents import Chunk
from rna.text.unspaced import apart

FORMAT = 2

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS origins (
    origin TEXT PRIMARY KEY, name TEXT NOT NULL, stamp TEXT NOT NULL,
    options TEXT NOT NULL, problems TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS origins_by_name ON origins (name);
CREATE TABLE IF NOT EXISTS chunks (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, content TEXT NOT NULL,
    document TEXT NOT NULL, position INTEGER NOT NULL, origin TEXT NOT NULL, source TEXT NOT NULL,
    title TEXT, section TEXT, text TEXT NOT NULL, timestamp TEXT, metadata TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS chunks_by_origin ON chunks (origin);
CREATE INDEX IF NOT EXISTS chunks_by_source ON chunks (source);
CREATE INDEX IF NOT EXISTS chunks_by_content ON chunks (content);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, section, text, content=chunks, content_rowid=number,
    tokenize='porter unicode61 remove_diacritics 2');
DROP TRIGGER IF EXISTS chunk_added;
DROP TRIGGER IF EXISTS chunk_removed;
CREATE TRIGGER chunk_added AFTER INSERT ON chunks BEGIN
    INSERT INTO words (rowid, title, section, text)
    VALUES (new.number, apart(new.title), apart(new.section), apart(new.text));
END;
CREATE TRIGGER chunk_removed AFTER DELETE ON chunks BEGIN
    INSERT INTO words (words, rowid, title, section, text)
    VALUES ('delete', old.number, apart(old.title), apart(old.section), apart(old.text));
END;
INSERT INTO words (words) VALUES ('delete-all');
INSERT INTO words (rowid, title, section, text)
SELECT number, apart(title), apart(section), apart(text) FROM chunks;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
"""Makes a new catalog, or upgrades one of format 1, which took a line of Chinese for one word."""
_CHUNK = "document, position, origin, source, title, section, text, timestamp, metadata"
_LISTED = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Visit:
    """The state of a file or URL when it was last read in full, and the options used."""

    origin: str
    name: str
    stamp: str
    options: dict[str, Json]
    problems: tuple[str, ...] = ()


class Catalog:
    """Safe across threads and processes: each thread has a connection of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()

    def setting(self, key: str) -> str | None:
        rows = list(self._rows("SELECT value FROM settings WHERE key = ?", key))
        return str(rows[0][0]) if rows else None

    def set(self, key: str, value: str) -> None:
        self._write("INSERT OR REPLACE INTO settings VALUES (?, ?)", [(key, value)])

    def visit(self, origin: str) -> Visit | None:
        rows = list(self._rows("SELECT * FROM origins WHERE origin = ?", origin))
        if not rows:
            return None
        _, name, stamp, options, problems = rows[0]
        return Visit(origin, name, stamp, json.loads(options), tuple(json.loads(problems)))

    def record(self, visits: Iterable[Visit]) -> None:
        self._write(
            "INSERT OR REPLACE INTO origins VALUES (?, ?, ?, ?, ?)",
            [
                (v.origin, v.name, v.stamp, json.dumps(v.options), json.dumps(v.problems))
                for v in visits
            ],
        )

    def forget(self, origin: str) -> None:
        self._write("DELETE FROM origins WHERE origin = ?", [(origin,)])

    def doubt(self, origins: Iterable[str]) -> None:
        """Mark these files to be read again by the next run."""
        self._write("UPDATE origins SET stamp = '' WHERE origin = ?", [(o,) for o in origins])

    def origins(self, prefix: str) -> Iterator[str]:
        within = "origin BETWEEN ?1 AND ?1 || char(1114111)"
        sql = f"SELECT origin FROM origins WHERE {within} "
        sql += f"UNION SELECT origin FROM chunks WHERE {within}"
        return (row[0] for row in self._rows(sql, prefix))

    def origins_named(self, name: str) -> list[str]:
        return [row[0] for row in self._rows("SELECT origin FROM origins WHERE name = ?", name)]

    def add(self, chunks: Iterable[tuple[Chunk, str]]) -> None:
        """Store chunks, each with the digest of what was embedded for it."""
        self._write(
            f"INSERT OR IGNORE INTO chunks (id, content, {_CHUNK}) VALUES ({'?, ' * 10}?)",
            [(chunk.id, content, *_row(chunk)) for chunk, content in chunks],
        )

    def remove(self, ids: Iterable[str]) -> None:
        self._write("DELETE FROM chunks WHERE id = ?", [(id_,) for id_ in ids])

    def ids(self, origin: str | None = None) -> Iterator[str]:
        if origin is None:
            return (row[0] for row in self._rows("SELECT id FROM chunks"))
        return (row[0] for row in self._rows("SELECT id FROM chunks WHERE origin = ?", origin))

    def holders(self, contents: Sequence[str]) -> dict[str, str]:
        """For each digest of embedded text that is known, a chunk that has its vector."""
        sql = f"SELECT content, min(id) FROM chunks WHERE content IN {_LISTED} GROUP BY content"
        return dict(self._rows(sql, json.dumps(contents)))

    def chunks(self, ids: Sequence[str]) -> list[Chunk]:
        sql = f"SELECT {_CHUNK} FROM chunks WHERE id IN {_LISTED}"
        return [_chunk(row) for row in self._rows(sql, json.dumps(ids))]

    def scan(self, source: str | None = None) -> Iterator[Chunk]:
        """Every chunk, or those of one source, each document's in order."""
        which, values = ("", ()) if source is None else ("WHERE source = ?", (source,))
        sql = f"SELECT {_CHUNK} FROM chunks {which} ORDER BY source, document, position"
        return map(_chunk, self._rows(sql, *values))

    def matches(
        self, groups: Sequence[Sequence[str]], limit: int, offset: int
    ) -> list[tuple[Chunk, float]]:
        """Chunks with a phrase from every group, and their BM25 weights, best first."""
        query = " AND ".join(map(_any_of, groups))
        sql = (
            f"SELECT {_CHUNK}, weight FROM chunks JOIN ("
            "SELECT rowid AS hit, -bm25(words) AS weight FROM words WHERE words MATCH ? "
            "ORDER BY weight DESC, hit LIMIT ? OFFSET ?) ON number = hit ORDER BY weight DESC, hit"
        )
        return [(_chunk(row[:-1]), row[-1]) for row in self._rows(sql, query, limit, offset)]

    def weights(self, phrases: Sequence[str], ids: Sequence[str]) -> dict[str, float]:
        """The BM25 weight of each of these chunks that has any of the phrases."""
        sql = (
            "SELECT id, -bm25(words) FROM words CROSS JOIN chunks ON number = words.rowid "
            f"WHERE words MATCH ? AND +id IN {_LISTED}"
        )
        return dict(self._rows(sql, _any_of(phrases), json.dumps(ids))) if phrases else {}

    def count(self, phrase: str | None = None) -> int:
        """How many chunks there are, or how many have a phrase."""
        if phrase is None:
            [(count,)] = self._rows("SELECT count(*) FROM chunks")
        else:
            sql = "SELECT count(*) FROM words WHERE words MATCH ?"
            [(count,)] = self._rows(sql, _any_of([phrase]))
        return int(count)

    def is_empty(self) -> bool:
        return not list(self._rows("SELECT 1 FROM chunks LIMIT 1"))

    def size(self) -> tuple[int, int]:
        """Documents and characters."""
        sql = "SELECT count(DISTINCT document), total(length(text)) FROM chunks"
        [(documents, characters)] = self._rows(sql)
        return documents, int(characters)

    def _rows(self, sql: str, *values: Json) -> Iterator[Json]:
        with self._connection() as connection:
            yield from connection.execute(sql, values)

    def _write(self, sql: str, rows: Sequence[Sequence[Json]]) -> None:
        with self._connection() as connection, connection:
            connection.executemany(sql, rows)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            # The file's identity changes when the index is deleted and built again.
            identity = self.path.stat().st_ino if self.path.exists() else None
            if identity is None or getattr(self._local, "identity", None) != identity:
                self._local.connection = self._open()
                self._local.identity = self.path.stat().st_ino
            yield self._local.connection
        except sqlite3.Error as error:
            raise RnaError(
                f"The text index {self.path} cannot be used ({error}). "
                "If it is damaged, delete that file and index again: the vectors are kept."
            ) from error

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=30)
        [(version,)] = connection.execute("PRAGMA user_version")
        if version > FORMAT:
            raise InputError(
                f"The index at {self.path.parent} has format {version}, and this rna reads "
                f"{FORMAT}. Upgrade rna, or index into another folder."
            )
        connection.create_function("apart", 1, lambda text: text and apart(text))
        if version < FORMAT:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(_SCHEMA)
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection


def _any_of(phrases: Sequence[str]) -> str:
    """Quoted, so that nothing in a user's words is taken as FTS5 syntax."""
    return "(" + " OR ".join('"' + apart(each).replace('"', '""') + '"' for each in phrases) + ")"


def _row(chunk: Chunk) -> tuple[Json, ...]:
    *plain, metadata = vars(chunk).values()
    return (*plain, json.dumps(metadata))


def _chunk(row: Json) -> Chunk:
    *plain, metadata = row
    values: list[Json] = [*plain, json.loads(metadata)]
    return Chunk(*values)
