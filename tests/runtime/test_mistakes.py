"""A slip in calling rna is refused at once, with what to write instead."""

import uuid

import pytest

from rna import Policy, Store, tool
from rna.errors import InputError
from rna.testing import EchoReasoner
from tests.support.agents import BOSS, CLERK, scripted, step


@pytest.fixture
def waiting(store):
    pay = tool(lambda: "paid", name="pay", effect="write", scopes={"pay"}, approval=True)
    agent = scripted(store, [step("a", "pay")], [pay])
    return agent, agent.run("Pay.", principal=CLERK)


@pytest.mark.parametrize("method", ["resume", "cancel", "fork", "replay"])
def test_an_episode_is_named_by_its_id(waiting, method):
    agent, result = waiting
    with pytest.raises(InputError, match=r"not by a Result\. Pass its \.episode_id"):
        getattr(agent, method)(result)
    with pytest.raises(InputError, match="Pass it as text"):
        getattr(agent, method)(uuid.uuid4())


def test_a_refused_call_leaves_the_escalation_open(waiting):
    agent, result = waiting
    with pytest.raises(InputError, match=r"Pass its \.id"):
        agent.decide(result.escalations[0], "approve", by=BOSS)
    with pytest.raises(InputError, match="takes a Principal"):
        agent.cancel(result.episode_id, by="boss")
    assert agent.decide(result.escalations[0].id, "approve", by=BOSS).answer == "paid"


def rows():
    yield 1


async def rule(call):
    return "allow"


class Blocking:
    def reason(self, request, context):
        return None


class Shop:
    def stock(self) -> int:
        return 1


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: tool(rows), "Return a list"),
        (lambda: tool(lambda: 1), "Give it one"),
        (lambda: tool(Shop.stock), r"tool\(your_object.stock\)"),
        (lambda: tool(Shop().stock, efect="write"), "efect: there is no such option"),
        (lambda: tool(Shop().stock, scopes="shop"), "give a set of names"),
        (lambda: Policy({"stock": rule}), "plain function"),
        (lambda: Policy({"stock": "allow"}), "plain function"),
        (lambda: scripted(None, [], tool(Shop().stock)), "takes a list"),
        (lambda: scripted(None, [], [], reasoner=EchoReasoner), r"Pass EchoReasoner\(\)"),
        (lambda: scripted(None, [], [], reasoner=Blocking()), r"Blocking.reason\(\) is not async"),
        (lambda: Store("."), "is a folder"),
    ],
)
def test_a_mistake_in_building_an_agent_says_what_to_write(mistake, advice):
    with pytest.raises(InputError, match=advice):
        mistake()
