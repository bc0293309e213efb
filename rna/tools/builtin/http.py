"""HTTP to an allow-list of hosts, which is checked again on each redirect."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import httpx

from rna.contracts.base import Json, checked
from rna.contracts.tool import ArgumentError, Tool, ToolContext, ToolSpec
from rna.errors import CallFailed, InputError
from rna.foundation.values import as_text
from rna.models.chat import retry_after
from rna.tools.builtin.hosts import (
    Credentials,
    WebOrigin,
    certificates,
    headers_of,
    require_credentials,
)
from rna.tools.builtin.limits import require_positive
from rna.tools.builtin.responses import read_body
from rna.tools.definitions.failures import takes_failed_if
from rna.tools.registry import ToolOptions, validated

MAX_REDIRECTS = 5
_READS = ("GET", "HEAD")
_METHODS = (*_READS, "POST", "PUT", "PATCH", "DELETE")
_TIMEOUT = httpx.Timeout(None, connect=10)  # the tool's own timeout bounds the whole call
_HEADERS = {"User-Agent": "rna", "Accept": "*/*", "Accept-Encoding": "gzip"}


@takes_failed_if
def http(
    hosts: Collection[str],
    *,
    methods: Collection[str] = ("GET",),
    credentials: Mapping[str, Credentials] | None = None,
    max_bytes: int = 2**20,
    **options: Unpack[ToolOptions],
) -> Tool:
    """Make the tool ``http``, which sends requests only to the hosts that you allow.

    A call returns ``{"url", "status", "body"}``. Redirects are checked against ``hosts`` too.

    Args:
        hosts: The allowed hosts, such as ``api.example.com``, ``*.example.com`` or
            ``http://name:8080``. Without a scheme, a host means HTTPS.
        methods: The allowed methods. With any but GET and HEAD the tool is a write, and needs
            ``scopes``.
        credentials: What to send to each host, and to no other: a `Secret` as a bearer token, or a
            mapping of headers.
        max_bytes: The most of a response's body that is read. A longer body is cut.
        **options: Any of `ToolOptions`. ``timeout`` defaults to 30 seconds.

    Raises:
        InputError: If a host, method, credential or option cannot be used.

    Example:
        >>> http(["api.example.com"], credentials={"api.example.com": Secret("API_TOKEN")})
    """
    require_positive(max_bytes=max_bytes)
    origins = tuple(map(WebOrigin.parse, _listed("hosts", hosts)))
    if not origins:
        raise InputError("No host is allowed. Name some: http(['api.example.com']).")
    verbs = [method.upper() for method in _listed("methods", methods)]
    if not verbs or not set(verbs) <= set(_METHODS):
        raise InputError(f"methods= takes some of {', '.join(_METHODS)}.")
    client = _Client(origins, _by_origin(credentials or {}, origins), int(max_bytes))
    writes = not set(verbs) <= set(_READS)
    defaults = {
        "name": "http",
        "description": f"Make an HTTP request to {', '.join(map(str, origins))}, and nowhere else. "
        'Gives {"url", "status", "body"}, with JSON parsed and a web page as text.',
        "parameters": _parameters(verbs, writes),
        "effect": "write" if writes else "read",
        "timeout": 30,
    }
    unchecked = Tool(checked(ToolSpec, **{**defaults, **options}), client.call)

    def validate(args: Mapping[str, Json]) -> dict[str, Json]:
        """A rule and an approver see the method, and the URL as it will be sent."""
        final = {"method": verbs[0], **validated(unchecked, args)}
        try:
            url = httpx.URL(final["url"])
            if query := final.pop("query", None):  # in one order, so that it is one write
                url = url.copy_merge_params(dict(sorted(query.items())))
        except (httpx.InvalidURL, ValueError) as error:
            raise ArgumentError({"url": str(error)}) from None
        if problem := client.objection(url):
            raise ArgumentError({"url": problem})
        return {**final, "url": str(url)}

    return Tool(unchecked.spec, client.call, validate)


def _listed(name: str, given: object) -> list[str]:
    """Return the names sorted, so that the recorded description is the same in every process."""
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, str) for each in listed):
        raise InputError(f"{name} is a list of names, as in http(['a.example'], methods=['GET']).")
    return sorted(map(str, listed))


def _by_origin(
    credentials: Mapping[str, Credentials], origins: tuple[WebOrigin, ...]
) -> dict[WebOrigin, Credentials]:
    if not isinstance(credentials, Mapping):
        raise InputError("credentials= is by host: {'api.example.com': Secret('VARIABLE')}.")
    found = {}
    for host, given in credentials.items():
        require_credentials(given)
        origin = WebOrigin.parse(host)
        if origin.below or not any(each.admits(origin) for each in origins):
            raise InputError(f"The credentials for {origin} would not be sent. Name one of hosts.")
        found[origin] = given
    return found


def _parameters(methods: list[str], writes: bool) -> Json:
    scalar = {"type": ["string", "number", "boolean"]}
    properties = {
        "url": {"type": "string"},
        "query": {"type": "object", "additionalProperties": scalar},
        "method": {"enum": methods},
        **({"json": {"description": "The body."}} if writes else {}),
    }
    required = ["url", "method"] if writes and len(methods) > 1 else ["url"]
    shape = {"type": "object", "additionalProperties": False}
    return {**shape, "properties": properties, "required": required}


@dataclass(frozen=True)
class _Client:
    origins: tuple[WebOrigin, ...]
    credentials: Mapping[WebOrigin, Credentials]
    max_bytes: int

    def objection(self, url: httpx.URL) -> str | None:
        origin = WebOrigin.of(url)
        if url.userinfo:
            return "a URL may not hold a user or a password"
        if not any(each.admits(origin) for each in self.origins):
            what = origin if origin.host else "a URL without a scheme and host"
            return f"{what} is not among the allowed hosts: {', '.join(map(str, self.origins))}"
        return None

    async def call(self, args: dict[str, Json], context: ToolContext[Any]) -> object:
        method, url = args["method"], httpx.URL(args["url"])
        if problem := self.objection(url):  # the list may have changed since the call was approved
            raise CallFailed(problem, code="denied", billed=False)
        first = WebOrigin.of(url)
        private = headers_of(self.credentials.get(first, {}))
        if method not in _READS:
            private["Idempotency-Key"] = context.idempotency_key
        async with httpx.AsyncClient(verify=certificates(), timeout=_TIMEOUT) as client:
            for _ in range(MAX_REDIRECTS + 1):
                # Made by hand, so that no cookie or header is carried from the last hop.
                request = httpx.Request(
                    method, url, headers=_HEADERS | private, json=args.get("json")
                )
                answer = await self._send(client, request)
                if not isinstance(answer, httpx.URL):
                    return answer
                url = answer
                if problem := self.objection(url):
                    raise CallFailed(f"a redirect was not followed: {problem}")
                if WebOrigin.of(url) != first:
                    private = {}
        raise CallFailed(f"{first} redirected more than {MAX_REDIRECTS} times")

    async def _send(self, client: httpx.AsyncClient, request: httpx.Request) -> object:
        """The result, or the URL to go on to."""
        origin, reads = WebOrigin.of(request.url), request.method in _READS
        # Once a write has been sent, no answer is as good as a timeout: it may have acted.
        unanswered: Any = "transient" if reads else "timeout"
        try:
            response = await client.send(request, stream=True)
            try:
                if reads and response.next_request is not None:
                    return response.next_request.url
                body = await read_body(response, self.max_bytes)
            finally:
                await response.aclose()
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            message = f"{origin} cannot be reached: {error}"
            raise CallFailed(message, code="transient", billed=False) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            message = f"{origin} gave no usable answer: {error or type(error).__name__}"
            raise CallFailed(message, code=unanswered) from None
        status = response.status_code
        if response.is_success or status == httpx.codes.SEE_OTHER:
            return {"url": str(request.url), "status": status, **body}
        message = f"{origin} answered {status}: {as_text(body['body'])}"
        wait = retry_after(response.headers.get("retry-after"))
        if status in (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS):
            raise CallFailed(message, code="transient", retry_after=wait, billed=False)
        if response.is_server_error or status == httpx.codes.FOUND:
            raise CallFailed(message, code=unanswered, retry_after=wait)
        raise CallFailed(message)
