"""Which tools a model is offered, and under which names."""

import re

from rna import Agent, ToolCallingPlanner, tool
from rna.testing import FixedEvaluator, ScriptedModel
from tests.support.agents import assert_replays_both_ways

calls = ScriptedModel.calls


class Watching(ScriptedModel):
    offers: list = []  # noqa: RUF012

    def bind_tools(self, tools, **kwargs):
        self.offers.append([each["function"]["name"] for each in tools])
        return self


def named(name, description="", **terms):
    return tool(lambda: f"{name} ran", name=name, description=description, **terms)


def test_names_that_a_provider_refuses_are_mapped_both_ways(store):
    model = Watching([lambda _: calls(model.offers[0][1]), "Done."])
    tools = [named("math.sum"), named("math_sum"), named("größe"), named("3d")]
    agent = Agent(model, evaluator=FixedEvaluator(1), tools=tools, store=store)
    assert [each.text for each in agent.chat("Go.").evidence] == ["math.sum ran"]
    offered = model.offers[0]
    assert len(set(offered)) == 4
    assert all(re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII) for name in offered)
    assert model.prompts[-1][-2].tool_calls[0]["name"] == offered[1]


def test_a_tool_that_the_caller_may_not_use_is_not_offered(store):
    model = Watching(["Hello."])
    tools = [named("open"), named("secret", scopes={"admin"})]
    Agent(model, evaluator=FixedEvaluator(1), tools=tools, store=store).chat("Hi")
    assert model.offers == [["open"]]


def test_of_many_tools_the_relevant_are_offered_and_the_model_can_look_for_more(store):
    model = Watching([calls("find_tools", query="send an email"), calls("sendMail"), "Sent."])
    tools = [named(f"report_{n}", "Make a report.") for n in range(60)]
    tools += [named("forecast", "The weather in a city."), named("sendMail", "Send email.")]
    agent = Agent(
        planner=ToolCallingPlanner(model), evaluator=FixedEvaluator(1), tools=tools, store=store
    )
    turn = agent.chat("What is the weather in Oslo? Tell Bob.")
    assert model.offers[:2] == [["forecast", "find_tools"], ["forecast", "sendMail", "find_tools"]]
    assert [each.text for each in turn.evidence] == ["sendMail ran"]
    assert_replays_both_ways(agent, turn)
