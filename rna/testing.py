"""Fakes for testing an agent's logic, and a recorded episode as a regression test."""

from __future__ import annotations

import json
import os
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel, PrivateAttr

from rna.contracts.base import Component
from rna.contracts.claims import Citation, Claim, Draft, StepVerdict, Thresholds, Verdict
from rna.contracts.context import Context
from rna.contracts.seams import EvaluationRequest, ReasonRequest, StepRequest
from rna.episodes.journal import Replay
from rna.models.chat import Price, tokens

if TYPE_CHECKING:
    from rna.agent import Agent

__all__ = ["EchoReasoner", "FixedEvaluator", "ScriptedModel", "assert_replays"]


class ScriptedModel(BaseChatModel):
    """A free, fake chat model that gives its replies in order.

    It raises `AssertionError` when it is asked for one reply more. Used in a ``with`` block, it
    also raises that when a reply is left over.

    Args:
        replies: Each is text, a dict or pydantic model (sent as JSON), an ``AIMessage``, an
            exception to raise, or a function from the messages to one of those.
        name: The model's name. Give two scripted models different names to have one check the
            other.

    Attributes:
        model_name: The name that was given.

    Example:
        >>> model = ScriptedModel([ScriptedModel.calls("stock", item="lamp"), "Three are left."])
    """

    model_name: str = "scripted"
    rna_price: ClassVar[Price] = Price(input=0, output=0)
    _replies: deque[Any] = PrivateAttr()
    _prompts: list[list[BaseMessage]] = PrivateAttr(default_factory=list)

    def __init__(self, replies: Iterable[Any] = (), *, name: str = "scripted") -> None:
        super().__init__(model_name=name, name=name)
        self._replies = deque([replies] if isinstance(replies, str) else replies)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    @property
    def prompts(self) -> list[list[BaseMessage]]:
        """The messages of each call so far."""
        return self._prompts

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> Any:
        return {
            "ls_provider": "scripted",
            "ls_model_name": self.model_name,
            "ls_model_type": "chat",
        }

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        """Return this model unchanged. To have it call a tool, put `calls` in the script.

        Args:
            tools: Ignored.
            **kwargs: Ignored.
        """
        return self

    @staticmethod
    def calls(tool: str, /, **args: Any) -> AIMessage:
        """Make a reply that calls one tool: ``ScriptedModel.calls("refund", amount=40)``.

        Args:
            tool: The tool's name.
            **args: The arguments of the call.
        """
        return AIMessage("", tool_calls=[{"id": f"call_{uuid4().hex}", "name": tool, "args": args}])

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        self._prompts.append(messages)
        if not self._replies:
            raise AssertionError(f"{self.model_name} has no reply for call {len(self._prompts)}")
        reply = self._replies.popleft()
        reply = reply(messages) if callable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        if not isinstance(reply, AIMessage):
            reply = reply.model_dump(mode="json") if isinstance(reply, BaseModel) else reply
            text = reply if isinstance(reply, str) else json.dumps(reply)
            asked = 1 + sum(tokens.estimate(str(message.text)) for message in messages)
            said = tokens.estimate(text)
            usage = {"input_tokens": asked, "output_tokens": said, "total_tokens": asked + said}
            reply = AIMessage(text, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> ChatResult:
        return self._generate(messages)

    def __enter__(self) -> ScriptedModel:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None and self._replies:
            raise AssertionError(f"{self.model_name} has {len(self._replies)} unused replies")


class EchoReasoner:
    """A fake reasoner that answers with the last piece of evidence, in one claim that quotes it."""

    def describe(self) -> Component:
        """Return the description of this reasoner that an episode records."""
        return Component(name="rna.testing.EchoReasoner")

    async def reason(self, request: ReasonRequest, context: Context) -> Draft:
        """Return a draft whose answer is the text of the last piece of evidence.

        Args:
            request: The request, which must have some evidence.
            context: Not used, since no call is made.
        """
        last = max(request.evidence, key=lambda item: item.position)
        claim = Claim(text=last.text, citations=(Citation(evidence=last.id, quote=last.text),))
        return Draft(answer=last.text, claims=(claim,))


class FixedEvaluator:
    """A fake evaluator that gives the same score to everything.

    Args:
        score: The score of every claim and answer, from 0 to 1.
        steps: The score of every step that is checked. A step passes from ``thresholds.accept`` up.
        thresholds: By default an answer is given from 0.7 up, escalated from 0.3, and inconclusive
            below that.

    Example:
        >>> Agent(planner=planner, reasoner=EchoReasoner(), evaluator=FixedEvaluator(1))
    """

    def __init__(
        self, score: float, *, steps: float = 1, thresholds: Thresholds | None = None
    ) -> None:
        self._verdict = Verdict(
            score=score, thresholds=thresholds or Thresholds(accept=0.7, reject=0.3)
        )
        self._steps = steps

    def describe(self) -> Component:
        """Return the description of this evaluator that an episode records."""
        settings = {"score": self._verdict.score, "steps": self._steps}
        return Component(name="rna.testing.FixedEvaluator", settings=settings)

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict:
        """Give the fixed score to the draft and to each of its claims.

        Args:
            request: Holds the draft.
            context: Not used, since no call is made.
        """
        score, bar = self._verdict.score, self._verdict.thresholds
        word = ("unsupported", "uncertain", "supported")[
            (score >= bar.reject) + (score >= bar.accept)
        ]
        scored = {"score": score, "verdict": word}
        claims = tuple(claim.model_copy(update=scored) for claim in request.draft.claims)
        return self._verdict.model_copy(update={"claims": claims})

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict:
        """Give the fixed ``steps`` score to a step.

        Args:
            request: Not used.
            context: Not used.
        """
        return StepVerdict(passed=self._steps >= self._verdict.thresholds.accept, score=self._steps)


def assert_replays(agent: Agent, episode: str | os.PathLike[str]) -> Replay:
    """Assert that an agent still does exactly what an episode recorded. No model or tool is called.

    Args:
        agent: The agent, built from your current code.
        episode: The id of an episode in the agent's store, or the path of an export.

    Returns:
        The report of the replay.

    Raises:
        AssertionError: If the replay diverges, or the record is of another machine version and so
            cannot be run.

    Example:
        >>> assert_replays(agent, "tests/episodes/incident.json")
    """
    __tracebackhide__ = True
    report = agent.replay(episode)
    if report.playback:
        raise AssertionError(f"{episode} is of another machine version, so nothing was run")
    if report.divergence is not None:
        found = report.divergence
        lines = [f"{episode} diverged at {found.address} ({found.seam}): {found.message}"]
        raise AssertionError("\n  ".join([*lines, *map(str, found.differences)]))
    return report
