"""Checks an answer against its evidence, with no agent and no store."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rna.contracts.claims import Claim, Draft, Verdict
from rna.contracts.evidence import Evidence
from rna.contracts.seams import EvaluationRequest, Request
from rna.episodes.journal import Unrecorded
from rna.errors import InputError
from rna.evaluator import ClaimEvaluator, Evaluator
from rna.foundation.values import Unrecordable, as_text, clean_text, to_json
from rna.runtime import require_local_models, wait_for

if TYPE_CHECKING:
    from rna.models.chat import Model

LONGEST_ANSWER = 100_000


def check(
    answer: str,
    evidence: object,
    *,
    question: str = "",
    evaluator: Model | Evaluator | None = None,
) -> Verdict:
    """Say whether the evidence supports an answer that was written anywhere. Nothing is recorded.

    Args:
        answer: The text to check.
        evidence: A text, a `Passage`, a LangChain ``Document`` or a JSON record, or a list of them.
        question: What was asked. It lets a short answer such as "16 weeks" be checked.
        evaluator: The model or `Evaluator` that checks. By default, the local verifier.

    Returns:
        The verdict. Its ``supported`` says whether the answer passes, and its ``claims`` and
        ``findings`` say why. If the verifier fails, ``error`` says how, and it does not pass.

    Raises:
        InputError: If the answer is empty or too long, or the evidence cannot be read.

    Example:
        >>> check("Leave lasts 20 weeks.", ["Parental leave lasts 16 weeks."]).supported
        False
    """
    return wait_for(acheck(answer, evidence, question=question, evaluator=evaluator))


async def acheck(
    answer: str,
    evidence: object,
    *,
    question: str = "",
    evaluator: Model | Evaluator | None = None,
) -> Verdict:
    """The async form of `check`."""
    if not isinstance(answer, str) or not answer.strip():
        raise InputError("The answer must be some text. For a message, pass its .text.")
    if len(answer) > LONGEST_ANSWER:
        raise InputError(f"The answer is over {LONGEST_ANSWER:,} characters. Split it.")
    if not isinstance(question, str):
        raise InputError(f"A question is text, not a {type(question).__name__}.")
    pieces = evidence if isinstance(evidence, list | tuple) else [evidence]
    read = tuple(_evidence(piece, number) for number, piece in enumerate(pieces, 1))
    request = Request(question=clean_text(question), evidence=read)
    if evaluator is None:
        evaluator = _local_evaluator()
    checker: Any = evaluator if hasattr(evaluator, "evaluate") else ClaimEvaluator(evaluator)
    answer = clean_text(answer)
    if hasattr(checker, "check"):
        return Verdict.model_validate(await checker.check(answer, request, Unrecorded()))
    draft = Draft(answer=answer, claims=(Claim(text=answer),))
    asked = EvaluationRequest(**dict(request), draft=draft)
    return Verdict.model_validate(await checker.evaluate(asked, Unrecorded()))


@functools.cache
def _local_evaluator() -> ClaimEvaluator:
    require_local_models()
    return ClaimEvaluator()


def _evidence(piece: Any, number: int) -> Evidence:
    if hasattr(piece, "page_content"):
        piece = {**piece.metadata, "text": piece.page_content}
    elif hasattr(piece, "source") and hasattr(piece, "text"):
        piece = {name: getattr(piece, name, None) for name in ("source", "title", "text")}
    passage = piece if isinstance(piece, Mapping) and isinstance(piece.get("text"), str) else {}
    try:
        if piece is None:
            raise Unrecordable("None")
        text = as_text(to_json(passage.get("text", piece)))
    except Unrecordable as error:
        raise InputError(
            f"Evidence {number} holds {error}. Pass a text, a Document or a JSON record."
        ) from error
    return Evidence(
        id=f"e{number}",
        source=clean_text(str(passage.get("source") or f"evidence {number}")),
        title=clean_text(str(passage.get("title") or "")) or None,
        text=text,
    )
