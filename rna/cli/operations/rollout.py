"""``rna rollout``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from rna.cli import options
from rna.cli.output import JsonFlag, emit, one_line, progress, say, table

if TYPE_CHECKING:
    from rna.rollout import Report, Setting

commands = typer.Typer(help="Move an endpoint to rna, a stage at a time.")

Endpoint = Annotated[str, typer.Argument(help="The name that migrate() was given.")]
_CHOICE = "fallback: the old code answers. respond: rna's result goes to the caller."
_OPTIONAL = ("shadow_usd", "shadow_usd_per_day", "max_p95", "max_usd")


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@commands.command("set")
def set_stage(
    endpoint: Endpoint,
    stage: Annotated[str, typer.Argument(help="off, observe, shadow, canary or live.")],
    sample: Annotated[str | None, _option("PERCENT", "Of requests, in shadow.")] = None,
    percent: Annotated[str | None, _option("PERCENT", "Of callers, in canary.")] = None,
    inconclusive: Annotated[str | None, _option("CHOICE", _CHOICE)] = None,
    escalated: Annotated[str | None, _option("CHOICE", _CHOICE)] = None,
    timeout: Annotated[str | None, _option("SECONDS", "That rna gets for a request.")] = None,
    shadow_usd: Annotated[str | None, _option("USD", "Budget of a shadow run, or none.")] = None,
    shadow_usd_per_day: Annotated[str | None, _option("USD", "Of all of them, or none.")] = None,
    max_errors: Annotated[str | None, _option("PERCENT", "Roll back above this.")] = None,
    max_p95: Annotated[str | None, _option("SECONDS", "Roll back above this, or none.")] = None,
    max_usd: Annotated[str | None, _option("USD", "The same, for a request's mean cost.")] = None,
    reason: Annotated[str | None, typer.Option(help="Kept in the history.")] = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Change an endpoint's stage. Options that are left out keep their values."""
    given = dict(locals())
    from rna.rollout import Rollouts, Setting

    changes = {
        name: None if value == "none" and name in _OPTIONAL else value.strip("$%")
        for name, value in given.items()
        if name in Setting.model_fields and name not in ("endpoint", "reason") and value is not None
    }
    rollouts = Rollouts(options.open_store(store, app))
    known = [each.endpoint for each in rollouts.endpoints()]
    setting = rollouts.set(endpoint, **changes, by=options.operator().id, reason=reason)
    if endpoint not in known:
        others = f" This store also has: {', '.join(known)}." if known else ""
        progress(f"No service has used the name {endpoint} with this store yet.{others}")
    if as_json:
        emit(setting)
    else:
        say(f"{endpoint}: {setting.stage}. {_terms(setting)}")


@commands.command()
def status(
    endpoint: Annotated[str | None, typer.Argument(help="Show this one's history.")] = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show each endpoint's stage."""
    from rna.rollout import Rollouts

    rollouts = Rollouts(options.open_store(store, app))
    settings = rollouts.history(endpoint) if endpoint else rollouts.endpoints()
    if as_json:
        emit(settings)
    elif not settings:
        say("There are no endpoints. Wrap one with rna.rollout.migrate, or check --store.")
    else:
        table(
            ["Endpoint", "Stage", "Changed (UTC)", "By", "Notes"],
            [
                [s.endpoint, s.stage, f"{s.changed:%Y-%m-%d %H:%M:%S}", s.by, _notes(s)]
                for s in settings
            ],
        )


@commands.command()
def report(
    endpoint: Endpoint,
    hours: Annotated[
        float | None, typer.Option(min=0, max=1e6, help="Only the latest so many.")
    ] = None,
    worst: Annotated[int, typer.Option(min=0, help="How many disagreements to show.")] = 5,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Set the old code and rna side by side, with 95% intervals."""
    from datetime import UTC, datetime, timedelta

    from rna.rollout import Rollouts

    since = datetime.now(UTC) - timedelta(hours=hours) if hours and hours > 0 else None
    made = Rollouts(options.open_store(store, app)).report(endpoint, since=since, worst=worst)
    if as_json:
        emit(made)
    else:
        _show(made)


def _notes(setting: Setting) -> str:
    if setting.rolled_back:
        return f"Rolled back: {setting.reason}."
    return f"{_terms(setting)} {setting.reason or ''}"


def _terms(setting: Setting) -> str:
    if setting.stage in ("off", "observe"):
        return "The old code answers" + (", and is checked." if setting.stage == "observe" else ".")
    if setting.stage == "shadow":
        return f"rna also runs on {setting.sample:g}% of requests, and cannot write."
    limits = [f"{setting.max_errors:g}% errors"]
    limits += [] if setting.max_p95 is None else [f"a p95 of {setting.max_p95:g} s"]
    limits += [] if setting.max_usd is None else [f"${setting.max_usd} a request"]
    return (
        f"rna answers {100 if setting.stage == 'live' else setting.percent:g}% of callers. "
        f"Inconclusive: {setting.inconclusive}. Escalated: {setting.escalated}. "
        f"Rolls back above {' or '.join(limits)}."
    )


def _show(made: Report) -> None:
    say(f"{made.setting.endpoint}: {made.setting.stage}. {_notes(made.setting)}".strip() + "\n")
    table(["", "Old code", "rna"], made.rows())
    say()
    if made.agreement.n:
        say(f"Agreement: {made.agreement.text('{:.1%}')} of {made.agreement.n} that both answered")
    if made.fallbacks.n:
        say(f"Fell back: {made.fallbacks.text('{:.1%}')} of {made.fallbacks.n}")
    if made.blocked:
        say(f"Shadow runs that asked for a write: {made.blocked}")
    if made.dropped:
        say(f"Answered and not recorded: {made.dropped}")
    for each in made.disagreements:
        checked = {True: "supported", False: "unsupported", None: "unchecked"}[each.old_supported]
        say(f"\n{one_line(each.question, 200)}")
        say(f"  old  {each.old_episode}  {one_line(each.old_answer, 200)} ({checked})")
        say(f"  rna  {each.new_episode}  {one_line(each.new_answer, 200)}")
    say(f"\nRecommendation: {made.recommendation.action}. {made.recommendation.reason}")
