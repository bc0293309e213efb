from decimal import Decimal

import pytest

from rna import Agent, Policy, Ref, tool
from rna.episodes.journal.divergence import differences
from rna.errors import InputError
from rna.models.chat.messages import fenced
from rna.testing import FixedEvaluator, ScriptedModel
from tests.support.agents import (
    BOSS,
    CLERK,
    assert_replays_both_ways,
    replay_without_code,
    scripted,
    step,
)


@pytest.fixture
def calls():
    return []


@pytest.fixture
def agent(store, calls):
    @tool(cost="1", trusted=True)
    def total() -> int:
        calls.append("total")
        return 10

    @tool(effect="write", scopes={"pay"}, cost="2", approval=True)
    def pay(amount: int) -> str:
        calls.append(f"pay {amount}")
        return f"paid {amount}"

    steps = [step("total", "total"), step("pay", "pay", amount=Ref("total"))]
    return scripted(store, steps, [total, pay], notify=lambda asked: calls.append("told"))


@pytest.fixture
def parent(agent, calls):
    done = agent.decide(agent.run("pay", principal=CLERK).escalations[0].id, "approve", by=BOSS)
    assert calls == ["total", "told", "pay 10"]
    calls.clear()
    return done.episode_id


def test_unchanged_calls_are_served_and_cost_nothing(agent, parent, calls, store):
    fork = agent.fork(parent, question="pay it")
    assert (fork.answer, fork.cost.usd, calls) == ("paid 10", 0, [])
    assert store.get(fork.episode_id).lineage.parent == parent
    assert [each.episode_id for each in store.find(parent=parent)] == [fork.episode_id]
    assert_replays_both_ways(agent, fork)


def test_another_result_flows_on_and_the_changed_write_does_not_run(agent, parent, calls, store):
    fork = agent.fork(parent, results={"total": 99})
    [action] = fork.actions
    assert (action.args, action.status, calls) == ({"amount": 99}, "denied", [])
    changes = {each.address: each for each in store.get(parent).diff(store.get(fork.episode_id))}
    assert str(changes["plan.1/step.total/attempt.1"].differences[0]) == "result: 10 → 99"
    assert_replays_both_ways(agent, fork)


def test_a_fork_that_may_write_inherits_no_approval_and_notifies_no_one(agent, parent, calls):
    fork = agent.fork(parent, at="pay", allow_writes=True)
    assert (fork.status, calls) == ("escalated", [])
    done = agent.decide(fork.escalations[0].id, "approve", by=BOSS)
    assert (calls, done.cost.usd) == (["pay 10"], Decimal(2))
    assert_replays_both_ways(agent, done)


def test_the_step_that_a_fork_starts_at_is_performed_again(agent, parent, calls):
    assert agent.fork(parent, at="total").cost.usd == 1
    assert calls == ["total"]


def test_a_fork_copies_what_it_uses(agent, parent, store):
    fork = agent.fork(parent)
    with store._database.write() as connection:
        connection.exec_driver_sql("DELETE FROM rna_events WHERE episode = 1")
    assert agent.replay(fork.episode_id).identical


def test_a_fork_is_authorised_under_todays_policy(store):
    look = tool(lambda: "private", name="look")
    parent = scripted(store, [step("a", "look")], [look]).run("go")
    today = scripted(
        store, [step("a", "look")], [look], policy=Policy({"look": lambda call: "deny"})
    )
    assert today.fork(parent.episode_id, at="reason.1").evidence == ()


def test_another_model_from_the_reasoner_on_keeps_the_plan(store):
    def says(answer):
        return {
            "answer": answer,
            "claims": [{"text": answer, "citations": [{"evidence": "e1", "quote": "x"}]}],
        }

    first = ScriptedModel([{"steps": [{"id": "a", "tool": "look"}]}, says("old")], name="first")
    agent = Agent(
        first, evaluator=FixedEvaluator(1), tools=[tool(lambda: "x", name="look")], store=store
    )
    parent = agent.run("What?")
    with ScriptedModel([says("new")], name="second") as second:
        fork = agent.fork(parent.episode_id, at="reason.1", model=second)
    assert (fork.answer, fork.cost.calls) == ("new", 1)
    assert replay_without_code(store, fork.episode_id).identical


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"at": "nowhere"}, "Use one of: plan.1/step.total"),
        ({"results": {"reason.1": 1}}, "no result to replace"),
        ({"results": {"total": float("nan")}}, "cannot be recorded"),
        ({"modle": "x"}, "cannot change modle"),
    ],
)
def test_a_bad_change_is_refused_before_an_episode_is_made(agent, parent, store, changes, message):
    with pytest.raises(InputError, match=message):
        agent.fork(parent, **changes)
    assert len(store.find()) == 1


def test_a_changed_source_is_one_difference_and_not_three():
    before, after = (fenced("source", text, id="e1") for text in ("25 days", "30 days"))
    assert [str(each) for each in differences(before, after)] == ['[1]: "25 days" → "30 days"']
    assert differences(before[0], after[0])
    assert len(differences(before, fenced("source", "30 days", id="e2"))) == 2
