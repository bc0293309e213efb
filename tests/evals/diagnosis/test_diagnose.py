import json

import pytest

from rna import Limits, tool
from rna.contracts.claims import Citation, Conflict, Side, Verdict
from rna.errors import InputError
from rna.evals import Case, diagnose, evaluate
from rna.testing import FixedEvaluator, ScriptedModel
from tests.evals.support import DOCUMENTS, LEAVE, Reads, agent_on, searching
from tests.support.agents import scripted, step


def diagnosed(agent, /, expected="25 days", *, question=LEAVE, thread=None, **aids):
    episode = agent.store.get(agent.run(question, thread=thread).episode_id)
    return diagnose(episode, expected, **{"agent": agent, "verifier": False, **aids})


class Index:
    def __init__(self, documents=DOCUMENTS):
        self.as_tool = lambda: searching(documents)


def remember(store, said, claim):
    @tool
    async def source() -> str:
        return claim

    scripted(store, [step("s", "source")], [source]).run(said, thread="t")


def test_a_right_answer_has_no_stage(store):
    assert diagnosed(agent_on(store)).stage is None


def test_the_same_words_about_something_else_do_not_put_the_answer_in_the_corpus(store):
    without = {name: text for name, text in DOCUMENTS.items() if name != "leave"}
    found = diagnosed(agent_on(store, tools=[searching(without)]))
    assert found.stage == "corpus"
    assert "1 mention it about something else" in found.checks[0].proof


def test_a_passage_that_search_missed_is_proved_by_a_fork(store):
    found = diagnosed(agent_on(store, tools=[searching(hidden={"leave"})]), knowledge=Index())
    assert (found.stage, found.checks[0].source) == ("retrieval", "leave")
    assert store.summary(found.checks[0].fork).answer == "25 days"


def test_with_no_index_corpus_and_retrieval_are_not_told_apart(store):
    found = diagnosed(agent_on(store, tools=[searching(hidden={"leave"})]), agent=None)
    assert (found.stage, "Give the index" in found.fix) == (None, True)


def test_a_search_that_is_down_is_blamed_only_if_it_failed_the_episode(store):
    found = diagnosed(agent_on(store), question="Does leave explode?")
    assert (found.stage, "the index is down" in found.fix) == ("retrieval", True)
    found = diagnosed(agent_on(store), "they explode")
    assert (found.stage, "the index is down" in found.fix) == (None, True)


LONG = {"leave": "Staff read this first. " * 200 + DOCUMENTS["leave"]}


@pytest.mark.parametrize("expected", ["25 days", None])
def test_an_answer_cut_off_the_end_of_a_passage_is_context(store, expected):
    agent = agent_on(store, tools=[searching(LONG)], limits=Limits(context_tokens=300))
    found = diagnosed(agent, expected)
    assert (found.stage, found.assumed) == ("context", expected is None)
    assert store.summary(found.checks[0].fork).answer == "25 days"


@pytest.mark.parametrize(("answer", "passed"), [("25 days", True), ("10 days", False)])
def test_a_reasoner_that_ignores_the_passage_is_tried_against_a_stronger_one(store, answer, passed):
    stronger = ScriptedModel([{"answer": answer, "claims": [{"text": answer}]}])
    found = diagnosed(agent_on(store, reasoner=Reads(1)), stronger=stronger)
    assert found.stage == "reasoning"
    assert [check.passed for check in found.checks[:3]] == [True, False, passed]
    assert DOCUMENTS["leave"] in stronger.prompts[0][1].text


def test_a_right_draft_that_was_withheld_names_the_claim(store):
    found = diagnosed(agent_on(store, score=0.1))
    assert (found.stage, "calibrate" in found.fix) == ("reasoning", True)
    assert (found.checks[3].passed, found.checks[3].quote) == (False, DOCUMENTS["leave"])


@pytest.mark.parametrize(
    ("rival", "stage"),
    [("Annual leave for staff: 9 days", "corpus"), ("Leave: 9 days", "reasoning")],
)
def test_a_conflict_is_the_corpus_only_if_the_other_source_answers_too(store, rival, stage):
    class Disputes(FixedEvaluator):
        async def evaluate(self, request, context):
            sides = [
                Side(
                    answer=each.text.partition(": ")[2],
                    citations=[Citation(evidence=each.id, quote=each.text, source=each.source)],
                )
                for each in request.evidence
            ]
            return Verdict(score=1, claims=request.draft.claims, conflicts=[Conflict(sides=sides)])

    search = searching({"new": DOCUMENTS["leave"], "old": rival})
    agent = agent_on(store, evaluator=Disputes(1), tools=[search])
    [row] = evaluate(agent, [Case(id="1", question=LEAVE)]).rows
    found = diagnose(store.get(row.episode_id), "25 days", agent=agent)
    assert (found.stage, "remove old" in found.fix) == (stage, stage == "corpus")
    assert "the sources disagree" in found.checks[1].proof


def test_an_answer_to_an_unanswerable_question_is_reasoning(store):
    assert diagnosed(agent_on(store), [], question="Annual leave for cats?").stage == "reasoning"


@pytest.mark.parametrize("forks", [True, False])
def test_an_answer_taken_from_memory_names_the_memory(store, forks):
    remember(store, "Hello", "Annual leave for staff: 40 days")
    agent = agent_on(store, reasoner=Reads(credulous=True))
    found = diagnosed(agent, thread="t", **({} if forks else {"agent": None, "knowledge": Index()}))
    assert (found.stage, found.checks[4].quote) == ("memory", "Annual leave for staff: 40 days")
    assert (found.checks[4].fork is not None) == forks


def test_a_search_that_memory_led_astray_is_memory_and_not_retrieval(store):
    remember(store, "Hotel limit, parking permits, interns", "Noted")
    aids = {"agent": None, "knowledge": Index()}
    asked = "Annual leave for staff: what is it?"
    assert diagnosed(agent_on(store), question=asked, thread="t", **aids).stage == "memory"


def test_a_harmless_memory_is_not_blamed_and_no_fork_waits_for_a_person(store):
    remember(store, "Hello", "The office opens at nine")
    assert diagnosed(agent_on(store, reasoner=Reads(1), score=0.5), thread="t").stage == "reasoning"
    assert len(store.escalations()) == 1


def test_an_empty_expected_answer_is_refused(store):
    with pytest.raises(InputError, match="empty"):
        diagnosed(agent_on(store), " ")


def test_the_command_shows_five_checks_and_counts_a_run(rna_command, tmp_path):
    app = ("--app", "tests.evals.support:worse")
    cases = [(LEAVE, "25 days"), ("Who is the chief of staff?", "Ada")]
    file = tmp_path / "questions.jsonl"
    file.write_text("\n".join(json.dumps({"question": q, "answer": a}) for q, a in cases))
    run = json.loads(rna_command("eval", file, "--run", "r", "--json", *app).stdout)
    shown = rna_command("diagnose", run["rows"][0]["episode_id"], "--expected", "25 days", *app)
    assert shown.stdout.startswith("Stage: reasoning\n")
    assert "\n5. Was memory clean? Yes." in shown.stdout
    counted = json.loads(rna_command("diagnose", "--run", "r", "--json", *app).stdout)
    assert counted["stages"] == {"reasoning": 1, "corpus": 1}
