import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import pytest
import sqlalchemy as sa
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from rna import Agent, Limits, Plan, tool
from rna.errors import ConflictError, InputError
from rna.testing import EchoReasoner, FixedEvaluator, ScriptedModel
from tests.support.agents import BOSS, CLERK, Plans, scripted, step

look = tool(lambda: "28 days", name="look")


def planned_by_a_model(store, runs=1):
    model = ScriptedModel([{"steps": [{"id": "a", "tool": "look"}]}] * runs)
    return Agent(
        model, reasoner=EchoReasoner(), evaluator=FixedEvaluator(1), tools=[look], store=store
    )


async def test_it_is_a_runnable_sync_and_async_even_under_a_running_loop(store):
    agent = scripted(store, [step("a", "look")], [look])
    chain = RunnableLambda(str.strip) | agent | (lambda result: result.answer)
    assert [chain.invoke(" q "), await chain.ainvoke("q"), *chain.stream("q")] == ["28 days"] * 3
    assert chain.batch(["a", "b"]) == await chain.abatch(["a", "b"]) == ["28 days"] * 2
    agent.invoke({"question": "q", "thread": "t"}, {"configurable": {"principal": CLERK}})
    assert len(store.find(thread="t", principal="clerk")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"question": " \n"}, "empty"),
        ({"question": "x" * 10**7}, "the limit is 32,000"),
        ({"question": None}, "not a NoneType"),
        ({"question": "q", "principal": "u-1"}, "takes a Principal"),
        ({"question": "q", "episode_id": "../x"}, "letters, digits"),
        ({"question": "q", "thread": ""}, "A thread is"),
        ({"question": "q", "tags": "one"}, "list"),
    ],
)
def test_a_bad_request_is_refused_before_an_episode_is_made(store, arguments, message):
    with pytest.raises(InputError, match=message):
        scripted(store, [], []).run(**arguments)
    assert store.find() == []


def test_callbacks_and_tags_reach_the_model_calls(store):
    seen = []

    class Watch(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, tags, parent_run_id, **_):
            seen.append(("mine" in tags, parent_run_id is not None))

    planned_by_a_model(store).invoke("q", {"callbacks": [Watch()], "tags": ["mine"]})
    assert seen == [(True, True)]


def test_a_hosts_recursion_limit_does_not_reach_the_machine(store):
    planner = Plans(*[Plan(steps=[step("a", "look")], final=False)] * 20)
    agent = scripted(store, [], [look], planner=planner, limits=Limits(rounds=20))
    assert RunnableLambda(agent.run).invoke("q", {"recursion_limit": 5}).status == "answered"


def test_the_stream_is_typed_and_holds_no_unverified_answer(store):
    class Guess(EchoReasoner):
        async def reason(self, request, context):
            return (await super().reason(request, context)).model_copy(update={"answer": "a guess"})

    *updates, result = scripted(
        store, [step("a", "look")], [look], reasoner=Guess(), score=0
    ).stream("q")
    assert [each.kind for each in updates] == ["plan", "step", "evidence", "verdict"]
    assert (result.status, "a guess" in repr(updates)) == ("inconclusive", False)


def test_an_abandoned_stream_is_recorded_as_cancelled(store):
    @tool
    async def hang() -> str:
        await asyncio.sleep(600)

    stream = scripted(store, [step("a", "hang")], [hang]).stream("q", episode_id="e")
    assert next(stream).kind == "plan"
    stream.close()
    assert store.get("e").status == "cancelled"


def test_one_agent_serves_many_threads_and_event_loops(any_store):
    agent = scripted(any_store, [step("a", "look"), step("b", "look", "a")], [look])

    async def several():
        return await asyncio.gather(*(agent.arun("q") for _ in range(5)))

    with ThreadPoolExecutor(4) as pool:
        results = [
            each for some in pool.map(lambda _: asyncio.run(several()), range(4)) for each in some
        ]
    assert len({each.episode_id for each in results if each.status == "answered"}) == 20


async def test_neither_a_sync_tool_nor_the_store_runs_on_the_event_loop(store):
    threads = set()
    sa.event.listen(
        store._database.engine,
        "before_cursor_execute",
        lambda *_: threads.add(threading.current_thread()),
    )
    where = tool(lambda: threads.add(threading.current_thread()), name="where")
    async with scripted(store, [step("a", "where")], [where]) as agent:
        await agent.areplay((await agent.arun("q", thread="t")).episode_id)
    assert len(threads) > 1
    assert threading.current_thread() not in threads


class State(TypedDict, total=False):
    question: str
    result: dict


def host(agent):
    graph = StateGraph(State).add_node("rna", agent.as_node()).add_edge(START, "rna")
    return graph.compile(checkpointer=InMemorySaver())


@pytest.mark.parametrize(
    "run", [lambda graph, *args: graph.invoke(*args), lambda g, *a: asyncio.run(g.ainvoke(*a))]
)
def test_escalations_surface_as_a_host_graphs_interrupts(store, run):
    paid = []
    pay = tool(
        lambda n: paid.append(n) or "paid",
        name="pay",
        effect="write",
        scopes={"pay"},
        approval=True,
    )
    graph = host(scripted(store, [step("a", "pay", n=1), step("b", "pay", "a", n=2)], [pay]))
    config = {"configurable": {"thread_id": "1", "principal": CLERK}}

    def answer(state, by):
        [asked] = state["__interrupt__"][0].value["escalations"]
        said = {"id": asked["id"], "choice": "approve", "by": by.model_dump(mode="json")}
        return run(graph, Command(resume=said), config)

    state = answer(run(graph, {"question": "pay"}, config), CLERK)
    assert ("may not decide" in state["__interrupt__"][0].value["error"], paid) == (True, [])
    state = answer(state, BOSS)
    assert paid == [1]
    assert (answer(state, BOSS)["result"]["answer"], paid, len(store.find())) == ("paid", [1, 2], 1)
    run(graph, {"question": "pay"}, config)
    assert len(store.find()) == 2


def test_a_host_that_streams_messages_gets_none_of_the_agents(store):
    graph, config = host(planned_by_a_model(store)), {"configurable": {"thread_id": "1"}}
    assert (
        list(graph.stream({"question": "q"}, config, stream_mode="messages", subgraphs=True)) == []
    )
    assert store.find()[0].status == "answered"


def charging(store, done):
    write = {"effect": "write", "scopes": {"pay"}}
    charge = tool(lambda: done.append("charge"), name="charge", **write)
    ship = tool(lambda: done.append("ship"), name="ship", approval=True, **write)
    return host(scripted(store, [step("a", "charge"), step("b", "ship", "a")], [charge, ship]))


@pytest.mark.parametrize("updated", [False, True])
def test_a_node_continues_its_episode_whatever_the_host_did_meanwhile(store, updated):
    graph, thread = charging(store, done := []), {"configurable": {"thread_id": "1"}}
    paused = graph.invoke(
        {"question": "go"}, {"configurable": {"thread_id": "1", "principal": CLERK}}
    )
    [asked] = paused["__interrupt__"][0].value["escalations"]
    unclear = graph.invoke(Command(resume="approve"), thread)
    assert "Nothing was decided" in unclear["__interrupt__"][0].value["error"]
    if updated:
        graph.update_state(thread, {"result": {}})
    said = {"escalation_id": asked["id"], "choice": "approve", "by": BOSS.model_dump(mode="json")}
    assert graph.invoke(Command(resume=said), thread)["result"]["status"] == "answered"
    assert done == ["charge", "ship"]


def test_a_resume_under_the_approvers_name_starts_nothing(store):
    graph = charging(store, done := [])
    asker, other = ({"configurable": {"thread_id": "1", "principal": by}} for by in (CLERK, BOSS))
    [asked] = graph.invoke({"question": "go"}, asker)["__interrupt__"][0].value["escalations"]
    graph.update_state(asker, {"result": {}})
    with pytest.raises(ConflictError, match="another principal"):
        graph.invoke(Command(resume={"id": asked["id"]}), other)
    assert (done, len(store.find())) == (["charge"], 1)
