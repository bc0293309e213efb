"""No write is given a placeholder in the place of text that was redacted."""

import re

import pytest

from rna import Ref, tool
from rna.errors import InputError
from tests.support.agents import BOSS, assert_replays_both_ways, scripted, step
from tests.support.shop import CUSTOMER, LOOK, Shop, calls


def replacing(placeholder):
    return lambda text: re.sub(r"\w+@example\.com", placeholder, text)


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    @tool(effect="write", scopes={"orders"}, trusted=True)
    def send(to: str) -> str:
        """Send the receipt."""
        sent.append(to)
        return "Sent."

    return send


@pytest.mark.parametrize("placeholder", ["[email]", "<EMAIL ADDRESS>", "REDACTED", "a***@*.com"])
@pytest.mark.parametrize("wording", ["{}", "Ann <{}>."])
def test_a_placeholder_from_the_users_words_is_denied(store, send, sent, placeholder, wording):
    script = [calls("send", to=wording.format(placeholder)), "I could not."]
    shop = Shop(store, script, tools=[send], redact=replacing(placeholder))
    turn = shop.say("Send it to ann@example.com, please.")
    assert (sent, turn.actions[0].status) == ([], "denied")
    assert "stands for text that was redacted" in shop.last_prompt()[-1][1]
    assert_replays_both_ways(shop.agent, turn)


@pytest.mark.parametrize("first", [["Noted."], [LOOK, "Noted."]], ids=["said", "looked up"])
def test_another_agent_knows_the_placeholders_of_earlier_turns(store, send, sent, first):
    options = {"tools": [send], "redact": replacing("[email]"), "note": "ann@example.com"}
    earlier = Shop(store, [*first, "Fine."], **options)
    earlier.say("Look up W-1." if LOOK in first else "I am ann@example.com.")
    earlier.say("How are you?")
    later = Shop(store, [calls("send", to="[email]"), "I could not."], **options)
    turn = later.say("Send me the receipt.")
    assert (sent, turn.actions[0].status) == ([], "denied")
    assert_replays_both_ways(later.agent, turn)


@pytest.mark.parametrize("to", [Ref("find", "email"), "ann@example.com"])
def test_a_plan_does_not_pass_a_placeholder_on(store, send, sent, to):
    find = tool(lambda: {"email": "ann@example.com"}, name="find", trusted=True)
    steps = [step("find", "find"), step("send", "send", to=to)]
    agent = scripted(store, steps, [find, send], redact=replacing("[email]"))
    result = agent.run("Send it.", principal=CUSTOMER)
    assert (sent, result.actions[0].status) == ([], "denied")
    assert_replays_both_ways(agent, result)


def test_other_text_is_written_as_before(store, send, sent):
    script = [calls("send", to="[urgent] the email desk"), "Sent."]
    Shop(store, script, tools=[send], redact=replacing("[email]")).say("I am ann@example.com.")
    assert sent == ["[urgent] the email desk"]


def test_a_reviewers_edit_that_would_be_redacted_is_refused(store, send, sent):
    tools = [tool(send, approval=True)]
    agent = scripted(store, [step("a", "send", to="desk")], tools, redact=replacing("[email]"))
    [asked] = agent.run("Send it.", principal=CUSTOMER).escalations
    reviewer = BOSS.model_copy(update={"tenant": CUSTOMER.tenant})
    with pytest.raises(InputError, match="placeholder"):
        agent.decide(asked.id, "edit", by=reviewer, args={"to": "bob@example.com"})
    agent.decide(asked.id, "approve", by=reviewer)
    assert sent == ["desk"]
