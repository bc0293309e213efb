"""``rna check``."""

from __future__ import annotations

import asyncio
import json
import time
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup
from rna.cli.output import JsonFlag, emit, one_line, progress, say
from rna.errors import InputError, RnaError

if TYPE_CHECKING:
    from rna.contracts.base import Json
    from rna.contracts.claims import Verdict
    from rna.contracts.seams import Request
    from rna.knowledge.readers import Row

_PROGRESS_SECONDS = 5
_LONGEST_ANSWER = 100_000
_FAILURES_IN_A_ROW = 3


def check(
    file: Annotated[
        str, typer.Argument(help="JSON Lines or CSV: id, evidence, answer, and maybe question.")
    ],
    evaluator: agent_setup.EvaluatorOption = None,
    accept: Annotated[
        float | None, typer.Option(help="The score from which an answer is supported.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say whether each answer is supported by its evidence."""
    from rna.episodes.journal import Unrecorded
    from rna.evaluator import ClaimEvaluator
    from rna.knowledge.readers import read_rows

    cases = [(row.id, *_case(row)) for row in read_rows(file, ["evidence", "answer"])]
    checker = ClaimEvaluator(evaluator, accept=accept)
    errors: list[str] = []
    streak, told = 0, time.monotonic()
    with asyncio.Runner() as loop:
        for number, (id, answer, request) in enumerate(cases, 1):
            verdict = loop.run(checker.check(answer, request, Unrecorded()))
            _show(id, verdict, as_json)
            errors += [verdict.error] if verdict.error else []
            streak = streak + 1 if verdict.error else 0
            if streak == _FAILURES_IN_A_ROW:
                raise RnaError(f"Stopped at row {number}; the verifier keeps failing: {errors[-1]}")
            if time.monotonic() - told > _PROGRESS_SECONDS:
                told = time.monotonic()
                progress(f"Checked {number} of {len(cases)}")
    if errors:
        raise RnaError(f"The verifier failed on {len(errors)} of {len(cases)} rows: {errors[-1]}")


def _case(row: Row) -> tuple[str, Request]:
    from rna.contracts.evidence import Evidence
    from rna.contracts.seams import Request

    answer = row.text("answer")
    if len(answer) > _LONGEST_ANSWER:
        raise InputError(
            f"{row.where}: the answer is over {_LONGEST_ANSWER:,} characters. Split it."
        )
    evidence = []
    for number, piece in enumerate(_pieces(row.fields["evidence"]), 1):
        passage = piece if isinstance(piece, dict) and isinstance(piece.get("text"), str) else {}
        text = passage.get("text", piece)
        evidence.append(
            Evidence(
                id=f"e{number}",
                source=str(passage.get("source") or f"evidence {number}"),
                title=str(passage.get("title") or "") or None,
                text=text if isinstance(text, str) else json.dumps(text, ensure_ascii=False),
            )
        )
    question = "" if row.fields.get("question") is None else row.text("question")
    return answer, Request(question=question, evidence=tuple(evidence))


def _pieces(evidence: Json) -> list[Json]:
    """A text, a record, or a list of either. A spreadsheet's cell holds a list as JSON."""
    from rna.text.statements import is_json

    if isinstance(evidence, str) and evidence.startswith("[") and is_json(evidence):
        evidence = json.loads(evidence)
    return evidence if isinstance(evidence, list) else [evidence]


def _show(id: Json, verdict: Verdict, as_json: bool) -> None:
    supported = verdict.error is None and verdict.score >= verdict.thresholds.accept
    if as_json:
        rest = verdict.model_dump(mode="json", include={"score", "claims", "findings", "error"})
        emit({"id": id, "supported": supported, **rest})
        return
    word = "supported" if supported else "not supported"
    say(f"{one_line(str(id))}: {word} ({verdict.score:.2f})")
    for claim in verdict.claims:
        if claim.verdict != "supported":
            say(f"  {claim.verdict} {claim.score or 0:.2f}: {one_line(claim.text, 200)}")
            for finding in verdict.findings:
                if finding.claim == claim.id:
                    say(f"    {finding.kind.replace('_', ' ')}: {one_line(finding.message, 200)}")
