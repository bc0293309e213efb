import asyncio
import io
import json
import os
import signal
import sys

import pytest

from rna import Store, tool
from rna.cli import agent_setup
from rna.contracts.claims import Citation
from rna.testing import ScriptedModel
from tests.support.shop import CANCEL, LOOK, Doubter, Shop, StreamingModel, calls

APP = ("--app", f"{__name__}:application")
ANN = ("--principal", "ann", "--tenant", "shop")
shops = []


def application():
    return shops[-1].agent


class Quoter(Doubter):
    async def evaluate(self, request, context):
        verdict = await super().evaluate(request, context)
        cited = tuple(Citation(evidence=e.id, quote=e.text) for e in request.evidence[-1:])
        claims = tuple(each.model_copy(update={"citations": cited}) for each in verdict.claims)
        return verdict.model_copy(update={"claims": claims})


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def open_shop():
    def open_shop(*replies, **options):
        options = {"cancel": {"confirm": True}, "model": StreamingModel, **options}
        shops.append(Shop(None, replies, evaluator=Quoter(), **options))
        return shops[-1]

    yield open_shop
    while shops:
        shops.pop().agent.close()


@pytest.fixture
def chat(rna_command, monkeypatch):
    def chat(text, *options, source=io.StringIO):
        monkeypatch.setattr(sys, "stdin", source(text))
        return rna_command("chat", *APP, *ANN, "--scope", "orders", *options)

    return chat


def test_a_piped_conversation_shows_calls_once_confirms_and_quotes(open_shop, chat):
    shop = open_shop("Which order?", LOOK, CANCEL, "W-1 is cancelled. It is \x1b[2Jgone.")
    done = chat("Cancel my order.\n\nW-1\nyes\n")
    assert (done.returncode, shop.cancelled) == (0, ["W-1"])
    assert done.stdout.splitlines() == [
        "Which order?",
        "Please confirm that you want me to do this:",
        '- `cancel {"order": "W-1"}`',
        'Reply "yes" to go ahead, or "no" to stop.',
        "W-1 is cancelled. It is \\x1b[2Jgone.",
        '  "Cancelled W-1."',
        "    from cancel",
    ]
    assert done.stderr.count('look_up {"order": "W-1"}') == 1
    (thread,) = {each.thread for each in shop.agent.store.find()}
    assert f"--thread {thread}" in done.stderr


def test_a_named_thread_is_continued_and_a_new_one_confirms_nothing(open_shop, chat):
    shop = open_shop(CANCEL, "Yes to what?", "I left it.")
    waiting = json.loads(chat("Cancel W-1\n", "--thread", "t", "--json").stdout)
    assert json.loads(chat("yes\n", "--json").stdout)["status"] == "replied"
    declined = json.loads(chat("no\n", "--thread", "t", "--json").stdout)
    assert declined["episode_id"] == waiting["episode_id"]
    assert (declined["actions"][0]["status"], shop.cancelled) == ("rejected", [])


def test_a_failed_turn_has_a_reply_and_exits_1(open_shop, chat):
    open_shop(ValueError("the model is down"), "Hello.")
    done = chat("Hi\nHi again\n")
    assert done.stdout == "I'm sorry, something went wrong and I could not finish.\nHello.\n"
    assert (done.returncode, "the model is down" in done.stderr) == (1, True)


def test_a_message_that_is_refused_ends_a_script_and_not_a_typed_chat(open_shop, chat):
    open_shop("Hello.")
    text = f"{'x' * 40_000}\nHi\n"
    piped, typed = chat(text), chat(text, source=Keyboard)
    assert (piped.returncode, piped.stdout) == (2, "")
    assert (typed.returncode, typed.stdout, "the limit is" in typed.stderr) == (0, "Hello.\n", True)


@pytest.mark.parametrize("source", [Keyboard, io.StringIO])
def test_ctrl_c_ends_the_confirmed_turn_and_tells_of_its_write(open_shop, chat, source):
    @tool(trusted=True)
    async def slow() -> str:
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.Event().wait()

    shop = open_shop(CANCEL, calls("slow"), "Hello.", tools=[slow])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        done = chat("Cancel W-1\nyes\nHi\n", source=source)
    finally:
        signal.signal(signal.SIGINT, before)
    assert 'This request was cancelled.\nThis was done: `cancel {"order": "W-1"}`' in done.stdout
    assert shop.agent.store.find()[-1].status == "cancelled"
    goes_on = source is Keyboard
    assert (done.stdout.endswith("Hello.\n"), done.returncode) == (goes_on, 0 if goes_on else 130)


def test_only_the_named_requester_approves_a_confirmation(open_shop, rna_command):
    shop = open_shop(CANCEL, "W-1 is cancelled.")
    (asked,) = shop.say("Cancel W-1").escalations
    assert "--principal ann --tenant shop" in rna_command("escalations", "list").stdout
    decide = ("escalations", "decide", asked.id, "approve", *APP)
    for who in ((), ANN[:2], ("--principal", "bob", *ANN[2:])):
        refused = rna_command(*decide, *who)
        assert (refused.returncode, "--principal ann --tenant shop" in refused.stderr) == (2, True)
    assert shop.cancelled == []
    assert rna_command(*decide, *ANN).stdout.startswith("W-1 is cancelled.\n")
    assert shop.cancelled == ["W-1"]


def test_the_other_commands_show_a_turn(open_shop, rna_command, tmp_path):
    shop = open_shop("Which order?", LOOK, CANCEL, "W-1 is cancelled.", *["It was 40."] * 3)
    replied = shop.say("Cancel my order.").episode_id
    shop.say("W-1")
    done = shop.say("yes").episode_id

    def output(*words):
        ran = rna_command(*words)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    for command in (("episodes", "show"), ("resume",), ("replay",), ("replay", *APP)):
        assert "Which order?\n[replied, " in output(*command, replied)
    timeline = output("episodes", "show", done)
    assert "drafted: W-1 is cancelled." in timeline
    assert 'message "yes"' in timeline
    assert replied in output("episodes", "list", "--status", "replied")
    assert "Which order?" in output("memory", "list", "t", *ANN)
    forked = json.loads(output("fork", replied, "--question", "How much?", "--json", *APP))
    assert forked["reply"] == "It was 40."
    assert "It was 40." in output("episodes", "diff", replied, forked["episode_id"])
    (labels := tmp_path / "labels.jsonl").write_text(json.dumps({"episode_id": done, "right": 1}))
    refused = rna_command("calibrate", labels)
    assert (refused.returncode, "is a turn" in refused.stderr) == (2, True)


def test_a_batch_row_with_a_history_is_a_turn_or_is_refused(open_shop, rna_command, tmp_path):
    shop, file = open_shop("Which part of it?"), tmp_path / "rows.jsonl"
    history = [{"role": "user", "content": "I mean W-1."}, {"role": "assistant", "content": "Yes?"}]
    file.write_text(json.dumps({"question": "Cancel it.", "history": history}))
    assert "Which part of it?" in rna_command("ask", "--batch", file, *APP).stdout
    assert shop.last_prompt() == [("human", "I mean W-1."), ("ai", "Yes?"), ("human", "Cancel it.")]
    file.write_text(json.dumps({"question": "Cancel it.", "history": "I mean W-1."}))
    refused = rna_command("ask", "--batch", file, *APP)
    assert (refused.returncode, "line 1: 'history' must be" in refused.stderr) == (2, True)


def test_with_the_local_planner_the_model_only_writes(rna_command, monkeypatch):
    from rna.models.chat import client
    from tests.evals.support import DOCUMENTS, LEAVE, searching

    leave = DOCUMENTS["leave"]
    models = {
        "small": ScriptedModel(["25 days"], name="small"),
        "judge": ScriptedModel([{"rulings": [{"supports": 1}] * 9}] * 9, name="judge"),
    }
    build = client.Chat.__init__
    monkeypatch.setattr(
        client.Chat, "__init__", lambda self, name, **rest: build(self, models[name], **rest)
    )
    monkeypatch.setattr("rna.cli.answers.knowledge.knowledge_tools", lambda *_: [searching()])
    setup = ("--model", "small", "--evaluator", "judge", "--planner")
    assert "--planner local or model" in rna_command("ask", LEAVE, *setup, "none").stderr
    episode_id = json.loads(rna_command("ask", LEAVE, *setup, "local", "--json").stdout)[
        "episode_id"
    ]
    with Store() as store:
        agent = store.get(episode_id).agent
        assert (agent.planner.name, agent.reasoner.name) == (
            "rna.KeylessPlanner",
            "rna.PlainReasoner",
        )
        assert agent_setup.Setup().over(store, episode_id).planner == "local"
    assert leave in models["small"].prompts[0][-1].text
