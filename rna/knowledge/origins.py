"""Where documents come from: files, folders, globs and URLs."""

from __future__ import annotations

import contextlib
import fnmatch
import glob
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias
from urllib.parse import urlsplit

from rna.errors import InputError
from rna.knowledge.documents import UnreachableError, UnreadableError
from rna.knowledge.readers.extensions import IMAGES, READABLE
from rna.knowledge.readers.formats import MAX_BYTES

Location: TypeAlias = str | os.PathLike[str]

GIVEN = "document:"
"""What the key of a LangChain document starts with, since no file holds it."""

_FETCH_SECONDS = 60
_NOT_DOCUMENTS = frozenset(("node_modules", "__pycache__", "__MACOSX"))
_MEDIA_TYPES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/markdown": ".md",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/json": ".json",
    "application/x-ndjson": ".jsonl",
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
    "application/vnd.oasis.opendocument.text": ".odt",
    "application/msword": ".doc",
    "application/rtf": ".rtf",
    "application/epub+zip": ".epub",
    "message/rfc822": ".eml",
    **{media_type: suffix for suffix, media_type in IMAGES.items()},
}


@dataclass(frozen=True)
class Opened:
    stream: IO[bytes]
    suffix: str
    modified: datetime | None
    encoding: str | None = None


@dataclass(frozen=True)
class Origin:
    """``key`` identifies a file or URL in an index, and ``name`` is what citations call it."""

    key: str
    name: str
    url: str | None = None

    def stamp(self) -> str:
        """A value that changes when the content may have. Empty when only reading can tell."""
        try:
            status = None if self.url else os.stat(self.key)
        except OSError:
            return ""
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}" if status else ""

    @contextlib.contextmanager
    def open(self, also: Collection[str] = ()) -> Iterator[Opened]:
        """Open the file. ``also`` are further extensions that a URL may be known by."""
        if self.url:
            with tempfile.TemporaryFile() as file:
                yield _fetch(self.url, file, also)
            return
        path = Path(self.key)
        try:
            stream = path.open("rb")
        except OSError as error:
            raise UnreachableError(f"it cannot be opened ({error.strerror}).") from error
        with stream:
            modified = datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
            yield Opened(stream, path.suffix.lower(), modified)


def listed(locations: Iterable[Location | Iterable[Location]]) -> list[str]:
    """Locations given singly or in lists."""
    nested = ([one] if isinstance(one, str | os.PathLike) else one for one in locations)
    try:
        found = [os.fspath(location) for group in nested for location in group]
    except TypeError as error:
        raise InputError(f"A location must be a path or a URL ({error}).") from error
    if not found or not all(found):
        raise InputError("No documents were named. Give a file, a folder, a glob or a URL.")
    return found


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def is_gone(key: str) -> bool:
    if is_url(key) or key.startswith(GIVEN):
        return False
    try:
        os.stat(key)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def scope(location: str) -> str:
    """What the keys of everything under ``location`` start with."""
    if is_url(location):
        return _without_credentials(location)
    path = Path(location).expanduser()
    while glob.has_magic(str(path)) and not path.exists():
        path = path.parent
    return _key(path)


def covers(location: str, key: str) -> bool:
    """Whether ``location`` names ``key``, which lies within its scope and may no longer exist."""
    path = Path(location).expanduser()
    if is_url(location) or path.exists() or not glob.has_magic(location):
        return True
    pattern = os.path.join(glob.escape(scope(location)), os.path.relpath(path, scope(location)))
    deep = "**" in location and fnmatch.fnmatch(key, pattern.replace(f"**{os.sep}", "*"))
    return deep or Path(key).match(pattern)


def find(
    locations: Sequence[str],
    skip: Callable[[str], None] = lambda _: None,
    *,
    also: Collection[str] = (),
    outside: Path | None = None,
) -> Iterator[Origin]:
    """Every readable file, once. ``skip`` is told of the others that a folder or glob holds.

    ``also`` are further extensions to take.
    Hidden files and the folder ``outside`` are passed over, and links to folders not followed.
    """
    here = Path.cwd().resolve()
    kinds = READABLE.union(also)
    # One folder cannot hold a file twice, so walking it needs no memory of what was seen.
    may_repeat = len(locations) > 1 or any(map(glob.has_magic, locations))
    seen: set[str] = set()
    for location in locations:
        for origin, named in _at(location, here, outside):
            if origin.key in seen:
                continue
            if _is_text(origin.key) and (named or os.path.splitext(origin.key)[1].lower() in kinds):
                seen.update([origin.key] if may_repeat else [])
                yield origin
            else:
                skip(origin.name.encode(errors="replace").decode())


def _at(location: str, here: Path, outside: Path | None) -> Iterator[tuple[Origin, bool]]:
    """Each file, and whether ``location`` names it itself."""
    if is_url(location):
        name = _without_credentials(location)
        yield Origin(name, name, location), True
        return
    path = Path(location).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
    if not matches:
        raise InputError(f"There is no file or folder at {location}. Check the path.")
    named = path.is_file()
    for match in matches:
        for key in _files(_key(match), outside):
            yield Origin(key, _name(key, here)), named


def _files(top: str, outside: Path | None) -> Iterator[str]:
    if os.path.isfile(top):
        yield top
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and name not in _NOT_DOCUMENTS and Path(folder, name) != outside
        )
        paths = (os.path.join(folder, n) for n in sorted(files) if not n.startswith((".", "~$")))
        yield from filter(os.path.isfile, paths)


def _key(path: Path) -> str:
    """A link to a file keeps its own name and place, as it does when a folder is walked."""
    return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)


def _name(key: str, here: Path) -> str:
    return (
        key.removeprefix(os.path.join(here, "")).replace(os.sep, "/")
        if here != here.parent
        else key
    )


def _is_text(path: str) -> bool:
    """A name in no known encoding cannot be stored."""
    return path == path.encode(errors="replace").decode()


def _without_credentials(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError(f"A URL is not valid ({error}). Check it.") from error
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()


def _fetch(url: str, file: IO[bytes], also: Collection[str]) -> Opened:
    import httpx

    deadline = time.monotonic() + _FETCH_SECONDS
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=20) as response:
            if response.status_code in (404, 410):
                raise UnreadableError(f"the server answered {response.status_code}. Check the URL.")
            if not response.is_success:
                raise UnreachableError(f"the server answered {response.status_code}. Try later.")
            for block in response.iter_bytes():
                file.write(block)
                if file.tell() > MAX_BYTES:
                    raise UnreadableError(f"it is over the limit of {MAX_BYTES >> 20} MB.")
                if time.monotonic() > deadline:
                    raise UnreachableError(f"it took over {_FETCH_SECONDS} s. Download it first.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error) or type(error).__name__
        raise UnreachableError(f"it cannot be fetched ({cause}). Check the URL.") from error
    file.seek(0)
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    named = PurePosixPath(response.url.path).suffix.lower()
    try:
        modified = parsedate_to_datetime(response.headers["last-modified"]).replace(tzinfo=UTC)
    except (KeyError, ValueError):
        modified = None
    known = named if named in READABLE or named in IMAGES else ""
    suffix = named if named in also else _MEDIA_TYPES.get(media_type, known)
    return Opened(file, suffix, modified, response.charset_encoding)
