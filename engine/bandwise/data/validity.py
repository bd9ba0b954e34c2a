"""When samples' labels hold, and which of them are of the imagery's season."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from bandwise.core.assets import UNDATED
from bandwise.core.legend import text_key
from bandwise.data.csv_files import BLANKS, Table
from bandwise.errors import InputError

# Names of columns, without their case, spaces or underscores. A shapefile cuts them to ten letters.
START = re.compile(r"(valid|validity|date|period|season|year|time)?(from|start?|begin|since)(date?|year|time)?")
END = re.compile(r"(valid|validity|date|period|season|year|time)?(to|end|until?|till)(date?|year|time)?")
VALID_ON = re.compile(r"valid(ity)?(ti|time|da|date|on)")
YEAR = re.compile(
    r"(crop|harvest|label|ref|reference|survey|claim|valid)?(year|yea|ye|yr|season)|campaign|campagne|ann[eé]e|jahr"
    r"|jaar|a[nñ]o|anno"
)
SURVEYED_ON = re.compile(r"(survey|observation|obs|visit|collection)(date|dat|da)")
LOOKS_DATED = r"(?:19|20)\d\d|^9999|^\d\d?[./-]\d\d?[./-]\d\d\b|^[2-7]\d{4}(?:[.,]\d+)?$|^\d{12,13}$"
# A year, two years such as 2020/21, or a month; with perhaps a word, as in "rabi 2021".
WHOLE_YEARS = r"^(?:[^\W\d]+[ _]?)?((?:19|20)\d\d)(?:[.,]0+|\s*([-/–_])\s*(\d\d|\d{4}))?(?:[ _]?[^\W\d]+)?$"
ALWAYS = 1, date.max.toordinal()
# A period shorter than this is the day of a visit, which speaks for the half year on either side of it.
VISIT_DAYS, HALF_YEAR = 28, 183
# Two years of samples are rivals if each has this share of the imagery's season.
RIVAL_SHARE, YEAR_DAYS = 0.35, 300


@dataclass(frozen=True)
class Periods:
    """The first and last day on which each label holds, as ordinals, and the `columns` that say so."""

    start: np.ndarray
    end: np.ndarray
    columns: str

    def at(self, rows: np.ndarray) -> "Periods":
        """Return those of some rows."""
        return replace(self, start=self.start[rows], end=self.end[rows])

    def outside(self, dates: Sequence[date], year: int | None) -> tuple[np.ndarray, str]:
        """Mark the periods that are not of the season of `dates`, or else of `year`, and say so in words.

        A period is of the season if they share half of the shorter one's days.
        """
        if not year and (not dates or dates[0] == UNDATED):
            return np.zeros(len(self.start), bool), ""
        first, last = (date(year, 1, 1), date(year, 12, 31)) if year else (min(dates), max(dates))
        start, end, days = first.toordinal(), last.toordinal(), self.end - self.start + 1
        shared = np.minimum(self.end, end) - np.maximum(self.start, start) + 1
        share = shared / np.minimum(days, end - start + 1)
        is_near = (shared > 0) | (np.abs(self.start - (start + end) / 2) <= HALF_YEAR)
        inside = np.where(days < VISIT_DAYS, is_near, share >= 0.5)
        if not inside.any():
            inside = share >= RIVAL_SHARE
        season = str(year) if year else f"the imagery's season ({first} to {last})"
        if not inside.any():
            raise InputError(
                f"By {self.columns}, the samples hold from {self._span(days > 0)}, and none in {season}. Give samples "
                "and imagery of one season; or, if the labels still hold, name their year with `year`."
            )
        rivals = (share >= RIVAL_SHARE) & (days >= YEAR_DAYS)
        if not year and rivals.any() and self.end[rivals].min() <= self.start[rivals].max():
            raise InputError(
                f"By {self.columns}, the samples are of several years ({self._span(rivals)}), and {season} could be "
                "that of more than one. Choose one with `year`."
            )
        return ~inside, f"not valid in {season}, by {self.columns}"

    def _span(self, rows: np.ndarray) -> str:
        return f"{date.fromordinal(self.start[rows].min())} to {date.fromordinal(self.end[rows].max())}"


def may_hold_periods(name: str) -> bool:
    """Tell by its name whether a column could say when a label holds."""
    return any(pattern.fullmatch(_key(name)) for pattern in (START, END, VALID_ON, YEAR, SURVEYED_ON))


def periods_in(table: Table) -> Periods | None:
    """Read each row's period from the columns that say it most exactly, if there are any. A blank sets no limit."""
    start, end, valid_on, year, surveyed_on = (
        _dated_column(table, pattern) for pattern in (START, END, VALID_ON, YEAR, SURVEYED_ON)
    )
    both = start + end if start and end else []
    if not (columns := valid_on or both or year or surveyed_on or start or end):
        return None
    firsts, lasts = _days(table, columns)
    if columns == start:
        lasts[:] = ALWAYS[1]
    elif columns == end:
        firsts[:] = ALWAYS[0]
    backwards = pd.Series(lasts[-1] < firsts[0], table.cells.index)
    table.refuse(columns[-1], backwards, f"is before its {table.header[columns[0]]}. Correct one of them")
    return Periods(firsts[0], lasts[-1], " and ".join(f"'{table.header[column]}'" for column in columns))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", text_key(name))


def _dated_column(table: Table, pattern: re.Pattern[str]) -> list[int]:
    """List the first column of such a name that is not mostly something else, as a season of "kharif" is."""
    for column, name in enumerate(table.header):
        if pattern.fullmatch(_key(name)):
            texts = table.texts(column)
            if len(texts := texts[~texts.isin(BLANKS)]) and texts.str.contains(LOOKS_DATED).mean() > 0.5:
                return [column]
    return []


def _days(table: Table, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last day that each cell stands for, as (columns, rows).

    The columns are parsed as one, since either may show whether the day or the month comes first.
    """
    texts = pd.concat(map(table.texts, columns))
    distinct = texts[~texts.isin(BLANKS)].drop_duplicates()
    spans = {text: _span_of(*match.groups()) for text in distinct if (match := re.match(WHOLE_YEARS, text))}
    written = distinct[[not spans.get(text) for text in distinct]]
    if len(written):
        name = " or ".join(table.header[column] for column in columns)
        days = replace(table, header=[name], cells=written.to_frame(0)).dates(0)
        spans |= {text: (day.toordinal(),) * 2 for text, day in zip(written, days, strict=True)}
    found = np.array([spans.get(text) or ALWAYS for text in texts]).reshape(len(columns), -1, 2)
    return found[..., 0], found[..., 1]


def _span_of(first: str, mark: str | None, second: str | None) -> tuple[int, int] | None:
    year = int(first)
    if not second:
        start, after = date(year, 1, 1), date(year + 1, 1, 1)
    elif mark == "-" and 1 <= (month := int(second)) <= 12:
        start, after = date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)
    elif int(second) % 100 == (year + 1) % 100:
        start, after = date(year, 8, 1), date(year + 1, 8, 1)
    elif year < int(second) < 2100:
        start, after = date(year, 1, 1), date(int(second) + 1, 1, 1)
    else:
        return None
    return start.toordinal(), after.toordinal() - 1
