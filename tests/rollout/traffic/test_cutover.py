import asyncio

import pytest

from rna import Store, tool
from rna.rollout import Rollouts, Setting
from tests.rollout.support import broken, old, paying, reading
from tests.support.agents import CLERK
from tests.support.servers import postgres_server


@tool
async def hang() -> str:
    await asyncio.sleep(60)


def test_the_canary_is_sticky_and_only_grows():
    callers = [f"user-{n}" for n in range(4000)]
    few, more = (
        set(filter(Setting(endpoint="ask", stage="canary", percent=p).serves, callers))
        for p in (10, 30)
    )
    assert few < more
    assert (len(few), len(more)) == pytest.approx((400, 1200), rel=0.12)


def test_a_caller_gets_the_same_side_whatever_is_asked(store, staged):
    ask = staged(
        old, reading(store), "canary", setting={"percent": 50}, principal=lambda user: user
    )
    sides = [{ask(q, f"user-{n}") == "rna: 25 days" for q in ("a?", "b?")} for n in range(10)]
    assert {frozenset(side) for side in sides} == {frozenset([True]), frozenset([False])}


@pytest.mark.parametrize(("score", "status"), [(0.0, "inconclusive"), (0.5, "escalated")])
@pytest.mark.parametrize("choice", ["fallback", "respond"])
def test_the_stated_choice_is_followed(store, staged, score, status, choice):
    ask = staged(old, reading(store, score=score), "live", setting={status: choice})
    assert ask("Leave?") == (old("") if choice == "fallback" else f"rna: {status}")
    assert len(store.escalations()) == ((status, choice) == ("escalated", "respond"))


@pytest.mark.parametrize("source", [broken, hang])
async def test_a_failure_or_a_timeout_falls_back(store, staged, source):
    async def awaited(question):
        return "old"

    ask = staged(awaited, reading(store, source), "live", setting={"timeout": 0.3})
    assert await ask("Leave?") == "old"
    await asyncio.to_thread(ask.rollout.flush)
    report = Rollouts(store).report("ask")
    assert (report.new.failed.value, report.fallbacks.value) == (1, 1)


@pytest.mark.parametrize("then", [broken, hang])
def test_there_is_no_fallback_after_a_write(store, staged, then):
    paid = []
    agent = paying(store, paid, then=then, score=0)
    ask = staged(
        pytest.fail,
        agent,
        "live",
        setting={"timeout": 1},
        principal=lambda: CLERK,
        question=lambda: "Did you pay?",
    )
    assert ask("the old code ran").startswith("rna: ")
    assert paid == [1]


def test_a_write_that_waits_for_approval_is_withdrawn_before_falling_back(store, staged):
    told = []
    agent = paying(store, [], terms={"approval": True}, notify=told.append)
    assert staged(old, agent, "live", principal=lambda: CLERK)("Pay me.") == old("")
    assert (store.escalations(), told, store.find()[0].status) == ([], [], "cancelled")


def test_an_escalation_after_a_write_stands_and_is_announced(store, staged):
    told = []
    agent = paying(store, [], score=0.5, notify=told.append)
    assert staged(old, agent, "live", principal=lambda: CLERK)("Did you pay?") == "rna: escalated"
    assert [each.id for each in told] == [store.escalations()[0].id]


def test_a_response_that_cannot_be_built_falls_back(store, staged):
    assert staged(old, reading(store), "live", respond=lambda result: 1 / 0)("Leave?") == old("")


@pytest.mark.parametrize(
    ("source", "limit", "reason"),
    [
        (broken, {}, "100% of 10 requests failed"),
        (None, {"max_p95": 1e-6}, "p95 limit"),
        (None, {"max_usd": "0.005"}, "cost $0.0100 each"),
    ],
)
def test_a_limit_breached_across_two_workers_rolls_both_back(store, staged, source, limit, reason):
    @tool(cost="0.01")
    async def priced() -> str:
        return "25 days"

    agent = reading(store, source or priced)
    workers = [staged(old, agent, "live", setting=limit) for _ in range(2)]
    for worker in workers:
        worker.rollout.flush()
        assert worker.rollout.setting.stage == "live"
        for _ in range(5):
            worker("Leave?")
        worker.rollout.flush()
    workers[0].rollout.flush()
    setting = Rollouts(store).get("ask")
    assert (setting.stage, setting.rolled_back) == ("observe", True)
    assert reason in setting.reason
    assert [worker("Leave?") for worker in workers] == [old("")] * 2
    assert Rollouts(store).report("ask").recommendation.action == "hold"
    Rollouts(store).set("ask", "live")
    workers[0].rollout.flush()
    workers[0].rollout.flush()
    assert workers[0].rollout.setting.stage == "live"


def test_a_store_outage_falls_back_rolls_back_and_is_recorded_afterwards(staged):
    with postgres_server() as server, Store(server.new_database()) as store:
        paid = []

        @tool
        def outage() -> str:
            server.stop()
            return "25 days"

        agent = paying(store, paid, then=outage)
        ask = staged(old, agent, "live", principal=lambda: CLERK)
        assert ask("Did you pay?") == "rna: failed"
        assert [ask("Did you pay?") for _ in range(9)] == [old("")] * 9
        ask.rollout.flush()
        assert ask.rollout.setting.stage == "observe"
        assert ask("Leave?") == old("")
        ask.rollout.flush()
        server.start()
        ask.rollout.flush()
        ask.rollout.close()
        report = Rollouts(store).report("ask")
        assert (report.setting.rolled_back, report.new.requests, paid) == (True, 10, [1])


def test_a_respond_that_breaks_on_an_inconclusive_result_counts_as_a_failure(store, staged):
    setting = {"inconclusive": "respond"}
    ask = staged(
        old, reading(store, score=0.0), "live", setting=setting, respond=lambda r: r.answer[0]
    )
    with pytest.raises(TypeError):
        ask("Leave?")
    ask.rollout.flush()
    assert Rollouts(store).report("ask").new.failed.value == 1
