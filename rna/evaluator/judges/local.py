"""The keyless judge: the local verifier's likelihoods, weighed into scores."""

from __future__ import annotations

import math
from asyncio import to_thread
from collections.abc import Sequence
from dataclasses import dataclass

from rna.contracts.base import Json
from rna.contracts.context import Context
from rna.evaluator.judges.base import Judgement, same_answer
from rna.models.local import (
    DEFAULT_VERIFIER,
    ENTAILMENT_PROMPT,
    READING_PROMPT,
    RELEVANCE_PROMPT,
    YES_OR_NO_PROMPT,
    Entailment,
    Reading,
    Verifier,
)
from rna.text.english import questions
from rna.text.english.restating import restated
from rna.text.english.words import coverage, terms, words

_QUESTION_CHARS = 600
_PASSAGE_CHARS = 2000
_PLAIN = 0.8
_EAGERNESS = 2.5
"""The model is quicker to say yes or no than to say that a sentence answers a question."""
_CAUTION = 1.25
"""A power of a phrase's chance. Without it, those just over 0.7 are more often wrong than right."""
_SETTLED = 2.5
"""Logits of relevance, either way, that a second reading would not overturn."""

# Logistic weights, in the order of the signals below; see benchmarks/verifier_weights.py.
ANSWERABLE_WEIGHTS = (-0.84, -0.64)
AGREEMENT_WEIGHTS = (0.23, 3.21, 1.18)
CLAIM_WEIGHTS = (0.54, -1.15, 1.89)
ADDRESS_WEIGHTS = (0.75, 0.25, 0.6, 0.85)
"""Of a text's relevance, of a second reading's finding an answer in it, and of the asker's telling
their own situation first. No text speaks of that, so the model rates every answer lower."""
YES_OR_NO_WEIGHTS = (0.5, 0.5, 0.6, 0.85)


def answerable_signals(reading: Reading) -> tuple[float, ...]:
    return _logit(math.exp(reading.unanswerable)), 1


def agreement_signals(reading: Reading, answer: str) -> tuple[float, ...]:
    return max(reading.proposed, -10), _overlap(answer, reading.own), 1


def claim_signals(entailment: Entailment, premise: str, claim: str) -> tuple[float, ...]:
    return _logit(entailment.supports), 1 - coverage(claim, premise), 1


@dataclass(frozen=True)
class LocalJudge:
    name: str = DEFAULT_VERIFIER
    window: int = 700
    reasons: bool = False

    def settings(self) -> dict[str, Json]:
        return {
            "kind": "local",
            "model": self.name,
            "prompts": [ENTAILMENT_PROMPT, READING_PROMPT, RELEVANCE_PROMPT, YES_OR_NO_PROMPT],
            "weights": [
                *ANSWERABLE_WEIGHTS,
                *AGREEMENT_WEIGHTS,
                *CLAIM_WEIGHTS,
                *ADDRESS_WEIGHTS,
                *YES_OR_NO_WEIGHTS,
                _EAGERNESS,
                _CAUTION,
            ],
        }

    async def follows(
        self, context: Context, key: str, pairs: Sequence[tuple[str, str]]
    ) -> list[Judgement]:
        pairs = await to_thread(_in_like_units, pairs)
        found = await Verifier(self.name).entail(context, key, pairs)
        return [
            Judgement(
                self.name, _weighed(CLAIM_WEIGHTS, claim_signals(one, *pair)), one.contradicts
            )
            for one, pair in zip(found, pairs, strict=True)
        ]

    async def answers(
        self, context: Context, key: str, question: str, passage: str, answer: str
    ) -> Judgement:
        if words(answer) in (["yes"], ["no"]) and questions.form(question) == "yes_no":
            said = await self._ask(context, key, YES_OR_NO_PROMPT, passage, question)
            if words(answer) == ["yes"]:
                return Judgement(self.name, said.supports, said.contradicts, "no")
            return Judgement(self.name, said.contradicts, said.supports, "yes")
        # A long request sets the scene first and asks last.
        asked = question[-_QUESTION_CHARS:]
        reading = await Verifier(self.name).reread(context, key, asked, passage, answer)
        supports = round(_chance_of_being_right(reading, answer) ** _CAUTION, 4)
        if not reading.own:
            return Judgement(self.name, supports)
        if same_answer(answer, reading.own):
            # The weights were fitted on quiz questions. Asked in other words than the passage's,
            # the model leans to "unanswerable" even as it gives the same answer.
            if supports < _PLAIN and not questions.is_a_quiz(question, [passage]):
                whole = await self.addresses(context, f"{key}.whole", question, passage)
                supports = max(supports, whole.supports)
            return Judgement(self.name, supports)
        as_its_own = reading.model_copy(update={"proposed": reading.own_likelihood})
        rival = _chance_of_being_right(as_its_own, reading.own)
        return Judgement(self.name, supports, contradicts=rival, instead=reading.own)

    async def addresses(self, context: Context, key: str, question: str, answer: str) -> Judgement:
        step = _PASSAGE_CHARS
        pieces = [answer[start : start + step] for start in range(0, len(answer), step)] or [""]
        nearest = max(pieces, key=lambda piece: coverage(question, piece))
        if questions.form(question) in ("list", "overview") and "?" not in question:
            question = f"What is said about {questions.subject(question)}?"
        if questions.form(question) == "yes_no":
            # Asked whether a sentence answers such a question, it says no when that answer is no.
            # What tells is whether it can answer the question itself, either way.
            said = await self._ask(context, key, YES_OR_NO_PROMPT, nearest, question)
            relevant = _logit(said.supports + said.contradicts) - _EAGERNESS
            weights = YES_OR_NO_WEIGHTS
        else:
            said = await self._ask(context, key, RELEVANCE_PROMPT, nearest, question)
            relevant, weights = _logit(said.supports), ADDRESS_WEIGHTS
        answerable = relevant
        if abs(relevant) < _SETTLED:
            asked, verifier = question[-_QUESTION_CHARS:], Verifier(self.name)
            answerable = -_logit(await verifier.unanswerable(context, f"{key}.2", asked, nearest))
        signals = relevant, answerable, questions.sets_a_scene(question), 1
        return Judgement(self.name, _weighed(weights, signals))

    async def _ask(
        self, context: Context, key: str, prompt: str, text: str, question: str
    ) -> Entailment:
        asked = question[-_QUESTION_CHARS:]
        if prompt == YES_OR_NO_PROMPT:
            asked = asked[:1].lower() + asked[1:]
        return (await Verifier(self.name).entail(context, key, [(text, asked)], prompt))[0]


def _in_like_units(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(premise, restated(claim, premise)) for premise, claim in pairs]


def _chance_of_being_right(reading: Reading, answer: str) -> float:
    """The passage must have an answer, and it must be this one. Neither makes up for the other."""
    answerable = _weighed(ANSWERABLE_WEIGHTS, answerable_signals(reading))
    return round(answerable * _weighed(AGREEMENT_WEIGHTS, agreement_signals(reading, answer)), 4)


def _overlap(one: str, other: str) -> float:
    mine, theirs = (set(terms(text) or words(text)) for text in (one, other))
    return 2 * len(mine & theirs) / (len(mine) + len(theirs) or 1)


def _logit(probability: float) -> float:
    bounded = min(max(probability, 1e-4), 0.999)
    return math.log(bounded / (1 - bounded))


def _weighed(weights: Sequence[float], signals: Sequence[float]) -> float:
    total = sum(weight * signal for weight, signal in zip(weights, signals, strict=True))
    return round(1 / (1 + math.exp(-total)), 4)
