"""Runs local transformer models: loaded once, on one thread, in the fastest sound precision.

torch and transformers are imported on first use, so that a replay never loads them.
"""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from rna.errors import InputError, ModelUnavailableError, import_extra
from rna.models.local.hub import model_folder

T = TypeVar("T")

_FILES = ("*.json", "*.safetensors", "*.txt", "*.model")
_BATCH_TOKENS = 1024
_MOST_PADDING = 0.15
_log = logging.getLogger("rna")

# torch spreads one call over every core, and a fast tokenizer is not thread-safe.
_worker = ThreadPoolExecutor(1, thread_name_prefix="rna-local-model")


async def off_loop(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, work)


def on_worker(work: Callable[[], T]) -> T:
    """`off_loop` for a caller that is itself off the event loop."""
    return _worker.submit(work).result()


class LocalModel:
    """A network and its tokenizer. Use it only inside `off_loop`."""

    def __init__(self, name: str, head: str) -> None:
        purpose = f"The local model {name}"
        self.torch: Any = import_extra("torch", "local", purpose)
        self._library: Any = import_extra("transformers", "local", purpose)
        self._name, self._head = name, head
        self._folder = model_folder(name, _FILES)
        self._load(self._precision())

    def run(self, work: Callable[[Any], T]) -> T:
        """``work(network)``, again in full precision if the fast one fails on this processor."""
        with self.torch.inference_mode():
            if self._network.dtype == self.torch.float32:
                return work(self._network)
            try:
                return work(self._network)
            except (RuntimeError, FloatingPointError) as error:
                _log.warning("%s failed in bfloat16 (%s); using float32.", self._name, error)
        self._load(self.torch.float32)
        return self.run(work)

    def finite(self, logits: Any) -> Any:
        """``logits`` as float32. A NaN would otherwise lose every comparison unnoticed."""
        if not self.torch.isfinite(logits).all():
            raise FloatingPointError(f"{self._name} gave a score that is not a number")
        return logits.float()

    def padded(self, rows: Sequence[Sequence[int]]) -> tuple[Any, Any]:
        """Token ids and their attention mask."""
        width = max(map(len, rows))
        pad = self.tokenizer.pad_token_id
        ids = [[*row, *[pad] * (width - len(row))] for row in rows]
        mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
        return self.torch.tensor(ids), self.torch.tensor(mask)

    def _precision(self) -> Any:
        chosen = os.environ.get("RNA_PRECISION") or ("bfloat16" if self._has_bf16() else "float32")
        if chosen not in ("bfloat16", "float32"):
            raise InputError(f"RNA_PRECISION is {chosen!r}. Set it to bfloat16 or float32.")
        return getattr(self.torch, chosen)

    def _has_bf16(self) -> bool:
        # Emulated bfloat16 is slower than float32, so only the instructions themselves count.
        probe = getattr(self.torch.cpu, "_is_avx512_bf16_supported", None)
        return bool(probe and probe() and self.torch.backends.mkldnn.is_available())

    def _load(self, dtype: Any) -> None:
        logs = self._library.utils.logging
        verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
        logs.set_verbosity_error()
        logs.disable_progress_bar()
        try:
            self.tokenizer = self._library.AutoTokenizer.from_pretrained(
                self._folder, split_special_tokens=True, model_max_length=10**9
            )
            self._network, report = getattr(self._library, self._head).from_pretrained(
                self._folder, dtype=dtype, use_safetensors=True, output_loading_info=True
            )
        except Exception as error:  # transformers, safetensors and tokenizers each have their own.
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
            raise ModelUnavailableError(
                f"The model {self._name} cannot be loaded ({cause}). "
                f"Delete {self._folder} to fetch it again, or name another model."
            ) from error
        finally:
            logs.set_verbosity(verbosity)
            if bars:
                logs.enable_progress_bar()
        if report["missing_keys"]:
            raise ModelUnavailableError(
                f"The model {self._name} was not trained for this job: it has no weights for "
                f"{min(report['missing_keys'])}. Name another model."
            )


@cache
def local_model(name: str, head: str) -> LocalModel:
    """The process's one copy of a model. ``head`` names a transformers ``AutoModel…`` class."""
    return LocalModel(name, head)


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indexes grouped by length, so that little of a batch is padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch:
            width = lengths[batch[0]]
            full = width * (len(batch) + 1) > _BATCH_TOKENS
            if full or lengths[index] < width * (1 - _MOST_PADDING):
                yield batch
                batch = []
        batch.append(index)
    if batch:
        yield batch


def encodable(text: str) -> str:
    """``text`` at the same length, without the lone surrogates that tokenizers refuse."""
    return text.encode(errors="replace").decode()
