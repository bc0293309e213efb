import asyncio
import time

import pytest

from rna.errors import CallFailed, InputError
from rna.tools import sandbox
from tests.support.agents import assert_replays_both_ways, scripted, step
from tests.support.calls import call, children
from tests.support.servers import wait_until


def test_code_takes_inputs_and_gives_its_last_value_and_what_it_printed(store):
    code = "import statistics\nprint('counted', len(days))\nstatistics.median(days)"
    agent = scripted(
        store, [step("a", "python", code=code, inputs={"days": [9, 1, 4]})], [sandbox()]
    )
    result = agent.run("What is the median?")
    assert result.answer == '{"result": 4, "printed": "counted 3\\n"}'
    assert_replays_both_ways(agent, result)


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "while True:\n  try:\n    while True: pass\n  except BaseException: pass",
    ],
)
async def test_an_endless_loop_under_a_one_second_limit_stops_within_two_and_leaves_no_process(
    code,
):
    running = asyncio.create_task(sandbox(seconds=1)(code))
    await asyncio.to_thread(wait_until, lambda: children("monty"))
    began = time.monotonic()
    with pytest.raises(CallFailed, match="stopped after 1 s"):
        await running
    assert time.monotonic() - began < 2
    assert children("monty") == []


async def test_a_cancelled_call_leaves_no_process():
    running = asyncio.create_task(sandbox(seconds=100)("while True: pass"))
    await asyncio.to_thread(wait_until, lambda: children("monty"))
    running.cancel()
    await asyncio.wait([running])
    await asyncio.to_thread(wait_until, lambda: not children("monty"), 20)


async def test_sleeping_does_not_get_round_the_time_limit():
    async with asyncio.timeout(30):
        assert await sandbox()("import time\nfor _ in range(50): time.sleep(9)") == {"result": None}


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("x = 1\nx / 0", "line 2: ZeroDivisionError"),
        ("def f(:", "line 1: SyntaxError"),
        ("import socket", "No module named 'socket'"),
        ("import os\nos.environ", "not supported"),
        ("'a' * 10**9", "MemoryError"),
        ("print('a' * 10**5)", "printed more than 65,536"),
        ("'a' * 10**5", "larger than 65,536"),
        ("a = [1]\nfor _ in range(50): a = [a, a]\na", "larger than 65,536"),
        ("float('nan')", "plain data"),
        ("print", "plain data"),
    ],
)
def test_a_failure_goes_back_with_its_reason(store, code, problem):
    outcome = call(store, sandbox(), code=code)
    assert outcome.status == "failed"
    assert problem in outcome.reason


def test_files_can_be_neither_read_nor_written(store, tmp_path):
    (path := tmp_path / "notes.txt").write_text("private")
    for code in ("open(path).read()", "open(path, 'w').write('changed')"):
        outcome = call(store, sandbox(), code=code, inputs={"path": str(path)})
        assert "PermissionError" in outcome.reason
    assert path.read_text() == "private"


def test_nothing_is_kept_between_calls(store):
    python = sandbox()
    assert call(store, python, code="kept = 1").status == "succeeded"
    assert "NameError" in call(store, python, code="kept").reason


def test_a_limit_cannot_be_turned_off():
    with pytest.raises(InputError, match="seconds=0 is not a limit"):
        sandbox(seconds=0)
