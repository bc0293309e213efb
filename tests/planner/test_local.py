import json

import pytest

from rna import Agent, Budget, Files, Knowledge, Passage, tool
from rna.contracts.evidence import Recollection
from rna.contracts.plan import StepOutcome
from rna.contracts.seams import PlanRequest
from rna.episodes.journal.unrecorded import Unrecorded
from rna.knowledge.tools import spec_for
from rna.planner.local import LocalPlanner
from rna.testing import EchoReasoner, FixedEvaluator
from rna.text.english.questions import UNANSWERED
from rna.tools.evidence import gather
from tests.knowledge.support import knowledge_at, write

SEARCH = spec_for("search", None, None, ())


def tools_for(documents, tokens):
    size = (documents, tokens * 4)
    return (SEARCH, *(spec_for(mode, None, None, (), size) for mode in ("hybrid", "read")))


async def plan(question, tools=(SEARCH,), found=None, beside=(), **more):
    """The first plan, or with ``found`` the one after a search that gave that passage."""
    if found is not None:
        result, args = [p.model_dump(mode="json") for p in (found, *beside)], {"query": question}
        done = [
            StepOutcome(
                step="s", round=1, tool="search", args=args, status="succeeded", result=result
            )
        ]
        more |= {"round": 2, "done": done, "evidence": gather(done, {"search": SEARCH})}
    request = PlanRequest(question=question, tools=tools, **more)
    return (await LocalPlanner().plan(request, Unrecorded())).steps


async def test_each_part_of_a_compound_question_gets_a_search_and_a_pronoun_its_subject():
    steps = await plan("Who runs the Oslo depot and when does it open?")
    assert [step.args["query"] for step in steps] == [
        "Who runs the Oslo depot?",
        "Who runs the Oslo depot? When does it open?",
    ]
    earlier = Recollection(id="m", role="user", text="Where is the depot?", episode_id="e")
    [step] = await plan("When does it open?", memory=[earlier])
    assert step.args["query"] == "Where is the depot? When does it open?"


async def test_a_passage_is_followed_only_when_it_leaves_something_open():
    found = Passage(source="a", title="Osprey", text="The lead is Ines Varga.", score=0.9)
    assert await plan("Who is the lead of Osprey?", found=found) == ()
    [step] = await plan("Where was the lead of Osprey born?", found=found)
    assert step.args["follow"] == "Osprey: The lead is Ines Varga."


async def test_a_personal_question_is_followed_only_if_it_describes_a_hop():
    found = Passage(source="a", title="Osprey", text="The lead is Ines Varga.", score=0.9)
    assert await plan("Can I join Osprey soon?", found=found) == ()
    assert await plan("Where can I find the lead of Osprey?", found=found)


@pytest.mark.parametrize(
    ("question", "count"),
    [("Who leads Osprey today?", 1), ("Where was the lead of Osprey born?", 2)],
)
async def test_a_short_question_that_describes_no_hop_follows_only_the_best(question, count):
    found = Passage(source="a", title="Osprey", text="The lead is Ines Varga.", score=0.9)
    second = Passage(source="b", title="Heron", text="The lead is Tom Baker.", score=0.6)
    assert len(await plan(question, found=found, beside=[second])) == count


@pytest.mark.parametrize(
    ("documents", "tokens", "score", "budget", "chosen"),
    [
        (16, 8000, 0.2, Budget(), ["read"]),
        (16, 8000, 0.9, Budget(), []),
        (1, 4, 0.2, Budget(), []),
        (64, 8000, 0.2, Budget(calls=50), []),
        (16, 8000, 0.2, Budget(seconds=5), []),
        (100, 400_000, 0.2, Budget(), ["search_and_read"]),
        (5000, 400_000, 0.2, Budget(), []),
    ],
)
async def test_reading_is_chosen_by_corpus_size_and_budget(
    documents, tokens, score, budget, chosen
):
    tools, found = (
        tools_for(documents, tokens),
        Passage(source="a", text="some text here", score=score),
    )
    assert [step.tool for step in await plan("why?", tools, budget=budget)] == ["search"]
    assert [step.tool for step in await plan("why?", tools, found, budget=budget)] == chosen


async def test_files_and_ones_own_retriever_are_used_but_no_other_tool(tmp_path):
    @tool
    def wiki(words: str, limit: int = 3) -> list[Passage]:
        """Search the wiki."""

    @tool(effect="write", scopes={"mail"})
    def mail(words: str) -> list[Passage]:
        """Send mail."""

    files = Files(write(tmp_path, {"a.txt": "Text."})).as_tool()
    steps = await plan("why?", (SEARCH, files.spec, wiki.spec, mail.spec))
    assert [(step.tool, *step.args) for step in steps] == [
        ("search", "query"),
        ("read", "query"),
        ("wiki", "words"),
    ]


def company(folder):
    """The page that answers shares one word with the question, and many others share more."""
    pages = [
        ("Project Osprey", "Project Osprey is led by Ines Varga."),
        ("Ines Varga", "Ines Varga was born in Szeged."),
    ]
    pages += [
        (f"Project {name}", f"The leader of Project {name} was born to lead a project team.")
        for name in ("Kite", "Heron", "Swift", "Crane", "Stork", "Finch", "Robin", "Raven")
    ]
    lines = [json.dumps({"_id": title, "title": title, "text": text}) for title, text in pages]
    return write(folder, {"pages.jsonl": "\n".join(lines)})


BRIDGE = "Where was the leader of Project Osprey born?"


def test_the_second_hop_finds_what_the_question_does_not_name(tmp_path, store):
    knowledge = knowledge_at(tmp_path / "index")
    knowledge.add(company(tmp_path / "docs"))
    assert "Ines Varga" not in [passage.source for passage in knowledge.search(BRIDGE)]
    seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(1)}
    agent = Agent(tools=[knowledge.as_tool()], store=store, **seams)
    result = agent.run(BRIDGE)
    assert {"Project Osprey", "Ines Varga"} <= {item.source for item in result.evidence[:5]}
    assert agent.replay(result.episode_id).identical


@pytest.mark.models
def test_the_local_models_answer_a_bridge_question(tmp_path, store):
    knowledge = Knowledge(tmp_path / "index")
    knowledge.add(company(tmp_path / "docs"))
    assert Agent(tools=[knowledge.as_tool()], store=store).run(BRIDGE).answer == "Szeged"


@pytest.mark.parametrize(("lacking", "searches"), [("Where was Ines Varga born?", 1), (BRIDGE, 0)])
async def test_a_hop_with_no_answer_is_searched_for_but_not_the_question_again(lacking, searches):
    request = PlanRequest(
        question=BRIDGE, tools=(SEARCH,), round=3, feedback=(UNANSWERED + lacking,)
    )
    steps = (await LocalPlanner().plan(request, Unrecorded())).steps
    assert [step.args for step in steps] == [{"query": lacking}] * searches
