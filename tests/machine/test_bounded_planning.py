"""Planning ends, and what it found reaches the reasoner."""

import json
import sqlite3

import pytest

from rna import ChatPlanner, Limits, Plan, tool
from rna.knowledge.tools import Query, TopQuery
from rna.testing import ScriptedModel
from rna.tools import calculator, http, sandbox, sql
from tests.support.agents import CLERK, Plans, assert_replays_both_ways, scripted, step


@pytest.fixture
def made():
    return []


@pytest.fixture
def run(store, made):
    """Runs a request with this planner, and checks that it replays."""

    @tool(trusted=True)
    def search(query: str, k: int = 5) -> str:
        """Search."""
        made.append(query)
        return f"For {query}, it is 28 days."

    @tool(effect="write", scopes={"pay"}, trusted=True)
    def pay(to: str) -> str:
        """Pay."""
        made.append(to)
        return f"Paid {to}."

    def run(planner, rounds=3):
        agent = scripted(store, [], [search, pay], planner=planner, limits=Limits(rounds=rounds))
        result = agent.run("How long is leave?", principal=CLERK)
        assert_replays_both_ways(agent, result)
        return result

    return run


def searching(query, *, final=False, goal="answer", **more):
    return Plan(steps=[step("s", "search", query=query, **more)], final=final, goal=goal)


def paying(to, *, final=False):
    return Plan(steps=[step(f"pay-{to}", "pay", to=to)], final=final, goal="act")


def test_the_planner_is_told_how_many_rounds_are_left(run):
    model = ScriptedModel(
        {"steps": [{"id": id, "tool": "search", "args": {"query": id}}], "final": id == "c"}
        for id in "abc"
    )
    run(ChatPlanner(model))
    notices = ("at most 2 more", "at most 1 more", "This is your last plan")
    assert all(told in asked[-1].text for told, asked in zip(notices, model.prompts, strict=True))


@pytest.mark.parametrize("default", [{}, {"k": 5}])
def test_a_plan_that_only_repeats_finished_reads_ends_planning(run, made, default):
    planner = Plans(searching("leave"), searching("leave", **default), searching("other"))
    result = run(planner)
    assert (result.answer, made) == ("For leave, it is 28 days.", ["leave"])
    assert (planner.requests[-1].round, "only repeated itself" in result.reason) == (2, True)


def test_a_read_is_not_a_repeat_after_a_write(run, made):
    result = run(Plans(searching("leave"), paying("ann"), searching("leave", final=True)))
    assert (result.status, result.reason, made) == ("answered", None, ["leave", "ann", "leave"])


def test_a_search_that_is_called_an_action_still_reaches_the_reasoner(run):
    result = run(Plans(searching("leave", final=True, goal="act")))
    assert (result.answer, result.reason) == ("For leave, it is 28 days.", "nothing was changed")


def test_an_answer_at_the_limit_says_that_the_planner_had_more_to_do(run):
    result = run(Plans(searching("leave"), searching("sickness")), rounds=2)
    assert result.answer == "For sickness, it is 28 days."
    assert "the planner had more to do, but the limit of 2 rounds" in result.reason


@pytest.mark.parametrize(
    "plans",
    [
        (paying("ann"), paying("bob")),
        (paying("ann"), searching("bob")),
        (searching("ann", goal="act"), searching("bob", goal="act")),
    ],
)
def test_a_request_to_act_that_the_limit_stopped_is_not_answered(run, plans):
    result = run(Plans(*plans), rounds=2)
    assert (result.status, "only partly done" in result.reason) == ("inconclusive", True)


def test_no_built_in_tools_schema_holds_an_example(tmp_path):
    sqlite3.connect(tmp_path / "shop.db").execute("create table orders (id)").connection.close()
    tools = (calculator(), http(["shop.example"]), sandbox(), sql(f"{tmp_path}/shop.db"))
    schemas = [each.spec.parameters for each in tools]
    for schema in (*schemas, Query.model_json_schema(), TopQuery.model_json_schema()):
        text = json.dumps(schema).lower()
        assert [mark for mark in ("example", "e.g.", "such as", '{\\"') if mark in text] == []
