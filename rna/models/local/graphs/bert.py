"""BERT and RoBERTa, as a reader, a reranker or an embedder."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rna.models.local.graphs.builder import Checkpoint, Graph


class Bert:
    def __init__(self, graph: Graph, weights: Checkpoint, config: Mapping[str, Any]) -> None:
        self._graph, self._weights, self._config = graph, weights, config
        prefixes = ("bert.", "roberta.", "deberta.")
        table = "embeddings.word_embeddings.weight"
        self.prefix = next((each for each in prefixes if each + table in weights), "")

    def write(self, job: str) -> None:
        """The graph takes one text's ``input_ids`` and ``token_type_ids``, and gives ``output``."""
        graph = self._graph
        ids = graph.input("input_ids", np.int64, 1, "tokens")
        states = self.embed(ids, graph.input("token_type_ids", np.int64, 1, "tokens"))
        layers = self._config["num_hidden_layers"]
        for number in range(layers):
            first_only = job == "reranker" and number == layers - 1
            states = self._layer(states, f"{self.prefix}encoder.layer.{number}.", first_only)
        if job == "reader":
            states = self.dense(states, "qa_outputs", exact=True)
        elif job == "reranker":
            states = self.score(states)
        graph.save({"output": states})

    def embed(self, ids: str, segments: str) -> str:
        graph, name = self._graph, f"{self.prefix}embeddings."
        # RoBERTa numbers its positions from after the padding token.
        first = 0 if self._config["model_type"] == "bert" else self._config["pad_token_id"] + 1
        places = graph.constant(self._weights[f"{name}position_embeddings.weight"][first:])
        length = graph("Shape", ids, start=1)
        words, kinds = (
            graph("Gather", graph.constant(self._weights[f"{name}{table}_embeddings.weight"]), of)
            for table, of in (("word", ids), ("token_type", segments))
        )
        total = graph("Sum", words, kinds, graph("Slice", places, graph.integers([0]), length))
        return self.normalised(total, f"{name}LayerNorm")

    def attention(self, states: str, name: str) -> str:
        graph, heads = self._graph, self._config["num_attention_heads"]
        scale = 1 / math.sqrt(self._config["hidden_size"] // heads)
        return graph.attend(
            graph.heads(self.dense(states, f"{name}query", scale=scale), heads),
            graph.heads(self.dense(states, f"{name}key"), heads, (0, 2, 3, 1)),
            graph.heads(self.dense(states, f"{name}value"), heads),
        )

    def score(self, first: str) -> str:
        """A reranker's logits, from the state of the first token."""
        pooler, scorer = f"{self.prefix}pooler.dense", "classifier"
        if self._config["model_type"] != "bert":
            pooler, scorer = "classifier.dense", "classifier.out_proj"
        pooled = self._graph("Tanh", self.dense(first, pooler, exact=True))
        return self.dense(pooled, scorer, exact=True)

    def dense(self, rows: str, name: str, *, scale: float = 1, exact: bool = False) -> str:
        weight, bias = (self._weights[f"{name}.{part}"] * scale for part in ("weight", "bias"))
        return self._graph.linear(rows, weight, bias, exact=exact)

    def normalised(self, rows: str, name: str) -> str:
        graph, epsilon = self._graph, self._config.get("layer_norm_eps", 1e-12)
        gain, bias = (graph.constant(self._weights[f"{name}.{p}"]) for p in ("weight", "bias"))
        return graph("LayerNormalization", rows, gain, bias, epsilon=epsilon)

    def _layer(self, states: str, name: str, first_only: bool) -> str:
        """A reranker reads only the first token's last state, so the others' are not worked out."""
        graph, mixed = self._graph, self.attention(states, f"{name}attention.self.")
        if first_only:
            states, mixed = (graph("Gather", v, graph.integers(0), axis=1) for v in (states, mixed))
        states = self._added(states, mixed, f"{name}attention.output.")
        wide = graph("Gelu", self.dense(states, f"{name}intermediate.dense"))
        return self._added(states, wide, f"{name}output.")

    def _added(self, states: str, change: str, name: str) -> str:
        total = self._graph("Add", states, self.dense(change, f"{name}dense"))
        return self.normalised(total, f"{name}LayerNorm")
