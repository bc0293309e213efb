import asyncio
import contextlib
import json
import signal
import subprocess
import uuid

import httpx
import pytest
from temporalio import activity
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError

from benchmarks import workers, workers_app
from rna import Limits, tool
from rna.errors import ConflictError, NotAllowedError
from rna.runtime.submission import Submission
from rna.server import create_app
from rna.temporal import Queue, QueueError, Worker
from tests.server.hosting import NO_TLS, events, hosted
from tests.support.agents import BOSS, CLERK, assert_replays_both_ways, scripted, step
from tests.support.servers import free_port, wait_until
from tests.support.shop import CANCEL, CUSTOMER, Shop
from tests.support.temporal import start_worker, temporal_server

pytestmark = pytest.mark.xdist_group("temporal")


@pytest.fixture(scope="module")
def address():
    with temporal_server() as address:
        yield address


@pytest.fixture
def queue(address):
    return Queue(address, task_queue=uuid.uuid4().hex)


@pytest.fixture
def payments(tmp_path, monkeypatch):
    monkeypatch.setenv("PAYMENTS", str(path := tmp_path / "payments"))
    path.touch()
    return path


@contextlib.asynccontextmanager
async def working(agent, queue, **options):
    running = asyncio.create_task(Worker(agent, queue, **options).run())
    try:
        async with asyncio.timeout(90):
            yield running
    finally:
        running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await running


async def workflow(queue, episode_id):
    return (await queue.connect()).get_workflow_handle(f"{queue.task_queue}/{episode_id}")


async def until(condition):
    return await asyncio.to_thread(wait_until, condition)


def paying(store, *, account="DE-confidential", **options):
    paid = []

    @tool(effect="write", scopes={"pay"}, approval=True)
    def pay(account: str) -> str:
        paid.append(account)
        return f"paid {account}"

    return scripted(store, [step("pay", "pay", account=account)], [pay], **options), paid


async def test_no_episode_is_lost_and_no_write_repeated_while_workers_are_killed(
    queue, postgres, payments, monkeypatch
):
    monkeypatch.setenv("RNA_STORE", postgres.new_database())
    counted = await workers.trial(queue, episodes=20, kills=2, seed=7, seconds=200)
    for count in ("answered", "paid_once", "payments", "replayed", "replayed_without_code"):
        assert counted[count] == 20, counted
    assert (counted["killed"], counted["decided"]["approval"]) == (2, 4)


async def test_a_decision_wakes_the_episode_and_only_ids_reach_temporal(store, queue):
    agent, paid = paying(store)
    async with working(agent, queue):
        episode = await queue.submit(agent, "Pay the confidential sum", principal=CLERK)
        (asked,) = (await queue.result(agent, episode)).escalations
        with pytest.raises(NotAllowedError):
            await queue.decide(agent, asked.id, "approve", by=CLERK)
        edit = {"args": {"account": "FR-confidential"}, "reason": "confidential grounds"}
        await queue.decide(agent, asked.id, "edit", by=BOSS, **edit)
        result = await queue.result(agent, episode)
        await (handle := await workflow(queue, episode)).result()
    assert (result.status, paid) == ("answered", ["FR-confidential"])
    history = b"".join(event.SerializeToString() for event in (await handle.fetch_history()).events)
    assert episode.encode() in history
    assert b"confidential" not in history
    assert b"clerk" not in history
    await asyncio.to_thread(assert_replays_both_ways, agent, result)


async def test_decisions_made_while_every_worker_is_down_take_effect_when_one_returns(
    store, queue, rna_command, tmp_path
):
    agent, paid = paying(store)
    async with working(agent, queue):
        episodes = [await queue.submit(agent, "Pay", principal=CLERK) for _ in range(3)]
        asked = [(await queue.result(agent, each)).escalations[0].id for each in episodes]
    await queue.decide(agent, asked[0], "approve", by=BOSS)
    # The command line knows nothing of Temporal.
    for escalation, choice in zip(asked[1:], ("approve", "reject"), strict=True):
        words = ("escalations", "decide", escalation, choice, "--store", tmp_path / "episodes.db")
        assert (await asyncio.to_thread(rna_command, *words)).returncode == 0
    assert paid == []
    async with working(agent, queue):
        results = [await queue.result(agent, each) for each in episodes]
    assert [each.actions[0].status for each in results] == ["succeeded", "succeeded", "rejected"]
    assert len(paid) == 2


async def test_a_request_that_never_reached_temporal_is_found(store, queue):
    agent, _ = paying(store)
    engine = agent._engine
    episode = await engine.submit(engine.opening(Submission("Pay", CLERK)), None)
    async with working(agent, queue):
        assert (await queue.result(agent, episode)).status == "escalated"


async def test_the_workflows_timer_expires_an_escalation(store, queue, monkeypatch):
    monkeypatch.setattr("rna.temporal.worker._SWEEP_SECONDS", 3600)
    agent, paid = paying(store, limits=Limits(decision_seconds=1))
    async with working(agent, queue):
        episode = await queue.submit(agent, "Pay", principal=CLERK)
        await (await workflow(queue, episode)).result()
    assert "expired" in store.get(episode).result.reason
    assert paid == []


async def test_waking_or_submitting_again_changes_nothing(store, queue):
    agent, _ = paying(store)
    async with working(agent, queue):
        await queue.submit(agent, "Pay", principal=CLERK, episode_id="order-1")
        await queue.result(agent, "order-1")
        before, handle = store.export("order-1"), await workflow(queue, "order-1")
        await queue.submit(agent, "Pay", principal=CLERK, episode_id="order-1")
        await queue.wake("order-1")
        looks = 0
        async for event in handle.fetch_history_events(wait_new_event=True):
            if (looks := looks + event.HasField("activity_task_completed_event_attributes")) == 2:
                break
    assert store.export("order-1") == before
    with pytest.raises(ConflictError):
        await queue.submit(agent, "Pay more", principal=CLERK, episode_id="order-1")


async def test_a_changed_agent_leaves_the_episode_for_one_that_can_finish_it(store, queue, caplog):
    (agent, paid), (changed, paid_by_changed) = paying(store), paying(store, account="other")
    waiting = await agent.arun("Pay", principal=CLERK)
    episode = await queue.decide(agent, waiting.escalations[0].id, "approve", by=BOSS)
    handle = await workflow(queue, episode)
    async with working(changed, queue):
        await until(lambda: "asks for something else" in caplog.text)
    described = await handle.describe()
    assert described.status == WorkflowExecutionStatus.RUNNING
    assert "ChangedError" in str(described.raw_description)
    assert "confidential" not in str(described.raw_description)
    async with working(agent, queue):
        assert (await queue.result(agent, episode)).status == "answered"
    assert (len(paid), paid_by_changed) == (1, [])


async def test_an_unknown_episode_is_not_tried_for_ever(store, queue):
    async with working(paying(store)[0], queue):
        await queue.wake("no-such-episode")
        with pytest.raises(WorkflowFailureError):
            await (await workflow(queue, "no-such-episode")).result()


@pytest.mark.parametrize(("hurried", "write"), [(False, "succeeded"), (True, "unknown")])
async def test_after_the_grace_an_episode_is_handed_over_and_its_write_is_not_repeated(
    store, queue, hurried, write
):
    calls, reported, paid = [], [], asyncio.Event()

    @tool(effect="write", scopes={"pay"})
    async def pay() -> None:
        calls.append("pay")
        await paid.wait()

    agent = scripted(store, [step("pay", "pay")], [pay])
    async with working(agent, queue, grace=0, report=reported.append) as running:
        episode = await queue.submit(agent, "Pay", principal=CLERK)
        await until(lambda: calls)
        running.cancel()
        assert not (await asyncio.wait([running], timeout=0.3))[0]
        running.cancel() if hurried else paid.set()
        await asyncio.wait([running])
    async with working(agent, queue):
        result = await queue.result(agent, episode)
    assert (result.actions[0].status, calls, reported) == (write, ["pay"], [])


async def test_a_write_is_not_cut_short_when_temporal_gives_up_on_the_activity(store, queue):
    began = asyncio.Event()

    @tool(effect="write", scopes={"pay"})
    async def pay() -> str:
        began.set()
        await activity.wait_for_cancelled()
        await asyncio.sleep(0.1)
        return "paid"

    agent = scripted(store, [step("pay", "pay")], [pay])
    async with working(agent, queue):
        episode = await queue.submit(agent, "Pay", principal=CLERK)
        await began.wait()
        await (await workflow(queue, episode)).terminate()
        assert (await queue.result(agent, episode)).answer == "paid"


async def test_a_terminated_worker_finishes_its_episode_first(queue, payments):
    with workers_app.agent() as agent, agent.store:
        episode = await queue.submit(agent, "Pay out 1", principal=CLERK)
        app = "benchmarks.workers_app:agent"
        with start_worker(app, queue, "--json", stdout=subprocess.PIPE) as worker:
            try:
                await until(payments.read_text)
                worker.send_signal(signal.SIGTERM)
                printed, _ = worker.communicate(timeout=60)
            finally:
                worker.kill()
    assert worker.returncode == 0
    assert json.loads(printed) == {"episode_id": episode, "status": "answered"}


async def test_nothing_is_recorded_for_a_queue_that_cannot_be_used(store, address):
    agent, _ = paying(store)
    for queue, cause in (
        (Queue(f"127.0.0.1:{free_port()}"), "no connection"),
        (Queue(address, namespace="misspelt"), "misspelt"),
    ):
        with pytest.raises(QueueError, match=cause):
            await queue.submit(agent, "Pay", principal=CLERK)
    assert store.find() == []


def test_the_command_says_what_is_missing(rna_command):
    ended = rna_command("worker")
    assert (ended.returncode, "--app module:agent" in ended.stderr) == (2, True)
    nowhere = f"127.0.0.1:{free_port()}"
    ended = rna_command("worker", "--app", "benchmarks.workers_app:agent", "--temporal", nowhere)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1)
    assert "temporal server start-dev" in ended.stderr


async def test_a_threads_next_message_wakes_or_ends_the_workflow_that_waits(
    store, queue, monkeypatch
):
    async def no_sweep(self):
        """Only a signal can wake a workflow."""

    monkeypatch.setattr("rna.temporal.sweeper.Sweeper.sweep", no_sweep)
    options = {"cancel": {"confirm": True}}
    front = Shop(store, [], **options)
    back = Shop(store, [CANCEL, CANCEL, "W-1 is cancelled."], **options)

    async def say(text, **options):
        episode = await queue.chat(front.agent, text, principal=CUSTOMER, thread="t", **options)
        return await queue.result(front.agent, episode)

    async def until_asleep(result):
        handle = await workflow(queue, result.episode_id)
        async for event in handle.fetch_history_events(wait_new_event=True):
            if event.HasField("timer_started_event_attributes"):
                break
        return handle

    async with working(back.agent, queue):
        withdrawn = await until_asleep(await say("Cancel W-1"))
        waiting = await say("Wait. Well, cancel W-1 after all.")
        await withdrawn.result()
        confirmed = await until_asleep(waiting)
        done = await say("yes", episode_id="message-3")
        await confirmed.result()
        assert await say("yes", episode_id="message-3") == done
    assert (done.episode_id, done.reply) == (waiting.episode_id, "W-1 is cancelled.")
    assert (front.cancelled, back.cancelled) == ([], ["W-1"])


async def test_a_workers_reply_reaches_an_http_stream_as_one_sentence(store, queue):
    front, back = Shop(store, []), Shop(store, ["Hello. Which order?"])
    asker = CUSTOMER.model_copy(update={"scopes": frozenset({"episodes:run"})})
    own_queue = Queue(queue.address, task_queue=queue.task_queue)

    def stream():
        request = {"json": {"message": "Hi"}, "headers": {"Accept": "text/event-stream"}}
        with hosted(create_app(front.agent, principal=lambda: asker, queue=own_queue)) as url:
            response = httpx.post(f"{url}/v1/turns", **request, timeout=60, verify=NO_TLS)
        return list(events(response))

    async with working(back.agent, queue):
        sent = await asyncio.to_thread(stream)
    assert [name for name, _ in sent] == ["episode", "sentence", "result"]
    assert sent[1][1]["text"] == sent[2][1]["reply"] == "Hello. Which order?"
