"""CSV files that people open in a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterable
from functools import lru_cache

from defectgate_runner.report.wording import printable

Cell = str | float | None

# Where the comma is the decimal mark, a spreadsheet starts a new cell at each semicolon, even between quotes.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[ "]*[=+\-@])(?!-\d+(?:\.\d+)?$)""")


def csv_bytes(rows: Iterable[Iterable[Cell]]) -> bytes:
    with io.TextIOWrapper(file := io.BytesIO(), "utf-8", newline="") as text:
        csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        text.flush()
        content = file.getvalue()
    # Without the byte order mark, Excel reads anything beyond ASCII in the system's own encoding.
    return content if content.isascii() else codecs.BOM_UTF8 + content


@lru_cache(1024, typed=True)
def as_text(cell: Cell) -> Cell:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    return _FORMULA.sub("'", printable(cell).replace("\n", "\\n")) if isinstance(cell, str) else cell
