"""Where requests may go, and the credentials that go with them."""

from __future__ import annotations

import functools
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from rna.errors import InputError
from rna.foundation.secrets import Secret

Credentials = Secret | Mapping[str, Secret | str]
"""A bearer token, or headers by name."""

_PORTS = {"http": 80, "https": 443}
_LABELS = re.compile(r"[a-z0-9_\-]+(\.[a-z0-9_\-]+)*|[0-9a-f:.]+")
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")


@dataclass(frozen=True)
class WebOrigin:
    """A scheme, host and port. With ``below``, it stands for every name under the host."""

    scheme: str
    host: str
    port: int
    below: bool = False

    @classmethod
    def of(cls, url: httpx.URL) -> WebOrigin:
        port = _PORTS.get(url.scheme, 0) if url.port is None else url.port
        return cls(url.scheme, url.raw_host.decode("ascii", "replace").lower(), port)

    @classmethod
    def parse(cls, entry: str) -> WebOrigin:
        """An entry of an allow-list. Without a scheme it means HTTPS."""
        scheme, _, rest = entry.rpartition("://")
        try:
            url = httpx.URL(f"{scheme or 'https'}://{rest.removeprefix('*.')}")
        except httpx.InvalidURL:
            url = httpx.URL()
        origin = cls.of(url)
        more = url.raw_path != b"/" or url.userinfo or url.fragment
        if more or origin.scheme not in _PORTS or not _LABELS.fullmatch(origin.host):
            raise InputError(
                f"{entry.rpartition('@')[2]!r} is not a host alone. "
                "Write api.example.com, *.example.com or http://name:8080."
            )
        return cls(origin.scheme, origin.host, origin.port, rest.startswith("*."))

    def admits(self, other: WebOrigin) -> bool:
        named = other.host.endswith(f".{self.host}") if self.below else other.host == self.host
        same_door = (self.scheme, self.port) == (other.scheme, other.port)
        return named and same_door and _LABELS.fullmatch(other.host) is not None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if _PORTS.get(self.scheme, 0) == self.port else f":{self.port}"
        return f"{self.scheme}://{'*.' if self.below else ''}{host}{port}"


def require_credentials(given: object) -> None:
    if not isinstance(given, Secret | Mapping):
        raise InputError(
            "Credentials are Secret('VARIABLE') for a bearer token, or headers such as "
            "{'X-Api-Key': Secret('VARIABLE')}."
        )


def headers_of(credentials: Credentials) -> dict[str, str]:
    """Build the headers. Secrets are read at each call, so that a rotated key takes effect."""
    if isinstance(credentials, Secret):
        return {"Authorization": f"Bearer {_sendable('Authorization', credentials)}"}
    return {name: _sendable(name, value) for name, value in credentials.items()}


def _sendable(header: str, value: Secret | str) -> str:
    text = value.reveal() if isinstance(value, Secret) else value
    if not _HEADER_VALUE.fullmatch(text):  # the client's own error would quote it, escaped
        raise InputError(
            f"The value for the header {header} cannot be sent. "
            "Remove any line break, outer space or character that is not ASCII."
        )
    return text


@functools.cache
def certificates() -> ssl.SSLContext:
    """Return a cached SSL context, since loading certificates takes longer than most requests."""
    return httpx.create_ssl_context()
