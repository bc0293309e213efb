"""``rna serve`` and ``rna keys``."""

from __future__ import annotations

import ipaddress
import os
import secrets
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup, options
from rna.cli.output import JsonFlag, emit, home, progress, say, table
from rna.errors import InputError, import_extra

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.episodes import Store

keys = typer.Typer(help="Make, list and revoke keys for the HTTP API.")


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    docs: agent_setup.DocsOption = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    planner: agent_setup.PlannerOption = None,
    mode: agent_setup.ModeOption = None,
    profile: agent_setup.ProfileOption = None,
    calibration: agent_setup.CalibrationOption = None,
    budget: agent_setup.BudgetOption = None,
    review_only: Annotated[
        bool, typer.Option("--review-only", help="Load no agent, even where there is an index.")
    ] = False,
    keys_only: Annotated[
        bool, typer.Option("--keys-only", help="Make no token for the local operator.")
    ] = False,
    scope: Annotated[
        list[str] | None, typer.Option(help="A tool's scope to give the local operator.")
    ] = None,
    temporal: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Leave episodes to rna worker.")
    ] = None,
    task_queue: Annotated[str, typer.Option(help="The workers' task queue.")] = "rna",
    max_running: Annotated[int, typer.Option(min=1, help="Episodes at once.")] = 32,
    max_running_each: Annotated[int, typer.Option(min=1, help="Of those, per principal.")] = 8,
    grace: Annotated[
        float, typer.Option(min=0, max=86400, help="Seconds to let episodes finish at shutdown.")
    ] = 20,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve the HTTP API and the review console."""
    from rna.episodes import database_of

    for module in ("fastapi", "uvicorn"):
        import_extra(module, "server", "rna serve")
    from rna.foundation.secrets import mark_secret
    from rna.server import SCOPES, Keys, Server, app_of, by_key, listen, service_of

    setup = agent_setup.Setup(
        tuple(docs or ()), model, evaluator, mode, profile, calibration, budget, planner
    )
    if temporal and (review_only or not options.app_named(app)):
        raise InputError("--temporal needs the agent that the workers run. Add --app module:agent.")
    with listen(host, port) as listener:  # first, so that a taken port is told before models load
        served = _served(setup, app, store, review_only)
        service = service_of(
            served,
            {"max_running": max_running, "max_running_each": max_running_each, "grace": grace},
        )
        if temporal:
            from rna.temporal import Queue

            service.queue = Queue(temporal, task_queue=task_queue)
        if not options.app_named(app):
            service.setup = tuple(setup.tags())
        known = Keys(service.store).list()
        address, port = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        local = ipaddress.ip_address(address).is_loopback
        token = secrets.token_urlsafe(32) if local and not keys_only else None
        tokens = {}
        if token is not None:
            mark_secret(token)
            tokens[token] = options.operator().model_copy(
                update={"scopes": SCOPES.union(scope or ())}
            )
        application = app_of(service, by_key(service.store, tokens), console=True)
        console = f"{url}/console/" + (f"#token={token}" if token else "")
        if as_json:
            emit({"url": url, "console": console, "token": token})
        else:
            doing = f"the agent {service.agent.name!r}" if service.agent else "for review only"
            say(f"Serving {doing}, on {database_of(service.store).name}")
            say(f"  Console  {console}\n  Schema   {url}/openapi.json")
        if not local:
            progress(
                "This address is not loopback, and the traffic is plain HTTP. Put TLS in front."
            )
        if not (token or known):
            progress("Nobody can sign in yet. Make a key with: rna keys create NAME --scope …")
        Server(application, service.workload, grace).run([listener])


def _served(
    setup: agent_setup.Setup, app: str | None, store: str | None, review: bool
) -> Agent | Store:
    described = setup != agent_setup.Setup()
    if review and described:
        raise InputError("--review-only loads no agent. Leave out the options that describe one.")
    if review:
        return options.existing_store(store, app)
    if described or options.app_named(app):
        return agent_setup.agent_for(app, store, setup)
    if os.environ.get("RNA_CHROMA_URL") or (home() / "knowledge").is_dir():
        try:
            return agent_setup.agent_for(app, store, setup)
        except InputError as error:
            progress(f"Questions cannot be asked here. {error}")
    return options.open_store(store)


@keys.command()
def create(
    principal: Annotated[str, typer.Argument(metavar="PRINCIPAL", help="Whose key it is.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(help="episodes:run, episodes:read, escalations:decide, or a tool's."),
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Without one, it sees every tenant.")] = None,
    expires: Annotated[str | None, typer.Option(help="Its lifetime, such as 90d.")] = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    from rna.server import SCOPES, Keys
    from rna.text.times import duration

    if SCOPES.isdisjoint(scope or ()):
        raise InputError(f"That key could do nothing. Add --scope {' or '.join(sorted(SCOPES))}.")
    holder = options.principal_of(principal, scope, tenant)
    lifetime = None if expires is None else duration(expires)
    if expires is not None and not lifetime:
        raise InputError("That key would already have expired. Give --expires a time such as 90d.")
    key = Keys(options.open_store(store, app)).create(holder, lifetime=lifetime)
    emit({"id": key.split("_")[1], "key": key}) if as_json else say(key)
    progress("Keep it now: the store holds only its digest.")


@keys.command("list")
def list_(
    app: options.AppOption = None, store: options.StoreOption = None, as_json: JsonFlag = False
) -> None:
    """List keys, oldest first."""
    from rna.server import Keys

    found = Keys(options.existing_store(store, app)).list()
    if as_json:
        emit(found)
    elif not found:
        say("There are no keys. Make one with: rna keys create NAME --scope episodes:read")
    else:
        rows = (
            [
                key.id,
                key.principal.id,
                key.principal.tenant or "(all)",
                f"{key.expires:%F %R} UTC" if key.expires else "never",
                " ".join(sorted(key.principal.scopes)),
            ]
            for key in found
        )
        table(["KEY", "PRINCIPAL", "TENANT", "EXPIRES", "SCOPES"], rows)


@keys.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID")],
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """End a key at once, on every server."""
    from rna.server import Keys

    Keys(options.open_store(store, app)).revoke(key_id)
    emit({"revoked": True}) if as_json else say("Revoked.")
