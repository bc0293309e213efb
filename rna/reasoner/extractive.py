"""The local reasoner, which answers with words that it finds in the evidence."""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

from rna.contracts.base import Component, Json
from rna.contracts.claims import Claim, Draft
from rna.contracts.context import Context
from rna.contracts.seams import ReasonRequest
from rna.errors import CallFailed
from rna.models.local import DEFAULT_READER, DEFAULT_RERANKER, Reader, Reranker
from rna.reasoner.finder import Asked, Finder, Found, Unanswered
from rna.reasoner.several import evidence_on, leaves_some_out, speaks_of, treated_apart
from rna.text.english import questions
from rna.text.english.choices import Choice, choice_in
from rna.text.english.subjects import series, wants_one_answer
from rna.text.english.words import denies
from rna.text.languages import language_of
from rna.text.statements import statements

_ENGLISH_ONLY = "The local reader reads only English. Name a chat model."
_MOST_PARTS = 8


class ExtractiveReasoner:
    """A reasoner that extracts its answer from the evidence with small local models.

    It answers with a phrase where one is right, and otherwise with the sentences that settle the
    question. It takes a question of several hops one hop at a time. It reads only English, needs no
    API key, and is the default when an agent has no model.

    Args:
        model: A SQuAD 2 question-answering model, as a Hugging Face id or a folder.
        margin: By how many logits the best phrase must beat "no answer". Raise it to abstain more
            often.
        ranker: The cross-encoder that picks sentences.
    """

    version = "2"

    def __init__(
        self, model: str = DEFAULT_READER, *, margin: float = -1.0, ranker: str = DEFAULT_RERANKER
    ) -> None:
        self._finder = Finder(Reader(model), Reranker(ranker), margin)

    def describe(self) -> Component:
        """Return the description of this reasoner that an episode records."""
        model = self._finder.reader.model
        settings = {
            "model": model,
            "margin": self._finder.margin,
            "ranker": self._finder.ranker.name,
        }
        return Component(
            name="rna.ExtractiveReasoner", version=self.version, settings=settings, models=(model,)
        )

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        """Rebuild a recorded reasoner, for a replay.

        Args:
            settings: The ``settings`` from `describe`.
        """
        return cls(**settings)

    async def reason(self, request: ReasonRequest, context: Context) -> Draft:
        """Find an answer in the evidence for each part of the question, or say what is missing.

        Args:
            request: The question, of up to eight parts, and the evidence.
            context: Where the model calls are recorded.

        Raises:
            CallFailed: If the request has an output schema, which needs a chat model, or a local
                model fails.
        """
        if any(item.written for item in request.evidence) and not questions.asks(request.question):
            return Draft(missing="The request asks for an action and for no answer.")
        if request.output is not None:
            raise CallFailed("The local reader cannot fill an output schema. Name a chat model=.")
        if not await to_thread(_is_english, request.question):
            return Draft(missing=f"The question is not in English. {_ENGLISH_ONLY}")
        parts = questions.parts(request.question)
        if len(parts) > _MOST_PARTS:
            return Draft(
                missing=f"The request has {len(parts)} questions; ask {_MOST_PARTS} at most."
            )
        choice = choice_in(request.question)
        if choice and (draft := await self._chosen(request, choice, context.child("choice"))):
            return draft
        found: list[Found] = []
        for number, part in enumerate(parts, 1):
            topic, earlier = _topic(request, part, parts), _answers(found)
            asked = Asked(part, request.evidence, topic, len(parts) == 1, len(parts), earlier)
            try:
                answers = await self._in_full(request, asked, context.child(f"part.{number}"))
            except Unanswered as hop:
                answers = str(hop)
            if isinstance(answers, str):
                missing = _why_not(answers, request)
                return request.previous or Draft(missing=missing, model=self._finder.reader.model)
            found += answers
        return self._draft(found)

    async def _chosen(
        self, request: ReasonRequest, choice: Choice, context: Context
    ) -> Draft | None:
        """The option that wins by its figure, with a claim for each option's."""
        found = []
        for number, option in enumerate(choice.options, 1):
            about = [item for item in request.evidence if speaks_of(item, option)]
            asked = Asked(option.question, about, "", ranked=False)
            if not (one := await self._finder.figure(request, asked, context.child(str(number)))):
                return None
            found.append(one)
        draft = self._draft(found)
        winner = choice.pick(draft.claims)
        return draft.model_copy(update={"answer": winner}) if winner else None

    async def _in_full(
        self, request: ReasonRequest, asked: Asked, context: Context
    ) -> list[Found] | str:
        """An answer for every subject of the question, or else the question that has none."""
        whole = await self._finder.answer(request, asked, context)
        fallback: list[Found] | str = [whole] if whole else asked.question
        for subjects in series(asked.question):
            if not treated_apart(subjects, whole.claim if whole else None, request.evidence):
                continue
            if whole and leaves_some_out(subjects, whole.claim, request.evidence):
                fallback = asked.question
            if len(subjects) > _MOST_PARTS or questions.over_all(asked.question):
                break
            found = []
            for number, subject in enumerate(subjects, 1):
                about = evidence_on(subject, request.evidence)
                alone = Asked(subject.question, about, asked.topic, ranked=False)
                if not (
                    one := await self._finder.answer(request, alone, context.child(f"of.{number}"))
                ):
                    return subject.question if isinstance(fallback, str) else fallback
                found.append(replace(one, beside=()))
            if questions.form(asked.question) == "yes_no":
                return _for_all(asked.question, found)
            differ = len({one.claim.answer for one in found}) > 1
            return fallback if differ and wants_one_answer(asked.question) else found
        return fallback

    def _draft(self, found: Sequence[Found]) -> Draft:
        claims: list[Claim] = []
        for one in found:
            for hop, claim in enumerate((*one.links, *one.answers)):
                premises = (claims[-1].id,) if 0 < hop <= len(one.links) else ()
                claims.append(
                    claim.model_copy(update={"id": f"c{len(claims) + 1}", "premises": premises})
                )
        answers = [claim.answer or claim.text for claim in _answers(found)]
        in_sentences = any(one.claim.answer == one.claim.text for one in found)
        # A phrase says what it answers only by its place in the row.
        if in_sentences or len(set(answers)) == 1:
            answers = list(dict.fromkeys(answers))
        confidences = [one.confidence for one in found if one.confidence is not None]
        return Draft(
            answer=("\n" if in_sentences else "; ").join(answers),
            claims=tuple(claims),
            confidence=min(confidences, default=None),
            model=self._finder.reader.model,
        )


def _answers(found: Sequence[Found]) -> tuple[Claim, ...]:
    return tuple(claim for one in found for claim in one.answers)


def _is_english(question: str) -> bool:
    """Names do not count: "Is Müller in Zürich?" is English."""
    first, *rest = question.split() or [""]
    plain = " ".join([first, *(word for word in rest if not word[0].isupper())])
    return "en" in (language_of(question), language_of(plain))


def _for_all(question: str, found: list[Found]) -> list[Found] | str:
    """The answer to a yes/no question about several things, from the sentences on each.

    Where none of them denies it, the answer is a plain yes, which the verifier checks for each.
    """
    if questions.compares(question):
        return question
    if questions.is_personal(question) or any(denies(one.claim.text) for one in found):
        return found
    return [Found(one.claim.model_copy(update={"answer": "Yes"})) for one in found]


def _why_not(question: str, request: ReasonRequest) -> str:
    missing = questions.UNANSWERED + question
    best = (said for item in request.evidence[:1] for said in statements(item.text))
    if request.evidence and language_of(request.evidence[0].text) != "en":
        missing += f"\nThe evidence is not in English. {_ENGLISH_ONLY}"
    elif questions.over_all(question) and any(said.cells for said in best):
        missing += "\nThe local reader cannot rank, add up or list rows. Name a chat model."
    elif questions.needs_comparing(question, ""):
        missing += "\nThe local reader draws no comparison of its own. Name a chat model."
    return missing


def _topic(request: ReasonRequest, part: str, parts: Sequence[str]) -> str:
    """What an "it" in ``part`` probably stands for: the earlier parts, or the user's last turn."""
    if not questions.refers_back(part):
        return ""
    said = [item.text for item in request.memory if item.role == "user"]
    return " ".join(parts[: parts.index(part)] or said[-1:])
