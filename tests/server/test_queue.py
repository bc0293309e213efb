import asyncio
import contextlib

from rna.server import create_app
from rna.temporal import Queue, Worker
from tests.server.desk import REFUND, UNKNOWN, Desk
from tests.server.hosting import CUSTOMER, REVIEWER, ask
from tests.support.servers import free_port
from tests.support.temporal import temporal_server


async def test_workers_run_what_the_api_submits_and_act_on_its_decisions(
    serve, connect, desk, store
):
    working = Desk(store)
    with temporal_server() as address:
        url = serve(create_app(desk.agent, queue=Queue(address)))
        customer, reviewer = connect(url, CUSTOMER), connect(url, REVIEWER)
        assert ask(customer, REFUND, Idempotency_Key="k", Prefer="respond-async").status_code == 202
        worker = asyncio.create_task(Worker(working.agent, Queue(address), grace=0).run())
        try:
            result = (await asyncio.to_thread(ask, customer, REFUND, Idempotency_Key="k")).json()
            path = f"/v1/escalations/{result['escalations'][0]['id']}/decision"
            await asyncio.to_thread(reviewer.post, path, json={"choice": "approve"})
            result = (await asyncio.to_thread(ask, customer, REFUND, Idempotency_Key="k")).json()
        finally:
            worker.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await worker
    assert result["status"] == "answered"
    assert (working.callers, len(working.refunds)) == ([CUSTOMER], 1)
    assert (desk.callers, desk.refunds) == ([], [])


def test_a_queue_that_is_down_refuses_questions_and_keeps_decisions(
    serve, connect, desk, store, monkeypatch
):
    monkeypatch.setattr("rna.server.routes.reviews.DECISION_SECONDS", 0.1)
    escalation = desk.agent.run(REFUND, principal=CUSTOMER).escalations[0].id
    app = create_app(desk.agent, queue=Queue(f"127.0.0.1:{free_port()}"))
    client = connect(serve(app), REVIEWER)
    assert ask(client, UNKNOWN).status_code == 503
    decided = client.post(f"/v1/escalations/{escalation}/decision", json={"choice": "approve"})
    assert (decided.status_code, store.escalation(escalation).state) == (202, "decided")
    assert (len(store.find()), desk.refunds) == (1, [])
