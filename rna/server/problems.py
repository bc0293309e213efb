"""How a request is refused: one status, one code and one sentence."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError

from rna import errors
from rna.contracts.base import Frozen
from rna.foundation.secrets import mask

log = logging.getLogger("rna")


class Problem(Frozen):
    """``code`` is for programs, and ``detail`` says what to do next."""

    code: str
    detail: str


class Refusal(Exception):
    def __init__(
        self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.status, self.headers = status, headers
        self.problem = Problem.model_construct(code=code, detail=mask(detail))

    @property
    def body(self) -> str:
        return json.dumps(dict(self.problem))  # ASCII, whatever the caller's text held

    def response(self) -> Response:
        return Response(self.body, self.status, self.headers, "application/json")


RETRY = {"Retry-After": "1"}
_KINDS: tuple[tuple[type[Exception], int, str], ...] = (
    (errors.NotFoundError, 404, "not_found"),
    (errors.NotAllowedError, 403, "not_allowed"),
    (errors.ConflictError, 409, "conflict"),
    (errors.ChangedError, 409, "changed"),
    (errors.BusyError, 409, "conflict"),
    (errors.IntegrityError, 409, "tampered"),
    (errors.ErasedError, 410, "erased"),
    (errors.InputError, 422, "invalid"),
)
_MEANINGS = {
    400: "The body cannot be read.",
    401: "The caller is not known.",
    403: "A scope is missing, or the request came from another site.",
    404: "There is no such thing, or it is another tenant's.",
    409: "The request contradicts what is stored.",
    410: "The episode was erased.",
    413: "The body is too large.",
    422: "A parameter or the body is wrong.",
    429: "Too many episodes are running.",
    503: "The server is shutting down, or its store or queue is unreachable.",
}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning} for status, meaning in _MEANINGS.items()
}


def _explained(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON, at character {fault['loc'][-1]}. Mend it"
    if tuple(fault["loc"]) == ("body",) and fault["type"] in ("missing", "model_attributes_type"):
        return "Send a JSON object, if only {}, with Content-Type: application/json"
    return f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}"


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestValidationError):
        found = map(_explained, error.errors()[:8])
        return Refusal(422, "invalid", "; ".join(found).replace("Value error, ", "") + ".")
    for kind, status, code in _KINDS:
        if isinstance(error, kind):
            return Refusal(status, code, str(error))
    # These messages name databases, hosts and paths, so they are for the operator alone.
    if isinstance(error, errors.RnaError):
        log.error("A request failed: %s", error)
        detail = "The server cannot reach something that it needs. Try again; its log says more."
        return Refusal(503, "unavailable", detail, RETRY)
    log.error("A request failed", exc_info=error)
    return Refusal(500, "internal", "The server failed. Its log says more.")


def refusal_of(status: int, detail: str, headers: Mapping[str, str] | None) -> Refusal:
    """For an error that the web framework raised, which has only a status."""
    code = {401: "unauthenticated", 403: "not_allowed", 404: "not_found"}.get(status, "invalid")
    return Refusal(status, code, detail, headers)
