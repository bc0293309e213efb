"""Times, zones and durations as people write them."""

from __future__ import annotations

import contextlib
import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rna.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)
# "20.55" is a time of day too. ISO 8601 would take it for a part of an hour.
_CLOCK = re.compile(
    r"(?:^|(?<=[ T]))(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?P<second>:\d\d(?:\.\d{1,9})?)?)?"
    r"(?: ?(?P<half>[aApP])\.?[mM]\.?)? ?(?P<offset>Z|[+-]\d\d(?::?\d\d)?)?$"
)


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
    text = " ".join(text.split())
    if re.fullmatch(r"[\d.]+ ?[smhdw]", text.lower()):
        return datetime.now(UTC) - duration(text), timedelta(seconds=1)
    given, text = text, _as_iso(text, zone)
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
            f'{given!r} is not a time. Write one such as "2026-12-22 14:17", or 2h.'
        ) from error
    if first != second:
        early, late = (
            (naive - each.replace(tzinfo=None)) // timedelta(minutes=1) for each in (first, second)
        )
        what = "came twice" if first < second else "was skipped"
        raise InputError(
            f"The clocks changed, so {given} {what}. "
            f"Write {naive:%F %R}{_offset(early)} or {naive:%F %R}{_offset(late)}."
        )
    return first, end - first if lasts.days else lasts


def _offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def _as_iso(text: str, zone: tzinfo | None) -> str:
    """A date and a time of day in ISO 8601's form. What is not understood is left as it is."""
    if (day := _day(text)) is not None:
        return day
    found = _CLOCK.search(text)
    if found is None or not (found["minute"] or found["half"]):
        return text
    date = text[: found.start()].rstrip(" ,T").removesuffix(" at").rstrip(",")
    day = _day(date) if date else str(datetime.now(UTC).astimezone(zone).date())
    hour = int(found["hour"])
    if day is None or (found["half"] and not 1 <= hour <= 12):
        return text
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    minute = f":{found['minute']}" if found["minute"] else ""
    return f"{day} {hour:02}{minute}{found['second'] or ''}{found['offset'] or ''}"


def _day(text: str) -> str | None:
    readings = set()
    for form in _DATES:
        with contextlib.suppress(ValueError):
            day = datetime.strptime(text.replace(",", ""), form).replace(tzinfo=UTC)
            readings.add(day.date().isoformat())
    if len(readings) > 1:
        raise InputError(f"{text} could be either day. Write {' or '.join(sorted(readings))}.")
    return next(iter(readings), None)
