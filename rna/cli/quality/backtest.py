"""``rna backtest``, and ``rna episodes questions``."""

from __future__ import annotations

import importlib
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rna.cli import agent_setup, options
from rna.cli.output import JsonFlag, emit, one_line, plural, progress, say, write
from rna.cli.review.filters import Selection, selecting
from rna.errors import InputError

if TYPE_CHECKING:
    from rna.evals import Backtest

_SHOWN = 20
_PROGRESS_SECONDS = 5
_Limit = Annotated[int, typer.Option(min=1, help="The newest so many episodes.")]


@selecting
def backtest(
    selection: Selection,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    instructions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Replaces the agent's instructions.")
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="MODULE:POLICY", help="Replaces the agent's policy.")
    ] = None,
    limit: _Limit = 1000,
    budget: Annotated[
        str, typer.Option(metavar="USD", help="For the whole backtest, or none.")
    ] = "5",
    run: Annotated[str | None, typer.Option(help="The backtest's name. Default: the time.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with --run.")] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Exit 1 on this kind of change, or any."),
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report.")] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the changed episodes for rna eval.")
    ] = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Try a change on recorded episodes. No tool is called, and the worst changes come first."""
    from rna import evals

    if unknown := sorted(set(fail_on or ()) - {"any", *evals.KINDS}):
        raise InputError(f"--fail-on {unknown[0]} is unknown. Use any, {', '.join(evals.KINDS)}.")
    if resume and run is None:
        raise InputError("--resume needs the backtest's name. Add --run NAME.")
    if (named := options.app_named(app)) is None:
        raise InputError("A backtest runs your agent's code. Name it with --app module:agent.")
    usd, agent = _dollars(budget), options.load_agent(named, store)
    changes: dict[str, Any] = {
        "model": model,
        "evaluator": evaluator,
        "instructions": instructions and _text_of(instructions),
        "policy": policy and _policy(policy),
    }
    engine = evals.changed_engine(agent, {k: v for k, v in changes.items() if v is not None})
    filters = {"agent": agent.name, **selection.filters}
    chosen = None if resume else evals.choose(agent.store, filters, limit)
    name = run or evals.new_name()
    report = evals.Backtester(engine, name, usd, _progress(name)).run(chosen)
    if html is not None:
        html.write_text(evals.backtest_page(report), encoding="utf-8")
    if questions is not None:
        ids = (each.before.episode_id for each in report.changed)
        questions.write_text("".join(evals.question_lines(agent.store, ids)), encoding="utf-8")
    emit(report) if as_json else _show(report)
    if report.stopped:
        progress(f"rna: the backtest is unfinished. Go on with: --run {name} --resume --budget USD")
    gates = set(evals.KINDS if "any" in (fail_on or ()) else fail_on or ())
    raise typer.Exit(int(bool(report.stopped or gates.intersection(report.counts))))


@selecting
def questions(
    selection: Selection,
    limit: _Limit = 1000,
    app: options.AppOption = None,
    store: options.StoreOption = None,
) -> None:
    """Print episodes as a question file for rna eval."""
    from rna import evals

    opened = options.existing_store(store, app)
    if not (chosen := evals.choose(opened, selection.filters, limit)):
        raise InputError("No finished episode matches. See them with: rna episodes list")
    for line in evals.question_lines(opened, chosen):
        write(line)


def _dollars(text: str) -> Decimal | None:
    from rna.contracts.base import checked
    from rna.contracts.budget import Budget

    try:
        return None if text == "none" else checked(Budget, usd=text.lstrip("$")).usd
    except InputError:
        raise InputError(f"--budget {text} is no amount. Give dollars, or none.") from None


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"--instructions {path} cannot be read. Name a UTF-8 file.") from error


def _policy(named: str) -> object:
    from rna.episodes.journal import explain

    module, _, name = named.rpartition(":")
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:
        raise InputError(
            f"--policy {named} cannot be loaded: {explain(error)}. Write it as module:policy."
        ) from error


def _progress(name: str) -> Callable[[int, int], None]:
    told = time.monotonic()

    def tell(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _PROGRESS_SECONDS:
            told = time.monotonic()
            progress(f"Backtest {name}: {done} of {total}")

    return tell


def _show(report: Backtest) -> None:
    from rna.evals import details, heading, overview

    for line in overview(report):
        say(one_line(line, 400))
    for each in report.changed[:_SHOWN]:
        say(f"\n{heading(each)}\n  {one_line(each.question)}")
        for sign, side in (("-", each.before), ("+", each.after)):
            for line in details(each, side):
                say(f"  {sign} {one_line(line, 200)}")
        if each.partial:
            say(f"  Note: {each.partial}.")
        say(f"  rna episodes diff {each.before.episode_id} {each.after.episode_id}")
    if (more := len(report.changed) - _SHOWN) > 0:
        say(f"\n--json and --html also list the other {plural(more, 'episode')}.")
