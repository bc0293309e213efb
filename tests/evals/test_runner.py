import asyncio
import contextlib
import json
import os
import re

import pytest
from selectolax.lexbor import LexborHTMLParser

from rna import Passage, Store
from rna.errors import ConflictError, RnaError
from rna.evals import Case, Run, evaluate, read_cases
from rna.evals.runs import path_of
from rna.evals.scorer import Scorer
from rna.testing import FixedEvaluator
from tests.evals.support import DOCUMENTS, LEAVE, agent_on
from tests.rollout.support import paying
from tests.support.agents import CLERK

APP, WORSE = (("--app", f"tests.evals.support:{name}") for name in ("application", "worse"))
ROWS = [
    {"id": "a", "question": LEAVE, "answers": ["25 days"], "relevant": ["leave"]},
    {"id": "b", "question": "Hotel limit in Paris?", "answers": []},
    {"id": "c", "question": "Who founded it?", "answers": []},
    {"id": "d", "question": "Annual leave?", "answers": ["10 days"], "relevant": ["interns"]},
]


@pytest.fixture
def questions(tmp_path):
    path = tmp_path / "questions.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in ROWS))
    return path


def values(run, *names):
    return [run.summary()[name].value for name in names]


def test_each_measure_has_its_own_denominator(store, questions):
    run = evaluate(agent_on(store), questions, k=2)
    assert values(run, "recall", "precision", "mrr") == [1, 0.5, 0.75]
    assert values(run, "answered", "correctness", "yield", "faithfulness") == [0.75, 0.5, 0.5, 1]
    assert values(run, "confident_wrong") == pytest.approx([2 / 3])
    assert run.risk_coverage() == [(1, 0.75, pytest.approx(2 / 3))]
    assert [store.summary(row.episode_id).question for row in run.rows] == [
        row["question"] for row in ROWS
    ]
    assert Run.load(run.header.name) == run
    assert "leave" not in path_of(run.header.name).read_text()


def test_retrieval_alone_starts_no_episode(store, questions):
    run = evaluate(agent_on(store), questions, stages=["retrieval"])
    assert (list(run.summary()), store.find()) == (["recall", "precision", "mrr", "ndcg"], [])


def test_plans_are_scored_and_their_writes_do_not_run(store):
    paid = []
    case = Case(id="1", question="Pay me.", tools=["pay"])
    run = evaluate(paying(store, paid), [case], principal=CLERK)
    assert (values(run, "tool_recall", "tool_precision"), paid) == ([1, 0.5], [])
    case = Case(id="1", question=LEAVE, subquestions=["staff annual leave", "public holidays"])
    assert values(evaluate(agent_on(store), [case]), "subquestions") == [0.5]


def test_reasoning_is_scored_apart_from_a_search_that_fails_it(store):
    passages = [Passage(source="new", text="Annual leave for staff: 28 days")]
    case = Case(id="1", question=LEAVE, answers=["28 days"], passages=passages)
    assert values(evaluate(agent_on(store), [case]), "reasoning", "correctness") == [1, 0]


def test_reasoning_takes_the_relevant_sources_when_there_are_no_passages(store, questions):
    assert values(evaluate(agent_on(store), questions, stages=["reasoning"]), "reasoning") == [1]


def test_repeats_expose_a_reasoner_that_depends_on_the_order(store):
    run = evaluate(agent_on(store), [Case(id="1", question=LEAVE)], repeat=2)
    assert values(run, "consistency", "consistency_reordered") == [1, 0.5]
    first, reordered = (store.get(each).result.evidence for each in run.rows[0].fixed)
    assert [e.text for e in first] == [e.text for e in reordered][::-1]
    assert first[0].text == DOCUMENTS["leave"]


def test_another_judge_scores_faithfulness(store):
    class Strict(FixedEvaluator):
        async def check(self, answer, request, context):
            return self._verdict

    run = evaluate(agent_on(store), [Case(id="1", question=LEAVE)], judge=Strict(0))
    assert values(run, "answered", "faithfulness") == [1, 0]


def test_an_interrupted_run_resumes_without_asking_again(store, questions):
    def stop(done, total):
        if done == 2:
            raise RuntimeError("stopped")

    agent = agent_on(store, score=0.5)
    with pytest.raises(RuntimeError):
        evaluate(agent, questions, name="r", progress=stop)
    with path_of("r").open("a") as file:
        file.write('{"id": "c", "ke')
    with pytest.raises(ConflictError, match="--resume"):
        evaluate(agent, questions, name="r")
    with pytest.raises(ConflictError, match="another agent"):
        evaluate(agent_on(store), questions, name="r", resume=True)
    run = evaluate(agent, questions, name="r", resume=True, concurrency=2)
    assert ([row.id for row in run.rows], len(store.find())) == (list("abcd"), 4)
    assert store.escalations() == []


def test_one_failing_question_keeps_the_run_and_many_stop_it(store):
    cases = [Case(id=str(n), question="Will you explode?", answers=[]) for n in range(12)]
    run = evaluate(agent_on(store), [cases[0], Case(id="ok", question=LEAVE, answers=["25 days"])])
    assert [(row.failed, row.scores["correctness"]) for row in run.rows] == [(True, 0), (False, 1)]
    with pytest.raises(RnaError, match="10 questions in a row"):
        evaluate(agent_on(store), cases, name="r")
    assert len(Run.load("r").rows) == 10


def test_runs_compare_question_by_question_and_gate(rna_command, questions):
    assert rna_command("eval", questions, *APP, "--run", "a", "--fail-under", "0.5").returncode == 0
    gates = ("--fail-under", "yield=0.6", "--fail-under", "reasoning=0", "--fail-over", "0.1")
    done = rna_command("eval", questions, *WORSE, "--run", "b", "--against", "a", *gates)
    assert done.returncode == 1
    assert "yield is 0.500, under 0.6; reasoning was not measured; confident_wrong" in done.stderr
    assert "Worse: a, correctness 1 to 0" in done.stdout
    shown = json.loads(rna_command("eval", "--run", "b", "--against", "a", "--json").stdout)
    difference = shown["comparison"]["differences"]["correctness"]
    assert difference["low"] < 0 < difference["high"]
    assert [run["name"] for run in json.loads(rna_command("eval", "--json").stdout)] == ["a", "b"]


def test_the_page_keeps_text_as_text_and_forgets_what_was_erased(rna_command, tmp_path):
    file, html = tmp_path / "q.jsonl", tmp_path / "report.html"
    asked = "<script>alert(1)</script> annual leave?"
    file.write_text(json.dumps({"id": "<b>", "question": asked, "answer": "25 days"}))
    rna_command("eval", file, *APP, "--run", "r", "--html", html, "--console", "http://localhost")
    page = LexborHTMLParser(html.read_text())
    assert (page.css("script, b"), page.css_first("summary").text()) == ([], asked)
    assert page.css("svg circle")
    episode_id = Run.load("r").rows[0].episode_id
    assert page.css_first("a").attributes["href"].endswith(episode_id)
    Store().erase(episode_id)
    rna_command("eval", "--run", "r", "--html", html)
    assert "annual leave" not in html.read_text().lower()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"answers": ["x"]}', "line 5 has no 'question'"),
        ('{"question": "q", "answers": [{"a": 1}]}', "line 5, field 'answers'"),
        ('{"question": "q", "relevant": {"a": "high"}}', "line 5, field 'relevant'"),
        ('{"question": "q", "passages": [{"source": "a"}]}', "line 5, field 'passages'"),
        ('{"question": "q", "id": "a"}', "line 5, field 'id'"),
        ('{"question": "q", "tools": ["Search"]}', "Question 5, field 'tools'"),
        ('{"question": ', "line 5 is not valid JSON"),
    ],
)
def test_a_malformed_file_is_refused_before_anything_runs(rna_command, questions, line, said):
    questions.write_text(questions.read_text() + line)
    done = rna_command("eval", questions, *APP)
    assert (done.returncode, done.stderr.count("\n"), Store().find()) == (2, 1, [])
    assert said in done.stderr


def test_a_spreadsheet_gives_the_same_cases(tmp_path, questions):
    lines = ["Our questions;;;", "", "ID;Question;Expected answer;Relevant"]
    lines += [
        f"{r['id']};{r['question']};{'|'.join(r['answers']) or '[]'};{r.get('relevant', [''])[0]}"
        for r in ROWS
    ]
    (tmp_path / "q.csv").write_bytes("\r\n".join(lines).encode("utf-16"))
    assert read_cases(tmp_path / "q.csv") == read_cases(questions)


def test_a_run_that_was_stopped_says_how_to_go_on_and_passes_no_gate(
    rna_command, questions, monkeypatch
):
    score = Scorer.score

    async def interrupted(self, case):
        if case.id != "a":
            raise InterruptedError
        return await score(self, case)

    def wait_for(work):
        with contextlib.suppress(InterruptedError):
            asyncio.run(work)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "score", interrupted)
        patch.setattr("rna.evals.runner.wait_for", wait_for)
        stopped = rna_command("eval", questions, *APP)
    assert stopped.returncode == 130
    name = re.search(r"--run (\S+) --resume", stopped.stderr)[1]
    os.utime(questions, (2**31, 2**31))  # as after a new checkout
    assert "1 of 4" in rna_command("eval").stdout
    assert "never asked" in Run.load(name).breaches({}, {})[0]
    done = rna_command("eval", "--run", name, "--fail-under", "0.5")
    assert (done.returncode, "3 of 4 questions were never asked" in done.stderr) == (1, True)
    assert rna_command("eval", questions, *APP, "--run", name, "--resume").returncode == 0
    path_of("junk").write_text("junk\n")
    assert [run["name"] for run in json.loads(rna_command("eval", "--json").stdout)] == [name]


def test_resuming_with_another_file_loses_nothing(store, questions, tmp_path):
    run = evaluate(agent_on(store), questions, name="r")
    (other := tmp_path / "other.csv").write_text("question,relevant\nParking?,parking\n")
    with pytest.raises(ConflictError, match="other questions"):
        evaluate(agent_on(store), other, name="r", resume=True)
    assert Run.load("r") == run
    moved = questions.rename(tmp_path / "moved.jsonl")
    assert evaluate(agent_on(store), moved, name="r", resume=True).rows == run.rows


def test_a_systems_own_answer_is_not_taken_for_the_truth_beside_it(tmp_path):
    (file := tmp_path / "ragas.csv").write_text("question,answer,ground_truth\nLeave?,30,25\n")
    assert read_cases(file)[0].answers == ("25",)


@pytest.mark.parametrize(("relevant", "warns"), [("interns, leave", 1), ("Leave", 1), ("ave", 0)])
def test_a_source_that_is_nearly_named_is_pointed_out(store, caplog, relevant, warns):
    case = Case(id="1", question=LEAVE, relevant={relevant: 1})
    assert values(evaluate(agent_on(store), [case], stages=["retrieval"]), "recall") == [0]
    assert caplog.text.count("counts as missed") == warns


def test_failing_each_time_is_not_consistency(store):
    run = evaluate(agent_on(store), [Case(id="1", question="Will you explode?")], repeat=2)
    assert "consistency" not in run.summary()
