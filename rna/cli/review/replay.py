"""``rna replay`` and ``rna fork``."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rna.cli import agent_setup, results
from rna.cli.options import AppOption, StoreOption, app_named, load_agent, open_store
from rna.cli.output import JsonFlag, emit, progress, say
from rna.cli.review.filters import Selection, selecting
from rna.errors import InputError, RnaError

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.episodes.journal import Replay
    from rna.episodes.storage import Summary


@selecting
def replay(
    selection: Selection,
    sources: Annotated[list[str] | None, typer.Argument(metavar="[ID|FILE]...")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every episode in the store.")] = False,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run episodes again from their records, offline. With --app, against today's code."""
    from rna.runtime import replay_episode, wait_for

    if bool(sources) == bool(selection.filters or everything):
        raise InputError("Name episodes or export files; or choose them with filters or --all.")
    agent = load_agent(named, store) if (named := app_named(app)) else None
    opened = agent.store if agent else open_store(store)
    filters = {"agent": agent.name, **selection.filters} if agent else selection.filters
    chosen = sources or [
        each.episode_id for each in opened.scan(**filters) if _replayable(each, filters, agent)
    ]
    if not chosen:
        raise InputError("No episode matches, so nothing was replayed. See: rna episodes list")
    bad = 0
    for source in chosen:
        try:
            report = (
                agent.replay(source) if agent else wait_for(replay_episode(opened.load(source)))
            )
        except RnaError as error:
            if len(chosen) == 1:
                raise
            progress(f"rna: {error}")
            bad += 1
            continue
        bad += not report.identical
        if agent and report.divergence:
            _note_another_agent(agent, source)
        emit(report) if as_json else _show(report, alone=len(chosen) == 1)
    if len(chosen) > 1:
        progress(f"{len(chosen) - bad} of {len(chosen)} episodes replayed identically.")
    if bad:
        raise typer.Exit(1)


def _note_another_agent(agent: Agent, source: str) -> None:
    if (name := agent.store.load(source).root.agent.name) != agent.name:
        progress(f"{source} was run by the agent {name!r}, and --app names {agent.name!r}.")


def _replayable(found: Summary, filters: dict[str, Any], agent: object) -> bool:
    """A fork differs from the application on purpose, so today's code is not held to it."""
    return not found.erased and (found.parent is None or agent is None or "parent" in filters)


def _show(report: Replay, *, alone: bool) -> None:
    if (found := report.divergence) is not None:
        say(f"{report.episode_id}: diverged at {found.address} ({found.seam}): {found.message}")
        for difference in found.differences:
            say(f"  {difference}")
        return
    if report.playback:
        say(f"{report.episode_id}: verified playback of another machine version; nothing was run")
    else:
        unfinished = "" if report.finished else ", as far as its unfinished record goes"
        say(f"{report.episode_id}: identical{unfinished}")
    if report.served_whole:
        say(f"  Served from the record, not run: {', '.join(report.served_whole)}")
    if alone and report.result is not None:
        results.show(report.result)


def fork(
    episode_id: Annotated[str, typer.Argument(metavar="ID")],
    at: Annotated[str | None, typer.Option(help="The step or address to go again from.")] = None,
    question: Annotated[str | None, typer.Option(help="Another question.")] = None,
    result: Annotated[
        list[str] | None, typer.Option(metavar="STEP=JSON", help="Another result for a step.")
    ] = None,
    instructions: Annotated[str | None, typer.Option(help="Other instructions.")] = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    docs: agent_setup.DocsOption = None,
    allow_writes: Annotated[bool, typer.Option("--allow-writes", help="Let writes run.")] = False,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Try a change against an episode. What it leaves unchanged is served, and costs nothing."""
    from rna.episodes.journal import unused_results

    if episode_id.lower().endswith(".json"):
        raise InputError(f"A fork needs a stored episode. Run: rna episodes import {episode_id}")
    changes: dict[str, Any] = {"at": at, "question": question, "instructions": instructions}
    if app_named(app):
        agent = agent_setup.agent_for(app, store, agent_setup.Setup(tuple(docs or ())))
        changes |= {"model": model, "evaluator": evaluator}
    else:
        opened = open_store(store)
        setup = agent_setup.Setup(tuple(docs or ()), model, evaluator)
        agent = setup.over(opened, episode_id).agent(opened)
    given = {key: value for key, value in changes.items() if value is not None}
    forked = agent.fork(
        episode_id, results=dict(map(_supplied, result or ())), allow_writes=allow_writes, **given
    )
    _note_another_agent(agent, episode_id)
    for address in unused_results(agent.store.get(forked.episode_id).record):
        progress(f"The result for {address} was not used, because the fork never made that call.")
    progress(f"Compare with: rna episodes diff {episode_id} {forked.episode_id}")
    results.finish(forked, as_json)


def _supplied(text: str) -> tuple[str, object]:
    step, equals, value = text.partition("=")
    if not step or not equals:
        raise InputError(f"--result {text} has no value. Write it as STEP=JSON.")
    return step, json_or_text(value, "--result")


def _exact(number: str) -> float | str:
    """As text where a float would change it, which a typed argument takes just as well."""
    return float(number) if Decimal(repr(float(number))) == Decimal(number) else number


def json_or_text(value: str, option: str) -> Any:
    try:
        return json.loads(value, parse_float=_exact)
    except (ValueError, RecursionError) as error:
        if value.lstrip()[:1] in ("{", "["):
            raise InputError(f"{option} is not valid JSON ({error}). Mend it.") from error
        return value
