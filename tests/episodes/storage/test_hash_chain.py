import json

import pytest
import sqlalchemy as sa

from rna import Store, tool
from rna.episodes.storage import export
from rna.episodes.storage.hash_chain import Chain
from rna.episodes.storage.schema import events
from rna.errors import ConflictError, InputError, IntegrityError, RnaError
from tests.support.agents import BOSS, CLERK, replay_without_code, scripted, step

KEY = "a-signing-key-for-tests"


def record(store):
    agent = scripted(store, [step("a", "look")], [tool(lambda: "the total is 10", name="look")])
    return agent.run("What is the total?").episode_id


def sql(store, *statements, **values):
    with store._database.write() as connection:
        for statement in statements:
            connection.execute(
                sa.text(statement) if isinstance(statement, str) else statement, values
            )


SWAP = [
    f"UPDATE rna_events SET seq = {new} WHERE seq = {old}"
    for old, new in ((4, 99), (5, 4), (99, 5))
]


@pytest.mark.parametrize("column", ["payload", "digest", "hash", "at"])
@pytest.mark.parametrize("value", ["{} || 'x'", "'text'", "1.5"])
def test_a_value_of_another_type_in_sqlite_is_an_edit(store, column, value):
    episode_id = record(store)
    value = "'soon'" if column == "at" else value.format(column)
    sql(store, f"UPDATE rna_events SET {column} = {value} WHERE seq = 5")
    assert store.verify(episode_id).event == 5
    with pytest.raises(IntegrityError, match="tampered"):
        store.get(episode_id)


@pytest.mark.parametrize(
    ("statements", "event", "problem"),
    [
        ([events.update().where(events.c.seq == 5).values(payload='{"result":99}')], 5, "edited"),
        (["UPDATE rna_events SET payload = 'not deflated' WHERE seq = 5"], 5, "edited"),
        (["UPDATE rna_events SET at = at + 1 WHERE seq = 2"], 2, "edited or reordered"),
        (["UPDATE rna_events SET payload = NULL WHERE seq = 3"], 3, "no record of erasure"),
        (["DELETE FROM rna_events WHERE seq = 3"], 3, "removed"),
        (["DELETE FROM rna_events WHERE seq > 7"], 8, "removed"),
        (["DELETE FROM rna_events"], 0, "removed"),
        (SWAP, 4, "reordered"),
        (["UPDATE rna_episodes SET answer = 'other'"], None, "the answer in its index row"),
        (["UPDATE rna_episodes SET principal = 'other'"], None, "the principal in its index row"),
    ],
)
def test_verify_says_which_event_was_changed(any_store, statements, event, problem):
    episode_id = record(any_store)
    assert any_store.verify(episode_id).ok
    sql(any_store, *statements)
    found = any_store.verify(episode_id)
    assert (found.ok, found.event) == (False, event)
    assert problem in found.problem
    if event is not None:
        with pytest.raises(IntegrityError, match="tampered"):
            replay_without_code(any_store, episode_id)


def rewrite(store, episode_id, history, key_id):
    """What someone with write access and no key can do: seal another history."""
    chain = Chain(episode_id, store._chain(episode_id).salt, key_id)
    sql(store, "DELETE FROM rna_events")
    for event in history:
        values = chain.seal(event, None)._asdict()
        sql(store, events.insert(), episode=1, **values)
    values = {"length": chain.length, "head": chain.head, "key": key_id}
    sql(store, "UPDATE rna_heads SET length = :length, head = :head, key_id = :key", **values)


@pytest.mark.parametrize("keeps_key_id", [True, False])
def test_a_signed_chain_cannot_be_rewritten_without_the_key(tmp_path, keeps_key_id):
    store = Store(tmp_path / "e.db", signing_key=KEY)
    episode_id = record(store)
    assert store.verify(episode_id).signed
    assert "RNA_SIGNING_KEY" in Store(tmp_path / "e.db").verify(episode_id).problem
    history = store.get(episode_id).events
    history[5].data["result"] = "the total is 99"
    rewrite(store, episode_id, history, store._chain(episode_id).key_id if keeps_key_id else None)
    assert not store.verify(episode_id).ok
    with pytest.raises(IntegrityError):
        replay_without_code(store, episode_id)


def test_only_a_head_kept_outside_shows_an_unsigned_rewrite_or_a_rollback(store):
    episode_id = record(store)
    head = store.verify(episode_id).head
    assert store.verify(episode_id, head=head).ok
    rewrite(store, episode_id, store.get(episode_id).events[:-3], None)
    sql(store, "UPDATE rna_episodes SET status = 'running'")
    assert not store.verify(episode_id).ok  # its row still holds the answer
    sql(store, "UPDATE rna_episodes SET answer = NULL")
    assert store.verify(episode_id).ok
    assert "rolled back" in store.verify(episode_id, head=head).problem


def test_an_approval_written_straight_into_the_database_is_not_followed(tmp_path):
    store, paid = Store(tmp_path / "e.db", signing_key=KEY), []
    pay = tool(lambda: paid.append(1), name="pay", effect="write", scopes={"pay"}, approval=True)
    agent = scripted(store, [step("a", "pay")], [pay])
    waiting = agent.run("pay", principal=CLERK)
    forged = json.dumps({"choice": "approve", "by": BOSS.id, "at": "2026-01-01T00:00:00Z"})
    sql(store, "UPDATE rna_escalations SET state = 'decided', decision = :forged", forged=forged)
    with pytest.raises(IntegrityError, match="signature"):
        agent.resume(waiting.episode_id)
    assert paid == []


def test_an_escalation_that_shows_other_arguments_than_its_record_cannot_be_approved(store):
    pay = tool(lambda amount: amount, name="pay", effect="write", scopes={"pay"}, approval=True)
    agent = scripted(store, [step("a", "pay", amount=9000)], [pay])
    [asked] = agent.run("pay", principal=CLERK).escalations
    sql(store, "UPDATE rna_escalations SET body = replace(body, :old, :new)", old=":9000", new=":9")
    with pytest.raises(IntegrityError, match="differs from its episode"):
        agent.decide(asked.id, "approve", by=BOSS)


def test_an_export_moves_between_stores_and_imports_once(store, any_store, tmp_path):
    source = Store(tmp_path / "source.db")
    episode_id = record(source)
    (file := tmp_path / "e.json").write_text(source.export(episode_id))
    assert [any_store.import_file(file) for _ in range(2)] == [episode_id] * 2
    assert any_store.export(episode_id) == file.read_text()
    assert any_store.verify(episode_id).ok
    assert [each.answer for each in any_store.find(tool="look")] == ["the total is 10"]


def test_an_import_never_replaces_another_record(store, tmp_path):
    for place in (store, other := Store(tmp_path / "other.db")):
        scripted(place, [], []).run("go", episode_id="same")
    (file := tmp_path / "e.json").write_text(other.export("same"))
    with pytest.raises(ConflictError, match="kept"):
        store.import_file(file)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: json.dumps(json.loads(text), indent=2).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
    ],
)
def test_an_export_replays_however_it_was_saved(store, tmp_path, save):
    (file := tmp_path / "e.json").write_bytes(save(store.export(record(store))))
    assert replay_without_code(store, file).identical


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda text: text[: len(text) // 2], InputError, "cut short"),
        (lambda text: "", InputError, "cut short"),
        (lambda text: "[" * 100_000, InputError, "not JSON"),
        (lambda text: '{"a": 1}', InputError, "not an episode"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), InputError, "Upgrade"),
        (
            lambda text: text.replace('"seq": 3', '"seq": "x"'),
            InputError,
            "corrupt at events.3.seq",
        ),
        (
            lambda text: text.replace("is 10", "is 99"),
            IntegrityError,
            r"event 5 \(tool\) was edited",
        ),
    ],
)
def test_a_spoilt_export_is_refused_and_stores_nothing(store, tmp_path, spoil, error, message):
    (file := tmp_path / "e.json").write_text(spoil(store.export(record(store))))
    with Store(tmp_path / "other.db") as other:
        with pytest.raises(error, match=message):
            other.import_file(file)
        assert other.find() == []


def test_an_oversized_export_is_refused_unread(store, tmp_path):
    with (file := tmp_path / "big.json").open("wb") as sparse:
        sparse.truncate(export.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        store.load(file)


def test_nothing_that_an_export_names_is_imported(store, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)

    async def reason(*_):
        raise ZeroDivisionError

    named = type("Reasoner", (), {"__module__": "planted", "reason": reason})
    result = scripted(store, [step("a", "x")], [tool(lambda: 1, name="x")], reasoner=named()).run(
        "go"
    )
    (file := tmp_path / "e.json").write_text(store.export(result.episode_id))
    assert replay_without_code(store, file).served_whole == ("planted.Reasoner",)


@pytest.mark.parametrize("key", [None, "w" * 40])
def test_a_decision_under_another_key_uses_nothing_up(store_url, key):
    def agent(key):
        pay = tool(lambda: "paid", name="pay", effect="write", scopes={"pay"}, approval=True)
        return scripted(Store(store_url, signing_key=key), [step("a", "pay")], [pay])

    right, wrong = agent("k" * 40), agent(key)
    with right.store, wrong.store:
        [asked] = right.run("Pay.", principal=CLERK).escalations
        with pytest.raises(RnaError, match="RNA_SIGNING_KEY"):
            wrong.decide(asked.id, "reject", by=BOSS)
        with pytest.raises(RnaError, match="RNA_SIGNING_KEY"):
            wrong.cancel(asked.episode_id)
        assert right.decide(asked.id, "approve", by=BOSS).answer == "paid"
