"""Runs the local models: on one thread, off the event loop, in the fastest sound precision."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, TypeVar

from rna.errors import InputError
from rna.models.local.conversion import Precision

T = TypeVar("T")
Item = TypeVar("Item")

_GPU = "CUDAExecutionProvider"
# Release 0.1 also had bfloat16, which ONNX Runtime does not compute in. float32 loses nothing.
_PRECISIONS: dict[str, Precision] = {"int8": "int8", "float32": "float32", "bfloat16": "float32"}

# One call is spread over every core, and a tokenizer's settings are not thread-safe.
_worker = ThreadPoolExecutor(1, thread_name_prefix="rna-local-model")


async def off_loop(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, work)


def on_worker(work: Callable[[], T]) -> T:
    """`off_loop` for a caller that is itself off the event loop."""
    return _worker.submit(work).result()


class Batcher(Generic[Item, T]):
    """Gives ``work`` everything that callers, in any episode, have asked for since its last run."""

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[T]]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._waiting: list[tuple[Sequence[Item], Future[list[T]]]] = []

    async def submit(self, items: Sequence[Item]) -> list[T]:
        future: Future[list[T]] = Future()
        with self._lock:
            self._waiting.append((items, future))
        _worker.submit(self._drain)
        return await asyncio.wrap_future(future)

    def _drain(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        self._run([each for each in waiting if each[1].set_running_or_notify_cancel()])

    def _run(self, calls: Sequence[tuple[Sequence[Item], Future[list[T]]]]) -> None:
        if not calls:
            return
        try:
            results = iter(self._work([item for items, _ in calls for item in items]))
        except Exception as error:
            if len(calls) == 1:
                calls[0][1].set_exception(error)
            else:  # One caller's bad input must not fail the others.
                for call in calls:
                    self._run([call])
            return
        for items, future in calls:
            future.set_result([next(results) for _ in items])


def precision() -> Precision:
    """``RNA_PRECISION``, or else int8 on a processor and float32 on a GPU."""
    chosen = os.environ.get("RNA_PRECISION") or ("float32" if has_gpu() else "int8")
    if chosen not in _PRECISIONS:
        raise InputError(f"RNA_PRECISION is {chosen!r}. Set it to int8 or float32.")
    return _PRECISIONS[chosen]


def _onnxruntime() -> Any:
    """Its published builds report usage to Microsoft, unless this is set before they load."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped, unused-ignore]

    return onnxruntime


def has_gpu() -> bool:
    return _GPU in _onnxruntime().get_available_providers()


def open_session(path: Path, *, threads: int | None = None, gpu: bool = False) -> Any:
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or cores()
    options.enable_mem_pattern = False  # every text has another length
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [*([_GPU] if gpu and has_gpu() else []), "CPUExecutionProvider"]
    return onnxruntime.InferenceSession(str(path), options, providers=providers)


def open_tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer  # type: ignore[import-untyped, unused-ignore]

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def finite(name: str, scores: Any) -> Any:
    """``scores``, once checked. A NaN would otherwise lose every comparison unnoticed."""
    import numpy as np

    if not np.isfinite(scores).all():
        raise FloatingPointError(f"{name} gave a score that is not a number")
    return scores


def cores() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def encodable(text: str) -> str:
    """``text`` at the same length, without the lone surrogates that tokenizers refuse."""
    return text.encode(errors="replace").decode()
