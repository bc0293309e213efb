"""Joins the routes to one service and one way of authenticating."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, Literal

import sqlalchemy as sa
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from rna.contracts.base import Frozen
from rna.episodes import database_of
from rna.server.access import binding
from rna.server.guard import GuardedRoute
from rna.server.problems import DOCUMENTED, refusal_of
from rna.server.protocols import openai
from rna.server.routes import audit, conversations, episodes, overview, pages, reviews, runs
from rna.server.service import Service


class Health(Frozen):
    status: Literal["ok"] = "ok"


def router_of(service: Service, authenticate: Callable[..., Any], *, console: bool) -> APIRouter:
    router = APIRouter(route_class=GuardedRoute, lifespan=service.lifespan)

    @router.get("/health", tags=["overview"], responses={503: DOCUMENTED[503]})
    def get_health() -> Health:
        """Whether this server takes requests and can read its store. It needs no key."""
        service.workload.require_open()
        with database_of(service.store).read() as connection:
            connection.execute(sa.select(1))
        return Health()

    parts = [runs, episodes, conversations, reviews, audit, overview, openai]
    if find_spec("ag_ui") is not None:
        parts.append(import_module("rna.server.protocols.ag_ui"))
    for part in parts:
        router.include_router(
            part.router,
            prefix="/v1",
            dependencies=[binding(service, authenticate)],
            responses=openai.RESPONSES if part is openai else DOCUMENTED,
            generate_unique_id_function=lambda route: route.name,
        )
    if console:
        router.include_router(pages.router)
    return router


def app_of(service: Service, authenticate: Callable[..., Any], *, console: bool) -> FastAPI:
    app = FastAPI(
        title="rna",
        version=version("rna-agents"),
        summary="Run, review, replay and decide an agent's episodes.",
        docs_url=None,  # FastAPI's two documentation pages load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        # FastAPI's spans hold the query string, and what a reviewer searches for is content.
        telemetry={"exclude": lambda scope: b"text=" in scope.get("query_string", b"")},
    )
    app.include_router(router_of(service, authenticate, console=console))
    if console:
        app.get("/", include_in_schema=False)(lambda: RedirectResponse("console/"))

    @app.exception_handler(HTTPException)
    async def as_problem(_: Request, error: HTTPException) -> Response:
        status, hint = error.status_code, "The routes are listed at /openapi.json."
        detail = f"{error.detail}. {hint}" if status in (404, 405) else str(error.detail)
        return refusal_of(status, detail, error.headers).response()

    return app
