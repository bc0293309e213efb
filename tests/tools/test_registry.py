import asyncio
import contextvars
import itertools
import threading
import time
from decimal import Decimal
from typing import Annotated

import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import InjectedToolArg, StructuredTool, ToolException
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel, Field

from rna import Limits, Passage, Principal, Ref, ToolContext, tool
from rna.errors import CallFailed, InputError
from tests.support.agents import CLERK, Plans, assert_replays_both_ways, scripted, step


class Line(BaseModel):
    sku: str
    price: Decimal


def test_a_typed_function_is_a_free_read_and_stays_callable():
    @tool
    def total(lines: list[Line], json: Annotated[int, Field(ge=1)] = 1, title: str = "") -> Decimal:
        """Add up."""
        return sum(line.price for line in lines)

    spec = total.spec
    assert (spec.name, spec.description, spec.effect, spec.cost) == ("total", "Add up.", "read", 0)
    assert list(spec.parameters["properties"]) == ["lines", "json", "title"]
    assert spec.parameters["required"] == ["lines"]
    assert total([Line(sku="a", price="1.10")]) == Decimal("1.10")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tool(lambda: 1, name="w", effect="write"), "names no scope"),
        (lambda: tool(lambda: 1, name="w", effect="write", scopes="pay"), "scopes"),
        (lambda: tool(lambda: 1, name="w", cost="-1"), "cost"),
        (lambda: tool(lambda: 1, name="w", aproval=True), "aproval"),
        (lambda: tool(lambda *rest: 1, name="w"), "plain name"),
        (lambda: scripted(None, [], [print]), "print is not a tool"),
        (
            lambda: scripted(None, [], [tool(lambda: 1, name="a"), tool(lambda: 2, name="a")]),
            "Two tools",
        ),
    ],
)
def test_a_tool_that_is_wrongly_declared_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_tool_gets_typed_arguments_its_context_and_the_callers_context_variables(store):
    request_id, seen = contextvars.ContextVar("request_id"), {}

    @tool
    def look(line: Line, context: ToolContext[dict]) -> str:
        seen.update(
            price=line.price, who=context.principal.id, deps=context.deps, id=request_id.get()
        )
        return "ok"

    assert list(look.spec.parameters["properties"]) == ["line"]
    request_id.set("r-1")
    line = {"sku": "a", "price": "0.10"}
    scripted(store, [step("a", "look", line=line)], [look], deps={"db": 1}).run(
        "go", principal=CLERK
    )
    assert seen == {"price": Decimal("0.10"), "who": "clerk", "deps": {"db": 1}, "id": "r-1"}
    forged = scripted(store, [step("a", "look", line=line, context={})], [look]).run("go")
    assert "context: Extra inputs are not permitted" in forged.reason


def test_a_langchain_tool_is_a_write_until_declared_otherwise(store):
    @langchain_tool
    def weather(city: str, account: Annotated[str, InjectedToolArg] = "ours") -> str:
        """The weather."""
        return f"dry in {city} for {account}"

    steps = [step("a", "weather", city="Oslo")]
    assert "lacks the scope tools:weather" in scripted(store, steps, [weather]).run("go").reason
    declared = [tool(weather, effect="read")]
    assert scripted(store, steps, declared).run("go").answer == "dry in Oslo for ours"
    for args in ({"city": 1}, {"city": "Oslo", "account": "theirs"}):
        assert (
            "bad arguments"
            in scripted(store, [step("a", "weather", **args)], declared).run("go").reason
        )


def test_an_error_that_a_langchain_tool_turns_into_text_is_still_a_failure(store):
    def broken() -> str:
        """Broken."""
        raise ToolException("no such city")

    imported = tool(StructuredTool.from_function(broken, handle_tool_error=True), effect="read")
    result = scripted(store, [step("a", "broken")], [imported]).run("go")
    assert (result.status, result.evidence) == ("failed", ())


def test_a_retriever_gives_a_piece_of_evidence_for_each_document(store):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(f"{query} {n}", metadata={"source": f"{n}.md"}) for n in (1, 2)]

    result = scripted(store, [step("a", "search", query="leave")], [Shelf()]).run("go")
    assert [(each.source, each.text) for each in result.evidence] == [
        ("1.md", "leave 1"),
        ("2.md", "leave 2"),
    ]


def test_a_step_starts_when_its_own_inputs_are_ready(store):
    second_level_ran = asyncio.Event()

    @tool(timeout=60)
    async def slow() -> str:
        await second_level_ran.wait()
        return "slow"

    @tool
    async def after(value: str) -> str:
        second_level_ran.set()
        return value

    steps = [
        step("slow", "slow"),
        step("quick", "quick"),
        step("after", "after", value=Ref("quick", "k", 0)),
    ]
    quick = tool(lambda: {"k": ["first"]}, name="quick")
    result = scripted(store, steps, [slow, after, quick]).run("go")
    assert (result.answer, result.reason) == ("first", None)


def test_a_failed_step_goes_back_to_the_planner_and_what_needs_it_is_skipped(store):
    tools = [tool(lambda: 1 / 0, name="bad"), tool(lambda x=0: "fine", name="good")]
    planner = Plans([step("a", "bad"), step("b", "good", x=Ref("a"))], [step("c", "good")])
    agent = scripted(store, [], tools, planner=planner)
    result = agent.run("go")
    assert planner.requests[1].feedback == (
        "step a (bad) failed: ZeroDivisionError: division by zero",
    )
    assert [each.status for each in planner.requests[1].done] == ["failed", "skipped"]
    assert result.answer == "fine"
    assert_replays_both_ways(agent, result)


@pytest.mark.parametrize(
    ("terms", "error", "calls"),
    [
        ({}, OSError("reset"), 3),
        ({"effect": "write", "idempotent": True}, OSError("reset"), 3),
        ({"effect": "write"}, OSError("reset"), 1),
        ({"effect": "write"}, CallFailed("busy", code="transient", retry_after=0), 3),
    ],
)
def test_only_what_is_safe_to_repeat_is_retried(store, terms, error, calls):
    made = []

    @tool(retries=2, scopes={"pay"}, **terms)
    def flaky() -> str:
        made.append(1)
        raise error

    agent = scripted(store, [step("a", "flaky")], [flaky])
    result = agent.run("go", principal=CLERK)
    assert (len(made), result.status, result.cost.calls) == (calls, "failed", calls)
    assert_replays_both_ways(agent, result)


def test_concurrency_and_rate_limits_hold_across_episodes(store):
    running, most, starts = [0], [0], []

    @tool(concurrency=2, rate=50)
    async def limited(n: int) -> int:
        starts.append(time.monotonic())
        running[0] += 1
        most[0] = max(most[0], running[0])
        await asyncio.sleep(0.05)
        running[0] -= 1
        return n

    began = time.monotonic()
    scripted(store, [step(f"s{n}", "limited", n=n) for n in range(5)], [limited]).batch(["a", "b"])
    assert (len(starts), most[0] <= 2) == (10, True)
    assert all(start - began >= n / 50 for n, start in zip(itertools.count(), sorted(starts)))


def test_an_oversized_result_is_whole_in_the_record_and_visibly_cut_for_the_prompt(store):
    @tool
    def search() -> list[Passage]:
        return [Passage(source=f"{n}.md", text=f"{n} word " * 2000, score=1) for n in range(4)]

    result = scripted(
        store, [step("a", "search")], [search], limits=Limits(context_tokens=1000)
    ).run("go")
    assert all(len(each.text) == 14_000 for each in result.evidence)
    assert "[cut: " in result.answer
    assert len(result.answer) < 4000
    asked = store.get(result.episode_id).record.results["reason.1"].data["request"]
    assert (asked["cut"], asked["dropped"]) == (["e1", "e2"], ["e3", "e4"])


def test_a_fixed_plan_may_have_1000_steps_and_no_more(store):
    @tool
    async def count(n: int) -> int:
        return n + 1

    steps = [step(f"s{n}", "count", n=Ref(f"s{n - 1}") if n else 0) for n in range(1001)]
    assert scripted(store, steps[:1000], [count]).run("go", principal=Principal()).answer == "1000"
    assert "at most 1000" in scripted(store, steps, [count]).run("go").reason


def test_a_read_that_timed_out_is_retried_while_its_thread_hangs(store):
    release, calls = threading.Event(), itertools.count()

    @tool(timeout=1, retries=3)
    def look() -> str:
        return "second" if next(calls) else str(release.wait(60))

    try:
        assert scripted(store, [step("a", "look")], [look]).run("go").answer == "second"
    finally:
        release.set()
