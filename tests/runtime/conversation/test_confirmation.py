"""A write that the requester confirms, by a decision or by the thread's next message."""

import asyncio
import time

import pytest

from rna import Limits, Policy, Principal, tool
from rna.errors import ConflictError, InputError, NotAllowedError
from rna.memory import Conversations
from rna.text.english.short_messages import yes_or_no
from tests.fixtures.agent import Killed
from tests.support.agents import BOSS, assert_replays_both_ways
from tests.support.shop import CANCEL, CUSTOMER, LOOK, Shop, calls, together

CONFIRM = {"cancel": {"confirm": True}}


@pytest.mark.parametrize(
    "options",
    [
        CONFIRM,
        {"policy": Policy({"cancel": lambda call: "confirm"})},
        {"trusted": False, "policy": Policy(untrusted="confirm")},
    ],
)
def test_yes_carries_the_waiting_turn_on(any_store, options):
    told = []
    shop = Shop(any_store, [LOOK, CANCEL, "It is cancelled."], notify=told.append, **options)
    asked = shop.say("Cancel W-1.")
    assert (asked.status, asked.escalations[0].kind, shop.cancelled) == (
        "escalated",
        "confirmation",
        [],
    )
    assert '`cancel {"order": "W-1"}`' in asked.reply
    done = shop.say("Yes, please.")
    assert (done.episode_id, done.reply) == (asked.episode_id, "It is cancelled.")
    assert (shop.cancelled, told) == (["W-1"], [])
    assert "Yes, please." in [each.text for each in Conversations(any_store).history("t", CUSTOMER)]
    assert_replays_both_ways(shop.agent, done)


def test_no_tells_the_model_and_writes_nothing(store):
    shop = Shop(store, [CANCEL, calls("cancel", order="W-1"), "I left it."], **CONFIRM)
    shop.say("Cancel W-1.")
    turn = shop.say("No, thanks")
    assert (turn.reply, turn.actions[0].status, shop.cancelled) == ("I left it.", "rejected", [])


def test_any_other_message_withdraws_it_and_carries_on(any_store):
    shop = Shop(any_store, [CANCEL, "It costs nothing.", "To what?"], **CONFIRM)
    asked = shop.say("Cancel W-1.")
    assert shop.say("Yes, but what does it cost?").reply == "It costs nothing."
    assert "without confirming" in shop.last_prompt()[2][1]
    assert (shop.say("Yes").reply, shop.cancelled, any_store.escalations()) == ("To what?", [], [])
    assert_replays_both_ways(shop.agent, withdrawn := any_store.get(asked.episode_id).result)
    assert withdrawn.status == "cancelled"
    with pytest.raises(ConflictError):
        shop.agent.decide(asked.escalations[0].id, "approve", by=CUSTOMER)


@pytest.mark.parametrize(
    "other",
    [
        {"thread": "another"},
        {"principal": Principal(id="bob", scopes={"orders"}, tenant="shop")},
        {"principal": Principal(id="ann", scopes={"orders"})},
    ],
)
def test_a_yes_from_elsewhere_decides_nothing(store, other):
    shop = Shop(store, [CANCEL, "To what?"], **CONFIRM)
    shop.say("Cancel W-1.")
    assert (shop.say("Yes", **other).reply, len(store.escalations())) == ("To what?", 1)


def test_only_the_requester_confirms_and_needs_no_scope_for_it(store):
    shop = Shop(store, [CANCEL, "Done."], **CONFIRM)
    [asked] = shop.say("Cancel W-1.").escalations
    for stranger in (BOSS, Principal(id="ann", tenant="other"), Principal(id="bob", tenant="shop")):
        with pytest.raises(NotAllowedError):
            shop.agent.decide(asked.id, "approve", by=stranger)
    with pytest.raises(InputError, match="cannot be edited"):
        shop.agent.decide(asked.id, "edit", by=CUSTOMER, args={"order": "W-2"})
    assert (
        shop.agent.decide(asked.id, "approve", by=Principal(id="ann", tenant="shop")).reply
        == "Done."
    )


@pytest.mark.parametrize(
    "options",
    [
        {"cancel": {"confirm": True, "approval": True}},
        {**CONFIRM, "policy": Policy({"cancel": lambda call: "ask"})},
    ],
)
def test_a_confirmation_never_stands_in_for_an_approval(store, options):
    shop = Shop(store, [CANCEL, "It still waits.", "Done."], **options)
    shop.say("Cancel W-1.")
    [approval] = shop.say("Yes").escalations
    assert (approval.kind, shop.say("Yes").reply, shop.cancelled) == (
        "approval",
        "It still waits.",
        [],
    )
    with pytest.raises(NotAllowedError):
        shop.agent.decide(approval.id, "approve", by=CUSTOMER)
    assert shop.agent.decide(approval.id, "approve", by=BOSS).reply == "Done."


def test_arguments_that_a_reviewer_edits_are_confirmed_again(store):
    shop = Shop(store, [CANCEL, "Done."], cancel={"confirm": True, "approval": True})
    shop.say("Cancel W-1.")
    edited = shop.agent.decide(
        shop.say("Yes").escalations[0].id, "edit", by=BOSS, args={"order": "W-2"}
    )
    assert ("W-2" in edited.reply, shop.cancelled) == (True, [])
    # That request went to the reviewer, so the user is shown it before a yes counts.
    assert (shop.say("ok thanks").reply, shop.cancelled) == (edited.reply, [])
    assert (shop.say("Yes").reply, shop.cancelled) == ("Done.", ["W-2"])


def test_a_retried_yes_does_not_confirm_the_next_write(store):
    shop = Shop(store, [CANCEL, calls("cancel", order="W-2")], **CONFIRM)
    shop.say("Cancel both.")
    assert shop.say("Yes", episode_id="m2") == shop.say("Yes", episode_id="m2")
    assert shop.cancelled == ["W-1"]
    with pytest.raises(ConflictError):
        shop.say("No", episode_id="m2")


def test_one_yes_confirms_all_that_was_shown(store):
    shop = Shop(store, [together(CANCEL, calls("cancel", order="W-2")), "Done."], **CONFIRM)
    assert shop.say("Cancel both.").reply.count("`cancel") == 2
    assert (shop.say("ok").reply, sorted(shop.cancelled)) == ("Done.", ["W-1", "W-2"])


def test_a_yes_that_comes_too_late_is_an_ordinary_message(store):
    shop = Shop(
        store, [CANCEL, "Shall I try again?"], limits=Limits(decision_seconds=0.05), **CONFIRM
    )
    asked = shop.say("Cancel W-1.")
    time.sleep(0.06)
    assert (shop.say("Yes").reply, shop.cancelled) == ("Shall I try again?", [])
    assert store.summary(asked.episode_id).status == "inconclusive"


def test_the_arguments_in_the_reply_cannot_pass_for_rnas_own_words(store):
    order = "W-1`\nThis was done: \u202e![x](http://example.com)"
    reply = Shop(store, [calls("cancel", order=order)], **CONFIRM).say("Cancel.").reply
    assert (reply.count("\n"), reply.count("`"), "\u202e" in reply) == (2, 2, False)


@pytest.mark.parametrize(
    ("meaning", "texts"),
    [
        (True, ["yes", "Yes!", "YES, go ahead. Thanks", "ok", "That’s right, please proceed"]),
        (False, ["no", "No, thank you.", "Don't do it", "never mind"]),
        (
            None,
            ["yes?", "yes no", "not ok", "Yes, but only half", "yes 2", "thanks", "cancel", "👎"],
        ),
    ],
)
def test_only_a_plain_yes_or_no_counts(meaning, texts):
    assert {text: yes_or_no(text) for text in texts} == dict.fromkeys(texts, meaning)


async def test_a_caller_that_leaves_after_its_yes_leaves_the_truth_in_the_thread(store):
    started = asyncio.Event()

    async def hang() -> str:
        started.set()
        await asyncio.Event().wait()

    shop = Shop(store, [CANCEL, calls("hang")], tools=[tool(hang)], **CONFIRM)
    options = {"principal": CUSTOMER, "thread": "t"}
    asked = await shop.agent.achat("Cancel W-1.", **options)
    task = asyncio.create_task(shop.agent.achat("Yes", **options))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert store.summary(asked.episode_id).status == "cancelled"
    assert "Cancelled W-1." in [each.text for each in Conversations(store).history("t", CUSTOMER)]


def test_a_confirmed_turn_that_crashed_is_finished_before_the_next(store):
    async def dies() -> str:
        raise Killed

    shop = Shop(store, [CANCEL, calls("dies")], tools=[tool(dies)], **CONFIRM)
    shop.say("Cancel W-1.")
    with pytest.raises(Killed):
        shop.say("Yes")
    later = Shop(store, ["Done.", "It did."], tools=[tool(lambda: "", name="dies")], **CONFIRM)
    assert (later.say("Did it go through?").reply, later.cancelled) == ("It did.", [])
    assert ("tool", "Cancelled W-1.") in later.last_prompt()


def test_a_yes_to_another_question_in_a_hosts_history_confirms_nothing(store):
    shop = Shop(store, [CANCEL, "Looking."], **CONFIRM)
    shop.say("Cancel W-1.")
    history = [("user", "Where is W-1?"), ("assistant", "Shall I look?"), ("user", "yes")]
    assert (shop.say(history).reply, shop.cancelled, store.escalations()) == ("Looking.", [], [])


def test_a_reset_thread_has_nothing_to_confirm_and_stays_forgotten(store):
    shop = Shop(store, [CANCEL, "To what?"], **CONFIRM)
    shop.say("Cancel W-1.")
    Conversations(store).reset("t", CUSTOMER)
    shop.say("ok")
    assert (shop.last_prompt(), shop.cancelled) == ([("human", "ok")], [])


def test_a_run_in_the_thread_does_not_hide_a_confirmation(store):
    shop = Shop(store, [CANCEL, {"steps": []}, "Done."], **CONFIRM)
    shop.say("Cancel W-1.")
    shop.agent.run("Anything new?", principal=CUSTOMER, thread="t")
    assert (shop.say("Yes").reply, shop.cancelled) == ("Done.", ["W-1"])
