"""The same work in rna and in its peers: dependent tool calls that each return 2 KB of fresh text.

Each builder takes a number of steps and a folder, and gives a function that runs one episode.
Models answer at once. A ReAct loop calls its model once a step, rna plans once and reasons once,
and DBOS calls no model.
"""

import asyncio
import base64
import json
import os
import sqlite3
import uuid

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from rna import Agent, Budget, Chat, Limits, Policy, Principal, tool
from rna.testing import FixedEvaluator, ScriptedModel

RESULT_BYTES = 2000
CALLER = Principal(id="bench", scopes={"records"})


def fetch(n: int) -> str:
    """Fetch a record."""
    return base64.b64encode(os.urandom(RESULT_BYTES * 3 // 4)).decode()


def rna_agent(steps, store, *, write=False, delay=0.0):
    """With durable commits, the hash chain, scopes, a policy rule, a budget and evaluation."""

    class Model(ScriptedModel):
        async def _agenerate(self, messages, *args, **kwargs):
            await asyncio.sleep(delay)
            self.prompts.clear()
            self._replies.append(plan if messages[0].text.startswith("You plan") else answer)
            return self._generate(messages)

    chain = [
        {"id": f"s{n}", "tool": "fetch", "args": {"n": n}, "after": [f"s{n - 1}"] * (n > 0)}
        for n in range(steps)
    ]
    plan = json.dumps({"steps": chain}, separators=(",", ":"))
    claim = {"text": "Done.", "citations": [{"evidence": f"e{steps}", "quote": "A"}]}
    answer = json.dumps({"answer": "Done.", "claims": [claim]})
    return Agent(
        Chat(Model(), max_tokens=32_000),
        evaluator=FixedEvaluator(1),
        tools=[tool(fetch, effect="write" if write else "read", scopes={"records"})],
        policy=Policy({"fetch": lambda call: "allow"}),
        budget=Budget(usd=1, calls=2000),
        limits=Limits(steps=1000),
        store=store,
    )


def rna(steps, folder, write=False):
    agent = rna_agent(steps, f"{folder}/store.db", write=write)

    def run():
        result = agent.run("Fetch them.", principal=CALLER)
        assert (result.status, len(result.evidence)) == ("answered", steps), result.reason
        return result

    run.agent = agent
    return run


class Looping(BaseChatModel):
    steps: int
    _llm_type = "looping"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        n = len(messages) // 2
        calls = [{"name": "fetch", "args": {"n": n}, "id": f"c{n}"}] * (n < self.steps)
        reply = AIMessage("" if calls else "Done.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def langgraph(steps, folder, saved=False):
    from langchain.agents import create_agent
    from langgraph.checkpoint.sqlite import SqliteSaver

    saver = (
        SqliteSaver(sqlite3.connect(f"{folder}/store.db", check_same_thread=False))
        if saved
        else None
    )
    agent = create_agent(Looping(steps=steps), [fetch], checkpointer=saver)
    durability = {"durability": "sync"} if saved else {}

    def run():
        config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10_000}
        state = agent.invoke({"messages": [("user", "Fetch them.")]}, config, **durability)
        assert len(state["messages"]) == 2 * steps + 2

    return run


def pydantic_ai(steps, folder):
    from pydantic_ai import Agent as PydanticAgent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import UsageLimits

    async def model(messages, info):
        n = len(messages) // 2
        return ModelResponse([ToolCallPart("fetch", {"n": n}) if n < steps else TextPart("Done.")])

    agent = PydanticAgent(FunctionModel(model), tools=[fetch])

    def run():
        result = agent.run_sync("Fetch them.", usage_limits=UsageLimits(request_limit=None))
        assert len(result.all_messages()) == 2 * steps + 2

    return run


def dbos(steps, folder):
    from dbos import DBOS

    DBOS.destroy(destroy_registry=True)
    url = f"sqlite:///{folder}/store.db"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    step = DBOS.step()(fetch)

    @DBOS.workflow()
    def workflow():
        return sum(bool(step(n)) for n in range(steps))

    DBOS.launch()

    def run():
        assert workflow() == steps

    return run
