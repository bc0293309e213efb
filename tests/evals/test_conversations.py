import csv
import json

import pytest

from rna import Step, tool
from rna.errors import InputError
from rna.evals import Case, diagnose, evaluate, read_cases
from rna.evals.conversations import call_scores, read_calls
from rna.evals.html_report import page
from tests.support.shop import CANCEL, CUSTOMER, LOOK, Shop, calls

HISTORY = [
    {"role": "user", "content": "Cancel my order."},
    {"role": "assistant", "content": "Which one?"},
]
CANCELS = [{"name": "cancel", "args": {"order": "W-1"}}]


def written(tmp_path, *rows):
    (path := tmp_path / "turns.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


def test_a_case_with_a_history_is_a_turn_whose_refused_writes_are_compared(store, tmp_path):
    script = [CANCEL, "I cannot.", calls("cancel", order="W-2"), "I cannot.", "Which order?"]
    shop = Shop(store, [*script, ValueError("down")], cancel={"confirm": True})
    file = written(
        tmp_path,
        *[{"question": "W-1", "history": HISTORY, "calls": CANCELS}] * 2,
        *[{"question": "Hi", "calls": [], "answers": ["which order"]}] * 2,
    )
    run = evaluate(shop.agent, file, principal=CUSTOMER)
    assert [row.scores["calls"] for row in run.rows] == [1, 0, 1, 0]
    assert (run.rows[2].status, run.rows[2].scores["correctness"]) == ("replied", 1)
    assert [each.text for each in shop.model.prompts[0][1:]] == [
        "Cancel my order.",
        "Which one?",
        "W-1",
    ]
    assert (shop.cancelled, store.escalations()) == ([], [])
    assert "Reply: Which order?" in page(run, store, None, None)


@pytest.mark.parametrize(
    ("expected", "made", "scores"),
    [
        ([{"q": "a"}], [{"q": "a", "k": 5}], (1, 1, 1)),
        ([{"q": "a"}], [{"q": "a", "k": 6}], (0, 0, 0)),
        ([{"q": "a"}], [{"q": "a"}, {"q": "a"}], (1, 1, 1)),
        ([{"q": "a"}], [{"q": "b"}, {"q": "a"}], (0, 1, 0.5)),
        ([None, {"q": "a"}], [{"q": "a"}, {"q": "b"}], (1, 1, 1)),
        ([None, {"q": "a"}], [{"q": "a"}], (0, 0.5, 1)),
        ([], [{"q": "a"}], (0, 1, 0)),
    ],
)
def test_calls_are_compared_with_their_defaults_and_in_any_order(expected, made, scores):
    @tool
    def find(q: str, k: int = 5) -> str:
        return q

    wanted = read_calls([{"name": "find", "args": args} for args in expected])
    steps = [Step(id="s", tool="find", args=args) for args in made]
    assert tuple(call_scores(wanted, steps, [find.spec]).values()) == scores


def test_a_table_holds_them_as_json_and_openais_form_of_a_call_is_read(tmp_path):
    call = {"type": "function", "function": {"name": "cancel", "arguments": '{"order": "W-1"}'}}
    with (path := tmp_path / "turns.csv").open("w", newline="") as file:
        rows = [["W-1", json.dumps(HISTORY), json.dumps([call])], ["Hi", "", ""]]
        csv.writer(file).writerows([["question", "history", "expected calls"], *rows])
    turn, plain = read_cases(path)
    assert turn == Case(id="1", question="W-1", history=HISTORY, calls=CANCELS)
    assert not plain.is_turn


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"history": "earlier"}, "field 'history'"),
        ({"history": [{"role": "narrator", "content": "x"}]}, "field 'history': Message 1"),
        ({"calls": [{"name": "cancel", "order": "W-1"}]}, "field 'calls'"),
        ({"calls": [{"name": "cancle"}]}, "no tool 'cancle'"),
    ],
)
def test_a_bad_history_or_call_is_refused_before_anything_runs(store, tmp_path, fields, problem):
    with pytest.raises(InputError, match=problem):
        evaluate(Shop(store, []).agent, written(tmp_path, {"question": "Hi", **fields}))
    assert store.find() == []


def test_a_case_without_them_keeps_the_key_that_the_release_gave_it():
    case = Case(id="1", question="How much leave?", answers=["28 days"], tools=["search"])
    assert case.key == "94acc8394f6e5697"


def test_a_turn_that_misread_its_own_lookup_is_diagnosed(store):
    script = ["Which order?", *[LOOK, "The total is 55."] * 2]
    shop = Shop(store, script, note="The total of order W-1 is 40 euros.")
    asked = shop.say("I have a question.")
    wrong = shop.say("What is the total of order W-1?")
    found = diagnose(store.get(wrong.episode_id), "40 euros", agent=shop.agent, verifier=False)
    assert (found.stage, found.checks[0].proof) == ("reasoning", "It was in the prompt.")
    assert diagnose(store.get(asked.episode_id), [], verifier=False).fix.startswith("Nothing")
