"""A local cross-encoder that says how well a passage answers a query."""

from __future__ import annotations

from collections.abc import Sequence

from rna.models.local.conversion import can_convert
from rna.models.local.networks import encoder, has_torch
from rna.models.local.runtime import encodable, on_worker

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_WINDOW = 512


class Reranker:
    """Scores are logits: above zero, the passage more likely than not is relevant."""

    def __init__(self, name: str = DEFAULT_RERANKER) -> None:
        self.name = name

    @staticmethod
    def installed() -> bool:
        return can_convert() or has_torch()

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        return on_worker(lambda: _score(self.name, query, texts))


def _score(name: str, query: str, texts: Sequence[str]) -> list[float]:
    model = encoder(name, "reranker")
    model.tokenizer.enable_truncation(_WINDOW)
    pairs = (model.tokenizer.encode(encodable(query), encodable(text)) for text in texts)
    return [float(model.logits(pair)[-1]) for pair in pairs]
