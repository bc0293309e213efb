"""The API as an application of its own, or as a router in yours."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from rna.episodes import Store
from rna.errors import InputError, import_extra

if TYPE_CHECKING:
    from fastapi import APIRouter, FastAPI

    from rna.agent import Agent
    from rna.server.service import Service
    from rna.temporal import Queue

MAX_RUNNING = 32
MAX_RUNNING_EACH = 8
GRACE_SECONDS = 20.0


class ServerOptions(TypedDict, total=False):
    principal: Callable[..., Any]
    """A FastAPI dependency that gives the caller's `Principal`, or None. Default: API keys."""
    queue: Queue | None
    """Workers run the episodes, and this process only submits them."""
    console: bool
    max_running: int
    max_running_each: int
    """Per principal."""
    grace: float
    """Seconds that a shutdown waits for running episodes before it hands them over."""


def create_app(served: Agent | Store, **options: Unpack[ServerOptions]) -> FastAPI:
    """Build an ASGI application with rna's HTTP API and console.

    Args:
        served: An agent to run, or a store whose episodes are only reviewed.
        **options: ``principal`` is a FastAPI dependency that gives the caller in place of API
            keys. ``queue`` hands episodes to workers, and ``console=False`` leaves the console
            out. ``max_running`` limits the episodes that run at once, and ``max_running_each``
            those of one caller. ``grace`` is the seconds that a shutdown waits for them.
    """
    service, authenticate = _parts(served, options)
    from rna.server.assembly import app_of

    return app_of(service, authenticate, console=options.get("console", True))


def create_router(served: Agent | Store, **options: Unpack[ServerOptions]) -> APIRouter:
    """Build the same routes, limits and console for ``app.include_router(..., prefix=...)``.

    Args:
        served: An agent to run, or a store whose episodes are only reviewed.
        **options: The options of `create_app`.
    """
    service, authenticate = _parts(served, options)
    from rna.server.assembly import router_of

    return router_of(service, authenticate, console=options.get("console", True))


def service_of(served: Agent | Store, options: ServerOptions) -> Service:
    import_extra("fastapi", "server", "Serving over HTTP")
    from rna.agent import Agent
    from rna.server.service import Service
    from rna.server.workload import Workload

    if unknown := sorted(options.keys() - ServerOptions.__annotations__.keys()):
        known = ", ".join(ServerOptions.__annotations__)
        raise InputError(f"There is no option {', '.join(unknown)}. Use: {known}.")
    if not isinstance(served, Agent | Store):
        raise InputError(f"A {type(served).__name__} cannot be served. Pass an Agent or a Store.")
    workload = Workload(
        options.get("max_running", MAX_RUNNING),
        options.get("max_running_each", MAX_RUNNING_EACH),
        options.get("grace", GRACE_SECONDS),
    )
    if isinstance(served, Agent):
        return Service(served.store, served, workload, options.get("queue"))
    if options.get("queue") is not None:
        raise InputError("A queue needs the agent that its workers run. Serve that, not a Store.")
    return Service(served, None, workload)


def _parts(served: Agent | Store, options: ServerOptions) -> tuple[Service, Callable[..., Any]]:
    service = service_of(served, options)
    from rna.server.access import by_key

    return service, options.get("principal") or by_key(service.store)
