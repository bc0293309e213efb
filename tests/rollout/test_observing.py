import asyncio
import inspect
import os
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableGenerator

from rna import Allowance, Budget, Store, tool
from rna.errors import InputError
from rna.memory.conversations import Conversations
from rna.rollout import Rollouts, migrate
from rna.testing import ScriptedModel
from tests.rollout.support import LEAVE, broken, hanging, old, paying, reading
from tests.support.agents import CLERK, replay_without_code, scripted, step
from tests.support.servers import free_port


class Handbook(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [LEAVE]


def test_an_endpoint_that_was_never_set_records_nothing_and_keeps_its_signature(store):
    ask = migrate("ask", reading(store), respond=lambda result: result)(old)
    ask.rollout.flush()
    assert ask("Leave?") == old("Leave?")
    ask.rollout.flush()
    ask.rollout.close()
    assert inspect.signature(ask) == inspect.signature(old)
    assert store.find() == []
    assert [(s.endpoint, s.stage) for s in Rollouts(store).endpoints()] == [("ask", "off")]


def test_an_observed_answer_is_a_checked_episode_that_replays(any_store, staged):
    ask = staged(old, reading(any_store, score=0.1), "observe", principal=lambda user: user)
    assert ask("How much leave?", user="bo") == old("")
    ask.rollout.flush()
    [summary] = any_store.find(tags=["endpoint=ask"], principal="bo")
    result = any_store.get(summary.episode_id).result
    assert (summary.question, result.answer) == ("How much leave?", "You get 30 days of leave.")
    assert [(e.source, e.text) for e in result.evidence] == [("leave.md", LEAVE.page_content)]
    assert replay_without_code(any_store, summary.episode_id).identical
    report = Rollouts(any_store).report("ask")
    assert (report.old.supported.value, report.new.requests) == (0, 0)
    assert report.recommendation.action == "not enough data"


async def test_passages_and_cost_are_heard_from_langchain(store, staged):
    class Priced(ScriptedModel):
        def _get_ls_params(self, stop=None, **kwargs):
            return {"ls_provider": "openai", "ls_model_name": "gpt-4o-mini"}

    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    chain = Handbook() | str | Priced([AIMessage("25 days", usage_metadata=usage)])

    async def plain(text):
        return (await chain.ainvoke(text)).content

    ask = staged(plain, reading(store), "observe")
    assert await ask("Leave?") == "25 days"
    ask.rollout.flush()
    assert store.get(store.find()[0].episode_id).result.evidence[0].source == "leave.md"
    assert Rollouts(store).report("ask").old.usd.value == pytest.approx(0.00021)


def test_a_reply_from_langchains_cache_costs_nothing(store, staged):
    chain = Handbook() | str | FakeListChatModel(responses=["25 days"], cache=InMemoryCache())
    chain.invoke("Leave?")
    ask = staged(lambda text: chain.invoke(text).content, reading(store), "observe")
    assert ask("Leave?") == "25 days"
    ask.rollout.flush()
    old = Rollouts(store).report("ask").old
    assert (old.supported.n, old.usd.value) == (1, 0)


async def test_a_runnable_still_streams_and_batches(store, staged):
    def words(_):
        yield from ["25 ", "days"]

    async def awords(_):
        for word in words(_):
            yield word

    ask = staged(Handbook() | RunnableGenerator(words, awords), reading(store), "observe")
    assert list(ask.stream("a?")) == [each async for each in ask.astream("b?")] == ["25 ", "days"]
    assert [*ask.batch(["c?"]), await ask.ainvoke("d?")] == ["25 days"] * 2
    ask.rollout.flush()
    assert [s.answer for s in store.find()] == ["25 days"] * 4
    assert Rollouts(store).report("ask").old.supported.n == 4


def test_an_answer_whose_passages_were_not_seen_is_not_counted_as_unsupported(store, staged):
    ask = staged(lambda question: "25 days", reading(store, score=0), "observe")
    ask("Leave?")
    ask.rollout.flush()
    assert store.find()[0].answer == "25 days"
    assert Rollouts(store).report("ask").old.supported.n == 0


def test_the_old_codes_own_error_reaches_the_caller_and_is_counted(store, staged):
    ask = staged(lambda question: 1 / 0, reading(store), "shadow")
    with pytest.raises(ZeroDivisionError):
        ask("Leave?")
    ask.rollout.flush()
    assert Rollouts(store).report("ask").old.failed.value == 1


@pytest.mark.parametrize("role", ["question", "principal", "thread", "answer", "passages"])
def test_an_adapter_that_raises_does_not_reach_the_caller(store, staged, role, caplog):
    ask = staged(old, reading(store), "shadow", **{role: lambda user: 1 / 0})
    assert ask("Leave?") == old("")
    assert "ZeroDivisionError" in caplog.text


def test_an_adapter_with_a_misspelt_argument_is_refused_at_once(store):
    with pytest.raises(InputError, match=r"'usr'.*question, user"):
        migrate("ask", reading(store), respond=lambda r: r, principal=lambda usr: usr)(old)


def test_shadow_reports_a_disagreement_until_either_episode_is_erased(any_store, staged):
    ask = staged(old, reading(any_store), "shadow")
    assert ask("How much leave?") == old("")
    ask.rollout.flush()
    rollouts = Rollouts(any_store)
    [found] = rollouts.report("ask").disagreements
    assert (found.old_answer, found.new_answer) == ("You get 30 days of leave.", "25 days")
    assert set(any_store.erase(found.old_episode).erased) == {found.old_episode, found.new_episode}
    assert rollouts.report("ask").disagreements == ()
    any_store.prune(timedelta(0))
    assert rollouts.report("ask").old.requests == 0


@pytest.mark.parametrize("nested", [False, True])
def test_shadow_blocks_writes_whatever_the_scopes(store, staged, nested):
    paid = []
    agent = paying(store, paid, name="payer")
    if nested:
        agent = scripted(store, [step("s", "payer", question="Pay.")], [agent.as_tool()])
    ask = staged(old, agent, "shadow", principal=lambda: CLERK)
    ask("Pay me.")
    ask.rollout.flush()
    report = Rollouts(store).report("ask")
    assert (paid, report.blocked, report.new.failed.value) == ([], 1, 0)
    assert replay_without_code(store, store.find(tags=["stage=shadow"])[0].episode_id).identical
    agent.run("Pay me.", principal=CLERK)
    assert paid == [1]


def test_shadow_troubles_no_reviewer_and_leaves_the_conversation_alone(store, staged):
    told = []
    ask = staged(old, reading(store, score=0.5, notify=told.append), "shadow", thread=lambda: "t")
    ask("Leave?")
    ask.rollout.flush()
    assert Rollouts(store).report("ask").new.escalated.value == 1
    assert told == store.escalations() == Conversations(store).history("t") == []


def test_shadow_has_its_own_budget(store, staged):
    @tool(cost="0.01")
    async def paid_search() -> str:
        return "25 days"

    agent = reading(store, paid_search, budget=Budget(principal_per_day=Allowance(usd="0.01")))
    ask = staged(old, agent, "shadow", setting={"shadow_usd_per_day": "0.02"})
    for _ in range(4):
        ask("Leave?")
        ask.rollout.flush()
    assert [s.usd for s in store.find(tags=["stage=shadow"])] == [Decimal("0.01")] * 2
    assert agent.run("Leave?").status == "answered"


def test_a_hanging_candidate_fills_the_queue_and_nothing_else(store, staged):
    hang, release = hanging()
    ask = staged(old, reading(store, hang), "shadow", queue=3)
    assert [ask("Leave?") for _ in range(50)] == [old("")] * 50
    release.set()
    ask.rollout.flush()
    report = Rollouts(store).report("ask")
    assert report.old.requests <= 3 + 4
    assert report.old.requests + report.dropped == 50


@pytest.mark.parametrize("fault", ["raises", "hangs"])
def test_a_candidate_that_raises_or_times_out_counts_as_failed(store, staged, fault):
    @tool
    async def hang() -> str:
        await asyncio.sleep(60)

    agent = reading(store, hang if fault == "hangs" else broken)
    ask = staged(old, agent, "shadow", setting={"timeout": 0.5})
    assert ask("Leave?") == old("")
    ask.rollout.flush()
    assert Rollouts(store).report("ask").new.failed.value == 1


def test_a_service_starts_and_answers_with_no_store(caplog):
    store = Store(f"postgresql://rna@127.0.0.1:{free_port()}/absent")
    ask = migrate("ask", reading(store), respond=lambda result: result)(old)
    ask.rollout.flush()
    assert ask("Leave?") == old("")
    ask.rollout.close()
    assert caplog.text.count("the store failed") == 1


PRELOADED = """
import os
from rna.rollout import Rollouts, migrate
from tests.rollout.support import old, reading
agent = reading(None)
ask = migrate("ask", agent, respond=lambda result: result.answer)(old)
if os.fork() == 0:
    Rollouts(agent.store).set("ask", "observe")
    ask("Starts this worker's threads?")
    ask.rollout.flush()
    ask("Leave?")
    ask.rollout.flush()
    print(agent.store.find()[0].question)
else:
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_worker_forked_from_a_preloaded_server_observes():
    command, root = [sys.executable, "-c", PRELOADED], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=120)
    assert done.stdout == "Leave?\n", done.stderr
