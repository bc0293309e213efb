"""Reads a provider's error: whether to try again, after how long, and whether it was billed."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from rna.episodes.journal import explain, status_of
from rna.errors import CallFailed

_ERROR_IN_A_STREAM = re.compile(
    r"\b(APIError|\w{0,40}ServerError|EventStreamError|ResponseError)\b"
)
_EMPTY_STREAM = ("No generation", "No data received")
_REPORTED = ("OpenRouter API returned", "Received AWS exception", "ResponseError(")
_REPORTED_CODE = re.compile(r"\(code: (\d{3})\)$")
# What the clients trip over when a gateway sends a body with no message in it.
_NO_MESSAGE = re.compile(r"'choices'|'output'|^'NoneType' object is not (iterable|subscriptable)")
_FINAL = re.compile(
    "insufficient_quota|content_filter|ContentFilter|ContextOverflow|context_length_exceeded"
    "|exceeds the context length"
)
_CALLERS_FAULT = re.compile("invalid_(request|prompt|api_key)|authentication|[vV]alidationExc")
_SECONDS = re.compile(r"\d{1,9}(\.\d{1,9})?")
_RETRY_DELAY = re.compile(r"retryDelay['\"]: ['\"](\d{1,9}(?:\.\d{1,9})?)s")


def classified(error: Exception) -> CallFailed:
    """A provider's error as a failure that says whether to retry, and whether it was billed."""
    message = explain(error)
    chain = [each for each in (error, error.__cause__) if each is not None]
    names = " ".join(kind.__name__ for each in chain for kind in type(each).__mro__)
    status, reported = http_status(error), _reported(error)
    if status is None or status < 400:
        if "Timeout" in names:
            return CallFailed(message, code="timeout")
        if re.search("Connect|TransportError|ProtocolError", names):
            # Only a connection that was never made is certain to have cost nothing.
            unsent = "ConnectError" in names or "EndpointConnectionError" in names
            return CallFailed(message, code="transient", billed=not unsent)
        if "IncompleteStreamError" in names or str(error).startswith(_EMPTY_STREAM):
            return CallFailed(message, code="transient")
        if reported is not None:
            message = explain(CallFailed(f"the provider reported an error: {reported}"))
            code = reported.get("code") if isinstance(reported, Mapping) else None
            status = int(str(code)) if str(code).isdigit() and 400 <= int(str(code)) < 600 else None
        elif type(error) in (TypeError, KeyError, ValueError) and _NO_MESSAGE.search(str(error)):
            message, status = f"the provider's reply held no message ({message})", None
        elif status is not None or _ERROR_IN_A_STREAM.search(names):
            status = None  # an error that comes after the status line has that line's status
        elif getattr(error, "is_retryable", False) is not True:
            return CallFailed(message)
    if (final := _FINAL.search(str(reported))) and final[0] not in message:
        message += f" ({final[0]})"
    if status in (401, 403):
        message += " Check the provider's API key."
    if status is None:
        passing = not _CALLERS_FAULT.search(message)
    else:
        passing = status in (408, 409, 429) or status >= 500
    delay = _RETRY_DELAY.search(message)  # Gemini gives it in the body
    waits = (retry_after(_headers(each)) for each in chain)
    return CallFailed(
        message,
        code="transient" if passing and not is_final(error) else "error",
        retry_after=next((each for each in waits if each is not None), delay and delay[1]),
        billed=False,
    )


def is_final(error: Exception) -> bool:
    """Whether no repeat of the request can succeed: no credit, a filter, or too long a prompt."""
    return bool(_FINAL.search(f"{explain(error)} {_reported(error)}"))


def http_status(error: Exception) -> int | None:
    """Some of LangChain's own errors leave the status on the error that caused them."""
    return status_of(error) or (status_of(error.__cause__) if error.__cause__ else None)


def _reported(error: Exception) -> object:
    """The error that a provider sent in the body of a successful response, if it did."""
    given = error.args[0] if isinstance(error, ValueError) and error.args else None
    if isinstance(given, Mapping):
        return given
    if given is not None and repr(given).lstrip("'\"").startswith(_REPORTED):
        code = _REPORTED_CODE.search(str(given))
        return {"message": str(given), **({"code": code[1]} if code else {})}
    body = getattr(error, "body", None)
    try:
        body = body or getattr(getattr(error, "response", None), "text", None)
        body = json.loads(body) if isinstance(body, str) else body
    except (ValueError, RuntimeError):  # it is not JSON, or it is a stream that was not kept
        return None
    if not isinstance(body, Mapping):
        return None
    return body.get("error") or (body if "message" in body else None)


def _headers(error: BaseException) -> Mapping[str, str]:
    response: Any = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        return dict(response.get("ResponseMetadata", {}).get("HTTPHeaders", {}))
    return getattr(response, "headers", None) or getattr(error, "headers", None) or {}


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response's ``retry-after-ms`` or ``Retry-After`` header asks for."""
    if _SECONDS.fullmatch(milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _SECONDS.fullmatch(header := headers.get("retry-after", "")):
        return float(header)
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return None
