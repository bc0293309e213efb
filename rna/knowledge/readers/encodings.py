"""Bytes to text, for files, pages and tool responses alike."""

from __future__ import annotations

import io
import re
import unicodedata
from collections.abc import Callable

from rna.errors import InputError
from rna.knowledge.documents import UnreadableError

_WITH_BYTE_ORDER_MARK = ("utf-8-sig", "utf-16", "utf-32")
# These differ from the usual Latin encodings in a few signs, which a short text would get wrong.
_RARE_LATIN = tuple(f"iso8859-{number}" for number in (3, 4, 10, 13, 14, 15, 16))
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ud800-\udfff]"
)
_BREAK = re.compile("\r\n?|[\x0b\x0c\x85\u2028\u2029]")


def is_encoding(name: str) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        return False
    return True


def check_encoding(encoding: str | None) -> None:
    if encoding and not is_encoding(encoding):
        raise InputError(
            f"{encoding!r} is not an encoding. Name one such as utf-8, cp1252 or shift_jis."
        )


def encoding_of(
    data: bytes, given: str | None = None, note: Callable[[str], None] | None = None
) -> str:
    """Return the encoding that was declared or given, or else the one that chardet finds.

    A byte order mark outranks ``given``, which outranks a page's own declaration. ``note`` is told
    when the answer is a guess.
    """
    import chardet

    # chardet takes a log's colour codes, and the end-of-file mark of DOS, for binary data.
    sample = data.replace(b"\x1b[", b" [").rstrip(b"\x1a")
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=_RARE_LATIN,
        max_bytes=len(sample) + 1,
        prefer_superset=not sample.isascii(),
        compat_names=False,
    )
    name = found["encoding"]
    if given and is_encoding(given) and name not in _WITH_BYTE_ORDER_MARK:
        return given
    if name is None:
        raise UnreadableError("it holds binary data, not text. Check its extension.")
    if name == "ascii":
        return "utf-8"  # ``data`` may be only the start of a file.
    if note and not name.startswith("utf") and found["mime_type"] == "text/plain":
        note(
            f"its encoding was guessed to be {name}. If its letters look wrong, save it as UTF-8 "
            "or name its encoding (--encoding)."
        )
    return name


def decode(
    data: bytes,
    given: str | None = None,
    note: Callable[[str], None] | None = None,
    *,
    errors: str = "strict",
) -> str:
    """Return ``data`` as text, in the encoding that `encoding_of` chooses."""
    return data.decode(encoding_of(data, given, note), errors)


def clean(text: str) -> str:
    """``text`` with one spelling for each character, and none that a store or model refuses."""
    if text.isascii() and text.isprintable():
        return text
    text = _INVISIBLE.sub("", _BREAK.sub("\n", text)).replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)
