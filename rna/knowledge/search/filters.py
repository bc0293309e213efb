"""Filters on metadata. All searches and reads share this code, so none can be more lax."""

from __future__ import annotations

import difflib
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Protocol, TypeAlias

from rna.contracts.base import Json
from rna.contracts.principal import Principal
from rna.errors import InputError

Where: TypeAlias = Mapping[str, Json]
Access: TypeAlias = Callable[[Principal], Where | None]

_OWN_FIELDS = ("source", "title", "section", "timestamp")
_MAX_DEPTH = 16
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "prefix": str.startswith,
    "suffix": str.endswith,
}
OPERATORS = ("eq", "ne", "in", "nin", "exists", *_ORDERINGS, *_TEXT_TESTS)

SYNTAX = (
    'A filter on metadata, such as {"team": "legal", "year": {"gte": 2023}}. '
    f"Operators: {', '.join(OPERATORS)}; combine with and, or, not."
)


class Described(Protocol):
    """A passage, chunk or document."""

    @property
    def metadata(self) -> Mapping[str, Json]: ...


Test: TypeAlias = Callable[[Described], bool]


def by_tenant(principal: Principal) -> Where:
    """The default access rule: documents with no tenant, and those of the principal's tenant."""
    shared = {"tenant": {"exists": False}}
    if (tenant := principal.tenant) is None:
        return shared
    return {"or": [shared, *({"tenant": each} for each in (tenant, *as_numbers([tenant])))]}


def as_numbers(ids: Iterable[str]) -> list[int]:
    """Those of ``ids`` that a store or a file may hold as integers."""
    return [int(each) for each in ids if re.fullmatch("0|[1-9][0-9]{0,17}", each)]


def permitted(access: Access, principal: Principal, where: Where | None) -> Where:
    """Combine the requested filter with the filter for what the principal may see."""
    return {"and": [part for part in (access(principal), where) if part is not None]}


def compile_filter(where: Json, depth: int = 0) -> Test:
    """The test for a filter. Anything that is not understood is an `InputError`."""
    if not isinstance(where, Mapping):
        raise InputError(f"The filter {where!r} is not an object. {SYNTAX}")
    if depth > _MAX_DEPTH:
        raise InputError(f"The filter is nested over {_MAX_DEPTH} levels deep. Flatten it.")
    tests = [_clause(str(key), value, depth + 1) for key, value in where.items()]
    return lambda item: all(test(item) for test in tests)


def required_values(where: Where) -> dict[str, str]:
    """Metadata strings that every match must have, with which a store can narrow its search."""
    found: dict[str, str] = {}
    for key, value in where.items():
        if key.removeprefix("$") == "and":
            for part in value:
                found |= required_values(part)
        elif isinstance(value, str) and key not in _OWN_FIELDS:
            found[key] = value
    return found


def _clause(key: str, value: Json, depth: int) -> Test:
    word = key.removeprefix("$")
    if word == "not":
        inner = compile_filter(value, depth)
        return lambda item: not inner(item)
    if word in ("and", "or"):
        if not isinstance(value, list | tuple):
            raise InputError(f"In a filter, {key!r} takes a list of filters. {SYNTAX}")
        parts = [compile_filter(part, depth) for part in value]
        combine = all if word == "and" else any
        return lambda item: combine(part(item) for part in parts)
    if key.startswith("$"):
        raise InputError(f"The filter has {key!r} where a field's name belongs. {SYNTAX}")
    conditions = value if isinstance(value, Mapping) else {"eq": value}
    if not conditions:
        raise InputError(f"The filter on {key!r} has no condition. {SYNTAX}")
    checks = [_check(key, str(name), operand) for name, operand in conditions.items()]
    return lambda item: all(check(_value(item, key)) for check in checks)


def _value(item: Described, key: str) -> Json:
    own = getattr(item, key, None) if key in _OWN_FIELDS else None
    return item.metadata.get(key) if own is None else own


def _check(key: str, spelt: str, operand: Json) -> Callable[[Json], bool]:
    name = spelt.removeprefix("$")

    def need(right: bool, kind: str) -> None:
        if not right:
            raise InputError(f"In the filter on {key!r}, {name!r} takes {kind}, not {operand!r}.")

    if name in ("eq", "ne"):
        need(_is_scalar(operand), "one value (use 'in' for several, 'exists' for none)")
        return lambda value: _has(value, operand) == (name == "eq")
    if name in ("in", "nin"):
        several = isinstance(operand, list | tuple | set | frozenset)
        need(several and all(map(_is_scalar, operand)), "a list of values")
        return lambda value: any(_has(value, option) for option in operand) == (name == "in")
    if name == "exists":
        need(isinstance(operand, bool), "true or false")
        return lambda value: (value is not None) == operand
    if name in _ORDERINGS:
        need(_is_scalar(operand) and not isinstance(operand, bool), "a number, date or string")
        return lambda value: _in_order(_ORDERINGS[name], value, operand)
    if name in _TEXT_TESTS:
        need(isinstance(operand, str), "a string")
        return lambda value: _text_test(name, value, operand)
    close = difflib.get_close_matches(name, OPERATORS, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(OPERATORS)}."
    raise InputError(f"The filter on {key!r} has the unknown operator {spelt!r}. {hint}")


def _is_scalar(value: Json) -> bool:
    return isinstance(value, str | int | float | date)


def _has(value: Json, wanted: Json) -> bool:
    if isinstance(value, list):
        return any(_has(item, wanted) for item in value)
    if isinstance(value, date) or isinstance(wanted, date):
        return _in_order(operator.eq, value, wanted)
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def _text_test(name: str, value: Json, operand: str) -> bool:
    if not isinstance(value, list):
        return isinstance(value, str) and _TEXT_TESTS[name](value, operand)
    if name == "contains":
        return operand in value
    return any(_text_test(name, item, operand) for item in value)


def _in_order(compare: Callable[[Json, Json], Json], value: Json, bound: Json) -> bool:
    when, limit = instant(value), instant(bound)
    if when and limit:
        return bool(compare(when, limit))
    try:
        return not isinstance(value, bool) and bool(compare(value, bound))
    except TypeError:
        return False


def instant(value: Json) -> datetime | None:
    """A date, or an ISO 8601 string, as a time. One with no zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
    except (TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
