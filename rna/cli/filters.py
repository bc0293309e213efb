"""The options that choose episodes, shared by every command that takes many."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from rna.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_HELP = {
    "at": 'Running at this time, such as "2026-12-22 14:17".',
    "since": "Started from this time, or within 2h, 7d…",
    "until": "Started before this time.",
    "tz": "The zone of the times given and shown, such as Europe/Berlin. Default: local.",
    "status": "running, answered, inconclusive, escalated, failed or cancelled.",
    "principal": "The caller's id.",
    "tenant": "The caller's tenant.",
    "agent": "The agent's name.",
    "tool": "Asked for this tool.",
    "thread": "In this conversation.",
    "trace_id": "In this OpenTelemetry trace.",
    "parent": "Forks of this episode.",
    "text": "In the question or the answer.",
    "tag": "Has this tag.",
}
_REPEATED = ("tag",)
_ONE, _MANY = str | None, list[str] | None


class Selection:
    """``filters`` are the arguments of `Store.find`."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.zone = zone_of(given.pop("tz"))
        given["tags"] = given.pop("tag")
        self.filters = {key: value for key, value in given.items() if value}
        for key in ("since", "until"):
            if key in self.filters:
                self.filters[key] = moment(self.filters[key], self.zone)[0]
        if "at" in self.filters:
            self.filters["at"], self.filters["within"] = moment(self.filters["at"], self.zone)

    def shown(self, when: datetime) -> str:
        return when.astimezone(self.zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's ``selection`` parameter with the options that make one."""
    own = inspect.signature(command, eval_str=True).parameters
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                _MANY if name in _REPEATED else _ONE,
                typer.Option(help=text, rich_help_panel="Which episodes"),
            ],
        )
        for name, text in _HELP.items()
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(Selection({name: given.pop(name) for name in _HELP}), **given)

    parameters = [each for name, each in own.items() if name != "selection"] + added
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def zone_of(name: str | None) -> tzinfo | None:
    try:
        return None if name is None else UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f"There is no time zone {name!r}. Use one such as Europe/Berlin."
        ) from error


def duration(text: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    seconds = found and float(found[1]) * _UNITS[found[2]]
    if seconds is None or seconds > 100 * 365 * 86400:
        raise InputError(f"{text!r} is not a duration. Write one such as 90s, 30m, 2h, 7d or 4w.")
    return timedelta(seconds=seconds)


def moment(text: str, zone: tzinfo | None) -> tuple[datetime, timedelta]:
    """A time, and how long it lasts: a date is a day, and 14:17 is a minute."""
    text = text.strip()
    if text[-1:].lower() in _UNITS:
        return datetime.now(UTC) - duration(text), timedelta(seconds=1)
    try:
        naive = datetime.fromisoformat(text)
        clock = re.match(r"[\d:]*", text[11:])
        lasts = timedelta(seconds={0: 86400, 2: 3600, 5: 60}.get(len(clock[0]) if clock else 0, 1))
        if naive.tzinfo is not None:
            return naive.astimezone(UTC), lasts
        first, second, end = (
            each.replace(tzinfo=zone).astimezone(UTC)
            for each in (naive, naive.replace(fold=1), naive + lasts)
        )
    except (ValueError, OverflowError) as error:
        raise InputError(
            f'{text!r} is not a time. Write one such as "2026-12-22 14:17", or 2h.'
        ) from error
    if first != second:
        raise InputError(
            f"The clocks changed at {text}, so it is not one moment. Add an offset: +01:00."
        )
    return first, end - first if lasts.days else lasts
