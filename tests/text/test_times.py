from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from rna.errors import InputError
from rna.text.times import moment

NEW_YORK = ZoneInfo("America/New_York")
MINUTE, HOUR, DAY = (timedelta(minutes=n) for n in (1, 60, 1440))


@pytest.mark.parametrize(
    ("text", "local", "lasts"),
    [
        ("22.12.2026", "2026-12-22 00:00", DAY),
        ("22.12.2026 2:16 pm", "2026-12-22 14:16", MINUTE),
        ("12/22/2026, 12:05 AM", "2026-12-22 00:05", MINUTE),
        ("Dec 22, 2026 at 2pm", "2026-12-22 14:00", HOUR),
        ("22 December 2026 14.16", "2026-12-22 14:16", MINUTE),
        ("2026-12-22T20:16+01:00", "2026-12-22 14:16", MINUTE),
    ],
)
def test_a_time_is_read_as_people_write_it(text, local, lasts):
    start, length = moment(text, NEW_YORK)
    assert (f"{start.astimezone(NEW_YORK):%F %R}", length) == (local, lasts)


def test_a_time_of_day_alone_is_today():
    assert moment("2:16 pm", NEW_YORK) == moment("14:16", NEW_YORK)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("2026-11-01 01:30", "came twice. Write 2026-11-01 01:30-04:00 or 2026-11-01 01:30-05:00"),
        ("2026-03-08 02:30", "was skipped"),
        ("03/04/2026", "Write 2026-03-04 or 2026-04-03"),
        ("14:16 pm", "is not a time"),
        ("31.02.2026", "is not a time"),
    ],
)
def test_a_time_that_is_not_one_moment_is_refused_with_the_choices(text, advice):
    with pytest.raises(InputError, match=advice):
        moment(text, NEW_YORK)
