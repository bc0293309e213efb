"""Watches the old code's stream. Each chunk is passed on as it comes, and read only at the end."""

from __future__ import annotations

import contextlib
import inspect
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any

from rna.rollout.traffic.capture import Capture, capturing

Ended = Callable[[Any], None]
"""Told the whole response, or the exception. A stream that its client left has neither."""
_TEXT = ("token", "delta", "content", "text", "answer", "chunk", "choices", "data")


def is_stream(response: Any) -> bool:
    generates = inspect.isgenerator(response) or inspect.isasyncgen(response)
    return generates or hasattr(response, "body_iterator")


def watched(response: Any, capture: Capture, ended: Ended) -> Any:
    if hasattr(response, "body_iterator"):
        response.body_iterator = _awatched(response.body_iterator, capture, ended)
        return response
    return (_awatched if inspect.isasyncgen(response) else _watched)(response, capture, ended)


@contextlib.contextmanager
def _hearing(capture: Capture, ended: Ended) -> Iterator[None]:
    """Only while the old code runs, since a server may ask for each chunk from another thread."""
    token = capturing.set(capture)
    try:
        yield
    except Exception as error:
        ended(error)
        raise
    finally:
        capturing.reset(token)


def _watched(source: Any, capture: Capture, ended: Ended) -> Iterator[Any]:
    chunks: list[Any] = []
    with contextlib.closing(source):
        while True:
            with _hearing(capture, ended):
                chunk = next(source, chunks)
            if chunk is chunks:
                break
            chunks.append(chunk)
            yield chunk
    ended(Chunks(chunks))


async def _awatched(source: Any, capture: Capture, ended: Ended) -> AsyncIterator[Any]:
    chunks: list[Any] = []
    source = aiter(source)
    try:
        while True:
            with _hearing(capture, ended):
                chunk = await anext(source, chunks)
            if chunk is chunks:
                break
            chunks.append(chunk)
            yield chunk
    finally:
        if hasattr(source, "aclose"):
            await source.aclose()
    ended(Chunks(chunks))


class Chunks(list[Any]):
    """A response that was streamed."""

    def joined(self) -> Any:
        """Text as one text, and anything else as the list of chunks."""
        if not all(isinstance(each, str | bytes) for each in self):
            return list(self)
        raw = (each.encode(errors="replace") if isinstance(each, str) else each for each in self)
        return b"".join(raw).decode(errors="replace")

    def text(self) -> str | None:
        """The answer in plain text, server-sent events, JSON lines or message chunks."""
        whole = self.joined()
        if isinstance(whole, str) and re.match(r"(?::[^\r\n]*+\s++)*+(?:data|event|id):", whole):
            whole = list(_events(whole))
        elif isinstance(whole, str):
            lines = list(map(_parsed, filter(None, whole.split("\n"))))
            if not lines or not all(isinstance(each, dict) for each in lines):
                return whole
            whole = lines
        found = [text for each in whole if (text := _text_in(each)) is not None]
        return "".join(found) if found else None


def _events(text: str) -> Iterator[Any]:
    for event in text.replace("\r\n", "\n").split("\n\n"):
        lines = (line[5:].removeprefix(" ") for line in event.split("\n") if line[:5] == "data:")
        if (data := "\n".join(lines)) != "[DONE]":
            yield _parsed(data)


def _parsed(text: str) -> Any:
    """A token such as 25 is JSON too, and must stay text."""
    with contextlib.suppress(ValueError, RecursionError):
        if text[:1] in ("{", '"'):
            return json.loads(text)
    return text


def _text_in(chunk: Any, depth: int = 0) -> str | None:
    if chunk is None or isinstance(chunk, str):
        return chunk
    if depth > 5:
        return None
    if isinstance(chunk, Sequence):
        return _text_in(chunk[0], depth + 1) if chunk else None
    fields = chunk if isinstance(chunk, Mapping) else getattr(chunk, "__dict__", {})
    texts = (_text_in(fields.get(name), depth + 1) for name in _TEXT)
    return next((each for each in texts if each is not None), None)
