"""T5, as two graphs: one reads a prompt, and the other scores continuations of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rna.models.local.graphs.builder import Checkpoint, Graph

_KEYS_LAST = (0, 2, 3, 1)
_HIDDEN = -1e9


def write_encoder(graph: Graph, weights: Checkpoint, config: Mapping[str, Any]) -> None:
    """The graph takes one prompt's ``ids``, and gives each decoder layer's keys and values."""
    stack = _Stack(graph, weights, config, "encoder")
    for number in range(config["num_layers"]):
        stack.attend_to_itself(number)
        stack.feed_forward(number, 1)
    states, outputs = stack.normalised("encoder.final_layer_norm"), {}
    for number in range(_decoder_layers(config)):
        name = f"decoder.block.{number}.layer.1.EncDecAttention"
        outputs[f"keys.{number}"] = stack.projected(states, f"{name}.k", _KEYS_LAST)
        outputs[f"values.{number}"] = stack.projected(states, f"{name}.v")
    graph.save(outputs)


def write_decoder(graph: Graph, weights: Checkpoint, config: Mapping[str, Any]) -> None:
    """The graph gives the ``logits`` that follow each of ``ids``.

    Its rows either share one prompt's keys and values, or each have their own. ``padding`` is
    added to the attention scores, to hide the positions that a shorter prompt lacks.
    """
    stack = _Stack(graph, weights, config, "decoder")
    heads, width = config["num_heads"], config["d_kv"]
    padding = graph.input("padding", np.float32, "prompts", 1, 1, "read")
    for number in range(_decoder_layers(config)):
        stack.attend_to_itself(number)
        keys = graph.input(f"keys.{number}", np.float32, "prompts", heads, width, "read")
        values = graph.input(f"values.{number}", np.float32, "prompts", heads, "read", width)
        name = f"decoder.block.{number}.layer.1."
        queries = stack.projected(stack.normalised(f"{name}layer_norm"), f"{name}EncDecAttention.q")
        stack.add(graph.attend(queries, keys, values, padding), f"{name}EncDecAttention.o")
        stack.feed_forward(number, 2)
    if config.get("tie_word_embeddings", True):
        vocabulary = weights["shared.weight"] * config["d_model"] ** -0.5
    else:
        vocabulary = weights["lm_head.weight"]
    graph.save({"logits": graph.linear(stack.normalised("decoder.final_layer_norm"), vocabulary)})


def _decoder_layers(config: Mapping[str, Any]) -> int:
    return int(config.get("num_decoder_layers") or config["num_layers"])


class _Stack:
    """The encoder's or the decoder's layers. Each method adds to the running states."""

    def __init__(
        self, graph: Graph, weights: Checkpoint, config: Mapping[str, Any], side: str
    ) -> None:
        self._graph, self._weights, self._config, self._side = graph, weights, config, side
        ids = graph.input("ids", np.int64, "rows", "tokens")
        self._states = graph("Gather", graph.constant(weights["shared.weight"]), ids)
        self._bias = self._position_bias(ids)

    def attend_to_itself(self, number: int) -> None:
        name = f"{self._side}.block.{number}.layer.0."
        rows, own = self.normalised(f"{name}layer_norm"), f"{name}SelfAttention"
        queries, values = self.projected(rows, f"{own}.q"), self.projected(rows, f"{own}.v")
        keys = self.projected(rows, f"{own}.k", _KEYS_LAST)
        self.add(self._graph.attend(queries, keys, values, self._bias), f"{own}.o")

    def feed_forward(self, number: int, place: int) -> None:
        graph, name = self._graph, f"{self._side}.block.{number}.layer.{place}."
        rows, dense = self.normalised(f"{name}layer_norm"), f"{name}DenseReluDense"
        if f"{dense}.wi.weight" in self._weights:
            wide = graph("Relu", self._linear(rows, f"{dense}.wi"))
        else:
            gate = graph("FastGelu", self._linear(rows, f"{dense}.wi_0"))
            wide = graph("Mul", gate, self._linear(rows, f"{dense}.wi_1"))
        self.add(wide, f"{dense}.wo")

    def add(self, change: str, name: str) -> None:
        self._states = self._graph("Add", self._states, self._linear(change, name))

    def projected(self, rows: str, name: str, order: tuple[int, ...] = (0, 2, 1, 3)) -> str:
        return self._graph.heads(self._linear(rows, name), self._config["num_heads"], order)

    def normalised(self, name: str) -> str:
        gain = self._graph.constant(self._weights[f"{name}.weight"])
        epsilon = self._config.get("layer_norm_epsilon", 1e-6)
        return self._graph("SimplifiedLayerNormalization", self._states, gain, epsilon=epsilon)

    def _linear(self, rows: str, name: str) -> str:
        return self._graph.linear(rows, self._weights[f"{name}.weight"])

    def _position_bias(self, ids: str) -> str:
        """What each head adds to a score, by how far the key is from the query."""
        graph, far = self._graph, self._config.get("relative_attention_max_distance", 128)
        name = f"{self._side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        learnt, offsets = self._weights[name], np.arange(-far, far + 1)
        if self._side == "encoder":
            half = len(learnt) // 2
            table = learnt[_buckets(np.abs(offsets), half, far) + half * (offsets > 0)]
        else:
            table = learnt[_buckets(np.abs(offsets), len(learnt), far)]
            table[offsets > 0] = _HIDDEN
        length = graph("Gather", graph("Shape", ids), graph.integers(1))
        places = graph("Range", graph.integers(0), length, graph.integers(1))
        apart = graph("Sub", places, graph("Unsqueeze", places, graph.integers([1])))
        clipped = graph("Clip", apart, graph.integers(-far), graph.integers(far))
        column = graph("Add", clipped, graph.integers(far))
        return graph("Gather", graph.constant(table.T), column, axis=1)


def _buckets(distances: NDArray[Any], number: int, far: int) -> NDArray[Any]:
    """Half of the buckets hold one distance each, and the rest grow logarithmically."""
    near = number // 2
    share = np.log(np.maximum(distances, 1) / near) / np.log(far / near)
    wide = np.minimum(near + (share * (number - near) + 1e-6).astype(int), number - 1)
    return np.where(distances < near, distances, wide)
