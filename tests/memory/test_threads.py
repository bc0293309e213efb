"""What a thread holds for `chat`: trust, evidence, forgetting, and a window that is too small."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rna import Memory, Policy, Principal
from rna.contracts.conversation import ChatMessage, RequestedCall
from rna.errors import StoreError
from rna.memory import Conversations, Thread
from rna.memory.history import paired
from rna.memory.window import fit, size
from tests.support.agents import assert_replays_both_ways
from tests.support.shop import CANCEL, CUSTOMER, LOOK, Shop, calls


def test_trust_follows_origin_into_later_turns(store):
    for trusted, status in ((True, "answered"), (False, "escalated")):
        shop = Shop(store, [LOOK, "It is pending.", CANCEL, "Done."], trusted=trusted)
        shop.say("Where is W-1?", thread=status)
        assert shop.say("Cancel it.", thread=status).status == status


def test_earlier_results_are_evidence_and_earlier_replies_are_not(store):
    shop = Shop(store, [LOOK, "It is blue.", "It is pending."])
    shop.say("Tell me about W-1.")
    shop.say("And its status?")
    [evidence] = shop.evaluator.requests[-1].evidence
    assert ("pending" in evidence.text, evidence.metadata["earlier"]) == (True, True)


def test_a_thread_is_one_principals(store):
    shop = Shop(store, [LOOK, "Pending.", "Hello."])
    shop.say("Where is W-1?")
    shop.say("Hi", principal=Principal(id="ann", tenant="other"))
    assert shop.last_prompt() == [("human", "Hi")]


def test_an_erased_turn_leaves_the_thread_and_the_later_ones_are_named(any_store):
    shop = Shop(any_store, [LOOK, "Pending.", "Yes.", "Bye."])
    first, second = shop.say("Where is W-1?"), shop.say("Really?")
    assert any_store.erase(first.episode_id).quoted_in == (second.episode_id,)
    shop.say("Bye")
    assert shop.last_prompt() == [("human", "Really?"), ("ai", "Yes."), ("human", "Bye")]


def test_a_retracted_result_is_neither_shown_nor_evidence(store):
    shop = Shop(store, [LOOK, "Found.", "Bye."])
    shop.say("Where is W-1?")
    history = Conversations(store).history("t", CUSTOMER)
    assert [each.role for each in history] == ["user", "calls", "result", "reply"]
    Conversations(store).retract(history[2].id)
    shop.say("Bye")
    assert ("pending" in str(shop.last_prompt()), shop.evaluator.requests[-1].evidence) == (
        False,
        (),
    )
    assert [kind for kind, _ in shop.last_prompt()] == ["human", "ai", "tool", "ai", "human"]


def test_a_retracted_message_names_the_turns_that_used_it_and_no_others(any_store):
    shop, threads = Shop(any_store, [LOOK, "Found.", "Yes.", "Bye."]), Conversations(any_store)
    shop.say("Where is W-1?")
    result = threads.history("t", CUSTOMER)[2]
    used = shop.say("Really?").episode_id
    assert threads.retract(result.id) == [used]
    threads.retract(used)
    later = shop.say("Bye").episode_id  # it recalls the first turn, without that result
    assert (threads.used_by(result.id), threads.used_by(result.episode_id)) == (
        [used],
        [used, later],
    )


def test_a_hosts_history_is_the_prompt_and_the_thread_still_confirms_and_gives_evidence(store):
    shop = Shop(store, [LOOK, "Pending.", CANCEL, "Done."], policy=Policy(untrusted="confirm"))
    shop.say("Where is W-1?")
    history = [("user", "Where is W-1?"), ("assistant", "Pending."), ("user", "Cancel it.")]
    asked = shop.say(history)
    assert [kind for kind, _ in shop.last_prompt()] == ["human", "ai", "human"]
    assert shop.say([*history, ("assistant", asked.reply), ("user", "yes")]).reply == "Done."
    assert [each.tool for each in shop.evaluator.requests[-1].evidence] == ["look_up", "cancel"]


def test_run_and_chat_share_a_thread(store):
    shop = Shop(store, [CANCEL, "It is cancelled.", {"steps": []}])
    shop.say("Cancel W-1.")
    shop.agent.run("Was it?", principal=CUSTOMER, thread="t")
    assert "cancel was run" in shop.last_prompt()[0][1]


def test_a_long_thread_is_cut_visibly_oldest_first(store):
    script = [each for n in range(6) for each in (calls("look_up", order=f"W-{n}"), "Found.")]
    shop = Shop(store, script, note="x" * 2000, memory=Memory(chat_tokens=1500))
    turns = [shop.say(f"Where is W-{n}?") for n in range(6)]
    cut = ["[cut: " in text for kind, text in shop.last_prompt() if kind == "tool"]
    assert (cut[0], cut[-2:], cut == sorted(cut, reverse=True)) == (True, [False, False], True)
    assert_replays_both_ways(shop.agent, turns[-1])


def turn(number, lengths):
    asked = [RequestedCall(id=f"{number}.{n}", name="t") for n in range(len(lengths))]
    return [
        ChatMessage(role="user", text=f"question {number}"),
        ChatMessage(role="assistant", calls=asked),
        *(
            ChatMessage(role="tool", call_id=call.id, text="é" * length)
            for call, length in zip(asked, lengths, strict=True)
        ),
    ]


@given(
    st.lists(st.lists(st.integers(0, 9000), min_size=1, max_size=3), min_size=1, max_size=12),
    st.integers(300, 8000),
)
def test_a_fitted_conversation_fits_and_is_well_formed(turns, budget):
    messages = [each for number, lengths in enumerate(turns) for each in turn(number, lengths)]
    fitted = fit(messages, budget)
    assert sum(map(size, fitted)) <= budget
    assert paired(fitted) == fitted
    assert f"question {len(turns) - 1}" in [each.text for each in fitted]


@pytest.mark.parametrize("operation", ["_current", "_insert"])
def test_a_turn_whose_store_fails_in_its_thread_is_resumed_and_remembered(
    store, monkeypatch, operation
):
    def fail(*_):
        raise StoreError("The store failed: no answer.")

    shop = Shop(store, [LOOK, "Pending.", "Bye."])
    with monkeypatch.context() as patch:
        patch.setattr(Thread, operation, fail)
        with pytest.raises(StoreError):
            shop.say("Where is W-1?", episode_id="m-1")
    assert shop.say("Where is W-1?", episode_id="m-1").reply == "Pending."
    shop.say("Is that all?")
    assert ("ai", "Pending.") in shop.last_prompt()


def test_a_driver_that_wakes_after_a_takeover_does_not_put_the_thread_back(store, monkeypatch):
    writes, insert = [], Thread._insert
    monkeypatch.setattr(Thread, "_insert", lambda *args: writes.append(args) or insert(*args))
    shop = Shop(store, [CANCEL, "Done."], cancel={"confirm": True})
    shop.say("Cancel W-1.")
    shop.say("yes")
    insert(*writes[0])  # The first driver stores that the turn still waits.
    assert Conversations(store).history("t", CUSTOMER)[-1].text == "Done."
