import asyncio
import os
import subprocess
import sys
import threading

import pytest

from rna.errors import InputError
from rna.models.local import runtime
from rna.models.local.verifier import batches


def test_batches_hold_each_row_once_and_stay_small():
    assert list(batches([300, 20, 290, 22, 150, 2000])) == [[5], [0, 2], [4, 3, 1]]


async def test_calls_that_wait_together_run_together_and_a_bad_one_fails_alone():
    runs, busy = [], threading.Event()

    def work(items):
        runs.append(list(items))
        return [10 // item for item in items]

    async def together(*calls):
        busy.clear()
        blocked = asyncio.ensure_future(runtime.off_loop(busy.wait))
        waiting = [asyncio.ensure_future(batcher.submit(items)) for items in calls]
        await asyncio.sleep(0)
        busy.set()
        await blocked
        return await asyncio.gather(*waiting, return_exceptions=True)

    batcher = runtime.Batcher(work)
    assert await together([1, 2], [5]) == [[10, 5], [2]]
    assert runs == [[1, 2, 5]]
    good, bad = await together([2], [0])
    assert (good, type(bad)) == ([5], ZeroDivisionError)


@pytest.mark.parametrize(
    ("setting", "gpu", "used"),
    [
        ("", False, "int8"),
        ("", True, "float32"),
        ("float32", False, "float32"),
        ("bfloat16", False, "float32"),
    ],
)
def test_the_precision_follows_the_setting_and_the_hardware(monkeypatch, setting, gpu, used):
    monkeypatch.setenv("RNA_PRECISION", setting)
    monkeypatch.setattr(runtime, "has_gpu", lambda: gpu)
    assert runtime.precision() == used


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv("RNA_PRECISION", "half")
    with pytest.raises(InputError, match="int8 or float32"):
        runtime.precision()


def test_the_runtime_keeps_no_telemetry(tmp_path):
    settings = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    settings |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "CI": ""}
    program = "from rna.models.local.runtime import has_gpu; has_gpu()"
    subprocess.run([sys.executable, "-c", program], env=settings, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
