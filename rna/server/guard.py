"""What holds for every route, in rna's own application and in a host's."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ConfigDict
from starlette.requests import ClientDisconnect
from starlette.types import Message

from rna.contracts.base import Frozen
from rna.errors import RnaError
from rna.server.problems import Refusal, refusal_for

MAX_BODY_BYTES = 1024 * 1024
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Given(Frozen):
    """What a request holds. A field that is not known, such as a principal, is refused."""

    model_config = ConfigDict(defer_build=False)  # built late, FastAPI's adapter for it warns


class GuardedRoute(APIRoute):
    """A route class, because a router that a host mounts can add no middleware or handlers."""

    def refuse(self, refusal: Refusal) -> Response:
        return refusal.response()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                if request.method not in ("GET", "HEAD"):
                    _require_same_site(request)
                    request = await _with_bounded_body(request)
                response = await handle(request)
            except (Refusal, RnaError, RequestValidationError) as error:
                response = self.refuse(refusal_for(error))
            except ClientDisconnect:
                response = self.refuse(Refusal(400, "invalid", "The body was cut short."))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def _require_same_site(request: Request) -> None:
    """A browser adds cookies and Basic credentials to another site's request, but no bearer."""
    headers = request.headers
    if headers.get("authorization", "").lower().startswith("bearer "):
        return
    if site := headers.get("sec-fetch-site"):
        own = site in ("same-origin", "none")
    else:
        own = "origin" not in headers or _host_of(headers["origin"]) == headers.get("host")
    if not own:
        raise Refusal(
            403,
            "cross_site",
            "This request came from another site. Make it from this one, or with a bearer token.",
        )


def _host_of(origin: str) -> str | None:
    try:
        return urlsplit(origin).netloc
    except ValueError:
        return None


async def _with_bounded_body(request: Request) -> Request:
    too_large = Refusal(
        413,
        "too_large",
        f"The body is over {MAX_BODY_BYTES:,} bytes. Index long text as a document instead.",
    )
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return Request(request.scope, receive)
