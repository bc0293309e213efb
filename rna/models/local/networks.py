"""The loaded networks. The process has one copy of each, which only the worker thread uses."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, Protocol

from rna.errors import MissingExtraError
from rna.models.local.conversion import (
    FILES,
    Job,
    can_convert,
    converted,
    has_a_graph,
    is_converted,
    unloadable,
)
from rna.models.local.hub import model_folder
from rna.models.local.runtime import finite, open_session, open_tokenizer, precision

Prompt = dict[str, Any]
"""A prompt as the decoder attends to it: the keys and values for each of its layers."""


class Encoder(Protocol):
    """A reader or a reranker. It takes one text at a time, which on a processor is the fastest."""

    tokenizer: Any

    def logits(self, encoding: Any) -> Any: ...


def has_torch() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


@cache
def encoder(name: str, job: Job) -> Encoder:
    if not is_converted(name, job, precision()):
        if has_torch() and not (can_convert() and has_a_graph(name, job)):
            return _TorchEncoder(name, job)
        if can_convert() and not has_a_graph(name, job):
            raise MissingExtraError(
                f"The {job} {name} is not a BERT, RoBERTa or DeBERTa-v3 model, so it needs torch. "
                "Install that with: pip install torch transformers"
            )
    return _OnnxEncoder(name, job)


class _OnnxEncoder:
    def __init__(self, name: str, job: Job) -> None:
        self._name, folder = name, converted(name, job, precision())
        try:
            self._session = open_session(folder / "encoder.onnx", gpu=precision() != "int8")
            self.tokenizer = open_tokenizer(folder)
            config = json.loads((folder / "config.json").read_bytes())
        except Exception as error:  # Both libraries raise bare exceptions from native code.
            raise unloadable(name, folder, error) from error
        self.tokenizer.encode_special_tokens = True  # a "</s>" in a document is only text
        self._last_segment = config.get("type_vocab_size", 2) - 1

    def logits(self, encoding: Any) -> Any:
        import numpy as np

        segments = np.minimum(np.array([encoding.type_ids], np.int64), self._last_segment)
        feed = {"input_ids": np.array([encoding.ids], np.int64), "token_type_ids": segments}
        return finite(self._name, self._session.run(None, feed)[0][0])


class _TorchEncoder:
    """Any other architecture that transformers knows, in float32."""

    def __init__(self, name: str, job: Job) -> None:
        import torch
        import transformers

        self._name, self._job, self._torch = name, job, torch
        folder = model_folder(name, FILES)
        head = "QuestionAnswering" if job == "reader" else "SequenceClassification"
        try:
            self._network, report = getattr(transformers, f"AutoModelFor{head}").from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
            )
            if report["missing_keys"]:
                raise ValueError(f"it was not trained as a {job}")
            loaded: Any = transformers.AutoTokenizer.from_pretrained(folder)
        except Exception as error:  # transformers, safetensors and tokenizers each have their own.
            raise unloadable(name, folder, error) from error
        self.tokenizer = loaded.backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True

    def logits(self, encoding: Any) -> Any:
        torch = self._torch
        inputs = {"input_ids": torch.tensor([encoding.ids])}
        if getattr(self._network.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = torch.tensor([encoding.type_ids])
        with torch.inference_mode():
            output = self._network(**inputs)
        if self._job == "reader":
            output.logits = torch.stack([output.start_logits, output.end_logits], -1)
        return finite(self._name, output.logits[0].numpy())


class TextToText:
    """A T5 model. A prompt is read once, and any number of continuations are scored against it."""

    def __init__(self, name: str) -> None:
        self._name, folder = name, converted(name, "verifier", precision())
        try:
            self._encoder, self._decoder = (
                open_session(folder / f"{half}.onnx", gpu=precision() != "int8")
                for half in ("encoder", "decoder")
            )
            self.tokenizer = open_tokenizer(folder)
            config = json.loads((folder / "config.json").read_bytes())
        except Exception as error:  # Both libraries raise bare exceptions from native code.
            raise unloadable(name, folder, error) from error
        self.tokenizer.encode_special_tokens = True
        self._start, self.end = config["decoder_start_token_id"], config["eos_token_id"]
        self._outputs = [output.name for output in self._encoder.get_outputs()]

    def read(self, ids: Sequence[int]) -> Prompt:
        import numpy as np

        found = self._encoder.run(None, {"ids": np.array([ids], np.int64)})
        padding = np.zeros((1, 1, 1, len(ids)), np.float32)
        return {"padding": padding, **dict(zip(self._outputs, found, strict=True))}

    def follow(self, prompt: Prompt, continuations: Sequence[Sequence[int]]) -> Any:
        """For each continuation, the log-probabilities at each position, given those before it."""
        import numpy as np

        ids = np.full((len(continuations), max(map(len, continuations))), self._start, np.int64)
        for row, tokens in zip(ids, continuations, strict=True):
            row[1 : len(tokens)] = tokens[:-1]
        logits = finite(self._name, self._decoder.run(None, {"ids": ids, **prompt})[0])
        logits -= logits.max(axis=-1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))

    def first_words(self, prompts: Sequence[Sequence[int]]) -> Any:
        """The log-probabilities of each prompt's first token.

        One step of the decoder costs as much for several prompts as for one, since its time goes
        on fetching the weights from memory.
        """
        import numpy as np

        longest, together = max(map(len, prompts)), {}
        for row, ids in enumerate(prompts):
            for name, part in self.read(ids).items():
                axis = 2 if name.startswith("values") else 3
                if name not in together:
                    shape = (len(prompts), *part.shape[1:axis], longest, *part.shape[axis + 1 :])
                    together[name] = np.full(shape, -1e9 if name == "padding" else 0, np.float32)
                corner: Any = (row, *map(slice, part.shape[1:]))
                together[name][corner] = part[0]
        return self.follow(together, [[self.end]] * len(prompts))[:, 0]


text_to_text = cache(TextToText)
