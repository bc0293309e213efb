"""Data goes to stdout and progress to stderr. Text from documents never drives the terminal."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Annotated, TextIO

import typer
from pydantic_core import to_jsonable_python

from rna.foundation.home import home
from rna.foundation.secrets import mask

__all__ = ["JsonFlag", "emit", "home", "one_line", "progress", "say", "table"]

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_stdout: TextIO | None = None
"""Where the running command's data goes."""


@contextmanager
def command_output() -> Iterator[None]:
    global _stdout
    with redirect_stdout(sys.stdout) as _stdout:
        try:
            yield
        finally:
            _stdout = None


def divert_prints() -> None:
    """Until the command ends, send what other code prints to stderr, so that data can be piped."""
    if _stdout is not None:
        sys.stdout = sys.stderr


def write(text: str) -> None:
    print(text, end="", file=_stdout, flush=True)


def _safe(text: str) -> str:
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    encoding = (_stdout or sys.stdout).encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def emit(data: object) -> None:
    """One line of JSON."""
    write(json.dumps(to_jsonable_python(data)) + "\n")


def say(text: str = "", end: str = "\n") -> None:
    write(_safe(text) + end)


def progress(text: str) -> None:
    print(_safe(mask(text)), file=sys.stderr, flush=True)


def one_line(text: str, width: int = 100) -> str:
    text = " ".join(text[: width * 4].split())
    return text if len(text) <= width else text[: width - 1] + "…"


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so that ids can be copied."""
    lines = [list(header)]
    lines += [["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())
