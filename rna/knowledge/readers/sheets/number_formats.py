"""A spreadsheet's value as its number format shows it."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from typing import TypeAlias

Formatter: TypeAlias = Callable[[float, str], str]
"""Takes a value and its number format, and returns the text that is shown."""

# A file gives these formats by number alone. Short dates follow the reader's own country, so they
# are written in ISO 8601. A file with any currency but the dollar spells its format out.
BUILT_IN_FORMATS = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    **dict.fromkeys((20, 32, 34), "h:mm"),
    **dict.fromkeys((21, 33, 35), "h:mm:ss"),
    22: "yyyy-mm-dd h:mm",
    **dict.fromkeys((37, 38, 41), "#,##0;(#,##0)"),
    **dict.fromkeys((5, 6, 42), "$#,##0;($#,##0)"),
    **dict.fromkeys((39, 40, 43), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((7, 8, 44), "$#,##0.00;($#,##0.00)"),
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
}
_SAMPLE_SHOWN = re.compile(r"(\D*+)1(,?)23(?:4|(,?400))(\.0++)?(\D*+)")
_CHECKS = (0.5, 7.0, 1.23456789, 1234567.891)


def formatter(*, from_1904: bool) -> Formatter:
    """Return one workbook's formatter, which remembers values that repeat, such as dates."""
    return functools.lru_cache(maxsize=4096)(functools.partial(_shown, from_1904))


def _shown(from_1904: bool, value: float, number_format: str) -> str:
    if number_format.lower() in ("general", "@", ""):
        return f"{value:.15g}"  # 7 for 7.0, and 0.3 for 0.1 + 0.2.
    quick = _quick_format(number_format, -1 if value < 0 else 1)
    return (quick and quick(value)) or _by_library(value, number_format, from_1904)


def _by_library(value: float, number_format: str, from_1904: bool = False) -> str:
    import xlfmt

    try:
        text = str(xlfmt.format_value(value, number_format, from_1904))
    except (ValueError, ArithmeticError):
        text = "#"
    # A value that its format cannot show, such as a negative date, is given as it is stored.
    return f"{value:.15g}" if set(text) == {"#"} else text


@functools.lru_cache(maxsize=1024)
def _quick_format(number_format: str, sign: int) -> Callable[[float], str | None] | None:
    """Learn a format with fixed decimals from a sample, since xlfmt parses it again for each cell.

    Formats with conditions, and any that the sample does not explain, stay with xlfmt.
    """
    found = _SAMPLE_SHOWN.fullmatch(_by_library(sign * 1234.0, number_format))
    if not found or not set("<>=").isdisjoint(number_format):
        return None
    before, comma, percent, decimals, after = found.groups("")
    step = Decimal(1).scaleb(-len(decimals[1:]))
    scale, form = 100 if percent else 1, ",f" if comma or "," in percent else "f"

    def shown(value: float) -> str | None:
        # Excel rounds the decimal number, and halves away from zero.
        if not abs(value) < 1e12 or len(decimals) > 10:
            return None
        rounded = (abs(Decimal(repr(value))) * scale).quantize(step, ROUND_HALF_UP)
        return f"{before}{rounded:{form}}{after}" if rounded else None

    checks = (sign * each for each in _CHECKS)
    return shown if all(shown(v) == _by_library(v, number_format) for v in checks) else None
