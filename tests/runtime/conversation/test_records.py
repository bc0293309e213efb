"""A turn's record is traced, exported, imported and erased as a run's is."""

import sqlalchemy as sa

from rna import Store
from rna.episodes.storage import schema
from rna.memory.conversations import Conversations
from rna.testing import assert_replays
from tests.episodes.test_telemetry import spans  # noqa: F401
from tests.support.shop import CANCEL, CUSTOMER, LOOK, Shop, StreamingModel

SCRIPT = [LOOK, CANCEL, "W-1 is cancelled. That is all."]


def confirmed(store, *more):
    shop = Shop(store, [*SCRIPT, *more], cancel={"confirm": True}, model=StreamingModel)
    shop.stream("Cancel W-1")
    return shop, shop.stream("Absolutely")[1]


def test_each_call_of_a_confirmed_turn_has_one_span_with_no_content(store, spans):  # noqa: F811
    shop, result = confirmed(store)
    finished = spans.get_finished_spans()
    names = {each.context.span_id: each.name for each in finished}
    assert sorted((each.name, names[each.parent.span_id]) for each in finished if each.parent) == [
        *[("chat scripted", "plan agent")] * 3,
        ("execute_tool cancel", "invoke_agent agent"),
        ("execute_tool look_up", "invoke_agent agent"),
        *[("plan agent", "invoke_agent agent")] * 3,
    ]
    statuses = [each.attributes["rna.status"] for each in finished if not each.parent]
    assert statuses == ["escalated", "answered"]
    assert not any("W-1" in each.to_json() for each in finished)
    assert shop.agent.replay(result.episode_id).identical
    assert len(spans.get_finished_spans()) == len(finished)


def test_an_exported_turn_replays_and_is_imported_without_its_thread(store, tmp_path):
    shop, first = confirmed(store, "It was W-1.")
    second = shop.say("Which one was it?")
    with Store(tmp_path / "other.db") as other:
        elsewhere = Shop(other, [], cancel={"confirm": True}, model=StreamingModel)
        for result in (first, second):
            (file := tmp_path / "turn.json").write_text(store.export(result.episode_id))
            assert assert_replays(elsewhere.agent, file).result.reply == result.reply
            assert other.get(other.import_file(file)).result == result
            assert other.verify(result.episode_id).ok
        assert Conversations(other).history("t", CUSTOMER) == []
    assert elsewhere.cancelled == []


def test_erasing_a_turn_takes_it_from_every_table_and_from_the_next_prompt(any_store):
    shop, result = confirmed(any_store, "Hello again?")

    def stored():
        with any_store._database.read() as connection:
            tables = schema.episodes.metadata.sorted_tables
            return str([connection.execute(sa.select(each)).all() for each in tables])

    assert "W-1" in stored()
    assert "Absolutely" in stored()
    any_store.erase(result.episode_id)
    assert "W-1" not in stored()
    assert "Absolutely" not in stored()
    assert any_store.verify(result.episode_id).ok
    shop.say("Hello")
    assert shop.last_prompt() == [("human", "Hello")]


def test_erasing_a_turn_names_the_later_turns_that_recalled_it(store):
    shop, first = confirmed(store, "It was W-1.")
    later = shop.say("Which one was it?")
    assert list(store.erase(first.episode_id).quoted_in) == [later.episode_id]
