"""``rna resume``, ``rna cancel`` and ``rna escalations``."""

from __future__ import annotations

import shlex
from datetime import UTC
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup, results
from rna.cli.options import (
    AppOption,
    StoreOption,
    app_named,
    existing_store,
    load_engine,
    open_store,
    operator,
    principal_of,
)
from rna.cli.output import JsonFlag, emit, one_line, progress, say
from rna.cli.review import timeline
from rna.cli.review.replay import json_or_text
from rna.errors import InputError, RnaError
from rna.text.visible_json import exact

if TYPE_CHECKING:
    from rna.contracts.escalation import Escalation
    from rna.contracts.principal import Principal
    from rna.contracts.result import Result
    from rna.episodes import Store
    from rna.episodes.storage import Summary
    from rna.runtime import DecisionCheck, Engine

escalations = typer.Typer(help="List and decide what waits for a person.")


def _engine(episode_id: str, app: str | None, store: str | None) -> Engine:
    """The application's, or one rebuilt from the episode, which can call nothing."""
    from rna.runtime import Engine

    if named := app_named(app):
        return load_engine(named, store)
    opened = open_store(store)
    return Engine(opened, opened.get(opened.summary(episode_id).episode_id).agent)


def _carry_on(engine: Engine, episode_id: str, setup: agent_setup.Setup) -> Result:
    from rna.episodes.journal import CodeAbsent
    from rna.runtime import wait_for

    try:
        return wait_for(engine.resume(episode_id))
    except CodeAbsent:
        if engine.description.name != agent_setup.NAME:
            raise
    return setup.over(engine.store, episode_id).agent(engine.store).resume(episode_id)


def resume(
    episode_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    stalled: Annotated[
        bool, typer.Option("--stalled", help="Every episode whose driver died or wait expired.")
    ] = False,
    docs: agent_setup.DocsOption = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Carry an episode on from its record, after a crash or a decision."""
    from rna.runtime import wait_for

    if stalled == (episode_id is not None):
        raise InputError("Name one episode, or give --stalled.")
    setup = agent_setup.Setup(tuple(docs or ()), model, evaluator)
    if app_named(app) and setup != agent_setup.Setup():
        raise InputError("--docs, --model and --evaluator cannot go with --app. Leave them out.")
    if episode_id is not None:
        results.finish(_carry_on(_engine(episode_id, app, store), episode_id, setup), as_json)
        return
    own = load_engine(named, store) if (named := app_named(app)) else None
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
    from rna.runtime import wait_for

    engine = _engine(episode_id, app, store)
    result = wait_for(engine.cancel(episode_id, operator().id, reason))
    if result.status != "cancelled":
        progress(f"Nothing was cancelled: the episode had already ended as {result.status}.")
    results.finish(result, as_json)


@escalations.command("list")
def list_(
    everything: Annotated[bool, typer.Option("--all", help="Decided and expired too.")] = False,
    episode: Annotated[str | None, typer.Option(help="Of this episode.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Of this tenant.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="Escalations a page.")] = 200,
    offset: Annotated[int, typer.Option(min=0, max=10**9, help="How many to skip.")] = 0,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List escalations, oldest first, each with the exact arguments or the proposed answer."""
    opened = existing_store(store, app)
    if episode is not None:
        episode = opened.summary(episode).episode_id
    found = opened.escalations(
        pending=not everything, episode_id=episode, tenant=tenant, limit=limit, offset=offset
    )
    if as_json:
        emit(found)
        return
    for each in found:
        _describe(each, opened)
    if not found:
        say("There are no escalations." if everything else "Nothing waits for a decision.")
    if len(found) == limit:
        progress(f"There may be more. For the next page, add: --offset {offset + limit}")


def _describe(asked: Escalation, store: Store) -> None:
    request = store.summary(asked.episode_id)
    owner = f", for {asked.owner}" if asked.owner else ""
    tenant = f" of {request.tenant}" if request.tenant else ""
    say(f"{asked.id}  {asked.kind}, {asked.state}{owner}, episode {asked.episode_id}")
    say("  " + one_line(f"Asked by {request.principal}{tenant}: {request.question}", 500))
    say(f"  Why: {one_line(asked.reason, 500)}")
    if asked.tool is not None:
        say(f"  Call: {asked.tool} {exact(asked.args)}")
    if asked.draft is not None:
        for claim in asked.draft.claims:
            say(f"  Claim {claim.id}: {one_line(claim.text, 500)}")
        say(f"  Proposed: {' '.join((asked.draft.answer or '').split())}")
    if asked.decision is not None:
        say(f"  Decision: {timeline.decided(asked.decision.model_dump(mode='json'), UTC)}")
        return
    if asked.kind == "outcome_unknown":
        say("  Find out whether it acted: approve runs it again, and edit --result records it.")
    if asked.kind == "confirmation":
        say(f"  Only its requester can approve it, in the thread or with: {_as_requester(request)}")
    say(f"  Expires: {asked.expires:%F %T} UTC")


def _as_requester(request: Summary) -> str:
    tenant = ["--tenant", request.tenant] if request.tenant else []
    return shlex.join(["--principal", request.principal or "", *tenant])


def _decider(
    store: Store, asked: Escalation, choice: str, principal: str | None, tenant: str | None
) -> Principal:
    """The operator, who answers a confirmation in its requester's name only by giving that name."""
    request, named = store.summary(asked.episode_id), (principal, tenant) != (None, None)
    if asked.kind != "confirmation":
        if named:
            raise InputError("--principal and --tenant are for a confirmation. Leave them out.")
    elif (principal, tenant) == (request.principal, request.tenant):
        return principal_of(principal, None, tenant)
    elif named or choice == "approve":
        raise InputError(
            f"Only {request.principal}, who made the request, can confirm {asked.id}. "
            f"To answer in that name, give: {_as_requester(request)}"
        )
    return operator()


def _require_accepted(check: DecisionCheck) -> None:
    why = one_line(check.reason or "", 1000).rstrip(".")
    if check.verdict == "unknown":
        progress(f"The edit is not checked first: {why}. Next time, add --app module:agent.")
    elif check.verdict != "accepted":
        raise InputError(f"The edit is {check.verdict}: {why}. The escalation still waits.")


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
    principal: Annotated[
        str | None, typer.Option(help="Answer a confirmation as this requester.")
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="That requester's tenant.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Approve, edit or reject, and carry the episode on."""
    from rna.episodes.journal import CodeAbsent
    from rna.runtime import check_decision, wait_for

    edit = {
        key: value for key, value in (("answer", answer), ("claim", claim)) if value is not None
    }
    for key, value in (("args", args), ("result", result)):
        if value is not None:
            edit[key] = json_or_text(value, f"--{key}")
    own = load_engine(named, store) if (named := app_named(app)) else None
    opened = own.store if own else existing_store(store)
    asked = opened.escalation(escalation_id)
    episode_id, by = asked.episode_id, _decider(opened, asked, choice, principal, tenant)
    engine = own or _engine(episode_id, None, store)
    if choice == "edit":
        _require_accepted(wait_for(check_decision(engine, escalation_id, choice, by, reason, edit)))
    wait_for(engine.decide(escalation_id, choice, by, reason, edit))
    try:
        results.finish(_carry_on(engine, episode_id, agent_setup.Setup()), as_json)
    except CodeAbsent:
        if as_json:
            emit({"episode_id": episode_id, "status": "running"})
        how = f"rna resume {episode_id} --app module:agent"
        if "host" in opened.get(episode_id).record.start:
            how = "graph.invoke(Command(resume=True), config)"
        progress(f"The decision is stored. To act on it: {how}")
