"""The agent that the protocols' tests serve from real processes."""

import re

from rna import Agent, Passage, ToolContext, tool
from rna.contracts.claims import Citation
from rna.testing import EchoReasoner, ScriptedModel
from tests.support.agents import step
from tests.support.shop import Doubter, calls


def _speak(messages):
    last = messages[-1]
    if last.type == "tool":
        return f"Here is the result. {last.text}"
    if order := re.search(r"(Cancel|Find) (W-\d)", last.text):
        return calls({"Cancel": "cancel", "Find": "look_up"}[order[1]], order=order[2])
    return f"I have seen {sum(each.type == 'human' for each in messages)} messages?"


class Citing(Doubter):
    async def evaluate(self, request, context):
        verdict = await super().evaluate(request, context)
        quotes = tuple(Citation(evidence=each.id, quote=each.text) for each in request.evidence[:1])
        claims = [each.model_copy(update={"citations": quotes}) for each in verdict.claims]
        return verdict.model_copy(update={"claims": tuple(claims)})


@tool(trusted=True)
def look_up(order: str, context: ToolContext) -> str:
    """Find an order."""
    return f"{order} of {context.principal.tenant} is pending."


@tool(effect="write", scopes={"orders"}, trusted=True, confirm=True)
def cancel(order: str) -> str:
    """Cancel an order."""
    return f"{order} is cancelled."


@tool(scopes={"handbook"})
def search(query: str, context: ToolContext) -> list[Passage]:
    """Search the handbook."""
    print("searching", flush=True)
    return [Passage(source="leave.md", text=f"Staff of {context.principal.tenant} get 25 days.")]


def shop():
    model = ScriptedModel([_speak] * 1000)
    return Agent(model, evaluator=Citing(), tools=[look_up, cancel], name="shop")


def handbook():
    from rna import FixedPlanner, Plan

    planner = FixedPlanner(Plan(steps=[step("find", "search", query="leave")]))
    return Agent(planner=planner, reasoner=EchoReasoner(), evaluator=Doubter(), tools=[search])
