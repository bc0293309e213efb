"""An HTTP response's body, bounded and as a model can read it."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import zlib

import httpx

from rna.contracts.base import Json
from rna.foundation.values import to_json

_TEXT = re.compile(r"^$|^text/|json|xml|yaml|javascript|x-www-form-urlencoded")


async def read_body(response: httpx.Response, most: int) -> dict[str, Json]:
    """Read a response into ``body``, as parsed JSON or text. With ``cut``, it is partial text."""
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    packing = response.headers.get("content-encoding", "identity").lower()
    if not _TEXT.search(kind):
        return {"body": f"[{kind[:100]}, which is not text]"}
    if packing not in ("identity", "gzip"):
        return {"body": f"[packed as {packing[:100]}, which was not asked for]"}
    data = await _at_most(response, most + 1, gzip=packing == "gzip")
    cut = len(data) > most
    body = await asyncio.to_thread(_readable, data[:most], kind, response.charset_encoding, cut)
    return {"body": body, "cut": True} if cut else {"body": body}


async def _at_most(response: httpx.Response, most: int, *, gzip: bool) -> bytes:
    """Read a limited amount of the body, decompressing it here.

    httpx decompresses each chunk whole, and a small chunk can expand to a thousand times its size.
    """
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    data = bytearray()
    async for chunk in response.aiter_raw():
        try:
            data += unpacker.decompress(chunk, most - len(data)) if gzip else chunk
        except zlib.error as error:
            raise httpx.DecodingError(str(error)) from error
        if len(data) >= most or unpacker.eof:
            break
    return bytes(data)


def _readable(data: bytes, kind: str, charset: str | None, cut: bool) -> Json:
    from rna.knowledge import UnreadableError
    from rna.knowledge.readers import decode

    try:
        text = decode(data, charset, errors="replace")
    except UnreadableError:
        return "[binary data, which is not text]"
    if "html" in kind:
        return _page(text)
    if "json" in kind and not cut:
        with contextlib.suppress(ValueError, RecursionError):
            return to_json(json.loads(text))
    return text


def _page(html: str) -> str:
    from rna.knowledge.readers import read_html

    lines, section = [], None
    for block in read_html(html).blocks:
        if block.section and block.section != section:
            lines.append(section := block.section)
        lines.append(block.text)
    return "\n\n".join(lines)
