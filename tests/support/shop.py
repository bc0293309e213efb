"""A small shop's agent with a scripted model, for testing conversations."""

import asyncio
import re

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from rna import Agent, Principal, tool
from rna.contracts.claims import Finding, Verdict
from rna.contracts.updates import Said
from rna.testing import FixedEvaluator, ScriptedModel

CUSTOMER = Principal(id="ann", scopes={"orders"}, tenant="shop")
calls = ScriptedModel.calls
LOOK = calls("look_up", order="W-1")
CANCEL = calls("cancel", order="W-1")


def together(*replies, text=""):
    """Several calls in one message."""
    return AIMessage(text, tool_calls=[call for each in replies for call in each.tool_calls])


class Doubter(FixedEvaluator):
    """Withholds any text with the word "wrong" in it, and keeps what it was asked."""

    def __init__(self, **options):
        super().__init__(1, **options)
        self.requests, self.steps = [], []

    async def evaluate(self, request, context):
        self.requests.append(request)
        if "wrong" in request.draft.answer:
            return Verdict(score=0, findings=[Finding(kind="invented_detail", message="Not so.")])
        return await super().evaluate(request, context)

    async def check_step(self, request, context):
        self.steps.append(request)
        return await super().check_step(request, context)


class StreamingModel(ScriptedModel):
    """Streams text a word at a time. A reply may be a list of texts, errors and events to await."""

    async def _astream(self, messages, *args, **kwargs):
        self._prompts.append(messages)
        reply = self._replies.popleft()
        for part in reply if isinstance(reply, list) else [reply]:
            if isinstance(part, BaseException):
                raise part
            if isinstance(part, asyncio.Event):
                await asyncio.wait_for(part.wait(), 20)
            elif isinstance(part, AIMessage):
                yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=part.tool_calls))
            else:
                for word in re.findall(r"\s*\S+|\s+", part):
                    yield ChatGenerationChunk(message=AIMessageChunk(word))
                    await asyncio.sleep(0)


class Shop:
    """``cancelled`` lists the writes that were really made."""

    def __init__(
        self, store, replies, *, trusted=True, note="", cancel=None, model=None, **options
    ):
        self.cancelled, self.looked_up = [], []

        @tool(trusted=trusted)
        def look_up(order: str) -> dict:
            """Find an order."""
            self.looked_up.append(order)
            return {"order": order, "status": "pending", "total": 40, "note": note}

        @tool(effect="write", scopes={"orders"}, trusted=trusted, **cancel or {})
        def cancel(order: str) -> str:
            """Cancel an order."""
            if order == "W-9":
                return "Error: it has been delivered"
            self.cancelled.append(order)
            return f"Cancelled {order}."

        self.model = (model or ScriptedModel)(replies)
        self.evaluator = options.pop("evaluator", Doubter())
        tools = [look_up, cancel, *options.pop("tools", ())]
        self.agent = Agent(
            self.model, evaluator=self.evaluator, tools=tools, store=store, **options
        )

    def say(self, text, **options):
        return self.agent.chat(text, **{"principal": CUSTOMER, "thread": "t", **options})

    def stream(self, text, **options):
        """The sentences that were sent, and the result."""
        options = {"principal": CUSTOMER, "thread": "t", **options}
        *updates, result = self.agent.stream({"messages": text}, **options)
        return [each.text for each in updates if isinstance(each, Said)], result

    def last_prompt(self):
        return [(each.type, each.text) for each in self.model.prompts[-1][1:]]
