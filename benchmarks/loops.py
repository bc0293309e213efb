"""The same tool-calling loop in rna and in its peers.

Each step is one model call and one tool call that returns 2 KB of fresh text. The model answers at
once and is sent the whole conversation every time. Each builder takes a number of steps and a
folder, and gives a function that runs one turn.
"""

import asyncio
import json
import sqlite3
import uuid

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from peers import CALLER, fetch

from rna import Agent, Budget, Chat, Limits, Policy, Price, tool
from rna.testing import FixedEvaluator

QUESTION = "Fetch them."
REPLY = "They were fetched."


class Looping(BaseChatModel):
    """Calls the tool ``steps`` times after each message of the user, and then replies."""

    steps: int
    _llm_type = "looping"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        made = next(n for n, each in enumerate(reversed(messages)) if each.type == "human") // 2
        call = {"name": "fetch", "args": {"n": made}, "id": f"call_{uuid.uuid4().hex[:24]}"}
        reply = AIMessage(
            "" if made < self.steps else REPLY,
            tool_calls=[call] * (made < self.steps),
            usage_metadata={"input_tokens": 30, "output_tokens": 20, "total_tokens": 50},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(self, messages, *args, **kwargs):
        return self._generate(messages)


def rna_agent(model, store, **options):
    """With durable commits, the hash chain, scopes, a policy rule, prices, a budget and a check."""
    model.profile = {"max_input_tokens": 1_000_000}  # so that nothing is cut from the prompt
    return Agent(
        Chat(model, price=Price(input="0.01", output="0.01")),
        evaluator=FixedEvaluator(1),
        tools=[tool(fetch, scopes={"records"})],
        policy=Policy({"fetch": lambda call: "allow"}),
        budget=Budget(usd=100, calls=5000),
        limits=Limits(tool_rounds=1000),
        store=store,
        **options,
    )


def rna(steps, folder, **options):
    agent = rna_agent(Looping(steps=steps), f"{folder}/store.db", **options)

    def run(thread=None):
        turn = agent.chat(QUESTION, principal=CALLER, thread=thread)
        assert (turn.reply, turn.cost.calls) == (REPLY, 2 * steps + 1), turn.reason

    return run


def langchain(steps, folder, saved=False):
    from langchain.agents import create_agent
    from langgraph.checkpoint.sqlite import SqliteSaver

    saver, durability = None, {}
    if saved:
        saver = SqliteSaver(sqlite3.connect(f"{folder}/store.db", check_same_thread=False))
        durability = {"durability": "sync"}
    agent = create_agent(Looping(steps=steps), [fetch], checkpointer=saver)

    def run():
        config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10_000}
        state = agent.invoke({"messages": [("user", QUESTION)]}, config, **durability)
        assert len(state["messages"]) == 2 * steps + 2

    return run


def pydantic_ai(steps, folder):
    from pydantic_ai import Agent as PydanticAgent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage, UsageLimits

    async def model(messages, info):
        n = len(messages) // 2
        part = ToolCallPart("fetch", {"n": n}) if n < steps else TextPart(REPLY)
        # Without usage, FunctionModel would spend its time estimating it from the messages.
        return ModelResponse([part], usage=RequestUsage(input_tokens=30, output_tokens=20))

    agent = PydanticAgent(FunctionModel(model), tools=[fetch])

    def run():
        result = agent.run_sync(QUESTION, usage_limits=UsageLimits(request_limit=None))
        assert len(result.all_messages()) == 2 * steps + 2

    return run


def openai_agents(steps, folder):
    import agents
    from openai.types import responses

    def output(n):
        if n < steps:
            return responses.ResponseFunctionToolCall(
                type="function_call", name="fetch", call_id=f"c{n}", arguments=json.dumps({"n": n})
            )
        text = responses.ResponseOutputText(type="output_text", text=REPLY, annotations=[])
        return responses.ResponseOutputMessage(
            id="reply", type="message", role="assistant", status="completed", content=[text]
        )

    class Model(agents.Model):
        async def get_response(self, system_instructions, input, *args, **kwargs):
            return agents.ModelResponse([output(len(input) // 2)], agents.Usage(), None)

        def stream_response(self, *args, **kwargs):
            raise NotImplementedError

    agents.set_tracing_disabled(True)
    agent = agents.Agent("bench", model=Model(), tools=[agents.function_tool(fetch)])
    loop = asyncio.new_event_loop()

    def run():
        result = loop.run_until_complete(agents.Runner.run(agent, QUESTION, max_turns=10_000))
        assert len(result.new_items) == 2 * steps + 1

    return run
