"""``rna resume``, ``rna cancel`` and ``rna escalations``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import asking, results
from rna.cli.options import AppOption, StoreOption, app_named, load_agent, open_store, operator
from rna.cli.output import JsonFlag, emit, one_line, progress, say
from rna.cli.replay import json_or_text
from rna.errors import InputError, RnaError

if TYPE_CHECKING:
    from rna.contracts.result import Result
    from rna.runtime.engine import Engine

escalations = typer.Typer(help="List and decide what waits for a person.")


def _engine(episode_id: str, app: str | None, store: str | None) -> Engine:
    """The application's, or one rebuilt from the episode, which can call nothing."""
    from rna.runtime.engine import Engine

    if named := app_named(app):
        return load_agent(named, store)._engine
    opened = open_store(store)
    return Engine(opened, opened.get(opened.summary(episode_id).episode_id).agent)


def _carry_on(engine: Engine, episode_id: str, setup: asking.Setup) -> Result:
    from rna.episodes.journal import CodeAbsent
    from rna.runtime.loop import wait_for

    try:
        return wait_for(engine.resume(episode_id))
    except CodeAbsent:
        if engine.description.name != asking.NAME:
            raise
    return setup.over(engine.store, episode_id).agent(engine.store).resume(episode_id)


def resume(
    episode_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    stalled: Annotated[
        bool, typer.Option("--stalled", help="Every episode whose driver died or wait expired.")
    ] = False,
    docs: asking.DocsOption = None,
    model: asking.ModelOption = None,
    evaluator: asking.EvaluatorOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Carry an episode on from its record, after a crash or a decision."""
    from rna.runtime.loop import wait_for

    if stalled == (episode_id is not None):
        raise InputError("Name one episode, or give --stalled.")
    setup = asking.Setup(tuple(docs or ()), model, evaluator)
    if episode_id is not None:
        results.finish(_carry_on(_engine(episode_id, app, store), episode_id, setup), as_json)
        return
    own = load_agent(named, store)._engine if (named := app_named(app)) else None
    waiting = own.store.stalled(own.description.name) if own else open_store(store).stalled()
    stuck = 0
    for each in waiting:
        try:
            result = _carry_on(own or _engine(each, None, store), each, setup)
            emit(result) if as_json else say(f"{each}: {result.status}")
        except RnaError as error:
            stuck += 1
            progress(f"rna: {each}: {error}")
    if own is not None:
        wait_for(own.announce())
    progress(f"Resumed {len(waiting) - stuck} of {len(waiting)} stalled episodes.")
    if stuck:
        raise typer.Exit(1)


def cancel(
    episode_id: Annotated[str, typer.Argument(metavar="ID")],
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """End an episode that runs or waits."""
    from rna.runtime.loop import wait_for

    engine = _engine(episode_id, app, store)
    results.finish(wait_for(engine.cancel(episode_id, operator().id, reason)), as_json)


@escalations.command("list")
def list_(
    everything: Annotated[bool, typer.Option("--all", help="Decided and expired too.")] = False,
    episode: Annotated[str | None, typer.Option(help="Of this episode.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Of this tenant.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 200,
    offset: Annotated[int, typer.Option(min=0)] = 0,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List escalations, oldest first, each with the exact arguments or the proposed answer."""
    from rna.episodes.values import as_text

    found = open_store(store, app).escalations(
        pending=not everything, episode_id=episode, tenant=tenant, limit=limit, offset=offset
    )
    if as_json:
        emit(found)
        return
    for each in found:
        owner = f", for {each.owner}" if each.owner else ""
        say(f"{each.id}  {each.kind}, {each.state}{owner}, episode {each.episode_id}")
        say(f"  Why: {one_line(each.reason, 500)}")
        if each.tool is not None:
            say(f"  Call: {each.tool} {as_text(each.args)}")
        for claim in each.draft.claims if each.draft else ():
            say(f"  Claim {claim.id}: {one_line(claim.text, 500)}")
        if each.draft is not None:
            say(f"  Proposed: {' '.join((each.draft.answer or '').split())}")
        if each.decision is not None:
            made = each.decision
            say(f"  Decision: {made.choice} by {made.by} at {made.at:%F %T} UTC")
        else:
            say(f"  Expires: {each.expires:%F %T} UTC")
    if not found:
        say("Nothing waits for a decision.")
    if len(found) == limit:
        progress(f"There may be more. For the next page, add: --offset {offset + limit}")


@escalations.command()
def decide(
    escalation_id: Annotated[str, typer.Argument(metavar="ID")],
    choice: Annotated[str, typer.Argument(metavar="approve|edit|reject")],
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="Arguments to change.")] = None,
    result: Annotated[
        str | None, typer.Option(metavar="JSON", help="What a call of unknown outcome gave.")
    ] = None,
    answer: Annotated[str | None, typer.Option(help="The answer to give instead.")] = None,
    claim: Annotated[str | None, typer.Option(help="The id of a wrong claim, to repair.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Approve, edit or reject, and carry the episode on."""
    from rna.episodes.journal import CodeAbsent
    from rna.runtime.loop import wait_for

    edit = {
        key: value for key, value in (("answer", answer), ("claim", claim)) if value is not None
    }
    for key, value in (("args", args), ("result", result)):
        if value is not None:
            edit[key] = json_or_text(value, f"--{key}")
    episode_id = open_store(store, app).escalation(escalation_id).episode_id
    engine = _engine(episode_id, app, store)
    wait_for(engine.decide(escalation_id, choice, operator(), reason, edit))
    try:
        results.finish(_carry_on(engine, episode_id, asking.Setup()), as_json)
    except CodeAbsent:
        if as_json:
            emit({"episode_id": episode_id, "status": "running"})
        progress(
            f"The decision is stored. To act on it: rna resume {episode_id} --app module:agent"
        )
