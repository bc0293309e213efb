"""A sheet's filled cells, and a value as its number format shows it."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from rna.knowledge.readers.tables.cells import Marked, is_strong
from rna.knowledge.readers.tables.regions import SparseRow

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
_WIDEST_MERGE = 100


@dataclass
class Sheet:
    """Rows count from 1 and columns from 0. A merge is its top, left, bottom and right."""

    name: str
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)

    def put(self, row: int, column: int, text: str, *, bold: bool = False) -> None:
        if text:
            self.rows.setdefault(row, {})[column] = Marked(text, strong=True) if bold else text

    def merged_rows(self) -> list[SparseRow]:
        """Return the rows, with a merged cell repeated wherever another cell needs it."""
        numbers = sorted(self.rows)
        for top, left, bottom, right in self.merges:
            if not (text := self.rows.get(top, {}).get(left)):
                continue
            for number in numbers[
                bisect.bisect_left(numbers, top) : bisect.bisect(numbers, bottom)
            ]:
                for column in range(left, min(right + 1, left + _WIDEST_MERGE)):
                    self.rows[number][column] = Marked(
                        text, across=column > left, down=number > top, strong=is_strong(text)
                    )
        return [(number, self.rows[number]) for number in numbers]


def formatter(*, from_1904: bool) -> Formatter:
    """Return one workbook's formatter, which remembers values that repeat, such as dates."""
    return functools.lru_cache(maxsize=4096)(functools.partial(_shown, from_1904))


def _shown(from_1904: bool, value: float, number_format: str) -> str:
    if number_format.lower() in ("general", "@", ""):
        return f"{value:.15g}"  # 7 for 7.0, and 0.3 for 0.1 + 0.2.
    import xlfmt

    try:
        text = str(xlfmt.format_value(value, number_format, from_1904))
    except (ValueError, ArithmeticError):
        text = "#"
    # A value that its format cannot show, such as a negative date, is given as it is stored.
    return f"{value:.15g}" if set(text) == {"#"} else text
