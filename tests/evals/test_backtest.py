"""For the full size: BACKTEST_EPISODES=200 pytest tests/evals/test_backtest.py"""

import json
import os

import pytest

from rna import Feedback, Principal, Store
from rna.evals import read_cases
from tests.evals import backtest_app as app

EPISODES = int(os.environ.get("BACKTEST_EPISODES", 35))
APP = "tests.evals.backtest_app"


def record(orders, policy=None):
    with app.desk(policy) as agent:
        turns = {n: agent.chat(f"Refund <b> {n}", principal=app.CUSTOMER) for n in orders}
    app.CALLED.clear()
    return {turn.episode_id: order for order, turn in turns.items()}


@pytest.fixture
def backtest(rna_command):
    def run(*options, code=0):
        done = rna_command("backtest", "--app", f"{APP}:desk", "--json", *options)
        assert (done.returncode, app.CALLED) == (code, []), done.stderr
        return json.loads(done.stdout) if done.stdout else done.stderr

    return run


def test_a_changed_rule_is_found_in_exactly_those_it_affects(backtest):
    orders = record(range(201 - EPISODES, 201))
    report = backtest("--policy", f"{APP}:stricter", "--fail-on", "lost_action", code=1)
    assert report["compared"] == EPISODES
    changed = sorted(orders[each["before"]["episode_id"]] for each in report["changed"])
    assert (changed, report["counts"]["lost_action"]) == (list(range(171, 191)), 20)


def test_with_no_change_nothing_differs_and_nothing_is_spent(backtest):
    record([5, 195])
    report = backtest("--fail-on", "any")
    assert (report["changed"], report["spent"]) == ([], "0")
    assert report["usd_before"] == report["usd_after"] != "0"


def test_a_write_that_would_now_be_allowed_is_reported_and_not_made(backtest, tmp_path):
    record([5, 195])
    files = ("--html", tmp_path / "report.html", "--questions", tmp_path / "q.jsonl")
    [found] = backtest("--policy", f"{APP}:looser", *files)["changed"]
    assert (found["kinds"][0], found["after"]["calls"][1]["args"]) == (
        "new_action",
        {"amount": 195},
    )
    assert "Refund &lt;b&gt; 195" in (tmp_path / "report.html").read_text()
    assert [case.question for case in read_cases(tmp_path / "q.jsonl")] == ["Refund <b> 195"]


def test_a_rule_that_would_now_ask_a_reviewer_is_found_and_asks_nobody(backtest, rna_command):
    record([1, 5])
    assert backtest("--policy", f"{APP}:asking")["counts"] == {"ruling": 1}
    assert Store().escalations() == []
    shown = rna_command("backtest", "--app", f"{APP}:desk", "--policy", f"{APP}:asking").stdout
    assert '+ refund {"amount":5} (ask)' in shown


def test_an_episode_that_a_reviewer_rejected_or_that_waits_is_not_a_change(backtest):
    record([5, 6], app.asking)
    with app.desk(app.asking) as agent:
        reviewer = Principal(id="lee", scopes={"escalations:decide"})
        agent.decide(agent.store.escalations()[0].id, "reject", by=reviewer)
    assert backtest("--policy", f"{APP}:asking")["changed"] == []


def test_a_budget_stops_the_run_and_resuming_finishes_it(backtest, tmp_path):
    record([1, 2, 3])
    (prompt := tmp_path / "prompt.txt").write_text("Use the next order.")
    options = ("--instructions", prompt, "--run", "b")
    stopped = backtest(*options, "--budget", "0.0001", code=1)
    assert (stopped["compared"], stopped["spent"], "budget" in stopped["stopped"]) == (0, "0", True)
    assert "another change" in backtest("--run", "b", "--resume", code=2)
    report = backtest(*options, "--resume")
    assert report["counts"]["lost_action"] == 3
    assert "does not hold" in report["changed"][0]["partial"]
    assert backtest(*options, "--resume") == report


def test_episodes_become_a_question_set_that_expects_nothing_of_a_wrong_answer(
    rna_command, tmp_path
):
    with app.desk() as agent:
        first, _ = (agent.chat(f"Refund {n}", principal=app.CUSTOMER, thread="t") for n in (1, 2))
        Feedback(agent.store).give(first.episode_id, correct=False, by=app.CUSTOMER)
    (path := tmp_path / "q.jsonl").write_text(rna_command("episodes", "questions").stdout)
    later, wrong = read_cases(path)
    assert (wrong.answers, wrong.calls) == (None, None)
    assert (later.answers, later.history[0]["content"]) == (("It is paid.",), "Refund 1")
    assert [each.name for each in later.calls] == ["total", "refund"]
