"""A LangChain decision model as the judge. It returns probabilities, so nothing is parsed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.context import Context, Metered
from rna.errors import CallFailed
from rna.evaluator.judges.base import Judgement
from rna.models.chat import Price, Usage, charge, classified, worst_case

_FOLLOWS = {
    "supports": "Does every detail of the claim follow from the premise alone?",
    "contradicts": "Does the premise say something that is incompatible with the claim?",
}
_ANSWERS = {
    "supports": "Does the passage give this answer to the question?",
    "contradicts": "Does the passage give a different, incompatible answer to the question?",
}
_ADDRESSES = {"supports": "If the answer is true, does it settle every part of the question?"}
_TIMEOUT = 120
_OVERHEAD_TOKENS = 256


@dataclass(frozen=True)
class DecisionJudge:
    """``name`` is ``provider:model``. With no ``model`` it can only be replayed."""

    name: str
    model: Any = None
    price: Price | None = None
    window: int = 6000
    reasons: bool = True

    def settings(self) -> dict[str, Json]:
        return {"kind": "decision", "model": self.name, "prompts": [_FOLLOWS, _ANSWERS, _ADDRESSES]}

    async def follows(
        self, context: Context, key: str, pairs: Sequence[tuple[str, str]]
    ) -> list[Judgement]:
        return await context.gather(
            *(
                self._rule(context, f"{key}.{n}", {"premise": premise, "claim": claim}, _FOLLOWS)
                for n, (premise, claim) in enumerate(pairs, 1)
            )
        )

    async def answers(
        self, context: Context, key: str, question: str, passage: str, answer: str
    ) -> Judgement:
        state = {"passage": passage, "question": question, "answer": answer}
        return await self._rule(context, key, state, _ANSWERS)

    async def addresses(self, context: Context, key: str, question: str, answer: str) -> Judgement:
        return await self._rule(context, key, {"question": question, "answer": answer}, _ADDRESSES)

    async def _rule(
        self, context: Context, key: str, state: dict[str, str], asked: dict[str, str]
    ) -> Judgement:
        return Judgement(**await self.decide(context, key, state, asked))

    async def decide(
        self, context: Context, key: str, state: dict[str, str], asked: dict[str, str]
    ) -> dict[str, Json]:
        """The probability of yes for each question, by name, and the ``model`` that answered."""
        request = {"model": self.name, "state": state, "questions": asked}
        reserve = self._reservation(request) if self.model is not None else Cost()
        perform = partial(self._invoke, state, asked, reserve)
        found = await context.call(
            key, request, perform, name=self.name, reserve=reserve, timeout=_TIMEOUT
        )
        return dict(found)

    def _reservation(self, request: object) -> Cost:
        provider, _, model = self.name.partition(":")
        # The state may be read once for each of the two questions.
        usage = Usage(
            input=2 * len(json.dumps(request)) + _OVERHEAD_TOKENS, output=_OVERHEAD_TOKENS
        )
        usd = worst_case(usage, provider, model, self.price)
        return Cost(usd=usd, input_tokens=usage.input, output_tokens=usage.output, estimated=True)

    async def _invoke(self, state: dict[str, str], asked: dict[str, str], reserve: Cost) -> Metered:
        from langchain_core.decisions import Noul

        if self.model is None:
            raise CallFailed(f"{self.name} was rebuilt from a record; name it again", billed=False)
        questions = {name: Noul(instructions=text) for name, text in asked.items()}
        try:
            response = await self.model.ainvoke({"state": state, "questions": questions})
        except Exception as error:
            raise classified(error) from error
        if unanswered := sorted(asked.keys() - response.nouls.keys()):
            raise CallFailed(f"{self.name} did not answer the question {unanswered[0]!r}")
        ruled = {"model": response.model, **{name: response.nouls[name].noul for name in asked}}
        if not response.usage:
            return Metered(ruled, reserve)
        usage = Usage.reported(response.usage)
        provider, _, model = self.name.partition(":")
        usd, _ = charge(usage, provider, model, self.price) or (None, None)
        return Metered(ruled, Cost(usd=usd, input_tokens=usage.input, output_tokens=usage.output))
