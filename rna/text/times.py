"""Times, zones and durations as people write them."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rna.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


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
    # "9:05" and "20.55" are times of day too. ISO 8601 would take the second for an hour's part.
    text = re.sub(
        r"(?:^|(?<=[ T]))(\d\d?)[:.](\d\d)", lambda m: f"{m[1]:0>2}:{m[2]}", text, count=1
    )
    if re.fullmatch(r"\d\d:\d\d(:\d\d)?", text):
        text = f"{datetime.now(UTC).astimezone(zone).date()} {text}"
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
