"""``rna eval``."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup, options
from rna.cli.output import JsonFlag, emit, home, one_line, progress, say, table
from rna.errors import InputError

if TYPE_CHECKING:
    from rna.evals import Comparison, Run

_PROGRESS_SECONDS = 5
_MOST_LISTED = 20
Gates = list[str] | None


def evaluate(
    file: Annotated[str | None, typer.Argument(help="Questions, as JSON Lines or CSV.")] = None,
    name: Annotated[
        str | None, typer.Option("--run", help="The run's name. With no file, show that run.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with --run.")] = False,
    stage: Annotated[
        list[str] | None, typer.Option(help="retrieval, plan, reasoning or answer.")
    ] = None,
    k: Annotated[int, typer.Option("-k", help="How many sources retrieval is scored on.")] = 5,
    repeat: Annotated[int, typer.Option(help="Ask so often, and with passages reordered.")] = 1,
    against: Annotated[str | None, typer.Option(metavar="RUN", help="Compare with it.")] = None,
    fail_under: Annotated[
        Gates, typer.Option(metavar="METRIC=N", help="Exit 1 below it. A bare N is correctness.")
    ] = None,
    fail_over: Annotated[Gates, typer.Option(metavar="METRIC=N", help="Exit 1 above it.")] = None,
    html: Annotated[str | None, typer.Option(metavar="FILE", help="Write a report.")] = None,
    console: Annotated[
        str | None, typer.Option(metavar="URL", help="Link its episodes to this console.")
    ] = None,
    judge: Annotated[
        str | None, typer.Option(help="provider:model that scores faithfulness.")
    ] = None,
    concurrency: Annotated[int, typer.Option(help="Questions at a time.")] = 1,
    docs: agent_setup.DocsOption = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    planner: agent_setup.PlannerOption = None,
    mode: agent_setup.ModeOption = None,
    profile: agent_setup.ProfileOption = None,
    calibration: agent_setup.CalibrationOption = None,
    budget: agent_setup.BudgetOption = None,
    principal: options.PrincipalOption = None,
    scope: options.ScopeOption = None,
    tenant: options.TenantOption = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score retrieval, plans, reasoning and answers, each alone. With no arguments, list runs."""
    from rna import evals
    from rna.evals import new_name, page
    from rna.evaluator import ClaimEvaluator

    under, over = _gates(fail_under, "correctness"), _gates(fail_over, "confident_wrong")
    baseline = evals.Run.load(against) if against else None
    if html and not Path(html).parent.is_dir():
        raise InputError(f"--html {html} is in no folder. Make the folder first.")
    if html and Path(html).is_dir():
        raise InputError(f"--html {html} is a folder. Name a file, as in --html report.html.")
    if console and not console.startswith(("http://", "https://")):
        raise InputError("--console takes a URL that starts with http:// or https://.")
    if not name and (resume or (not file and (under or over or against or html))):
        raise InputError("Name the run with --run. List them with: rna eval")
    if file:
        evals.read_cases(file)  # before any document is indexed or model loaded
        setup = agent_setup.Setup(
            tuple(docs or ()), model, evaluator, mode, profile, calibration, budget, planner
        )
        name = name or new_name()
        with _resumable(name), _bar() as tell:
            run = evals.evaluate(
                agent_setup.agent_for(app, store, setup),
                file,
                name=name,
                resume=resume,
                stages=stage,
                k=k,
                repeat=repeat,
                principal=options.principal_of(principal, scope, tenant),
                judge=judge and ClaimEvaluator(judge),
                concurrency=concurrency,
                progress=tell,
                tags=setup.tags(),
            )
    elif name and not resume:
        run = evals.Run.load(name)
    elif resume:
        raise InputError("--resume needs the question file, and the options that the run had.")
    else:
        return _list(as_json)
    comparison = run.against(baseline) if baseline else None
    breaches = run.breaches(under, over)
    if html:
        text = page(run, options.open_store(store, app), comparison, console)
        Path(html).write_text(text, encoding="utf-8")
    if as_json:
        found = {"summary": run.summary(), "comparison": comparison, "breaches": breaches}
        emit({**dict(run.header), **found, "rows": run.rows})
    else:
        _show(run, name or "", comparison)
    if failed := sum(row.failed for row in run.rows):
        breaches.append(f"{failed} of {len(run.rows)} questions failed; --resume asks them again")
    if breaches:
        progress(f"rna: {'; '.join(breaches)}.")
        raise typer.Exit(1)
    return None


def _gates(given: Gates, default: str) -> dict[str, float]:
    from rna.evals import NAMES

    gates = {}
    for text in given or ():
        metric, _, number = text.rpartition("=")
        metric = metric.replace("-", "_") or default
        if metric not in NAMES:
            raise InputError(f"There is no metric {metric!r}. Use: {', '.join(NAMES)}.")
        try:
            gates[metric] = float(number)
        except ValueError:
            gates[metric] = math.nan
        if not 0 <= gates[metric] <= (math.inf if metric in ("usd", "p95_seconds") else 1):
            raise InputError(f"{text} is no limit. Write it as {metric}=0.8.")
    return gates


@contextlib.contextmanager
def _resumable(name: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        progress(f"rna: Stopped. Go on with the same command and: --run {name} --resume")
        raise


@contextlib.contextmanager
def _bar() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, told = bar.add_task("Questions"), time.monotonic()

    def tell(done: int, total: int) -> None:
        nonlocal told
        if sys.stderr.isatty():
            bar.update(task, completed=done, total=total)
            bar.start()
        elif time.monotonic() - told > _PROGRESS_SECONDS:
            told = time.monotonic()
            progress(f"Scored {done} of {total}")

    try:
        yield tell
    finally:
        bar.live.stop()


def _list(as_json: bool) -> None:
    from rna.evals import Run

    runs = []
    for path in home().glob("evals/*.jsonl"):
        try:
            runs.append(Run.load(path))
        except InputError:
            progress(f"Left out {path}, which this rna cannot read as a run.")
    runs.sort(key=lambda run: run.header.started)
    if as_json:
        emit([{**dict(run.header), "summary": run.summary()} for run in runs])
    elif not runs:
        say("There are no runs. Start one with: rna eval QUESTIONS.jsonl")
    else:
        table(
            ["Run", "Started (UTC)", "Done", "Questions"],
            [
                [
                    r.header.name,
                    f"{r.header.started:%Y-%m-%d %H:%M}",
                    f"{len(r.rows)} of {r.header.total}",
                    r.header.questions,
                ]
                for r in runs
            ],
        )


def _show(run: Run, given: str, comparison: Comparison | None) -> None:
    from rna.evals import STAGES, form

    summary = run.summary()
    say(f"Run {run.header.name}: {len(run.rows)} questions, retrieval at k = {run.header.k}\n")
    table(
        ["Stage", "Metric", "Value (95% interval)", "Questions"],
        [
            [stage, name, summary[name].text(form(name)), summary[name].n]
            for stage, names in STAGES.items()
            for name in names
            if name in summary
        ],
    )
    if "answered" in summary and "correctness" not in summary:
        say("\nNo question has 'answers', so correctness was not scored.")
    flags = {"correctness": "wrong", "consistency": "varies", "consistency_reordered": "order"}
    flags["calls"] = "other calls"
    poor = [
        [one_line(row.id, 40), ", ".join(said), row.status, row.episode_id]
        for row in run.rows
        if (said := [word for name, word in flags.items() if row.scores.get(name, 1) < 1])
    ]
    if poor:
        say()
        table(["Question", "Problem", "Status", "Episode"], poor[:_MOST_LISTED])
    if wrong := sum(row.scores.get("correctness") == 0 for row in run.rows):
        say(f"\nCount the {wrong} wrong by stage with: rna diagnose --run {given}")
    if comparison is not None:
        say(f"\nAgainst {comparison.baseline}, on {comparison.questions} questions\n")
        table(
            ["Metric", "Difference (95% interval)", "Questions"],
            [[m, d.text(form(m, "+")), d.n] for m, d in comparison.differences.items()],
        )
        for change in comparison.changes[:_MOST_LISTED]:
            say(
                f"{'Better' if change.better else 'Worse'}: {one_line(change.id, 40)}, "
                f"{change.metric} {change.before:.2g} to {change.after:.2g}  "
                + " ".join(filter(None, change.episodes))
            )
