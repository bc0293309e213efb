"""Every error that rna raises. Each message says what happened and what to do next."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Literal


class RnaError(Exception):
    """The base of rna's errors."""


class InputError(RnaError, ValueError):
    """A question, file, setting or argument cannot be used as given."""


class NotFoundError(InputError):
    """No episode, escalation or other named thing has that id."""


class ConflictError(InputError):
    """The request contradicts what is stored: a repeated decision, or a reused id."""


class NotAllowedError(InputError):
    """The principal may not do this."""


class MissingExtraError(InputError):
    """A feature needs an optional dependency."""


class ModelUnavailableError(RnaError):
    """A model cannot be downloaded or loaded."""


class StoreError(RnaError):
    """The episode store cannot be read or written. What was committed is intact."""


class BusyError(RnaError):
    """Another live process is running the episode."""


class IntegrityError(RnaError):
    """A record does not match its hash chain."""


class ErasedError(RnaError):
    """The episode's content was erased."""


class ChangedError(RnaError):
    """An episode cannot be resumed, because the agent now makes other calls than were recorded."""


FailureCode = Literal[
    "error",  # the call raised
    "transient",  # it raised something that is worth another attempt
    "timeout",
    "unknown",  # it was started, and nobody saw it end
    "unrecordable",  # it returned something that the record cannot hold
    "denied",
    "unsupported",  # the provider refused a schema for the reply
]


def _seconds(given: float | str | None) -> float | None:
    """Read a delay, which may be a raw ``Retry-After`` header. None if it is unusable."""
    try:
        return None if given is None or not 0 <= float(given) < 1e9 else float(given)
    except (TypeError, ValueError):
        return None


class CallFailed(RnaError):
    """A recorded call gave no value. A replay raises the same error at the same place.

    A tool can raise it to say how it failed, such as to ask for a retry.

    Args:
        message: What went wrong.
        code: The kind of failure. ``"transient"`` says that nothing happened and that another
            attempt is worthwhile, so that even a write may be retried.
        retry_after: Seconds to wait before a retry, as a number or as text. Any other value is
            ignored.
        billed: Whether the failed call costs what was reserved for it.

    Example:
        >>> raise CallFailed("The service is busy.", code="transient", retry_after=2)
    """

    def __init__(
        self,
        message: str,
        *,
        code: FailureCode = "error",
        retry_after: float | str | None = None,
        billed: bool = True,
    ) -> None:
        super().__init__(message)
        self.code: FailureCode = code
        self.retry_after = _seconds(retry_after)
        self.billed = billed


class Halted(RnaError):
    """A call was refused because the episode is out of budget or cancelled. Let it propagate.

    Args:
        message: Why the call was refused.
        code: ``"budget"`` or ``"cancelled"``.
    """

    def __init__(self, message: str, *, code: Literal["budget", "cancelled"]) -> None:
        super().__init__(message)
        self.code = code


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra ({error}). "
            f"Install it with: pip install 'rna-agents[{extra}]'"
        ) from error
