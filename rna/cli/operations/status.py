"""``rna tools``, ``rna costs`` and ``rna db``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from rna.cli import agent_setup, options
from rna.cli.options import AppOption, StoreOption, existing_store, open_store
from rna.cli.output import JsonFlag, emit, one_line, say, table
from rna.cli.review.filters import Selection, selecting
from rna.cli.review.replay import json_or_text
from rna.errors import InputError

if TYPE_CHECKING:
    from rna.contracts.principal import Principal
    from rna.tools import Toolbox

db = typer.Typer(help="Look after the store's schema.")


def tools(
    name: Annotated[str | None, typer.Argument(help="Only this tool.")] = None,
    principal: options.PrincipalOption = None,
    scope: options.ScopeOption = None,
    tenant: options.TenantOption = None,
    args: Annotated[
        str | None, typer.Option(metavar="JSON", help="Ask the policy about these arguments.")
    ] = None,
    docs: agent_setup.DocsOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List an agent's tools, and say why a principal may or may not call each."""
    from rna.agent import engine_of
    from rna.tools import Toolbox

    engine = engine_of(agent_setup.agent_for(app, store, agent_setup.Setup(tuple(docs or ()))))
    assert engine.code is not None
    specs = {spec.name: spec for spec in engine.description.tools}
    if name is not None and name not in specs:
        raise InputError(f"There is no tool {name!r}. The tools are: {', '.join(specs) or 'none'}.")
    given = None if args is None else json_or_text(args, "--args")
    if args is not None and (name is None or not isinstance(given, dict)):
        raise InputError("--args takes a JSON object, and needs the name of one tool.")
    toolbox = Toolbox(specs, engine.code.tools, engine.code.policy)
    caller = options.principal_of(principal, scope, tenant)
    rulings = {each: _ruling(toolbox, each, caller, given) for each in ([name] if name else specs)}
    if as_json:
        emit([{**specs[each].model_dump(mode="json"), "ruling": r} for each, r in rulings.items()])
        return
    for each, ruling in rulings.items():
        spec = specs[each]
        terms = [
            spec.effect,
            f"version {spec.version}",
            f"${spec.cost} a call" if spec.cost else "free",
        ]
        terms += [f"owner {spec.owner}"] * bool(spec.owner) + ["idempotent"] * spec.idempotent
        say(f"{each} ({', '.join(terms)}): {one_line(spec.description)}")
        say(f"  Scopes: {', '.join(sorted(spec.scopes)) or 'none'}")
        why = f": {ruling['reason']}" if ruling["reason"] else ""
        say(f"  For {caller.id}: {ruling['effect']} (rule: {ruling['rule']}){why}")


def _ruling(toolbox: Toolbox, name: str, caller: Principal, args: Any) -> dict[str, Any]:
    assert toolbox.policy is not None
    if args is None:
        return toolbox.policy.explain(toolbox.specs[name], caller).model_dump()
    permit = toolbox.permit(name, args, caller, untrusted=False)
    return {key: permit.get(key) for key in ("effect", "rule", "reason")}


@selecting
def costs(
    selection: Selection,
    by: Annotated[
        list[str] | None, typer.Option(help="day, agent, seam, tool, model, principal or tenant.")
    ] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Add up what episodes cost."""
    groups = [name.strip() for each in by or ["day"] for name in each.split(",")]
    found = existing_store(store, app).costs(groups, **selection.filters)
    if as_json:
        emit(found)
        return
    if not found:
        say("No episode that matches has cost anything.")
        return
    counts = ["episodes", "calls", "input_tokens", "output_tokens", "estimated", "unpriced"]
    rows = (
        [*each.group.values(), f"{each.usd.normalize():f}" + " + unknown" * bool(each.unpriced)]
        + [getattr(each, name) for name in counts]
        for each in found
    )
    names = ["day (utc)" if name == "day" else name for name in groups]
    table([name.upper() for name in (*names, "usd", *counts)], rows)


@db.command()
def upgrade(app: AppOption = None, store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Create the schema, or bring it up to date. Several processes may do so at once."""
    from rna.episodes import database_of

    database = database_of(open_store(store, app))
    with database.read() as connection:
        version = database.version(connection)
    if as_json:
        emit({"store": database.name, "schema": version})
    else:
        say(f"{database.name} is at schema {version}.")
