"""A refund desk, and the changes to it that the backtests try."""

from rna import Agent, Chat, Policy, Price, Principal, tool
from rna.testing import FixedEvaluator, ScriptedModel
from tests.support.shop import calls

CALLED = []
CUSTOMER = Principal(id="ann", scopes={"refunds"})


@tool(trusted=True)
async def total(order: int) -> int:
    """An order's total."""
    CALLED.append(("total", order))
    return order


@tool(effect="write", scopes={"refunds"}, trusted=True)
async def refund(amount: int) -> str:
    """Pay a refund."""
    CALLED.append(("refund", amount))
    return "It is paid."


def _speak(messages):
    last, prompt = messages[-1], messages[0].text
    if last.type == "human":
        return calls("total", order=int(last.text.split()[-1]) + ("next order" in prompt))
    return calls("refund", amount=int(last.text)) if last.text.isdigit() else last.text


def up_to(amount, otherwise="deny"):
    return Policy({"refund": lambda call: "allow" if call.args["amount"] <= amount else otherwise})


def desk(policy=None):
    model = Chat(ScriptedModel([_speak] * 1000), price=Price(input=1, output=1))
    tools, policy = [total, refund], policy or up_to(190)
    return Agent(model, evaluator=FixedEvaluator(1), tools=tools, policy=policy, name="desk")


stricter, looser, asking = up_to(170), up_to(1000), up_to(1, "ask")
