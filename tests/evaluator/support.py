"""Scripted verifiers, for testing the evaluator's logic and not a model's quality."""

import json

from langchain_core.decisions import BaseDecisionModel, ClassifierResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from rna.contracts.claims import Citation, Claim, Draft
from rna.contracts.evidence import Evidence
from rna.contracts.seams import EvaluationRequest
from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator
from rna.evaluator.judges.base import Judgement


class Decider(BaseDecisionModel):
    """``rule(state)`` gives (supports, contradicts). By default it believes anything."""

    model: str = "decider"
    rule: object = None
    seen: list = []  # noqa: RUF012

    @property
    def _provider(self):
        return "test"

    def _classify(self, state, questions):
        self.seen.append(state)
        supports, contradicts = self.rule(state) if self.rule else (0.95, 0.0)
        given = {"supports": supports, "contradicts": contradicts}
        answers = {name: {"type": "noul", "noul": given[name]} for name in questions}
        return ClassifierResponse.model_validate({"model": "decider-1", "answers": answers})


class Credulous:
    """A small verifier, which does not reason, and believes anything."""

    name, window, reasons = "credulous", 700, False

    def settings(self):
        return {}

    async def follows(self, context, key, pairs):
        return [Judgement(self.name, 0.95)] * len(pairs)

    async def answers(self, context, key, *texts):
        return Judgement(self.name, 0.95)

    addresses = answers


class Talker(BaseChatModel):
    """Gives its replies in order, and keeps the prompts."""

    replies: list
    prompts: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "talker"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.prompts.append("\n".join(message.text for message in messages))
        reply = self.replies.pop(0)
        text = reply if isinstance(reply, str) else json.dumps(reply)
        message = AIMessage(text, response_metadata={"model_name": "talker-1"})
        return ChatResult(generations=[ChatGeneration(message=message)])


def documents(*items):
    """Each is a text, or the fields of one."""
    fields = [item if isinstance(item, dict) else {"text": item} for item in items]
    return tuple(
        Evidence(**{"id": f"e{n}", "source": f"doc{n}.md", **item})
        for n, item in enumerate(fields, 1)
    )


def claim(text, quote=None, evidence="e1", **fields):
    return Claim(text=text, citations=(Citation(evidence=evidence, quote=quote or text),), **fields)


async def judged(claims, texts, *, answer=None, question="What is the rule?", by=None, **request):
    draft = Draft(answer=answer or claims[-1].text, claims=tuple(claims))
    asked = EvaluationRequest(question=question, evidence=documents(*texts), draft=draft, **request)
    return await (by or ClaimEvaluator(Decider())).evaluate(asked, Unrecorded())


def kinds(verdict):
    return [finding.kind for finding in verdict.findings]
