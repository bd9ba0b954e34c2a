"""Read CSV as scripts and spreadsheets save it.

pandas parses the cells, but the header, delimiter and decimal mark are found here. DuckDB's sniffer takes a padded
title for the header, loses the table to one long row, reads a grouped 2.415 as a fraction and guesses at 08/02/2021,
all without a word; pandas' own fails on any title.
"""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from bandwise.core.legend import text_key
from bandwise.errors import InputError

WORKBOOKS = (".xlsx", ".xls", ".ods")
DELIMITERS = ",;\t|"
TITLE_LINES = 30
LONGEST_HEADER = 130_000
MOST_CHARACTERS = 1 << 30
ROWS_THAT_SHOW_NUMBERS = 300
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-"]
# A mark that is not followed by three digits, or follows a lone 0 or four digits, cannot group thousands.
DECIMAL = {mark: re.compile(rf"\d\{mark}(\d{{1,2}}|\d{{4,}})(?!\d)|(^\W?0|\d{{4}})\{mark}\d") for mark in ".,"}
SPREADSHEET_DAYS, SPREADSHEET_EPOCH = (20_000, 80_000), "1899-12-30"


@dataclass(frozen=True)
class Table:
    """The cells of a CSV file.

    `cells` has a column for each of `header`, by position, and its rows are numbered as the file's lines.
    """

    path: Path
    header: list[str]
    cells: pd.DataFrame
    decimal: str
    row_name: str = "line"

    def column(self, *names: str) -> int | None:
        """Return the position of the first of `names` that the header has, in any letter case."""
        return position_in(self.header, *names)

    def texts(self, column: int) -> pd.Series:
        """Return a column as texts with their spacing tidied."""
        return self.cells[column].fillna("").astype(str).str.replace("\0", "").str.split().str.join(" ")

    def numbers(self, column: int) -> np.ndarray:
        """Parse a column as numbers, with NaN for blanks. Thousands may be grouped."""
        if (values := self.cells[column]).dtype.kind in "iuf":
            return values.to_numpy(float)
        texts = self.texts(column).str.replace("−", "-")
        plain = texts.str.replace(r"[ '’,]" if self.decimal == "." else r"[ '’.](?=\d{3}\b)", "", regex=True)
        numbers = pd.to_numeric(plain.str.replace(",", "."), errors="coerce")
        self.refuse(column, numbers.isna() & ~texts.isin(BLANKS), "is not a number. Fix it, or leave the cell empty")
        return numbers.to_numpy(float)

    def dates(self, column: int) -> list[date]:
        """Parse a column as dates: written out, as a spreadsheet's day numbers, or as milliseconds since 1970."""
        texts = self.texts(column)
        if texts.str.fullmatch(r"\d{5}([.,]\d+)?|\d{12,13}").all():
            numbers = pd.Series(self.numbers(column), texts.index)
            if numbers.between(*SPREADSHEET_DAYS).all():
                found = pd.to_datetime(numbers, unit="D", origin=SPREADSHEET_EPOCH)
            else:
                found = pd.to_datetime(numbers, unit="ms")
        else:
            found = self._written_dates(column, texts)
        self.refuse(column, found.isna(), "is not a date. Write it as 2021-05-11")
        return found.dt.date.tolist()

    def refuse(self, column: int, wrong: pd.Series, complaint: str) -> None:
        """Raise an error that names the line and the cell of the first `wrong` row, if there is one."""
        if wrong.any():
            row, name = int(wrong.to_numpy().argmax()), self.header[column]
            place = f"{self.path}, {self.row_name} {self.cells.index[row]}"
            raise InputError(f"{place}: '{self.texts(column).iloc[row]}' in {name} {complaint}.")

    def _written_dates(self, column: int, texts: pd.Series) -> pd.Series:
        parts = texts.str.extract(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b").astype(float)
        day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
        if day_first == month_first:
            unclear = parts[0].notna() & (parts[0] != parts[1])
            self.refuse(column, unclear, "could have its day or its month first. Write dates as 2021-05-11")
        written = texts.str.replace(r"(?<=\d)[T ]\d\d?:.*|(?<=^\d{8})T.*", "", regex=True)
        return pd.to_datetime(written, format="mixed", dayfirst=bool(day_first), errors="coerce")


@dataclass(frozen=True)
class CsvFile:
    """A CSV file whose header, which follows `skipped` lines, has been found. `numeric` places its numeric columns."""

    path: Path
    encoding: str | None
    skipped: int
    delimiter: str
    header: list[str]
    numeric: list[int]

    def count_lines(self) -> int:
        """Count its lines without holding them, and refuse a file that is too large to read."""
        lines = characters = 0
        with _opened(self.path, self.encoding) as file:
            while part := file.read(1 << 20):
                lines, characters = lines + part.count("\n"), characters + len(part)
                if characters > MOST_CHARACTERS:
                    raise InputError(f"{self.path} is larger than the limit of 1 GB. Keep fewer samples or dates.")
        return lines

    def has_more_than(self, most: int, distinct_in: list[int]) -> bool:
        """Tell whether over `most` rows differ in these columns, or are filled if none is named. Little is held."""
        seen = set[int]()
        with _opened(self.path, self.encoding) as file:
            for number, row in enumerate(csv.reader(islice(file, self.skipped + 1, None), delimiter=self.delimiter)):
                if any(row):
                    cells = tuple(row[place] for place in distinct_in if place < len(row))
                    seen.add(hash(cells) if distinct_in else number)
                if len(seen) > most:
                    return True
        return False

    def read(self) -> Table:
        """Read its cells, whatever its decimal mark. Rows without any number are left out."""
        path, last = self.path, len(self.header)
        decimal = _decimal_mark(
            path, self._cells(dtype=str, nrows=ROWS_THAT_SHOW_NUMBERS)[self.numeric], self.delimiter
        )
        cells = self._cells(decimal=decimal, dtype=dict.fromkeys(set(range(last + 1)) - set(self.numeric), str))
        cells.index += self.skipped + 2
        if (beyond := cells[last].notna()).any():
            raise InputError(
                f"{path}, line {beyond.idxmax()} has more cells than the header. "
                f"Quote text that holds '{self.delimiter}'."
            )
        return Table(path, self.header, cells.dropna(how="all", subset=self.numeric), decimal)

    def _cells(self, **options: object) -> pd.DataFrame:
        # One column more than the header has, to catch rows that are too long.
        layout = {"sep": self.delimiter, "header": None, "names": range(len(self.header) + 1)}
        blanks = {"skip_blank_lines": False, "keep_default_na": False, "na_values": [""], "skipinitialspace": True}
        with _opened(self.path, self.encoding) as file:
            return pd.read_csv(
                file, skiprows=self.skipped + 1, index_col=False, low_memory=False, **layout, **blanks, **options
            )


def is_table(path: Path) -> bool:
    """Tell by its suffix whether a file is meant as a table. Workbooks count, so that they are refused by name."""
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".gz", *WORKBOOKS)


def open_table(path: Path, encoding: str | None, is_numeric: Callable[[str], bool]) -> CsvFile:
    """Find a CSV file's header, which of its first lines has the most numeric columns. A title may stand above it.

    `is_numeric` tells by a column's name whether it holds numbers.
    """
    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save its sheet as CSV.")
    best, most = None, 0
    with _opened(path, encoding) as file:
        for number in range(TITLE_LINES):
            line = file.readline(LONGEST_HEADER)
            for delimiter in DELIMITERS:
                names = [name.strip() for name in next(csv.reader([line], delimiter=delimiter), [])]
                if len(numeric := [place for place, name in enumerate(names) if is_numeric(name)]) > most:
                    best, most = CsvFile(path, encoding, number, delimiter, names, numeric), len(numeric)
    if best is None:
        raise InputError(f"{path} has no header with coordinates (lon, lat) or bands (such as B04_20210511). Add one.")
    return best


def position_in(header: list[str], *names: str) -> int | None:
    """Return the position of the first of `names` that a header has, in any letter case."""
    keys = list(map(text_key, header))
    return next((keys.index(key) for key in map(text_key, names) if key in keys), None)


@contextmanager
def _opened(path: Path, encoding: str | None) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            yield file
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8, or name its encoding with `encoding`, "
            "such as cp1252 or utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Replace it.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"{path} is not a regular table ({str(error).strip()}). Fix that line.") from error


def _decimal_mark(path: Path, cells: pd.DataFrame, delimiter: str) -> str:
    marked = [cell for cell in cells.to_numpy().ravel() if isinstance(cell, str) and ("." in cell or "," in cell)]
    shown = {mark: cell for mark, pattern in DECIMAL.items() if (cell := next(filter(pattern.search, marked), None))}
    if len(shown) > 1:
        raise InputError(f"{path} has decimal points ({shown['.']}) and decimal commas ({shown[',']}). Use one kind.")
    if not shown and marked and (delimiter != "," or "," in marked[0]):
        raise InputError(
            f"In {path}, the mark in {marked[0]} may be decimal or group thousands. Save it without grouping."
        )
    return next(iter(shown), ".")
