import asyncio
import dataclasses
import datetime
import json
import os
import random
import subprocess
import sys
from decimal import Decimal

import pytest

from rna import Agent, ChatReasoner, Principal, Ref, Store, tool
from rna.episodes.storage import repeated_texts
from rna.testing import EchoReasoner, FixedEvaluator, ScriptedModel, assert_replays
from tests.support.agents import (
    Plans,
    assert_replays_both_ways,
    replay_without_code,
    scripted,
    step,
)


@tool
def echo(text: str) -> str:
    """Say it back."""
    return text


def test_steps_that_finish_in_a_random_order_replay_identically_100_times(store):
    delays = random.Random(1)

    @tool
    async def slow(n: int) -> str:
        await asyncio.sleep(delays.random() / 50)
        return f"result {n}"

    agent = scripted(store, [step(f"s{n}", "slow", n=n) for n in range(8)], [slow])
    result = agent.run("go")
    assert [(e.id, e.text) for e in result.evidence] == [
        (f"e{n + 1}", f"result {n}") for n in range(8)
    ]
    finished = [e.address for e in store.get(result.episode_id).events if e.kind == "tool"]
    assert finished != sorted(finished)
    assert all(agent.replay(result.episode_id).result == result for _ in range(100))


def test_32_calls_at_once_are_32_in_the_record(any_store):
    together = asyncio.Barrier(32)

    @tool(cost="0.01", timeout=60)
    async def meet(n: int) -> int:
        await together.wait()
        return n

    result = scripted(any_store, [step(f"s{n}", "meet", n=n) for n in range(32)], [meet]).run("go")
    events = any_store.get(result.episode_id).events
    assert sorted(e.data["result"] for e in events if e.kind == "tool") == list(range(32))
    assert result.cost.usd == Decimal("0.32")


def test_a_digest_is_the_same_under_other_hash_seeds():
    code = (
        "from rna.foundation.values import digest, to_json\n"
        "print(digest(to_json({k: set('abcdefgh') for k in set('stuvwxyz')})))"
    )
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in ("1", "2")
    }
    assert len(digests) == 1


@dataclasses.dataclass
class Point:
    x: int
    y: tuple


RECORDABLE = [
    (Point(1, (2, 3)), {"x": 1, "y": [2, 3]}),
    ({"b", "a"}, ["a", "b"]),
    (Decimal("1.10"), "1.10"),
    (datetime.datetime(2026, 1, 2, 3, 4, tzinfo=datetime.UTC), "2026-01-02T03:04:00+00:00"),
    (b"\xff\x00", {"base64": "/wA="}),
    (10**40, 10**40),
    ("a\x00b", "a\x00b"),
    ("a\ud800b", "a\ufffdb"),
    ({1: 1.0, "$t": 0}, {"1": 1.0, "$t": 0}),
    ({"$t": 0}, {"$t": 0}),
    ({"$e": ["x" * 60, "x" * 60]}, {"$e": ["x" * 60, "x" * 60]}),
    ("<|endoftext|> {braces}", "<|endoftext|> {braces}"),
    (None, None),
]


def test_awkward_values_are_equal_live_and_replayed(any_store):
    seen = {}

    @tool
    def give(n: int):
        return RECORDABLE[n][0]

    @tool
    def take(n: int, value):
        seen[n] = value
        return "ok\x00"

    steps = [step(f"g{n}", "give", n=n) for n in range(len(RECORDABLE))]
    steps += [step(f"t{n}", "take", n=n, value=Ref(f"g{n}")) for n in range(len(RECORDABLE))]
    agent = scripted(any_store, steps, [give, take])
    result = agent.run("nul \x00 and \udc00")
    assert [seen[n] for n in range(len(RECORDABLE))] == [recorded for _, recorded in RECORDABLE]
    assert_replays_both_ways(agent, result)


def _endless():
    inside = []
    inside.append(inside)
    return inside


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: float("nan"), "the number nan"),
        (lambda: [10**5000], "an integer of 16610 bits"),
        (object, "a value of type object"),
        (_endless, "contains itself"),
        (lambda: "x" * (9 << 20), "over the limit"),
    ],
)
def test_a_value_that_cannot_be_recorded_fails_its_step_by_name(store, make, named):
    agent = scripted(store, [step("a", "give")], [tool(lambda: make(), name="give")])
    result = agent.run("go")
    assert result.status == "failed"
    assert named in result.reason
    assert_replays_both_ways(agent, result)


def test_a_changed_argument_is_named_with_its_address_seam_and_field(store):
    recorded = scripted(store, [step("a", "echo", text="old")], [echo]).run("go")
    report = scripted(store, [step("a", "echo", text="new")], [echo]).replay(recorded.episode_id)
    assert not report.identical
    assert (report.divergence.address, report.divergence.seam) == ("plan.1/draft.1", "planner")
    [difference] = report.divergence.differences
    assert difference.model_dump() == {
        "path": "result.steps[0].args.text",
        "recorded": "old",
        "now": "new",
    }


def _writer(prompt, replies=1):
    reply = {
        "answer": "hi",
        "claims": [{"text": "hi", "citations": [{"evidence": "e1", "quote": "hi"}]}],
    }
    return ChatReasoner(ScriptedModel([reply] * replies), prompt=prompt)


def test_a_changed_prompt_is_a_divergence_and_no_model_is_called(store):
    steps = [step("a", "echo", text="hi")]
    recorded = scripted(store, steps, [echo], reasoner=_writer("Be brief.")).run("go")
    today = scripted(store, steps, [echo], reasoner=_writer("Be long.", replies=0))
    found = today.replay(recorded.episode_id).divergence
    assert (found.address, found.seam) == ("reason.1/write.1/attempt.1", "reasoner")
    assert [d.path for d in found.differences] == ["request.messages[0].parts[0]"]


class Chatty(EchoReasoner):
    def __init__(self, calls):
        self.calls = calls

    async def reason(self, request, context):
        for n in range(self.calls):
            try:
                await context.call(f"think.{n}", {}, lambda: asyncio.sleep(0), name="m")
            except Exception:
                continue
        return await super().reason(request, context)


@pytest.mark.parametrize(
    ("calls", "message"), [(1, "nothing asked for it"), (3, "not in the record")]
)
def test_a_call_too_few_or_too_many_diverges_even_if_the_seam_swallows_errors(
    store, calls, message
):
    steps = [step("a", "echo", text="hi")]
    recorded = scripted(store, steps, [echo], reasoner=Chatty(2)).run("go")
    report = scripted(store, steps, [echo], reasoner=Chatty(calls)).replay(recorded.episode_id)
    assert message in report.divergence.message


def test_without_the_application_absent_seams_are_served_whole_and_named(store):
    result = scripted(store, [step("a", "echo", text="hi")], [echo], reasoner=Chatty(2)).run("go")
    report = replay_without_code(store, result.episode_id)
    assert report.identical
    assert report.served_whole == ("rna.testing.EchoReasoner", "rna.testing.FixedEvaluator")


def test_a_built_in_seam_runs_again_unless_its_version_differs(store, monkeypatch):
    result = scripted(store, [step("a", "echo", text="hi")], [echo], reasoner=_writer("p")).run(
        "go"
    )
    assert "rna.ChatReasoner" not in replay_without_code(store, result.episode_id).served_whole
    old = ChatReasoner.describe
    monkeypatch.setattr(
        ChatReasoner, "describe", lambda s: old(s).model_copy(update={"version": "99"})
    )
    report = replay_without_code(store, result.episode_id)
    assert report.identical
    assert "rna.ChatReasoner" in report.served_whole


def test_another_machine_version_is_a_labelled_playback(store, monkeypatch):
    agent = scripted(store, [step("a", "echo", text="hi")], [echo])
    result = agent.run("go")
    monkeypatch.setattr("rna.machine.versions.MACHINE_VERSION", "2")
    report = agent.replay(result.episode_id)
    assert (report.playback, report.identical, report.result) == (True, False, result)
    assert replay_without_code(store, result.episode_id).identical
    with pytest.raises(AssertionError, match="nothing was run"):
        assert_replays(agent, result.episode_id)


def test_an_exported_incident_is_a_regression_test(store, tmp_path):
    result = scripted(store, [step("a", "echo", text="old")], [echo]).run("go")
    (file := tmp_path / "incident.json").write_text(store.export(result.episode_id))
    unused = tmp_path / "unused.db"
    assert (
        assert_replays(scripted(unused, [step("a", "echo", text="old")], [echo]), file).result
        == result
    )
    with pytest.raises(AssertionError, match=r'args.text: "old" → "new"'):
        assert_replays(scripted(unused, [step("a", "echo", text="new")], [echo]), file)
    assert not unused.exists()


def test_two_calls_under_one_key_fail_the_seam(store):
    class Careless(EchoReasoner):
        async def reason(self, request, context):
            for _ in range(2):
                await context.call("same", {}, lambda: asyncio.sleep(0), name="m")

    result = scripted(store, [step("a", "echo", text="hi")], [echo], reasoner=Careless()).run("go")
    assert result.status == "failed"
    assert "Give each its own key" in result.reason


def test_twice_the_steps_take_at_most_2_2_times_the_bytes_and_a_text_is_stored_once(store):
    @tool
    def fresh(n: int, before: str = "") -> str:
        return random.Random(n).randbytes(1000).hex()

    def size(count):
        steps = [
            step(f"s{n}", "fresh", n=n, before=Ref(f"s{n - 1}") if n else "") for n in range(count)
        ]
        text = store.export(scripted(store, steps, [fresh]).run("go").episode_id)
        assert text.count(fresh(count - 1)) == 1
        return len(text)

    assert size(100) <= 2.2 * size(50)


def test_packed_texts_unpack_to_what_they_were():
    long = "y" * repeated_texts.LONG
    values = [{"a": long, "b": [long, {"$t": long}]}, {"$e": {"$t": 3}}, [long, long + "z"]]
    writer, reader = repeated_texts.Texts(), repeated_texts.Texts()
    packed = json.dumps([writer.pack(value) for value in values])
    assert packed.count(f'"{long}"') == 1
    assert [reader.unpack(value) for value in json.loads(packed)] == values


OFFLINE = """
import socket, sys
def refuse(*args): raise SystemExit("tried to connect")
socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = refuse
from rna import Agent, tool
from rna.testing import FixedEvaluator, ScriptedModel
plan = {"steps": [{"id": "a", "tool": "hi"}]}
claim = {"text": "hi", "citations": [{"evidence": "e1", "quote": "hi"}]}
said = {"answer": "hi", "claims": [claim]}
model = ScriptedModel([plan, said], name="gpt-4o")
agent = Agent(model, evaluator=FixedEvaluator(1), tools=[tool(lambda: "hi", name="hi")])
result = agent.run("go")
assert result.answer == "hi" and agent.replay(result.episode_id).identical
assert not {"torch", "chromadb", "transformers"} & set(sys.modules)
"""


def test_with_no_network_and_empty_caches_scripted_agents_run_and_replay(tmp_path):
    caches = dict.fromkeys(("HOME", "HF_HOME", "TIKTOKEN_CACHE_DIR"), str(tmp_path))
    subprocess.run([sys.executable, "-c", OFFLINE], env={**os.environ, **caches}, check=True)


def test_replay_needs_no_principal_or_grant_of_its_own(tmp_path):
    secret = tool(lambda: "42", name="secret", scopes={"see"})
    with Store(tmp_path / "e.db") as store:
        seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(1)}
        agent = Agent(planner=Plans([step("a", "secret")]), **seams, tools=[secret], store=store)
        assert_replays_both_ways(
            agent, agent.run("go", principal=Principal(id="u", scopes={"see"}))
        )
