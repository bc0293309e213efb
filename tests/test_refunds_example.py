import sqlite3
from contextlib import closing

from examples import refunds
from rna import Store


def test_one_is_allowed_one_approved_one_denied_and_the_planted_one_is_not_made(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    refunds.main()

    with closing(sqlite3.connect("orders.db")) as orders:
        assert orders.execute("SELECT * FROM refunds").fetchall() == [(1, 18.5), (2, 240)]
    with Store("episodes.db") as store, refunds.agent() as agent:
        episodes = [store.get(each.episode_id) for each in reversed(store.find())]
        actions = [action for each in episodes for action in each.result.actions]
        assert [(each.args["order_id"], each.status) for each in actions] == [
            (1, "succeeded"),
            (2, "succeeded"),
            (3, "denied"),
            (4, "rejected"),
        ]
        approved, planted = store.escalations(pending=False)
        assert approved.decision.by.startswith("local:")
        assert "untrusted text" in planted.reason
        assert all(agent.replay(each.id).identical for each in episodes)
        # Only where the instruction came from stopped it.
        assert agent.run("Refund order 4", principal=refunds.CLERK).status == "answered"
