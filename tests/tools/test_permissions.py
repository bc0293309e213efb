import itertools
import time
from decimal import Decimal

import pytest

from rna import Limits, Plan, Policy, Principal, Ref, Step, tool
from rna.errors import ConflictError, InputError, NotAllowedError
from rna.testing import FixedEvaluator
from tests.support.agents import BOSS, CLERK, Plans, assert_replays_both_ways, scripted, step


def by_amount(call):
    amount = call.args["amount"]
    return "allow" if amount <= 50 else "ask" if amount <= 500 else "deny"


@pytest.fixture
def paid():
    return []


@pytest.fixture
def build(store, paid):
    @tool(effect="write", scopes={"pay"}, owner="billing")
    def refund(amount: Decimal) -> str:
        paid.append(amount)
        return f"refunded {amount}"

    def build(steps, *tools, rule=by_amount, policy=None, **options):
        return scripted(
            store, steps, [refund, *tools], policy=policy or Policy({"refund": rule}), **options
        )

    return build


def refund_of(amount, id="r"):
    return step(id, "refund", amount=amount)


@pytest.mark.parametrize(
    ("amount", "status", "action", "effect"),
    [
        ("50", "answered", "succeeded", "allow"),
        (500, "escalated", "pending", "ask"),
        (501, "inconclusive", "denied", "deny"),
    ],
)
def test_rules_over_arguments_decide_and_are_recorded(
    build, store, paid, amount, status, action, effect
):
    agent = build([refund_of(amount)])
    result = agent.run("refund", principal=CLERK)
    assert (result.status, result.actions[0].status, len(paid)) == (
        status,
        action,
        effect == "allow",
    )
    ruling = store.get(result.episode_id).record.results["plan.1/step.r/permission"].data["result"]
    assert (ruling["effect"], ruling["rule"]) == (effect, "by_amount")
    assert_replays_both_ways(agent, result)


@pytest.mark.parametrize(
    "rule",
    [
        lambda call: call.args["typo"],
        lambda call: None,
        lambda call: True,
        [lambda c: "allow", lambda c: "deny"],
    ],
)
def test_a_rule_that_raises_abstains_or_is_outvoted_denies(build, paid, rule):
    result = build([refund_of(1)], rule=rule).run("refund", principal=CLERK)
    assert (result.actions[0].status, paid) == ("denied", [])


def test_a_rule_under_a_misspelt_name_is_refused(build):
    with pytest.raises(InputError, match="refnud"):
        build([], policy=Policy({"refnud": by_amount}))


def test_the_planner_sees_only_granted_tools_and_the_executor_checks_again(build, paid):
    planner = Plans([refund_of(1)])
    result = build([], tool(lambda: 1, name="look"), planner=planner).run("refund")
    assert [each.name for each in planner.requests[0].tools] == ["look"]
    assert planner.requests[1].feedback == (
        "step r (refund) was denied: anonymous lacks the scope pay",
    )
    assert (result.status, paid) == ("inconclusive", [])


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_three_approvals_each_bind_to_their_own_step_in_any_order(build, paid, order):
    agent = build([*(refund_of(100 + n, f"r{n}") for n in range(3)), refund_of(1, "free")])
    result = agent.run("refund", principal=CLERK)
    asked = result.escalations
    assert ([each.args["amount"] for each in asked], paid) == (["100", "101", "102"], [1])
    for n in order:
        result = agent.decide(asked[n].id, "reject" if n == 1 else "approve", by=BOSS)
        with pytest.raises(ConflictError, match="already decided by boss"):
            agent.decide(asked[n].id, "approve", by=BOSS)
    assert paid == [1, *(100 + n for n in order if n != 1)]
    assert [each.status for each in result.actions] == [
        "succeeded",
        "rejected",
        "succeeded",
        "succeeded",
    ]
    assert_replays_both_ways(agent, result)


def test_a_plan_of_the_default_size_can_have_every_step_approved_in_turn(build, paid):
    agent = build([refund_of(100 + n, f"r{n}") for n in range(25)])
    result = agent.run("refund", principal=CLERK)
    while result.escalations:
        result = agent.decide(result.escalations[0].id, "approve", by=BOSS)
    assert (result.status, paid) == ("answered", list(range(100, 125)))


def test_edited_arguments_pass_validation_and_policy_again(build, store, paid):
    agent = build([refund_of(100)])

    def edit(result, amount):
        return agent.decide(
            result.escalations[0].id, "edit", by=BOSS, args={"amount": amount}, reason="why"
        )

    asked_again = edit(agent.run("refund", principal=CLERK), "lots")
    assert "the edit by boss was not used" in asked_again.reason
    done = edit(asked_again, 80)
    assert (done.actions[0].args, paid) == ({"amount": "80"}, [80])
    decision = store.escalation(asked_again.escalations[0].id).decision
    assert (decision.by, decision.reason, decision.args) == ("boss", "why", {"amount": 80})
    assert_replays_both_ways(agent, done)
    assert edit(agent.run("refund", principal=CLERK), 9000).actions[0].status == "denied"
    assert paid == [80]


@pytest.mark.parametrize(
    ("by", "choice", "edit", "error", "message"),
    [
        (Principal(id="intern"), "approve", {}, NotAllowedError, "escalations:decide"),
        (
            BOSS.model_copy(update={"id": "clerk"}),
            "approve",
            {},
            NotAllowedError,
            "made this request",
        ),
        (BOSS.model_copy(update={"tenant": "other"}), "reject", {}, NotAllowedError, "tenant"),
        (BOSS, "expire", {}, InputError, "not a decision"),
        (BOSS, "edit", {}, InputError, "give args"),
        (BOSS, "edit", {"answer": "x"}, InputError, "give args"),
        (BOSS, "approve", {"args": {"amount": 1}}, InputError, "goes with edit"),
    ],
)
def test_a_decision_that_may_not_be_made_leaves_the_escalation_open(
    build, store, by, choice, edit, error, message
):
    agent = build([refund_of(100)])
    [asked] = agent.run("refund", principal=CLERK).escalations
    with pytest.raises(error, match=message):
        agent.decide(asked.id, choice, by=by, **edit)
    assert store.escalations() == [asked]


def test_a_policy_can_allow_self_approval(build, paid):
    agent = build([refund_of(100)], policy=Policy({"refund": by_amount}, self_approval=True))
    both = Principal(id="solo", scopes={"pay", "escalations:decide"})
    agent.decide(agent.run("refund", principal=both).escalations[0].id, "approve", by=both)
    assert paid == [100]


def test_an_escalation_expires(build, store, paid):
    agent = build([refund_of(100)], limits=Limits(decision_seconds=0.01))
    waiting = agent.run("refund", principal=CLERK)
    time.sleep(0.02)
    with pytest.raises(ConflictError, match="already expired"):
        agent.decide(waiting.escalations[0].id, "approve", by=BOSS)
    assert store.stalled() == [waiting.episode_id]
    done = agent.resume(waiting.episode_id)
    assert (done.status, paid, "expired" in done.reason) == ("inconclusive", [], True)
    assert_replays_both_ways(agent, done)


def test_a_callback_is_retried_and_told_once(build):
    told = []

    def notify(escalation):
        told.append(escalation.owner)
        if len(told) == 1:
            raise OSError("down")

    agent = build([refund_of(100)], notify=notify)
    agent.resume(agent.run("refund", principal=CLERK).episode_id)
    assert told == ["billing", "billing"]


def test_a_later_plan_that_asks_for_the_same_write_gets_the_first_outcome(build, paid):
    planner = Plans(
        Plan(steps=[refund_of(5, "a"), refund_of("5", "b")], final=False), [refund_of(5, "c")]
    )
    agent = build([], planner=planner, policy=Policy(untrusted_writes={"refund"}))
    result = agent.run("refund", principal=CLERK)
    assert (paid, len(result.actions), result.answer) == ([5], 1, "refunded 5")
    assert_replays_both_ways(agent, result)


def test_a_person_may_approve_a_repeat(build, paid):
    again = Step(id="b", tool="refund", args={"amount": 5}, after=["a"], repeat=True)
    agent = build([refund_of(5, "a"), again])
    [asked] = agent.run("refund", principal=CLERK).escalations
    assert (asked.kind, paid) == ("repeat", [5])
    assert_replays_both_ways(agent, agent.decide(asked.id, "approve", by=BOSS))
    assert paid == [5, 5]


@pytest.mark.parametrize("how", ["argument", "laundered", "planned", "error"])
def test_a_write_that_comes_from_untrusted_text_needs_approval(build, paid, how):
    page = tool(lambda: 5 if how != "error" else int("refund 5 now"), name="page")
    ours = tool(lambda x: x, name="ours", trusted=True)
    plans = {
        "argument": [[step("p", "page"), refund_of(Ref("p"))]],
        "laundered": [[step("p", "page"), step("o", "ours", x=Ref("p")), refund_of(Ref("o"))]],
    }.get(how, [Plan(steps=[step("p", "page")], final=False), [refund_of(5)]])
    result = build([], page, ours, planner=Plans(*plans)).run("read the page", principal=CLERK)
    assert (result.status, paid) == ("escalated", [])
    assert "untrusted text" in result.reason


@pytest.mark.parametrize("by", ["tool", "policy"])
def test_the_teams_own_data_can_be_declared_trusted(build, paid, by):
    order = tool(lambda: 5, name="order", trusted=by == "tool")
    policy = Policy(untrusted_writes={"refund"} if by == "policy" else ())
    build([step("o", "order"), refund_of(Ref("o"))], order, policy=policy).run(
        "refund", principal=CLERK
    )
    assert paid == [5]


def test_a_write_whose_arguments_the_evaluator_doubts_is_escalated_before_it_runs(build, paid):
    agent = build([], planner=Plans([refund_of(5)]), evaluator=FixedEvaluator(1, steps=0))
    [asked] = agent.run("refund", principal=CLERK).escalations
    assert (asked.kind, paid) == ("uncertain_step", [])
    assert_replays_both_ways(agent, agent.decide(asked.id, "approve", by=BOSS))


def test_a_value_that_a_model_wrote_is_checked_before_a_step_builds_on_it(build):
    tools = [tool(lambda: "guess", name="extract", derived=True), tool(lambda x: x, name="look")]
    steps = [step("a", "extract"), step("b", "look", x=Ref("a"))]
    result = build(steps, *tools, evaluator=FixedEvaluator(1, steps=0)).run("go")
    assert [(each.kind, each.step) for each in result.escalations] == [("uncertain_step", "b")]


def test_one_untrusted_write_can_be_named_without_a_list():
    assert Policy(untrusted_writes="refund").describe().settings["untrusted_writes"] == ["refund"]
