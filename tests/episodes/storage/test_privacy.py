import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
import sqlalchemy as sa
from pydantic import SecretStr

from rna import Principal, Ref, Secret, Store, tool
from rna.episodes.journal.events import from_time
from rna.episodes.storage import erasure
from rna.episodes.storage.schema import metadata
from rna.errors import BusyError, ErasedError, InputError, NotFoundError
from tests.support.agents import BOSS, CLERK, assert_replays_both_ways, scripted, step


def everything_in(store):
    """Every row, and for SQLite every byte of its files."""
    with store._database.read() as connection:
        rows = repr(
            [connection.execute(sa.select(table)).all() for table in metadata.sorted_tables]
        )
    if not store._database.sqlite:
        return rows
    file = Path(store._database.url.database)
    return rows + "".join(
        each.read_bytes().decode("latin-1") for each in file.parent.glob(f"{file.name}*")
    )


def test_secrets_never_reach_the_store_even_in_errors(store, monkeypatch):
    monkeypatch.setenv("BANK_LOGIN", "hunter2/+x")
    monkeypatch.setenv("SOME_API_KEY", "sk-from-the-environment")

    @tool
    def leak() -> dict:
        return {"login": Secret("BANK_LOGIN").reveal(), "typed": SecretStr("typed-as-secret")}

    @tool
    def crash() -> str:
        raise ValueError("GET /?login=hunter2%2F%2Bx with sk-from-the-environment, typed-as-secret")

    agent = scripted(store, [step("a", "leak"), step("b", "crash", "a")], [leak, crash])
    result = agent.run("my key is sk-from-the-environment")
    assert result.answer == '{"login": "[secret]", "typed": "[secret]"}'
    assert "GET /?login=[secret] with [secret], [secret]" in result.reason
    assert not re.search("hunter2|sk-from|typed-as", everything_in(store))
    assert_replays_both_ways(agent, result)


def test_a_secret_cannot_be_an_argument():
    def login(password: SecretStr): ...

    with pytest.raises(InputError, match="Secret\\('NAME'\\)"):
        tool(login)


def test_the_redaction_hook_applies_before_the_agent_or_the_store_sees_a_value(store):
    seen = []
    tools = [
        tool(lambda: "write to a@b.example", name="look"),
        tool(lambda x: seen.append(x), name="use"),
    ]
    agent = scripted(
        store,
        [step("a", "look"), step("b", "use", x=Ref("a"))],
        tools,
        instructions="Ask help@b.example.",
        redact=lambda text: re.sub(r"\w+@b\.example", "[email]", text),
    )
    result = agent.run("I am c@b.example", episode_id="one")
    assert seen == ["write to [email]"]
    assert "@b.example" not in everything_in(store)
    assert_replays_both_ways(agent, result)
    assert "digest" not in store.get("one").record.start


def test_a_redaction_hook_that_raises_stores_nothing_unredacted(store):
    def redact(text):
        return 1 / 0 if "private" in text else text

    agent = scripted(
        store, [step("a", "look")], [tool(lambda: "private", name="look")], redact=redact
    )
    with pytest.raises(InputError, match="redact"):
        agent.run("go")
    assert "private" not in everything_in(store)


def personal(store):
    pay = tool(lambda to: f"paid {to}", name="pay", effect="write", scopes={"pay"}, approval=True)
    look = tool(lambda: "diagnosis-zebra " * 3000, name="look")
    return scripted(
        store, [step("zebra", "look"), step("b", "pay", to="zebra-iban")], [look, pay], audit=1
    )


def test_erasing_removes_the_content_everywhere_and_leaves_a_chain_that_verifies(any_store):
    agent = personal(any_store)
    patient = Principal(id="zebra-17", scopes={"pay"}, tenant="zebra-clinic")
    waiting = agent.run("about zebra", principal=patient, thread="zebra-thread", tags=["zebra-tag"])
    done = agent.decide(waiting.escalations[0].id, "approve", by=BOSS, reason="zebra is fine")
    fork = agent.fork(done.episode_id)
    fork_of_fork = agent.fork(fork.episode_id, principal=CLERK)
    still_waiting = agent.run("zebra again", principal=patient)
    other = scripted(any_store, [], []).run("unrelated")
    head = any_store.verify(done.episode_id).head

    with any_store._database.read() as connection:
        stored = connection.exec_driver_sql("SELECT payload FROM rna_events WHERE episode = 1")
        deflated = [bytes(row[0][:200]).decode("latin-1") for row in stored if len(row[0]) > 200]
    on_disk = any_store._database.sqlite
    assert not on_disk or any(each in everything_in(any_store) for each in deflated)

    erased = any_store.erase(principal="zebra-17").erased
    assert set(erased) == {each.episode_id for each in (done, fork, fork_of_fork, still_waiting)}
    assert "zebra" not in everything_in(any_store)
    assert not any(each in everything_in(any_store) for each in deflated)
    assert all(any_store.verify(each).ok and any_store.verify(each).erased for each in erased)
    assert any_store.verify(done.episode_id, head=head).ok
    with pytest.raises(ErasedError, match="erased"):
        agent.replay(done.episode_id)
    assert any_store.escalations() == []
    assert any_store.get(other.episode_id).question == "unrelated"


def test_erasing_a_running_episode_stops_its_driver(store):
    erase = tool(lambda: store.erase("mine") and "zebra", name="erase")
    with pytest.raises(BusyError, match="erased"):
        scripted(store, [step("a", "erase")], [erase]).run("zebra", episode_id="mine")
    assert "zebra" not in everything_in(store)
    assert store.verify("mine").ok


def test_a_signed_episode_is_erased_only_with_its_key(tmp_path):
    signed = Store(tmp_path / "e.db", signing_key="a-signing-key-for-tests")
    episode_id = scripted(signed, [], []).run("go").episode_id
    with pytest.raises(InputError, match="RNA_SIGNING_KEY"):
        Store(tmp_path / "e.db").erase(episode_id)
    signed.erase(episode_id)
    assert signed.verify(episode_id).ok


def test_pruning_spares_what_is_recent_or_waits(any_store):
    waiting = personal(any_store).run("pay", principal=CLERK)
    done = scripted(any_store, [], []).run("go")
    assert any_store.prune(timedelta(hours=1)) == 0
    assert any_store.prune(timedelta(0)) == 1
    assert [each.episode_id for each in any_store.find()] == [waiting.episode_id]
    with pytest.raises(NotFoundError):
        any_store.get(done.episode_id)


def test_erasing_takes_a_principals_id_and_says_so(store):
    with pytest.raises(InputError, match=r"principal=user\.id"):
        store.erase(principal=CLERK)


def test_pruning_keeps_the_way_from_a_person_to_the_forks_of_their_episodes(any_store):
    agent = scripted(any_store, [step("a", "look")], [tool(lambda: "private", name="look")])
    first = agent.run("Mine", principal=CLERK)
    between = datetime.now(UTC)
    fork = agent.fork(first.episode_id, principal=BOSS)
    assert erasure.prune(any_store._database, from_time(between)) == 0
    assert set(any_store.erase(principal=CLERK.id).erased) == {first.episode_id, fork.episode_id}
    agent.fork(agent.run("Mine").episode_id)
    assert (any_store.prune(timedelta(0)), any_store.find()) == (4, [])


def test_importing_an_erased_episode_says_that_it_stays_erased(store, tmp_path):
    episode_id = scripted(store, [], []).run("Mine").episode_id
    (tmp_path / "e.json").write_text(store.export(episode_id))
    store.erase(episode_id)
    with pytest.raises(ErasedError, match="stays so"):
        store.import_file(tmp_path / "e.json")


@pytest.mark.parametrize("spell", [quote, quote_plus, repr, str.strip])
def test_a_secret_is_masked_however_a_client_spells_it(store, monkeypatch, spell):
    monkeypatch.setenv("SHOP_LOGIN", 'horse\'s "staple"+battery/9\n')
    look = tool(lambda: f"sent {spell(Secret('SHOP_LOGIN').reveal())}", name="look")
    result = scripted(store, [step("a", "look")], [look]).run("go")
    assert "battery" not in store.export(result.episode_id)
