"""How alike in meaning a question and some sentences are, by the default embedder."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache, partial

from rna.contracts.context import Context
from rna.models.local.embedder import DEFAULT_EMBEDDER, LocalEmbedder, Vector
from rna.models.local.runtime import encodable, off_loop

_REMEMBERED = 4096


async def likeness(context: Context, key: str, question: str, texts: Sequence[str]) -> list[float]:
    """The cosine of each text with the question, in one recorded call."""
    request = {"question": question, "texts": list(texts)}
    perform = partial(off_loop, partial(_cosines, question, texts))
    return list(await context.call(key, request, perform, name=DEFAULT_EMBEDDER))


@lru_cache(maxsize=_REMEMBERED)  # Questions about the same documents meet the same sentences.
def vector_of(sentence: str) -> Vector:
    return _embedder().embed_query(encodable(sentence))


@cache
def _embedder() -> LocalEmbedder:
    return LocalEmbedder()


def _cosines(question: str, texts: Sequence[str]) -> list[float]:
    return [round(float(vector_of(question) @ vector_of(text)), 4) for text in texts]
