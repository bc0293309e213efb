"""The store and the agent that a command works on."""

from __future__ import annotations

import getpass
import importlib
import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli.output import divert_prints
from rna.errors import InputError, RnaError

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.contracts.principal import Principal
    from rna.episodes import Store
    from rna.runtime import Engine

StoreOption = Annotated[
    str | None, typer.Option("--store", metavar="URL", help="A SQLite or PostgreSQL store.")
]
AppOption = Annotated[
    str | None, typer.Option("--app", metavar="MODULE:AGENT", help="Your application's agent.")
]
PrincipalOption = Annotated[str | None, typer.Option("--principal", help="The caller's id.")]
ScopeOption = Annotated[list[str] | None, typer.Option("--scope", help="A scope that it has.")]
TenantOption = Annotated[str | None, typer.Option("--tenant", help="Its tenant.")]

given_first: dict[str, str | None] = {"store": None, "app": None}
"""The same options, when they stood before the command's name."""


def app_named(app: str | None) -> str | None:
    return app or given_first["app"] or os.environ.get("RNA_APP") or None


def open_store(store: str | None, app: str | None = None) -> Store:
    """The named store, else the application's, else the default one."""
    from rna.episodes import Store

    store, app = store or given_first["store"], app_named(app)
    return load_agent(app, store).store if app else Store(store)


def existing_store(store: str | None, app: str | None = None) -> Store:
    """For commands that add nothing: a mistyped --store must not pass for an empty one."""
    from rna.episodes import database_of

    opened = open_store(store, app)
    path = database_of(opened).sqlite and database_of(opened).url.database
    if (store or given_first["store"]) and path and not os.path.exists(path):
        raise InputError(f"There is no store at {path}. Check --store.")
    return opened


def load_agent(app: str, store: str | None = None) -> Agent:
    """Import ``module:name``: an agent, or a function that makes one."""
    from rna.agent import Agent, with_store
    from rna.episodes import Store, signing_key_of
    from rna.episodes.journal import explain

    module, _, name = app.rpartition(":")
    if not module or not name:
        raise InputError(f"--app {app} names no agent. Write it as module:agent.")
    folder = os.getcwd()
    if module.endswith(".py"):
        folder, module = os.path.split(os.path.abspath(module.removesuffix(".py")))
    if folder not in sys.path:
        sys.path.insert(0, folder)
    divert_prints()
    try:
        found = getattr(importlib.import_module(module), name)
        agent = found() if callable(found) and not isinstance(found, Agent) else found
    except RnaError:
        raise
    except SystemExit as error:
        raise InputError(
            f"--app {app} exited while it was loaded. "
            'Put its own start-up under: if __name__ == "__main__"'
        ) from error
    except Exception as error:
        raise InputError(
            f"--app {app} cannot be loaded: {explain(error)}. Check the name and the folder."
        ) from error
    if not isinstance(agent, Agent):
        raise InputError(f"--app {app} is a {type(agent).__name__}. Name an rna.Agent.")
    if store := store or given_first["store"]:
        key = signing_key_of(agent.store)
        return with_store(agent, Store(store, signing_key=key.decode() if key else None))
    return agent


def load_engine(app: str, store: str | None = None) -> Engine:
    """What resumes and decides the episodes of the agent that ``app`` names."""
    from rna.agent import engine_of

    return engine_of(load_agent(app, store))


def principal_of(id: str | None, scopes: list[str] | None, tenant: str | None) -> Principal:
    from rna.contracts.base import checked
    from rna.contracts.principal import ANONYMOUS, Principal

    if id == "":
        raise InputError("The principal's id is empty. Name one.")
    return checked(Principal, id=id or ANONYMOUS, scopes=scopes or (), tenant=tenant)


def operator() -> Principal:
    """Whoever runs the command can write to the store, and so may decide."""
    from rna.contracts.principal import DECIDE_SCOPE, Principal

    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "operator"
    return Principal(id=f"local:{user}", scopes=frozenset({DECIDE_SCOPE}))
