"""DeBERTa-v3, which is BERT with attention that weighs how far apart two tokens are."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rna.models.local.graphs.bert import Bert
from rna.models.local.graphs.builder import Checkpoint, Graph


class Deberta(Bert):
    def __init__(self, graph: Graph, weights: Checkpoint, config: Mapping[str, Any]) -> None:
        super().__init__(graph, weights, config)
        name = f"{self.prefix}encoder."
        table = weights[f"{name}rel_embeddings.weight"]
        table = table - table.mean(-1, keepdims=True)
        table /= np.sqrt(table.var(-1, keepdims=True) + config["layer_norm_eps"])
        self._table = table * weights[f"{name}LayerNorm.weight"] + weights[f"{name}LayerNorm.bias"]

    def embed(self, ids: str, segments: str) -> str:
        graph, name = self._graph, f"{self.prefix}embeddings."
        one, length = graph.integers(1), graph("Squeeze", graph("Shape", ids, start=1))
        # A text of n tokens has the distances from 1 - n to n - 1. Only their buckets are read.
        longest = graph.integers(self._config["max_position_embeddings"])
        first, stop = (
            graph("Add", graph("Sub", longest, length), one),
            graph("Add", longest, length),
        )
        buckets = graph.constant(_buckets(self._config), np.int64)
        self._buckets = graph("Gather", buckets, graph("Range", first, stop, one))
        places = graph("Range", graph.integers(0), length, one)
        apart = graph("Sub", graph("Unsqueeze", places, graph.integers([1])), places)
        heads = graph.integers([1, self._config["num_attention_heads"], 1, 1])
        self._apart = graph("Expand", graph("Add", apart, graph("Sub", length, one)), heads)
        self._back = graph("Transpose", self._apart, perm=(0, 1, 3, 2))
        words = graph.constant(self._weights[f"{name}word_embeddings.weight"])
        return self.normalised(graph("Gather", words, ids), f"{name}LayerNorm")

    def attention(self, states: str, name: str) -> str:
        graph, heads = self._graph, self._config["num_attention_heads"]
        scale = 1 / math.sqrt(3 * self._config["hidden_size"] // heads)
        queries = graph.heads(self.dense(states, f"{name}query_proj", scale=scale), heads)
        keys = graph.heads(self.dense(states, f"{name}key_proj"), heads)
        to_places = self._by_distance(queries, f"{name}key_proj", 1, self._apart)
        from_places = self._by_distance(keys, f"{name}query_proj", scale, self._back)
        return graph.attend(
            queries,
            graph("Transpose", keys, perm=(0, 1, 3, 2)),
            graph.heads(self.dense(states, f"{name}value_proj"), heads),
            graph("Add", to_places, graph("Transpose", from_places, perm=(0, 1, 3, 2))),
        )

    def score(self, first: str) -> str:
        pooled = self._graph("Gelu", self.dense(first, "pooler.dense", exact=True))
        return self.dense(pooled, "classifier", exact=True)

    def _by_distance(self, rows: str, name: str, scale: float, which: str) -> str:
        """For each pair of tokens, the product of one's row and their distance's projection."""
        graph, heads = self._graph, self._config["num_attention_heads"]
        table = self._table @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        needed = graph("Gather", graph.constant(table[None] * scale), self._buckets, axis=1)
        products = graph("MatMul", rows, graph.heads(needed, heads, (0, 2, 3, 1)))
        return graph("GatherElements", products, which, axis=3)


def _buckets(config: Mapping[str, Any]) -> NDArray[np.int64]:
    """The table's row for each distance, from the longest one backwards to the longest forwards."""
    longest, count = config["max_position_embeddings"], config["position_buckets"]
    distances, exact = np.arange(-longest, longest), count // 2
    far = np.log(np.maximum(abs(distances), exact) / exact) / math.log((longest - 1) / exact)
    coarse = np.sign(distances) * (np.ceil(far * (exact - 1)) + exact)
    buckets = np.where(abs(distances) <= exact, distances, coarse)
    return np.asarray(np.clip(buckets + count, 0, 2 * count - 1), np.int64)
