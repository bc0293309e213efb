import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from rna import Allowance, Budget, Principal, ToolContext, tool
from rna.contracts.budget import Cost
from rna.contracts.context import Metered
from tests.support.agents import BOSS, CLERK, assert_replays_both_ways, scripted, step


@pytest.fixture
def made():
    return []


@pytest.fixture
def priced(made):
    @tool(cost="0.10")
    async def priced(n: int) -> int:
        made.append(n)
        await asyncio.sleep(0.005)
        return n

    return priced


def eight():
    return [step(f"s{n}", "priced", n=n) for n in range(8)]


@pytest.mark.parametrize(
    ("budget", "said"), [(Budget(usd="0.35"), "$0.35"), (Budget(calls=3), "3 calls")]
)
def test_running_out_is_an_orderly_result_that_says_so(store, priced, made, budget, said):
    agent = scripted(store, eight(), [priced], budget=budget)
    result = agent.run("go")
    assert (len(made), result.cost.usd, result.status) == (3, Decimal("0.3"), "inconclusive")
    assert f"of the budget of {said} is left" in result.reason
    assert_replays_both_ways(agent, result)


def metered(reserve, bill):
    @tool(composite=True)
    async def model(n: int, context: ToolContext) -> int:
        async def perform():
            await asyncio.sleep(0.005)
            return Metered(n, Cost(usd=bill))

        return await context.record.call("m", {}, perform, name="m", reserve=Cost(usd=reserve))

    return model


def test_a_call_that_only_open_reservations_block_waits_for_them(store):
    steps = [step(f"s{n}", "model", n=n) for n in range(5)]
    result = scripted(store, steps, [metered("0.6", "0.1")], budget=Budget(usd=1)).run("go")
    assert (result.status, result.cost.usd) == ("answered", Decimal("0.5"))


def test_an_overrun_is_recorded_and_stops_further_spending(store):
    steps = [step("a", "model", n=1), step("b", "model", "a", n=2)]
    agent = scripted(store, steps, [metered("0.1", "0.2")], budget=Budget(usd=100))
    result = agent.run("go")
    assert (result.status, result.cost.usd, "overrun" in result.reason) == (
        "inconclusive",
        Decimal("0.2"),
        True,
    )
    assert sum(entry.overrun for entry in store.get(result.episode_id).timeline()) == 1
    assert_replays_both_ways(agent, result)


def test_the_deadline_cuts_a_read_short(store):
    @tool
    async def hang() -> str:
        await asyncio.sleep(600)

    agent = scripted(store, [step("a", "hang")], [hang], budget=Budget(seconds=0.3))
    result = agent.run("go")
    assert (result.status, result.reason) == (
        "inconclusive",
        "out of budget: the time allowed has passed",
    )
    assert_replays_both_ways(agent, result)


def test_time_spent_waiting_for_a_person_does_not_count(store, monkeypatch):
    pay = tool(lambda: "paid", name="pay", effect="write", scopes={"pay"}, approval=True)
    agent = scripted(store, [step("a", "pay")], [pay], budget=Budget(seconds=600))
    waiting = agent.run("pay", principal=CLERK)
    monkeypatch.setattr("rna.episodes.driver.writer.now", lambda: int((time.time() + 86_400) * 1e6))
    assert agent.decide(waiting.escalations[0].id, "approve", by=BOSS).answer == "paid"


@pytest.mark.parametrize(("whose", "calls"), [("principal_per_day", 6), ("tenant_per_day", 3)])
def test_a_daily_budget_is_shared_by_every_process_on_the_store(
    store_url, priced, made, whose, calls
):
    def run(id):
        with scripted(
            store_url, eight(), [priced], budget=Budget(**{whose: Allowance(usd="0.3")})
        ) as agent:
            return agent.run("go", principal=Principal(id=id, tenant="t"))

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, ["u-1", "u-1", "u-2", "u-2"]))
    assert len(made) == calls
    assert all("daily budget cannot cover priced" in each.reason for each in results)


def test_what_was_reserved_from_a_daily_budget_and_not_spent_is_given_back(store):
    budget = Budget(principal_per_day=Allowance(usd=1))
    steps = [step(f"s{n}", "model", n=n) for n in range(2)]
    agent = scripted(store, steps, [metered("0.6", "0.1")], budget=budget)
    assert [agent.run("go").cost.calls for _ in range(4)] == [2, 2, 1, 0]


def test_an_allowance_may_be_larger_than_the_database_can_count(store):
    priced = tool(lambda: 1, name="priced", cost="0.10")
    budget = Budget(principal_per_day=Allowance(usd=10**12))
    assert scripted(store, [step("a", "priced")], [priced], budget=budget).run("go").answer == "1"
    assert store.costs(by=["day", "day"]) == store.costs(by=["day"])
