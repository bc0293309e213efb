import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rna.rollout import Rollouts
from rna.rollout.observations import Observation, Side


@pytest.mark.parametrize(
    ("stage", "good", "bad", "action"),
    [
        ("observe", 99, 0, "not enough data"),
        ("observe", 200, 0, "stay"),
        ("observe", 80, 20, "advance"),
        ("shadow", 99, 0, "not enough data"),
        ("shadow", 100, 0, "advance"),
        ("shadow", 96, 4, "not enough data"),
        ("shadow", 80, 20, "hold"),
        ("live", 100, 0, "stay"),
    ],
)
def test_the_recommendation_waits_for_an_interval_to_clear_the_limit(
    store, stage, good, bad, action
):
    rollouts = Rollouts(store)
    rollouts.set("ask", stage)
    seen = [
        Observation(
            stage=stage,
            revision=1,
            old=Side(status="answered", seconds=1, supported=fine),
            new=Side(status="answered" if fine else "failed", seconds=1),
        )
        for fine in [True] * good + [False] * bad
    ]
    rollouts._add("ask", seen)
    assert rollouts.report("ask").recommendation.action == action


def test_simultaneous_changes_are_all_kept(any_store):
    rollouts = Rollouts(any_store)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: rollouts.set("ask", "canary", percent=n), range(6)))
    assert sorted(s.percent for s in rollouts.history("ask")[:6]) == list(range(6))


def test_the_commands_set_show_and_report(rna_command):
    done = rna_command("rollout", "set", "ask", "canary", "--percent", "20%", "--max-p95", "2")
    assert "20% of callers. Inconclusive: fallback" in done.stdout
    rna_command("rollout", "set", "ask", "live", "--max-p95", "none")
    [now] = json.loads(rna_command("rollout", "status", "--json").stdout)
    assert (now["stage"], now["percent"], now["max_p95"]) == ("live", 20, None)
    assert "canary" in rna_command("rollout", "status", "ask").stdout
    assert "not enough data" in rna_command("rollout", "report", "ask").stdout


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["set", "ask", "beta"], "'observe'"),
        (["set", "ask", "canary", "--percent", "120"], "percent"),
        (["set", "two words", "live"], "name"),
        (["report", "absent"], "rna rollout status"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(rna_command, args, said):
    done = rna_command("rollout", *args)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert said in done.stderr
    assert rna_command("rollout", "status", "--json").stdout == "[]\n"
