"""The model writes plain words, and rna finds the quotes."""

import pytest

from rna import Agent, FixedPlanner, Plan, tool
from rna.contracts.claims import Finding, Verdict
from rna.contracts.evidence import Passage
from rna.contracts.seams import ReasonRequest
from rna.episodes.journal.unrecorded import Unrecorded
from rna.reasoner import PlainReasoner
from rna.testing import FixedEvaluator, ScriptedModel
from tests.evaluator.support import documents
from tests.support.agents import assert_replays_both_ways, step

BOOKS = "Books can be returned within thirty days. The refund takes 5 days."
GAMES = "Games can be returned within 14 days. They must be sealed."
PARKING = "Parking is free."


async def reason(reply, question="How long can I keep a game?", **options):
    model = ScriptedModel([reply])
    request = ReasonRequest(question=question, evidence=documents(BOOKS, GAMES, PARKING))
    return await PlainReasoner(model, **{"reader": False, **options}).reason(
        request, Unrecorded()
    ), model


def quotes(draft):
    return [[(each.evidence, each.quote) for each in claim.citations] for claim in draft.claims]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("You can return it within 14 days.", [[("e2", "Games can be returned within 14 days.")]]),
        (
            "You can return it within 30 days.",
            [[("e1", "Books can be returned within thirty days.")]],
        ),
        (
            "A sealed game can be returned for 14 days. Parking is free for everyone.",
            [
                [("e2", "Games can be returned within 14 days."), ("e2", "They must be sealed.")],
                [("e3", PARKING)],
            ],
        ),
    ],
)
async def test_each_sentence_cites_what_it_rests_on(reply, expected):
    draft, _ = await reason(reply)
    assert (draft.answer, quotes(draft)) == (reply, expected)


@pytest.mark.parametrize("reply", ["Yes.", "14 days"])
async def test_a_phrase_rests_on_the_sources_own_sentence(reply):
    draft, _ = await reason(reply, "Can games be returned?")
    assert (draft.answer, draft.claims[0].text) == (reply, "Games can be returned within 14 days.")


async def test_a_yes_is_part_of_the_answer_and_not_of_the_claim():
    draft, _ = await reason("Yes, games can be returned for 14 days.\n\nNO ANSWER")
    assert draft.answer == "Yes, games can be returned for 14 days."
    assert [each.text for each in draft.claims] == ["Games can be returned for 14 days."]


@pytest.mark.parametrize(
    "reply", ["NO ANSWER", "No answer.", "", "The passages do not mention that. NO ANSWER"]
)
async def test_no_answer_is_a_draft_with_none(reply):
    draft, _ = await reason(reply)
    assert (draft.answer, draft.claims, bool(draft.missing)) == (None, (), True)


async def test_the_model_reads_only_the_best_passages():
    _, model = await reason("NO ANSWER", passages=2)
    prompt = model.prompts[0][-1].text
    assert (GAMES in prompt, PARKING in prompt) == (True, False)


class OnlyQuotes(FixedEvaluator):
    async def evaluate(self, request, context):
        if request.draft.answer in GAMES:
            return await super().evaluate(request, context)
        return Verdict(score=0, findings=[Finding(kind="invented_detail", message="Not so.")])


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("You may return it within 14 days.", "Games can be returned within 14 days."),
        ("Games are yours for 90 long summer nights.", None),
    ],
    ids=["reworded", "made up"],
)
def test_a_repair_offers_the_sources_words_without_another_call(store, reply, answer):
    @tool
    def search() -> list[Passage]:
        """Search."""
        return [Passage(source="games.md", text=GAMES)]

    model = ScriptedModel([reply])
    agent = Agent(
        planner=FixedPlanner(Plan(steps=[step("a", "search")])),
        reasoner=PlainReasoner(model, reader=False),
        evaluator=OnlyQuotes(1),
        tools=[search],
        store=store,
    )
    result = agent.run("How long can I keep a game?")
    assert (result.answer, len(model.prompts)) == (answer, 1)
    assert_replays_both_ways(agent, result)


@pytest.mark.models
async def test_the_local_reader_looks_when_the_model_finds_no_answer():
    draft, _ = await reason("NO ANSWER", "How long do I have to return a game?", reader=True)
    assert ("14 days" in draft.answer, draft.model) == (True, "deepset/roberta-base-squad2")


async def test_another_passage_is_not_quoted_to_put_a_figure_on_its_subject():
    draft, _ = await reason("Parking must be sealed and returned within 14 days.")
    assert {source for source, _ in quotes(draft)[0]} == {"e2"}
