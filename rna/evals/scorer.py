"""Puts one question through each stage. No write runs, and nobody is asked to decide."""

from __future__ import annotations

import dataclasses
import functools
import logging
import random
import re
import time
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rna.agent import builder_of, engine_of
from rna.contracts.evidence import Passage
from rna.contracts.plan import Plan, Step
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.contracts.seams import Request
from rna.episodes import Episode
from rna.episodes.journal import Unrecorded, explain
from rna.errors import RnaError, StoreError
from rna.evals import metrics, recorded
from rna.evals.cases import Case
from rna.evals.conversations import with_question
from rna.evals.retriever import Search
from rna.evals.runs import Header, Row
from rna.evaluator import judged_drafts
from rna.planner import FixedPlanner
from rna.tools import tool

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.runtime import Engine

log = logging.getLogger("rna")
_given: ContextVar[Sequence[Passage]] = ContextVar("rna_given")


@tool
async def fixed_passages() -> list[Passage]:
    """The passages that are held fixed."""
    return list(_given.get())


@dataclass
class _Sheet:
    case: Case
    scores: metrics.Scores = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    evidence: Sequence[Passage] = ()


@dataclass(frozen=True)
class Scorer:
    agent: Agent
    header: Header
    principal: Principal
    judge: Any = None
    tags: Sequence[str] = ()

    async def score(self, case: Case) -> Row:
        sheet, stages = _Sheet(case), set(self.header.stages)
        for name, wanted, work in (
            ("retrieval", "retrieval" in stages and case.relevant, self._retrieval),
            ("answer", stages & {"plan", "answer"}, self._answer),
            ("reasoning", "reasoning" in stages or self.header.repeat > 1, self._reasoning),
        ):
            try:
                if wanted:
                    await work(sheet)
            except StoreError:
                raise
            except Exception as error:
                log.warning("Question %s failed in the %s stage: %s", case.id, name, explain(error))
                sheet.fields["failed"] = True
        return Row(id=case.id, key=case.key, scores=sheet.scores, **sheet.fields)

    async def _retrieval(self, sheet: _Sheet) -> None:
        case, k = sheet.case, self.header.k
        sheet.scores |= metrics.retrieval([], case.relevant, k)  # what a search that raises scores
        # More than k, because several passages may come from one source.
        for depth in (k, 4 * k):
            found = await Search.of(self.agent).find(case.question, depth, self.principal)
            if len(found) < depth or len({each.source for each in found}) >= k:
                break
        sheet.scores |= metrics.retrieval((each.source for each in found), case.relevant, k)
        _warn_of_misspelt(case, {each.source for each in found})

    async def _answer(self, sheet: _Sheet) -> None:
        case, began = sheet.case, time.perf_counter()
        result, episode = await self._ask(engine_of(self.agent), sheet)
        seconds = time.perf_counter() - began
        sheet.fields |= {"episode_id": result.episode_id, "status": result.status.value}
        if "plan" in self.header.stages:
            sheet.scores |= metrics.plan(episode, case)
        if "answer" not in self.header.stages:
            return
        sheet.scores |= metrics.answer(result, case) | {"p95_seconds": seconds}
        sheet.evidence = result.evidence
        if (judged := judged_drafts(episode)) and case.answers is not None:
            draft, verdict = judged[-1]
            right = metrics.right(draft.answer, case.answers)
            sheet.fields |= {"confidence": verdict.score, "draft_right": right}
        elif episode.agent.converses and None not in (result.confidence, case.answers):
            right = metrics.right(recorded.last_answer(episode), case.answers or ())
            sheet.fields |= {"confidence": result.confidence, "draft_right": right}
        if self.judge is not None and sheet.scores.pop("faithfulness", None) is not None:
            sheet.scores["faithfulness"] = await self._judged(case, result)
        if self.header.repeat > 1:
            more = range(self.header.repeat - 1)
            again = [(await self._ask(engine_of(self.agent), sheet))[0] for _ in more]
            sheet.fields["repeats"] = [each.episode_id for each in again]
            if all(each.status != "failed" for each in (result, *again)):
                sheet.scores["consistency"] = _most([each.answer for each in (result, *again)])

    async def _reasoning(self, sheet: _Sheet) -> None:
        case, alone = sheet.case, "reasoning" in self.header.stages
        known = await self._known(case) if alone else None
        passages = list(known or sheet.evidence)
        if not passages or not (known or self.header.repeat > 1):
            return
        answers, chance = [], random.Random(case.key)
        for turn in range(self.header.repeat):
            order = passages[::-1] if turn == 1 else chance.sample(passages, len(passages))
            _given.set([_plain(each) for each in (order if turn else passages)])
            result, episode = await self._ask(self._fixed, sheet)
            first = next(iter(recorded.draftings(episode)), None)
            answers.append(first.draft.answer if first and first.draft else None)
            sheet.fields.setdefault("fixed", []).append(result.episode_id)
            if not turn and known and case.answers is not None:
                right = metrics.right(answers[0], case.answers)
                sheet.scores["reasoning"] = right and result.status != "failed"
        if len(answers) > 1:
            sheet.scores["consistency_reordered"] = _most(answers)

    async def _known(self, case: Case) -> Sequence[Passage] | None:
        """The case's own passages, or else those of its relevant sources."""
        if case.passages or not case.relevant:
            return case.passages
        where = {"source": {"in": list(case.relevant)}}
        found = await Search.of(self.agent).find(case.question, 10, self.principal, where)
        return [each for each in found if each.source in case.relevant]

    @functools.cached_property
    def _fixed(self) -> Engine:
        planner = FixedPlanner(Plan(steps=(Step(id="given", tool="fixed_passages"),)))
        changed = dataclasses.replace(
            builder_of(self.agent), planner=planner, tools=(fixed_passages,), policy=None
        )
        return changed.engine(self.agent.store)

    async def _ask(self, engine: Engine, sheet: _Sheet) -> tuple[Result, Episode]:
        from rna.runtime import Submission

        tags = [f"eval={self.header.name}", *self.tags]
        request = Submission(sheet.case.question, self.principal, tags=tags)
        if sheet.case.is_turn:
            messages = with_question(sheet.case.history or (), sheet.case.question)
            request = Submission.turn(messages, principal=self.principal, tags=tags)
        result = await engine.ask(dataclasses.replace(request, trial=True))
        if result.status == "failed":
            log.warning("Question %s failed: %s", sheet.case.id, result.reason)
            sheet.fields["failed"] = True
        return result, await engine.episode(result.episode_id)

    async def _judged(self, case: Case, result: Result) -> float:
        request = Request(question=case.question, evidence=result.evidence)
        verdict = await self.judge.check(result.answer, request, Unrecorded(self.principal))
        if verdict.error:
            raise RnaError(f"the judge failed: {verdict.error}")
        return metrics.faithfulness([claim.verdict for claim in verdict.claims])


def _warn_of_misspelt(case: Case, sources: Collection[str]) -> None:
    """A source that is nearly named counts as a miss, which looks like a fault of the search."""

    def tail(name: str) -> str:
        return "/" + name.strip().replace("\\", "/").removeprefix("./").casefold()

    for name in sorted(case.relevant.keys() - sources):
        parts = tuple(map(tail, (name, *re.split(r"[,;\n]", name))))
        if near := sorted(each for each in sources if tail(each).endswith(parts)):
            log.warning(
                "Question %s, field 'relevant': %r counts as missed, though %r was found. "
                "Write each source as search gives it, with | between.",
                *(case.id, name, near[0]),
            )


def _plain(passage: Passage) -> Passage:
    """Without its id or score, either of which would give its first position away."""
    return Passage(
        **{name: getattr(passage, name) for name in Passage.model_fields} | {"score": None}
    )


def _most(answers: Sequence[str | None]) -> float:
    return metrics.spread(answers)[0] / len(answers)
