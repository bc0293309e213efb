"""Records what the old code retrieved and answered as an episode, checked by the evaluator."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from rna.agent import Agent, engine_of
from rna.contracts.base import Component
from rna.contracts.budget import Budget, Cost, Limits
from rna.contracts.claims import Claim, Draft, StepVerdict, Verdict
from rna.contracts.context import Context
from rna.contracts.evidence import Passage
from rna.contracts.plan import Plan, Step
from rna.contracts.result import Result
from rna.contracts.seams import EvaluationRequest, ReasonRequest, StepRequest, describe
from rna.planner import FixedPlanner
from rna.rollout.adapters import Asked
from rna.tools import tool

# The machine stops before reasoning when there is no evidence, and the answer would go unrecorded.
_NOTHING = Passage(source="(nothing)", text="No passages were seen.")


@dataclass(frozen=True)
class Answered:
    answer: str | None
    passages: list[Passage]
    cost: Cost


_answered: ContextVar[Answered] = ContextVar("rna_answered")


@tool
async def retrieved() -> list[Passage]:
    """What the existing code retrieved."""
    return _answered.get().passages or [_NOTHING]


class OldAnswer:
    """A reasoner whose one recorded call gives what the existing code said, and what that cost."""

    def describe(self) -> Component:
        return Component(name="rna.rollout.OldAnswer")

    async def reason(self, request: ReasonRequest, context: Context) -> Draft:
        async def said() -> object:
            return {"answer": _answered.get().answer, "cost": _answered.get().cost}

        answer = (await context.call("answer", {}, said, name="old", kind="read"))["answer"]
        if answer is None:
            return Draft(missing="the existing code gave no answer")
        return Draft(answer=answer, claims=(Claim(text=answer),))


class Advisory:
    """The agent's evaluator, for an answer that has been given already and cites nothing."""

    def __init__(self, evaluator: Any) -> None:
        self._evaluator = evaluator

    def describe(self) -> Component:
        own = describe(self._evaluator)
        settings = {"evaluator": own.model_dump(mode="json")}
        return Component(name="rna.rollout.Advisory", settings=settings, models=own.models)

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict:
        evidence = tuple(item for item in request.evidence if item.source != _NOTHING.source)
        request = request.model_copy(update={"evidence": evidence})
        if hasattr(self._evaluator, "check"):
            checking = self._evaluator.check(request.draft.answer, request, context)
        else:
            checking = self._evaluator.evaluate(request, context)
        verdict: Verdict = Verdict.model_validate(await checking)
        bar = verdict.thresholds.model_copy(update={"advisory": True, "calibrated": False})
        return verdict.model_copy(update={"thresholds": bar})

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict:
        return StepVerdict(passed=True, reason="the only step is a read")


class Observer:
    def __init__(self, endpoint: str, agent: Agent) -> None:
        engine = engine_of(agent)
        assert engine.code is not None
        self._agent = Agent(
            name=f"{endpoint} (old code)",
            planner=FixedPlanner(Plan(steps=(Step(id="retrieve", tool="retrieved"),))),
            reasoner=OldAnswer(),
            evaluator=Advisory(engine.code.seams["evaluator"].code),
            tools=[retrieved],
            limits=Limits(repairs=0),
            budget=Budget(usd=engine.description.budget.usd),
            store=agent.store,
            redact=engine.redact,
        )

    async def record(self, asked: Asked, old: Answered, tags: list[str], episode_id: str) -> Result:
        token = _answered.set(old)
        try:
            return await self._agent.arun(
                asked.question, principal=asked.principal, tags=tags, episode_id=episode_id
            )
        finally:
            _answered.reset(token)
