"""Counts, times, sizes and tables as text."""

import csv
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def as_csv(header: Iterable[str], rows: Iterable[Sequence[object]]) -> str:
    """Write a table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(safe, row) for row in (header, *rows))
    return text.getvalue()


def duration(seconds: float) -> str:
    """Write a time in seconds, minutes or hours."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def byte_size(count: float) -> str:
    """Write a number of bytes in kB, MB or GB."""
    if 0 < count < 1e6:
        return f"{max(count / 1e3, 1):.0f} kB"
    return f"{count / 1e6:.0f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"


def as_html(title: object, table: Any = None, *remarks: object) -> str:
    """Lay out a heading, a DataFrame if there is one, and remarks. Users' text stays text."""
    shown = "" if table is None else table.to_html(index=False, na_rep="", float_format="{:.2f}".format, max_rows=60)
    paragraphs = "".join(f"<p>{escape(str(each))}</p>" for each in remarks if each)
    return f"<p><b>{escape(str(title))}</b></p>{shown}{paragraphs}"
