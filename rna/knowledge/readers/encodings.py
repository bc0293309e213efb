"""Bytes to text, whatever encoding and line ends a file was saved with."""

from __future__ import annotations

import codecs
import io
import re
import unicodedata
from typing import IO, TextIO

from rna.errors import InputError
from rna.knowledge.documents import UnreadableError

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE = 1 << 16
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ud800-\udfff]"
)
_BREAK = re.compile("\r\n?|[\x0b\x0c\x85\u2028\u2029]")


def check_encoding(encoding: str | None) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError as error:
        raise InputError(
            f"{encoding!r} is not an encoding. Name one such as utf-8, cp1252 or shift_jis."
        ) from error


def open_text(stream: IO[bytes], encoding: str | None = None) -> TextIO:
    """``stream`` as text with ``\\n`` line ends. A byte order mark outranks ``encoding``."""
    head = stream.read(_SAMPLE)
    marked = next((name for mark, name in _MARKS if head.startswith(mark)), None)
    chosen = marked or encoding or _detect(stream, head)
    stream.seek(0)
    return io.TextIOWrapper(stream, chosen)


def clean(text: str) -> str:
    """``text`` with one spelling for each character, and none that a store or model refuses."""
    text = _INVISIBLE.sub("", _BREAK.sub("\n", text)).replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)


def _detect(stream: IO[bytes], head: bytes) -> str:
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    if even + odd > len(head) / 1000 + 1:
        raise UnreadableError("it holds binary data, not text. Check its extension.")
    stream.seek(0)
    decoder = codecs.getincrementaldecoder("utf-8")()
    block = b""
    try:
        while more := stream.read(_SAMPLE):
            decoder.decode(block := more)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return _legacy(block)
    return "utf-8"


def _legacy(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    accents = sum(byte > 127 for byte in sample)
    runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    western = runs < accents / 4 and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", sample)
    # Among the Latin code pages the detector guesses, and mostly wrongly on a short text.
    if western and not re.search(rb"[A-Za-z][\xa5\xb3\xb9\xbf][a-z]", sample):
        return "cp1252"
    best = from_bytes(sample).best()
    if best is None:
        raise UnreadableError("its encoding is not recognised. Save it as UTF-8, or name it.")
    return best.encoding
