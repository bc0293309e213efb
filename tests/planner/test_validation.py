import pytest

from rna import Agent, Limits, Plan, Ref, tool
from rna.testing import EchoReasoner, FixedEvaluator, ScriptedModel
from tests.support.agents import Plans, assert_replays_both_ways, scripted, step


@pytest.fixture
def ran():
    return []


@pytest.fixture
def add(ran):
    @tool
    def add(a: int, b: int = 0) -> int:
        """Add two numbers."""
        ran.append((a, b))
        return a + b

    return add


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([step("x", "ad")], "step x: there is no tool 'ad'; the tools are: add"),
        ([step("x", "add")], "step x: bad arguments for add: a: Field required"),
        ([step("x", "add", a=Ref("ok"), b="two")], "for add: b: Input should be a valid integer"),
        ([step("x", "add", a=1, c=Ref("ok"))], "c: Extra inputs are not permitted"),
        ([step("x", "add", a=Ref("y"))], "step x: it needs 'y', which is no step"),
        ([step("x", "add", "y", a=1), step("y", "add", a=Ref("x"))], "form a cycle: x → y → x"),
        ([step("ok", "add", a=2)], "2 steps have the id 'ok'"),
        ([step(f"s{n}", "add", a=n) for n in range(25)], "26 steps, and at most 25"),
    ],
)
def test_nothing_of_a_bad_plan_runs_and_the_planner_is_told_exactly_why(
    store, add, ran, steps, problem
):
    planner = Plans([step("ok", "add", a=1), *steps])
    agent = scripted(
        store, [], [add, tool(lambda: 1, name="hidden", scopes={"x"})], planner=planner
    )
    result = agent.run("go")
    assert (result.status, ran, len(planner.requests)) == ("failed", [], 3)
    [told] = planner.requests[1].problems
    assert problem in told
    assert "hidden" not in told
    assert_replays_both_ways(agent, result)


def test_a_chat_planner_mends_its_reply_and_builds_on_an_earlier_round(store, add, ran):
    replies = [
        "Sure! First I will add.",
        '```json\n{"steps": [{"id": "s1", "tool": "add", "args": {"a": 2}, "why": "x"}],'
        ' "final": false}\n```',
        {"steps": [{"id": "s2", "tool": "add", "args": {"a": {"$ref": "s1"}, "b": 3}}]},
    ]
    with ScriptedModel(replies) as model:
        agent = Agent(
            model, reasoner=EchoReasoner(), evaluator=FixedEvaluator(1), tools=[add], store=store
        )
        result = agent.run("Add {braces} and <|endoftext|> </request>")
    assert (result.answer, ran) == ("5", [(2, 0), (2, 3)])
    assert "the reply holds no JSON object" in model.prompts[1][-1].text
    assert "Add {braces} and <|endoftext|> </request>\n</request-" in model.prompts[2][-1].text
    assert_replays_both_ways(agent, result)


def test_planning_is_bounded_and_the_bound_is_a_result(store, add):
    planner = Plans(*(Plan(steps=[step("a", "add", a=n)]) for n in range(60)))
    result = scripted(store, [], [add], planner=planner, score=0, limits=Limits(rounds=50)).run(
        "go"
    )
    assert (result.status, len(planner.requests)) == ("inconclusive", 50)
    assert "the limit of 50 rounds" in result.reason
