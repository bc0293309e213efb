"""The JSON round trip, so that a live run and its replay see equal values."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, SecretBytes, SecretStr

from rna.contracts.base import Frozen, Json
from rna.foundation.secrets import MASK, mark_secret

MAX_VALUE_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 96
WRAPPING = 16
"""Levels that are kept free above a value, for the arguments and results that come to hold it."""
_MAX_INT_BITS = 14_000  # Python refuses to read an integer of more than 4,300 digits
_SMALL = 2**63
_SEQUENCES, _MAPPINGS = (list, tuple), (dict, Mapping)
_WRITTEN_AS_TEXT = (str, UUID, PurePath, AnyUrl, IPv4Address, IPv6Address, IPv4Network, IPv6Network)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unrecordable(ValueError):
    """A value that JSON cannot hold. The message names it."""


# Built once: json.dumps makes a new encoder for every call that has options.
dumps = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, check_circular=False
).encode
_canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False).encode


def digest(value: Json) -> str:
    """The same for equal JSON values in any process, whatever the order of their keys."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:32]


def digest_texts(texts: Iterable[str]) -> str:
    """A `digest` for long texts, which are not worth writing out as JSON first."""
    running = hashlib.sha256()
    for text in texts:
        running.update(f"{len(text)}:{text}".encode(errors="replace"))
    return running.hexdigest()[:16]


def clean_text(text: str) -> str:
    """``text`` with any lone surrogate, which UTF-8 cannot encode, replaced."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def to_json(value: Any, _depth: int = 0) -> Json:
    """``value`` as plain JSON types, or `Unrecordable`."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else clean_text(value)
    if value is None or kind is bool or (kind is int and -_SMALL < value < _SMALL):
        return value
    if kind is float and math.isfinite(value):
        return value
    if _depth > MAX_DEPTH:
        raise Unrecordable("a value that contains itself or nests too deeply")
    if kind is not dict and isinstance(value, _SEQUENCES):
        return [to_json(item, _depth + 1) for item in value]
    if kind is dict or isinstance(value, _MAPPINGS):
        mapped = {}
        for key, item in value.items():
            if type(item) is not str or not item.isascii():  # most are, and need no call
                item = to_json(item, _depth + 1)
            mapped[key if type(key) is str and key.isascii() else _key(key)] = item
        if len(mapped) != len(value):
            raise Unrecordable("keys that are equal as text")
        return mapped
    if isinstance(value, Enum):
        return to_json(value.value, _depth + 1)
    if isinstance(value, int):
        if value.bit_length() > _MAX_INT_BITS:
            raise Unrecordable(f"an integer of {value.bit_length()} bits")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Unrecordable(f"the number {value}")
        return float(value)
    return to_json(_simplify(value), _depth + 1)


def _key(key: object) -> str:
    plain = to_json(key)
    return plain if isinstance(plain, str) else dumps(plain)


def _simplify(value: object) -> object:
    if isinstance(value, Frozen):
        # Python mode, because JSON mode would turn a NaN into null without a word.
        return value.model_dump(exclude_defaults=True)
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, set | frozenset):
        return sorted((to_json(item) for item in value), key=dumps)
    if isinstance(value, Decimal):
        return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes | bytearray):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, SecretStr):
        mark_secret(value.get_secret_value())
        return MASK
    if isinstance(value, SecretBytes):
        return MASK
    if isinstance(value, _WRITTEN_AS_TEXT):
        return "".join(str(value))
    if type(value).__module__ == "numpy":
        return value.tolist()  # type: ignore[attr-defined]
    raise Unrecordable(f"a value of type {type(value).__name__}")


def map_text(value: Json, change: Callable[[str], str]) -> Json:
    """A copy of ``value`` with ``change`` applied to every string, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def as_text(value: Json) -> str:
    """A result as a person or a model reads it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
