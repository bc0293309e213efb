"""A local cross-encoder that says how well a passage answers a query."""

from __future__ import annotations

import functools
import importlib.util
import warnings
from collections.abc import Sequence
from typing import Any

from rna.errors import ModelUnavailableError, import_extra
from rna.models.local.hub import model_folder
from rna.models.local.runtime import on_worker

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_WINDOW = 512


class Reranker:
    """Scores are logits: above zero, the passage more likely than not is relevant."""

    def __init__(self, name: str = DEFAULT_RERANKER) -> None:
        self.name = name

    @staticmethod
    def installed() -> bool:
        return all(importlib.util.find_spec(module) for module in ("torch", "transformers"))

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        return on_worker(lambda: [_load(self.name).score(query, text) for text in texts])


class _CrossEncoder:
    def __init__(self, name: str) -> None:
        from tokenizers import Tokenizer  # type: ignore[import-untyped, unused-ignore]

        self._torch = import_extra("torch", "local", "Reranking")
        transformers = import_extra("transformers", "local", "Reranking")
        transformers.utils.logging.disable_progress_bar()
        folder = model_folder(name, _FILES)
        try:
            model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # The tokenizer raises a bare exception from native code.
            raise ModelUnavailableError(
                f"The reranker {name} cannot be loaded: it needs {', '.join(_FILES)}. "
                "Name a cross-encoder that has them, or pass reranker=False."
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_WINDOW)
        self._segments = getattr(model.config, "type_vocab_size", 0) > 1
        self._model = self._in_int8(model.eval())

    def _in_int8(self, model: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                quantization = self._torch.ao.quantization
                layers = {self._torch.nn.Linear: quantization.per_channel_dynamic_qconfig}
                return quantization.quantize_dynamic(model, layers)
            except (AttributeError, RuntimeError):  # This build of torch has no int8 kernels.
                return model

    def score(self, query: str, text: str) -> float:
        # One pair per run: it is as fast as a batch on a CPU, and since int8 scales are chosen
        # per run, a score never depends on the other candidates.
        encoding = self._tokenizer.encode(query, text)
        inputs = {"input_ids": self._torch.tensor([encoding.ids])}
        if self._segments:
            inputs["token_type_ids"] = self._torch.tensor([encoding.type_ids])
        with self._torch.inference_mode():
            return float(self._model(**inputs).logits[0, -1])


@functools.lru_cache(maxsize=2)
def _load(name: str) -> _CrossEncoder:
    return _CrossEncoder(name)
