"""The five checks. Each gives its finding, and the stage to blame if it can name one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rna.contracts.claims import Side
from rna.contracts.evidence import Evidence, Passage, Recollection
from rna.contracts.result import Result
from rna.episodes import Episode
from rna.errors import CallFailed
from rna.evals import recorded
from rna.evals.diagnosis.answer_trail import PLAIN, Locator, Sighting
from rna.evals.diagnosis.experiments import Experiments, ForkAnswer
from rna.evals.diagnosis.report import Check, CheckName, Stage
from rna.evals.retriever import DEEPEST, Search
from rna.evals.similarity import holds, matches
from rna.text.english.words import coverage, terms

_NEAREST = 20
_SAME_TOPIC = 0.4


@dataclass
class Investigation:
    """``expected`` is None when it is unknown, and empty when there should be no answer."""

    episode: Episode
    result: Result
    expected: Sequence[str] | None
    search: Search | None
    verifier: Any
    experiments: Experiments
    blamed: dict[Stage, str] = field(default_factory=dict)
    """What to change, by stage."""
    sighting: Sighting | None = None

    def __post_init__(self) -> None:
        self._draftings = recorded.draftings(self.episode)
        self._prompt = [item for each in self._draftings[::-1] for item in each.shown]
        self._locator = Locator(self.episode.question, self.expected or (), self.verifier)
        self.answer = recorded.last_answer(self.episode)

    async def evidence(self) -> Check:
        if not self.expected:
            return Check(name="evidence", proof="There is no expected answer to look for.")
        try:
            return await self._follow_the_answer(self.expected[0])
        except CallFailed as failure:
            proof = f"It could not be looked for: {failure}."
            if self.result.status != "failed" or self.result.evidence:
                return Check(name="evidence", proof=proof)
            self.blamed["retrieval"] = f"Nothing was retrieved: {self.result.reason}."
            return Check(name="evidence", passed=False, proof=proof)

    async def _follow_the_answer(self, expected: str) -> Check:
        nearest = await self._find(f"{self.episode.question} {expected}", _NEAREST)
        seen = self.sighting = await self._locator.furthest(
            {"prompt": self._prompt, "evidence": self.result.evidence, "corpus": nearest}
        )
        if seen is None:
            return await self._nowhere(nearest)
        if seen.place == "prompt" and (rival := self._rival()):
            self.blamed["corpus"] = (
                f"Mend or remove {rival.citations[0].source}, or rank the sources with "
                "ClaimEvaluator(authority=, recency=)."
            )
            proof = f"It was in the prompt, and so was a source that says {rival.answer!r}."
            return self._check("evidence", True, proof, seen)
        if seen.place == "prompt":
            return self._check("evidence", True, "It was in the prompt.", seen)
        if seen.place == "corpus":
            return await self._not_retrieved(seen)
        if not self._draftings:
            self.blamed["context"] = f"Let the episode reach the reasoner: {self.result.reason}."
            return self._check("evidence", False, "It was retrieved, but never read.", seen)
        limit = self.episode.agent.limits.context_tokens
        self.blamed["context"] = (
            f"Raise Limits(context_tokens={limit}), or retrieve fewer or shorter passages."
        )
        proof = f"It was retrieved, and cut from the prompt to fit {limit} tokens."
        tried = await self.experiments.with_room()
        return self._check("evidence", False, proof, seen, ("With more room", tried))

    def _rival(self) -> Side | None:
        """The other side of a conflict that the expected answer is part of."""
        for conflict in self.result.conflicts:
            wrong = [s for s in conflict.sides if not self._right(s.answer) and self._stated(s)]
            if wrong and any(self._right(side.answer) for side in conflict.sides):
                return wrong[0]
        return None

    def _stated(self, side: Side) -> bool:
        """A reasoner's misreading is a side too. A source's own is worded as the question is."""
        cited = {each.evidence for each in side.citations}
        locator = Locator(self.episode.question, [side.answer], None)
        seen = (locator.mention("prompt", each) for each in self._prompt if each.id in cited)
        fit = self.sighting.strength if self.sighting else 0
        return any(each and each.strength >= max(PLAIN, fit) for each in seen)

    async def _nowhere(self, nearest: Sequence[Passage]) -> Check:
        if await self._locator.follows_from(self._prompt):
            return Check(
                name="evidence", passed=True, proof="It follows from the prompt as a whole."
            )
        if self.search is None:
            return Check(name="evidence", proof="It was not retrieved, and no index was given.")
        self.blamed["corpus"] = "Index a document that answers this, and that this caller may see."
        mentions = sum(self._locator.mention("corpus", each) is not None for each in nearest)
        proof = f"None of the {len(nearest)} nearest passages in the index gives it."
        proof += f" {mentions} mention it about something else." if mentions else ""
        return Check(name="evidence", passed=False, proof=proof)

    async def _not_retrieved(self, seen: Sighting) -> Check:
        ranked = await self._find(self.episode.question, DEEPEST)
        rank = next((n for n, each in enumerate(ranked, 1) if seen.quote in each.text), None)
        if not self.result.evidence:
            fix = f"Nothing was retrieved: {self.result.reason}."
        elif rank is None:
            fix = (
                "The question's words do not lead to it. Reword the query, or change the embedder."
            )
        elif rank <= len(self.result.evidence):
            fix = "A plain search finds it. Check the planner's queries and filters."
        else:
            fix = f"Retrieve {rank} passages or more, or rerank them."
        self.blamed["retrieval"] = fix
        where = f"at {rank}" if rank else f"below {len(ranked)}"
        proof = f"It is in the index and was not retrieved. The question ranks it {where}."
        tried = await self.experiments.with_passages([seen.passage])
        return self._check("evidence", False, proof, seen, ("Given that passage", tried))

    def use(self, in_prompt: bool | None) -> Check:
        if self.expected is not None and not self.expected:
            self.blamed["reasoning"] = "Raise the evaluator's threshold, with rna calibrate."
            return Check(name="use", passed=False, proof="It answered where there is no answer.")
        if not in_prompt:
            return Check(name="use", proof="The answer is not known to have been in the prompt.")
        drafts = [each.draft for each in self._draftings if each.draft]
        if any(self._right(each.answer) for each in drafts):
            self.blamed["reasoning"] = "The check withheld a right answer. Run rna calibrate."
            proof = f"It drafted the right answer, which was not given: {self.result.reason}"
            return Check(name="use", passed=True, proof=proof)
        cited = {c.evidence for draft in drafts for claim in draft.claims for c in claim.citations}
        passage = self.sighting and self.sighting.passage
        if isinstance(passage, Evidence) and passage.id in cited:
            self.blamed["reasoning"] = "It misread the right passage. Try a stronger reasoner."
            proof = f"It cited {passage.id}, and drew {self.answer!r} from it."
            return Check(name="use", passed=True, proof=proof)
        self.blamed["reasoning"] = "It passed over the answer. Try fewer passages or another model."
        did = f"answered {self.answer!r} from other evidence" if self.answer else "wrote no answer"
        return Check(name="use", passed=False, proof=f"It {did}.")

    def stronger(self, tried: ForkAnswer | None) -> Check:
        if tried is None or self.expected is None:
            return Check(
                name="stronger", proof="It needs a stronger model, and a prompt to give it."
            )
        right = self._right(tried.answer)
        if self._right(self.answer):
            pass  # the reasoner was right too, and its answer was withheld
        elif right and (self.sighting is None or self.sighting.place == "prompt"):
            if self.sighting is None:
                self.blamed.pop("corpus", None)
            self.blamed["reasoning"] = "Use the stronger model: it is right from the same passages."
        elif not right and "reasoning" in self.blamed:
            self.blamed["reasoning"] = "A stronger model fails too. Mend the prompt or the passage."
        return Check(name="stronger", passed=right, proof=f"With it, {tried}.")

    def claims(self) -> Check:
        result = self.result
        if not result.claims and not result.findings:
            return Check(name="claims", proof="No claim was checked.")
        weakest = min(result.claims, key=lambda claim: claim.score or 0, default=None)
        faults = [
            f"{each.claim or 'The answer'}, {each.kind.replace('_', ' ')}: {each.message}"
            for each in result.findings
        ]
        broke = bool(faults) or (weakest is not None and weakest.verdict != "supported")
        if broke:
            self.blamed.setdefault(
                "reasoning", "Mend the claim that broke, in the prompt or model."
            )
        scored = [f"The weakest, {weakest.id}, scored {weakest.score or 0:.2f}."] if weakest else []
        return Check(
            name="claims",
            passed=not broke,
            proof=" ".join([*faults[:3], *scored]),
            source=weakest.id if weakest else None,
            quote=weakest.text if weakest else None,
        )

    def memory(self, tried: ForkAnswer | None) -> Check:
        if not (memories := recorded.recalled(self.episode)):
            return Check(name="memory", passed=True, proof="Nothing was recalled.")
        suspect, how = self._suspect(memories)
        if tried is not None and self.expected is not None:
            drafted = self._right(tried.answer) and not self._right(self.answer)
            guilty = drafted or (self._right(tried.answer) and tried.verified)
            how += f" With no memory, {tried}."
        else:
            guilty = suspect is not None and "corpus" not in self.blamed
        if guilty:
            ids = [suspect.id] if suspect else [each.id for each in memories[-3:]]
            self.blamed["memory"] = f"Withdraw it with rna memory retract: {', '.join(ids)}."
        return Check(
            name="memory",
            passed=not guilty,
            proof=how,
            source=suspect and f"{suspect.id}, from {suspect.episode_id}",
            quote=suspect and suspect.text,
            fork=tried and tried.fork,
        )

    def _suspect(self, memories: Sequence[Recollection]) -> tuple[Recollection | None, str]:
        question, answer = self.episode.question, self.answer
        searched = " ".join(recorded.queries(self.episode))
        for each in reversed(memories):
            foreign = set(terms(each.text)).difference(terms(question))
            said = answer and holds(each.text, answer) and not holds(question, answer)
            if said and not self._right(answer):
                in_evidence = any(holds(item.text, answer or "") for item in self._prompt)
                if not in_evidence or coverage(question, each.text) >= _SAME_TOPIC:
                    return each, f"The answer {answer!r} stands in a memory."
            steered = foreign and len(foreign.intersection(terms(searched))) > len(foreign) / 2
            if steered and "retrieval" in self.blamed:
                return each, "A memory's words went into the search that missed the answer."
        return None, f"None of {len(memories)} memories gave the answer or led the search astray."

    def _right(self, answer: str | None) -> bool:
        return matches(answer or "", self.expected) if self.expected else answer is None

    async def _find(self, query: str, k: int) -> list[Passage]:
        return await self.search.find(query, k, self.episode.principal) if self.search else []

    def _check(
        self,
        name: CheckName,
        passed: bool,
        proof: str,
        seen: Sighting,
        experiment: tuple[str, ForkAnswer | None] = ("", None),
    ) -> Check:
        change, tried = experiment
        return Check(
            name=name,
            passed=passed,
            proof=f"{proof} {change}, {tried}." if tried else proof,
            source=seen.passage.source,
            quote=seen.quote,
            fork=tried and tried.fork,
        )
