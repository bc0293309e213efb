"""Tells people of escalations: signed webhooks and routing, for ``Agent(notify=...)``.

Webhooks are signed as the Standard Webhooks scheme does it.
"""

from __future__ import annotations

import base64
import binascii
import hmac
import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import get_args

import httpx

from rna.contracts.escalation import Escalation, EscalationKind
from rna.errors import InputError, NotAllowedError, RnaError
from rna.foundation.secrets import Secret

__all__ = ["Webhook", "route", "verify"]

Notify = Callable[[Escalation], object]
Secrets = Secret | Sequence[Secret]
_SHORTEST_KEY = 16
_SECONDS = 10


class Webhook:
    """A notifier that posts each escalation to a URL as signed JSON.

    The receiver can check the request with `verify`. Calling a webhook raises `RnaError` if the
    receiver cannot be reached or does not answer with a 2xx status.

    Args:
        url: Where to post. Use a `Secret` if the URL itself holds a token.
        secret: The signing key, of at least 16 bytes. With several, each one signs, so that keys
            can be rotated.

    Raises:
        InputError: If the URL is not HTTP or HTTPS, or a secret is unset or too short.

    Example:
        >>> Agent(notify=Webhook("https://ops.example.com/rna", Secret("WEBHOOK_SECRET")))
    """

    def __init__(self, url: str | Secret, secret: Secrets) -> None:
        self._url, self._secret = url, secret
        # Now, and not at the first escalation, when nobody would be told.
        self._address()
        _keys(secret)

    def __call__(self, escalation: Escalation) -> None:
        data = escalation.model_dump(mode="json")
        event = {"type": "escalation.created", "timestamp": data["created"], "data": data}
        body, sent, url = json.dumps(event).encode(), str(int(time.time())), self._address()
        signatures = (_signature(key, escalation.id, sent, body) for key in _keys(self._secret))
        headers = {
            "content-type": "application/json",
            "webhook-id": escalation.id,
            "webhook-timestamp": sent,
            "webhook-signature": " ".join(signatures),
        }
        try:
            # Streamed, so that the receiver's body is never read. A redirect is not followed.
            with httpx.stream("POST", url, content=body, headers=headers, timeout=_SECONDS) as got:
                status = got.status_code
        except httpx.HTTPError as error:
            raise RnaError(f"The webhook at {url.host} cannot be reached: {error}") from None
        if not httpx.codes.is_success(status):
            raise RnaError(f"The webhook at {url.host} answered {status}.")

    def _address(self) -> httpx.URL:
        try:
            url = httpx.URL(self._url.reveal() if isinstance(self._url, Secret) else self._url)
        except (httpx.InvalidURL, TypeError):
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("The webhook's URL cannot be read. Write https://HOST/PATH.")
        return url


def verify(
    body: bytes, headers: Mapping[str, str], secret: Secrets, *, tolerance: float = 300
) -> Escalation:
    """Check that a request from a `Webhook` is signed and recent, and return its escalation.

    Args:
        body: The request's raw bytes, before any parsing.
        headers: The request's headers.
        secret: The signing key, or several of which any may match.
        tolerance: How many seconds the request's timestamp may differ from now.

    Raises:
        NotAllowedError: If the signature does not match, or the timestamp is out of tolerance.
        InputError: If ``body`` is not bytes or holds no escalation, or a secret cannot be used.

    Example:
        >>> escalation = verify(await request.body(), request.headers, Secret("WEBHOOK_SECRET"))
    """
    if not isinstance(body, bytes | bytearray):
        raise InputError("A signature covers the request's raw bytes. Pass them, unparsed.")
    named = {name.lower(): value for name, value in headers.items()}
    id, sent, given = (named.get(f"webhook-{it}", "") for it in ("id", "timestamp", "signature"))
    expected = [_signature(key, id, sent, body) for key in _keys(secret)]
    offered = [each for each in given.split() if each.isascii()]
    if not any(hmac.compare_digest(one, other) for one in expected for other in offered):
        raise NotAllowedError("The webhook's signature does not match. Ignore it.")
    if not re.fullmatch("[0-9]{1,12}", sent) or abs(time.time() - int(sent)) > tolerance:
        raise NotAllowedError(
            f"The webhook was not sent within {tolerance:g} s of now. Ignore it, or set the clock."
        )
    try:
        data = json.loads(body)["data"]
        # A newer sender may say more.
        return Escalation.model_validate({k: data[k] for k in Escalation.model_fields if k in data})
    except (ValueError, LookupError, TypeError) as error:
        raise InputError("The webhook is signed, but holds no escalation.") from error


def route(
    default: Notify,
    *,
    owners: Mapping[str, Notify] | None = None,
    kinds: Mapping[EscalationKind, Notify] | None = None,
) -> Notify:
    """Make a notifier that passes each escalation to one of several others.

    A match in ``kinds`` is used first, then one in ``owners``, and otherwise ``default``.

    Args:
        default: The notifier for everything else: a function of an `Escalation`, or a `Webhook`.
        owners: Notifiers by the ``owner`` of the escalation's tool.
        kinds: Notifiers by the escalation's kind, such as ``"approval"``.

    Raises:
        InputError: If a kind is unknown, or a notifier is not callable.

    Example:
        >>> Agent(notify=route(tell_support, owners={"billing": tell_billing}))
    """
    by_owner, by_kind = dict(owners or {}), dict(kinds or {})
    if unknown := sorted(by_kind.keys() - set(get_args(EscalationKind))):
        raise InputError(
            f"{', '.join(unknown)} is no kind of escalation. "
            f"The kinds are: {', '.join(get_args(EscalationKind))}."
        )
    if not all(map(callable, (default, *by_owner.values(), *by_kind.values()))):
        raise InputError("A route ends in a function or a Webhook(url, secret).")

    def notify(escalation: Escalation) -> object:
        owner = by_owner.get(escalation.owner or "", default)
        return by_kind.get(escalation.kind, owner)(escalation)

    return notify


def _keys(secret: Secrets) -> list[bytes]:
    secrets = list(secret) if isinstance(secret, list | tuple) else [secret]
    keys = []
    for each in secrets or [""]:
        if not isinstance(each, Secret):
            raise InputError("A webhook's secret is named, not written out: Secret('VARIABLE').")
        text = each.reveal()
        try:
            key = base64.b64decode(text[6:] + "==") if text.startswith("whsec_") else text.encode()
        except binascii.Error:
            key = b""
        if len(key) < _SHORTEST_KEY:
            raise InputError(
                f"The secret {each.name} is not a key of {_SHORTEST_KEY} bytes or more. "
                "Make one with: openssl rand -hex 32"
            )
        keys.append(key)
    return keys


def _signature(key: bytes, id: str, sent: str, body: bytes) -> str:
    signed = f"{id}.{sent}.".encode(errors="replace") + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
