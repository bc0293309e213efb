"""Keeps keys out of the record, spans and error messages."""

from __future__ import annotations

import json
import os
import re
import threading
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

from rna.errors import InputError

MASK = "[secret]"
_SECRET_NAME = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD)$")

_lock = threading.Lock()
# Process-wide on purpose: a key that one agent's tool revealed must not leak through another's.
_known: tuple[str, ...] = ()


def mark_secret(value: str, shortest: int = 8) -> None:
    """Mask ``value`` from now on, also as it would be escaped in a URL, JSON or Python.

    A value shorter than ``shortest`` is not masked. Local servers take keys such as "none", which
    are ordinary words in documents.
    """
    global _known
    if value != value.strip():  # a key that was read from a file ends in a newline
        mark_secret(value.strip(), shortest)
    if len(value) < shortest or value in _known or value in MASK:
        return
    spellings = {
        value,
        quote(value, safe="", errors="replace"),
        quote(value, errors="replace"),
        quote_plus(value, errors="replace"),
        repr(value)[1:-1],
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
    }
    with _lock:
        _known = tuple(sorted({*_known, *spellings}, key=lambda text: (-len(text), text)))


def mark_environment() -> None:
    """Mask the values of variables that are named like keys."""
    for name in os.environ:
        if _SECRET_NAME.search(name):
            mark_secret(os.environ[name], 8 if name.endswith("API_KEY") else 12)


def holds_secret(json_text: str) -> bool:
    return any(map(json_text.__contains__, _known))


def mask(text: str) -> str:
    for value in _known:
        if value in text:
            text = text.replace(value, MASK)
    return text


@dataclass(frozen=True)
class Secret:
    """A secret, given by the name of its environment variable and read only when it is needed.

    Once it has been read, its value is masked in records, spans and error messages.

    Attributes:
        name: The name of the environment variable.

    Example:
        >>> sql(Secret("WAREHOUSE_URL"))
    """

    name: str

    def reveal(self) -> str:
        """Return the value, and mask it from now on if it has at least four characters.

        Raises:
            InputError: If the variable is unset or empty.
        """
        value = os.environ.get(self.name)
        if not value:
            raise InputError(f"The secret {self.name} is not set. Set that environment variable.")
        mark_secret(value, 4)
        return value
