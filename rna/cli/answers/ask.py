"""``rna ask``."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup, options, results
from rna.cli.output import JsonFlag, emit, one_line, progress, say
from rna.errors import InputError

if TYPE_CHECKING:
    from rna.evals import History

_PROGRESS_SECONDS = 5


def ask(
    question: Annotated[str | None, typer.Argument(help="What to ask, or to have done.")] = None,
    docs: agent_setup.DocsOption = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    planner: agent_setup.PlannerOption = None,
    mode: agent_setup.ModeOption = None,
    profile: agent_setup.ProfileOption = None,
    calibration: agent_setup.CalibrationOption = None,
    budget: agent_setup.BudgetOption = None,
    batch: Annotated[
        str | None, typer.Option(metavar="FILE", help="JSON Lines or CSV: id, question, history.")
    ] = None,
    thread: Annotated[str | None, typer.Option(help="Continue this conversation.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="A label to find it by.")] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Show the logic trace.")] = False,
    principal: options.PrincipalOption = None,
    scope: options.ScopeOption = None,
    tenant: options.TenantOption = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Ask a question, and get a checked answer or the reason why there is none."""
    from rna.evals import with_question
    from rna.runtime import require_question

    if (question is None) == (batch is None):
        raise InputError('Give one question, as in: rna ask "How do I …?", or --batch FILE.')
    questions = _questions(batch) if batch else [(None, require_question(question or ""), None)]
    caller = options.principal_of(principal, scope, tenant)
    setup = agent_setup.Setup(
        tuple(docs or ()), model, evaluator, mode, profile, calibration, budget, planner
    )
    agent = agent_setup.agent_for(app, store, setup)
    tags = [*(tag or ()), *setup.tags()]
    failed, told = 0, time.monotonic()
    for number, (id, asked, history) in enumerate(questions, 1):
        if history is None:
            result = agent.run(asked, principal=caller, thread=thread, tags=tags)
        else:
            messages = with_question(history, asked)
            result = agent.chat(messages, principal=caller, thread=thread, tags=tags)
        traced = {"trace": result.trace} if trace else {}
        if as_json:
            emit({**({"id": id} if batch else {}), **result.model_dump(mode="json"), **traced})
        elif batch or result.status != "failed":
            if batch:
                say(f"\n{id}: {one_line(asked, 300)}")
            results.show(result)
            if trace:
                say(f"\n{result.trace}")
        if result.status == "failed":
            failed += 1
            progress(f"rna: episode {result.episode_id} failed: {result.reason}")
        if batch and time.monotonic() - told > _PROGRESS_SECONDS:
            told = time.monotonic()
            progress(f"Asked {number} of {len(questions)}")
    if failed:
        raise typer.Exit(1)


def _questions(path: str) -> list[tuple[object, str, History | None]]:
    """All of them are checked before the first is asked."""
    from rna.evals import history_in
    from rna.knowledge.readers import read_rows
    from rna.runtime import require_question

    questions = []
    for row in read_rows(path, ["question"]):
        text = row.text("question")
        try:
            questions.append((row.id, require_question(text), history_in(row.fields)))
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from error
    return questions
