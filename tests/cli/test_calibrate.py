import json

import pytest
from typer.testing import CliRunner

from rna import Agent, ClaimEvaluator, FixedPlanner, Plan, Principal, Step, tool
from rna.cli.main import app
from rna.episodes.audit import Audit
from rna.errors import InputError
from rna.testing import EchoReasoner
from tests.evaluator.support import Decider

APP = ["--app", "tests.cli.test_calibrate:agent"]
BOUND = ["--max-error", "0.2", "--confidence", "0.9"]


@tool
def colour() -> str:
    """The colour of things."""
    return "blue"


def timer():
    look = tool(lambda: "30 days", name="look")
    return Agent(
        planner=FixedPlanner(Plan(steps=[Step(id="look", tool="look")])),
        tools=[look],
        reasoner=EchoReasoner(),
        evaluator=ClaimEvaluator(Decider()),
    )


def sure_of_the_sky(state):
    return (0.98 if "sky" in state["question"] else 0.75), 0


def agent(**settings):
    return Agent(
        planner=FixedPlanner(Plan(steps=[Step(id="look", tool="colour")])),
        tools=[colour],
        audit=settings.pop("audit", 0),
        reasoner=settings.pop("reasoner", EchoReasoner()),
        evaluator=ClaimEvaluator(Decider(rule=sure_of_the_sky), **settings),
    )


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("RNA_HOME", str(tmp_path))


def calibrate(tmp_path, rows, *flags):
    path = tmp_path / "questions.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return CliRunner().invoke(app, ["calibrate", str(path), *flags])


def test_a_calibration_stops_the_wrong_answers_that_the_default_lets_through(tmp_path):
    rows = [{"question": "What colour is the sky?", "answers": ["blue"]}] * 20
    rows += [{"question": "What colour is grass?", "answers": ["green"]}] * 10
    made = json.loads(calibrate(tmp_path, rows, *APP, *BOUND, "--json").stdout)
    assert (made["threshold"], made["answered"], made["wrong"]) == (0.755, 20, 0)
    with agent() as before, agent(calibration=made["path"]) as after:
        assert before.run("What colour is grass?").answer == "blue"
        assert after.run("What colour is grass?").status == "escalated"
        sure = after.run("What colour is the sky?")
        assert (sure.answer, sure.calibrated) == ("blue", True)
        assert after.replay(sure.episode_id).identical
    with pytest.raises(InputError, match="another reasoner"):
        agent(calibration=made["path"], reasoner=None)

    again = CliRunner().invoke(app, ["calibrate", str(tmp_path / "calibration-labels.jsonl")])
    assert "Too few labels" in str(again.exception)


def test_an_audit_sample_never_loosens_the_threshold_that_it_was_drawn_under():
    reviewer = Principal(id="kim", scopes={"escalations:decide"})
    with agent(audit=1, accept=0.9) as audited:
        for _ in range(16):
            episode_id = audited.run("What colour is the sky?").episode_id
            Audit(audited.store).review(episode_id, correct=True, by=reviewer)
    done = CliRunner().invoke(app, ["calibrate", "--audit", "--json", *BOUND])
    assert json.loads(done.stdout)["threshold"] == 0.9


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"question": "Why?"}, [], "line 1 has no 'answers'"),
        ({"question": "Why?", "right": True}, [], "episode_id"),
        ({"episode_id": "nope", "right": "maybe"}, [], "true or false"),
        ({"question": "Why?", "answers": []}, ["--max-error", "5"], "between 0 and 1"),
    ],
)
def test_bad_input_is_refused_before_a_question_is_asked(tmp_path, row, flags, message):
    done = calibrate(tmp_path, [row], *APP, *flags)
    assert isinstance(done.exception, InputError)
    assert message in str(done.exception)


def test_another_figure_is_a_wrong_answer_in_a_table_with_a_title(tmp_path):
    path = tmp_path / "questions.csv"
    rows = "How long?,30 days\n" * 29 + "How long?,60 days\n"
    path.write_text(f"Labels for May\n\nQuestion,Answers\n{rows}")
    flags = ["--app", "tests.cli.test_calibrate:timer", "--max-error", "0.3", "--json"]
    made = json.loads(CliRunner().invoke(app, ["calibrate", str(path), *flags]).stdout)
    assert (made["answered"], made["wrong"]) == (30, 1)
