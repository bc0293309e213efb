import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from rna import Budget, Policy, Principal, Store, ToolContext, tool
from rna.episodes.driver.leases import Leases
from rna.errors import BusyError, ChangedError, ConflictError, StoreError
from rna.runtime.event_loop import wait_for
from rna.runtime.submission import Submission
from tests.support.agents import BOSS, CLERK, assert_replays_both_ways, scripted, step
from tests.support.servers import postgres_server, wait_until

KILLED = """
import os, signal, sys
from tests.episodes.driver.test_resume import CLERK, paying
die = lambda: os.kill(os.getpid(), signal.SIGKILL)
agent = paying(sys.argv[1], sys.argv[2], sys.argv[3] == "True", die)
agent.run("pay", principal=CLERK, episode_id="crash")
"""


def paying(store, effects, idempotent=False, then=lambda: None, **options):
    def note(line):
        with open(effects, "a") as file:
            file.write(f"{line}\n")

    @tool(effect="write", scopes={"pay"}, idempotent=idempotent, cost="1")
    def pay(context: ToolContext) -> str:
        note(context.idempotency_key)
        then()
        return "paid"

    look = tool(lambda: note("look"), name="look")
    return scripted(store, [step("a", "look"), step("b", "pay", "a")], [look, pay], **options)


def crash(store_url, effects, idempotent=False):
    assert (
        subprocess.run(
            [sys.executable, "-c", KILLED, store_url, effects, str(idempotent)]
        ).returncode
        == -9
    )


def test_a_write_that_was_killed_is_escalated_and_not_called_again(store_url, tmp_path):
    crash(store_url, effects := tmp_path / "effects")
    with paying(store_url, effects) as agent:
        assert agent.store.stalled() == ["crash"]
        unfinished = agent.replay("crash")
        assert (unfinished.identical, unfinished.finished) == (True, False)
        waiting = agent.resume("crash")
        assert [each.kind for each in waiting.escalations] == ["outcome_unknown"]
        assert ([each.status for each in waiting.actions], waiting.cost.usd) == (["unknown"], 1)
        assert agent.store.stalled() == []
        done = agent.decide(waiting.escalations[0].id, "edit", by=BOSS, result="the bank has it")
        assert (done.answer, len(effects.read_text().split())) == ("the bank has it", 2)
        assert_replays_both_ways(agent, done)


def test_an_idempotent_write_that_was_killed_is_retried_under_the_same_key(tmp_path):
    crash(url := str(tmp_path / "e.db"), effects := tmp_path / "effects", idempotent=True)
    result = paying(url, effects, idempotent=True).run("pay", principal=CLERK, episode_id="crash")
    look, first, second = effects.read_text().split()
    assert (result.answer, result.cost.usd, look, first) == ("paid", 2, "look", second)


@pytest.mark.parametrize(
    ("choice", "calls", "status"), [("approve", 2, "succeeded"), ("reject", 1, "failed")]
)
def test_a_sync_write_that_times_out_is_not_run_again_while_its_thread_lives(
    store, choice, calls, status
):
    release, log = threading.Event(), []

    @tool(effect="write", scopes={"pay"}, timeout=1, retries=3)
    def pay() -> str:
        log.append("begin")
        release.wait(60)
        log.append("end")
        return "paid"

    agent = scripted(store, [step("a", "pay")], [pay])
    waiting = agent.run("pay", principal=CLERK)
    assert (waiting.escalations[0].kind, log) == ("outcome_unknown", ["begin"])
    threading.Timer(0.2, release.set).start()
    done = agent.decide(waiting.escalations[0].id, choice, by=BOSS)
    wait_until(lambda: log[-1] == "end")
    assert (log, done.actions[0].status) == (["begin", "end"] * calls, status)


def test_a_retried_request_acts_once_and_another_under_its_id_is_refused(any_store, tmp_path):
    agent = paying(any_store, effects := tmp_path / "effects")
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda _: agent.run("pay", principal=CLERK, episode_id="r-1"), range(4))
        )
    assert results == [results[0]] * 4
    assert len(effects.read_text().split()) == 2
    with pytest.raises(ConflictError, match="another question"):
        agent.run("pay more", principal=CLERK, episode_id="r-1")
    with pytest.raises(ConflictError, match="another principal"):
        agent.run("pay", principal=Principal(id="other", scopes={"pay"}), episode_id="r-1")


def approvable(store, amount, paid, **options):
    pay = tool(
        lambda amount: paid.append(amount),
        name="pay",
        effect="write",
        scopes={"pay"},
        approval=True,
    )
    return scripted(store, [step("a", "pay", amount=amount)], [pay], **options)


def test_an_agent_whose_plan_has_changed_is_stopped_and_reuses_no_approval(store):
    paid = []
    waiting = approvable(store, 10, paid).run("pay", principal=CLERK)
    changed = approvable(store, 9000, paid)
    for attempt in (
        lambda: changed.resume(waiting.episode_id),
        lambda: changed.decide(waiting.escalations[0].id, "approve", by=BOSS),
    ):
        with pytest.raises(ChangedError, match="amount: 10 → 9000"):
            attempt()
    assert paid == []
    assert approvable(store, 10, paid).resume(waiting.episode_id).status == "answered"
    assert paid == [10]


def test_an_approved_write_is_still_subject_to_todays_policy(store):
    paid = []
    waiting = approvable(store, 10, paid).run("pay", principal=CLERK)
    today = approvable(store, 10, paid, policy=Policy({"pay": lambda call: ("deny", "frozen")}))
    done = today.decide(waiting.escalations[0].id, "approve", by=BOSS)
    assert (paid, done.actions[0].status) == ([], "denied")
    assert "frozen" in done.reason


def test_a_waiting_episode_finishes_after_its_agent_gains_tools_and_instructions(store):
    paid = []
    waiting = approvable(store, 10, paid).run("pay", principal=CLERK)
    before = len(store.get(waiting.episode_id).events)
    today = approvable(store, 10, paid, instructions="New.", score=0.9)
    assert today.resume(waiting.episode_id) == waiting
    assert len(store.get(waiting.episode_id).events) == before
    assert today.decide(waiting.escalations[0].id, "approve", by=BOSS).confidence == 0.9


RACER = """
import sys
from rna.errors import ConflictError
from tests.episodes.driver.test_resume import BOSS, Policy, paying
agent = paying(sys.argv[1], sys.argv[2], policy=Policy({"pay": lambda call: "ask"}))
agent.store.find()
print(flush=True); input()
try:
    agent.decide(sys.argv[3], "approve", by=BOSS)
except ConflictError:
    print("refused")
print(agent.resume("race").status)
"""


def test_two_processes_that_approve_and_resume_at_once_make_one_effect(store_url, tmp_path):
    with paying(
        store_url, effects := tmp_path / "effects", policy=Policy({"pay": lambda call: "ask"})
    ) as agent:
        waiting = agent.run("pay", principal=CLERK, episode_id="race")
    command = [sys.executable, "-c", RACER, store_url, effects, waiting.escalations[0].id]
    racers = [subprocess.Popen(command, stdin=-1, stdout=-1, text=True) for _ in range(2)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    assert sorted(racer.communicate()[0] for racer in racers) == [
        "answered\n",
        "refused\nanswered\n",
    ]
    assert len(effects.read_text().split()) == 2


def test_a_driver_that_lost_its_lease_cannot_append_or_write(store_url, monkeypatch):
    monkeypatch.setattr(Leases, "_extend", lambda *_: None)
    stuck, release, paid = threading.Event(), threading.Event(), []

    def agent(store, look):
        pay = tool(lambda: paid.append(1), name="pay", effect="write", scopes={"pay"})
        return scripted(
            store, [step("a", "look"), step("b", "pay", "a")], [tool(look, name="look"), pay]
        )

    with (
        Store(store_url, lease_seconds=0.2) as first,
        Store(store_url) as second,
        ThreadPoolExecutor() as pool,
    ):
        zombie = agent(first, lambda: stuck.set() or release.wait(60))
        running = pool.submit(zombie.run, "pay", principal=CLERK, episode_id="e")
        stuck.wait(60)
        assert agent(second, lambda: True).resume("e").status == "answered"
        release.set()
        with pytest.raises(BusyError, match="took over"):
            running.result()
        assert (paid, second.verify("e").ok) == ([1], True)


def test_a_lease_is_renewed_while_the_event_loop_is_blocked(tmp_path):
    store = Store(tmp_path / "e.db", lease_seconds=2)

    @tool
    async def block() -> list:
        threading.Event().wait(2.5)
        return store.stalled()

    assert scripted(store, [step("a", "block")], [block]).run("go").answer == "[]"


def test_a_full_disk_stops_before_the_write_and_leaves_the_episode_resumable(store):
    paid, limit = [], [2**30]
    sa.event.listen(
        store._database.engine,
        "checkout",
        lambda c, *_: c.execute(f"PRAGMA max_page_count={limit[0]}"),
    )

    @tool
    def fill() -> str:
        limit[0] = 1 if not limit[1:] else limit[0]
        return os.urandom(500_000).hex()

    pay = tool(lambda: paid.append(1), name="pay", effect="write", scopes={"pay"})
    agent = scripted(store, [step("a", "fill"), step("b", "pay", "a")], [fill, pay])
    with pytest.raises(StoreError, match=r"disk is full.*rna resume --stalled"):
        agent.run("pay", principal=CLERK, episode_id="e")
    assert (paid, store.verify("e").ok) == ([], True)
    limit[:] = [2**30, "freed"]
    assert (agent.resume("e").status, paid) == ("answered", [1])


def test_a_database_that_goes_away_in_mid_episode_loses_nothing_committed(tmp_path):
    with postgres_server() as server:
        agent = paying(server.new_database(), effects := tmp_path / "effects", then=server.stop)
        with pytest.raises(StoreError, match="rna resume --stalled"):
            agent.run("pay", principal=CLERK, episode_id="e")
        server.start()
        assert agent.resume("e").escalations[0].kind == "outcome_unknown"
        assert (len(effects.read_text().split()), agent.store.verify("e").ok) == (2, True)
        agent.close()


def hanging(store):
    begun = threading.Event()

    @tool
    async def hang() -> str:
        begun.set()
        await asyncio.sleep(600)

    never = tool(lambda: 1 / 0, name="pay", effect="write", scopes={"pay"})
    return scripted(store, [step("a", "hang"), step("b", "pay", "a")], [hang, never]), begun


def test_cancelling_from_another_store_cuts_a_read_short_and_is_recorded(store_url):
    (agent, begun), (other, _) = hanging(store_url), hanging(store_url)
    with agent, other, ThreadPoolExecutor() as pool:
        running = pool.submit(agent.run, "go", principal=CLERK, episode_id="e")
        begun.wait(60)
        cancelled = other.cancel("e", by=BOSS, reason="wrong order")
        assert (cancelled.status, cancelled.reason) == (
            "cancelled",
            "cancelled by boss: wrong order",
        )
        assert running.result() == cancelled
        assert [each.status for each in cancelled.actions] == ["skipped"]
        assert_replays_both_ways(agent, cancelled)


async def test_a_caller_that_goes_away_cancels_but_a_write_in_flight_finishes(store):
    begun, release = asyncio.Event(), asyncio.Event()

    @tool(effect="write", scopes={"pay"})
    async def pay() -> str:
        begun.set()
        await release.wait()
        return "paid"

    task = asyncio.create_task(
        scripted(store, [step("a", "pay")], [pay]).arun("pay", principal=CLERK, episode_id="e")
    )
    await begun.wait()
    task.cancel()
    await asyncio.sleep(0.01)
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    result = store.get("e").result
    assert (result.status, result.actions[0].status) == ("cancelled", "succeeded")


@pytest.mark.parametrize(("seconds", "status"), [(2, "inconclusive"), (None, "cancelled")])
def test_a_seam_that_hangs_by_itself_is_cut_short_and_replays(store, seconds, status):
    entered = threading.Event()

    class Hangs:
        async def reason(self, request, context):
            entered.set()
            await asyncio.Event().wait()

    tools, budget = [tool(lambda: "found", name="look")], Budget(seconds=seconds)
    agent = scripted(store, [step("a", "look")], tools, reasoner=Hangs(), budget=budget)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(agent.run, "Well?", episode_id="hung")
        assert entered.wait(30)
        if status == "cancelled":
            agent.cancel("hung")
        result = running.result(30)
    assert result.status == status
    assert_replays_both_ways(agent, result)


def test_cancelling_a_waiting_episode_closes_its_escalation_even_for_a_changed_agent(store):
    paid = []
    agent = approvable(store, 10, paid)
    waiting = agent.run("pay", principal=CLERK)
    cancelled = approvable(store, 99, paid).cancel(waiting.episode_id)
    assert (cancelled.status, store.escalations(), paid) == ("cancelled", [], [])
    with pytest.raises(ConflictError, match="already cancelled"):
        agent.decide(waiting.escalations[0].id, "approve", by=BOSS)
    assert agent.cancel(waiting.episode_id) == cancelled
    assert_replays_both_ways(agent, cancelled)


async def test_handing_an_episode_over_lets_its_write_finish_and_starts_no_other(store):
    begun, release, paid = asyncio.Event(), asyncio.Event(), []

    @tool(effect="write", scopes={"pay"})
    async def pay(n: int) -> int:
        begun.set()
        await release.wait()
        paid.append(n)
        return n

    steps = [step("gate", "gate"), step("a", "pay", "gate", n=1), step("b", "pay", "a", n=2)]
    agent = scripted(store, steps, [pay, tool(lambda: 0, name="gate", approval=True)])
    [asked] = (await agent.arun("pay", principal=CLERK, episode_id="e")).escalations
    task = asyncio.create_task(agent.adecide(asked.id, "approve", by=BOSS))
    await begun.wait()
    task.cancel()
    await asyncio.sleep(0.05)
    release.set()
    await asyncio.wait([task])
    assert (paid, store.stalled()) == ([1], ["e"])
    assert ((await agent.aresume("e")).status, paid) == ("answered", [1, 2])


def test_a_trial_that_is_resumed_after_a_crash_asks_nobody(store):
    look = tool(lambda: "Perhaps.", name="look")
    agent = scripted(store, [step("a", "look")], [look], score=0.5, notify=(told := []).append)
    start = agent._engine.opening(Submission("Is it?")) | {"trial": True}
    agent.resume(episode_id := wait_for(agent._engine.submit(start, None)))
    assert (told, store.escalations(), store.get(episode_id).status) == ([], [], "cancelled")
