"""How far the expected answer got: into the corpus, into the evidence, or into the prompt.

"1889" stands in many passages. One counts only where the words around it are the question's, or
the verifier takes it for the answer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rna.contracts.evidence import Evidence, Passage
from rna.contracts.seams import Request
from rna.episodes.journal import Unrecorded
from rna.errors import RnaError
from rna.evals.similarity import holds
from rna.text.english.words import coverage, sentences, terms

Place = Literal["prompt", "evidence", "corpus"]

_JUDGED = 3
PLAIN = 0.6
_BEARS = 0.45
_NEAR_THE_BEST = 0.2
_PARAPHRASE = 0.75


@dataclass(frozen=True)
class Sighting:
    place: Place
    passage: Passage
    quote: str
    strength: float


@dataclass(frozen=True)
class Locator:
    """``verifier`` has `ClaimEvaluator`'s ``check``. Without one, the words alone decide."""

    question: str
    expected: Sequence[str]
    verifier: Any

    async def furthest(self, places: Mapping[Place, Sequence[Passage]]) -> Sighting | None:
        """``places`` come furthest first, and a passage counts at the first that has it."""
        seen: list[Sighting] = []
        known: set[str] = set()
        for place, passages in places.items():
            fresh = (each for each in passages if each.text not in known)
            mentions = filter(None, (self.mention(place, each) for each in fresh))
            best = sorted(mentions, key=lambda each: -each.strength)[:_JUDGED]
            seen += sorted([await self._judged(each) for each in best], key=lambda s: -s.strength)
            known.update(each.text for each in passages)
        bar = max([_BEARS, *(each.strength - _NEAR_THE_BEST for each in seen)])
        return next((each for each in seen if each.strength >= bar), None)

    async def follows_from(self, passages: Sequence[Passage]) -> bool:
        """For an answer that no one passage states, such as a sum or a second hop."""
        return bool(passages) and (await self._score(passages, self.expected[0]) or 0) >= 0.7

    def mention(self, place: Place, passage: Passage) -> Sighting | None:
        """The sentences that hold the answer and are most like the question."""
        spans = sentences(passage.text)
        found = []
        for width in (1, 2, len(spans)):
            for n in range(len(spans) - width + 1 if spans else 0):
                quote = passage.text[spans[n][0] : spans[n + width - 1][1]]
                if self._said(quote, loosely=width <= 2):
                    around = passage.text[spans[max(0, n - 1)][0] : spans[n + width - 1][1]]
                    fit = coverage(self.question, f"{passage.title or ''} {around}")
                    found.append(Sighting(place, passage, quote, fit))
            if found:
                break
        return max(found, key=lambda each: each.strength, default=None)

    def _said(self, text: str, *, loosely: bool = True) -> str | None:
        for each in self.expected:
            reworded = loosely and len(terms(each)) > 3 and coverage(each, text) >= _PARAPHRASE
            if reworded or holds(text, each):
                return each
        return None

    async def _judged(self, seen: Sighting) -> Sighting:
        if seen.strength >= PLAIN:  # the verifier refuses some right answers; it gets no veto here
            return seen
        score = await self._score([seen.passage], self._said(seen.quote) or self.expected[0])
        strength = seen.strength if score is None else (seen.strength + score) / 2
        return Sighting(seen.place, seen.passage, seen.quote, strength)

    async def _score(self, passages: Sequence[Passage], answer: str) -> float | None:
        if self.verifier is None:
            return None
        evidence = tuple(
            Evidence(id=f"e{n}", source=each.source, title=each.title, text=each.text)
            for n, each in enumerate(passages, 1)
        )
        request = Request(question=self.question, evidence=evidence)
        verdict = await self.verifier.check(answer, request, Unrecorded())
        if verdict.error:
            raise RnaError(f"The verifier failed, so nothing was diagnosed: {verdict.error}")
        return float(verdict.score)
