"""Turns text into vectors: a local ONNX model, or any LangChain ``Embeddings``."""

from __future__ import annotations

import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from rna.errors import InputError, ModelUnavailableError, RnaError
from rna.models.local.conversion import converted, is_converted, unloadable
from rna.models.local.hub import is_downloaded, model_folder
from rna.models.local.runtime import cores, open_session, open_tokenizer

if TYPE_CHECKING:
    import numpy as np
    from langchain_core.embeddings import Embeddings
    from numpy.typing import NDArray

Vector: TypeAlias = "NDArray[np.float32]"

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_TOKEN_LIMIT = 256
_SMALL_FILES = ("tokenizer.json", "1_Pooling/config.json")
_INT8, _FP32 = "onnx/model_quantized.onnx", "onnx/model.onnx"


class Embedder(Protocol):
    """``name`` is recorded in an index; ``limit`` is the most tokens that a text may have."""

    name: str
    limit: int

    def count(self, text: str) -> int: ...

    def embed(self, texts: Sequence[str]) -> list[Vector]: ...

    def embed_query(self, text: str) -> Vector: ...


def embedder_of(embedder: str | Embeddings | None) -> Embedder:
    """The embedder for a hub id, a folder or a LangChain object. Nothing is loaded yet."""
    if isinstance(embedder, str) and embedder == "multilingual":
        return LocalEmbedder(MULTILINGUAL_EMBEDDER)
    if embedder is None or isinstance(embedder, str):
        return LocalEmbedder(embedder or DEFAULT_EMBEDDER)
    if not (hasattr(embedder, "embed_documents") and hasattr(embedder, "embed_query")):
        raise InputError(
            f"{type(embedder).__name__} is no embedder. "
            "Give a model's name, a folder, or a LangChain Embeddings."
        )
    return LangChainEmbedder(embedder)


class LocalEmbedder:
    """A sentence-transformers model in ONNX form, in int8 where it has such weights."""

    limit = _TOKEN_LIMIT

    def __init__(self, name: str = DEFAULT_EMBEDDER) -> None:
        self.name = name
        self._lock = threading.Lock()
        self._model: _OnnxModel | None = None

    def count(self, text: str) -> int:
        return len(self._loaded().tokenizer.encode(text, add_special_tokens=False))

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        # One text per run and one run per core: nothing is padded, and since int8 scales are
        # chosen per run, a vector never depends on which texts were embedded beside it.
        model = self._loaded()
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(model.embed, texts))

    def embed_query(self, text: str) -> Vector:
        return self._loaded().embed(text)

    def _loaded(self) -> _OnnxModel:
        with self._lock:
            if self._model is None:
                self._model = _OnnxModel(self.name)
            return self._model


def graph_of(name: str) -> Path:
    """The embedder's ONNX file: its publisher's if there is one, else one that is converted."""
    if not is_converted(name, "embedder", "int8"):
        for graph in (_INT8, _FP32):
            if ((folder := model_folder(name, [*_SMALL_FILES, graph])) / graph).exists():
                return folder / graph
        if Path(name).expanduser().is_dir() and not any(folder.glob("*.safetensors")):
            raise ModelUnavailableError(
                f"The embedder {name} has neither {_FP32} nor safetensors weights. "
                "Name a model in ONNX form, or give a LangChain Embeddings."
            )
    return converted(name, "embedder", "int8") / "encoder.onnx"


def is_fetched(name: str) -> bool:
    """Whether `graph_of` has nothing to download or convert."""
    published = (is_downloaded(name, [graph]) for graph in (_INT8, _FP32))
    return is_converted(name, "embedder", "int8") or any(published)


class _OnnxModel:
    def __init__(self, name: str) -> None:
        graph = graph_of(name)
        folder = graph.parent.parent if graph.parent.name == "onnx" else graph.parent
        try:
            self._session = open_session(graph, threads=1)
            self.tokenizer = open_tokenizer(folder)
        except Exception as error:  # Both libraries raise bare exceptions from native code.
            raise unloadable(name, folder, error) from error
        self._inputs = [item.name for item in self._session.get_inputs()]
        self._first_token = _pools_first_token(folder)

    def embed(self, text: str) -> Vector:
        import numpy as np

        ids = self.tokenizer.encode(text).ids
        if len(ids) > _TOKEN_LIMIT:
            ids = [*ids[: _TOKEN_LIMIT - 1], ids[-1]]
        tokens = np.array([ids], dtype=np.int64)
        feed = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return _unit(states[0] if self._first_token else states.mean(axis=0))


class LangChainEmbedder:
    """Any ``Embeddings``. Its tokenizer is unknown, so tokens are estimated from bytes."""

    limit = _TOKEN_LIMIT

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        settings = ("model", "model_name", "model_id", "deployment", "dimensions", "size")
        values = [getattr(embeddings, setting, None) for setting in settings]
        named = dict.fromkeys(str(value) for value in values if isinstance(value, str | int))
        self.name = ":".join([type(embeddings).__name__, *named])

    def count(self, text: str) -> int:
        return -(-len(text.encode()) // 4)

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            return [_unit(vector) for vector in self._embeddings.embed_documents(list(texts))]
        except Exception as error:
            raise self._failure(error) from error

    def embed_query(self, text: str) -> Vector:
        try:
            return _unit(self._embeddings.embed_query(text))
        except Exception as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> RnaError:
        return ModelUnavailableError(
            f"The embedder {self.name} failed ({type(error).__name__}: {error}). "
            "Check its settings and try again; what was indexed is kept."
        )


def _unit(values: Any) -> Vector:
    import numpy as np

    vector = np.asarray(values, dtype=np.float32)
    return vector / np.float32(np.linalg.norm(vector) or 1.0)


def _pools_first_token(folder: Path) -> bool:
    config = folder / "1_Pooling" / "config.json"
    return config.exists() and bool(json.loads(config.read_text()).get("pooling_mode_cls_token"))
