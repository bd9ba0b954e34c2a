"""Read CSV as scripts and spreadsheets save it.

pandas parses the cells, but the header, delimiter and decimal mark are found here. DuckDB's sniffer takes a padded
title for the header, loses the table to one long row, reads a grouped 2.415 as a fraction and guesses at 08/02/2021,
all without a word; pandas' own fails on any title.
"""

import csv
import gzip
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bandwise.core.legend import text_key
from bandwise.errors import InputError

WORKBOOKS = (".xlsx", ".xls", ".ods")
DELIMITERS = ",;\t|"
TITLE_LINES = 30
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

    def column(self, *names: str) -> int | None:
        """Return the position of the first of `names` that the header has, in any letter case."""
        keys = list(map(text_key, self.header))
        return next((keys.index(key) for key in map(text_key, names) if key in keys), None)

    def texts(self, column: int) -> pd.Series:
        """Return a column as texts with their spacing tidied."""
        return self.cells[column].fillna("").astype(str).str.split().str.join(" ")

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
            line = wrong.idxmax()
            raise InputError(
                f"{self.path}, line {line}: '{self.texts(column)[line]}' in {self.header[column]} {complaint}."
            )

    def _written_dates(self, column: int, texts: pd.Series) -> pd.Series:
        parts = texts.str.extract(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b").astype(float)
        day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
        if day_first == month_first:
            unclear = parts[0].notna() & (parts[0] != parts[1])
            self.refuse(column, unclear, "could have its day or its month first. Write dates as 2021-05-11")
        written = texts.str.replace(r"(?<=\d)[T ]\d\d?:.*|(?<=^\d{8})T.*", "", regex=True)
        return pd.to_datetime(written, format="mixed", dayfirst=bool(day_first), errors="coerce")


def is_table(path: Path) -> bool:
    """Tell by its suffix whether a file is meant as a table. Workbooks count, so that they are refused by name."""
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".gz", *WORKBOOKS)


def read_table(path: Path, encoding: str | None, is_numeric: Callable[[str], bool], rows: int | None = None) -> Table:
    """Read a CSV file, or its first `rows`, whatever its delimiter and decimal mark.

    `is_numeric` tells by a column's name whether it holds numbers. A title may stand above the header, and rows
    without any number are left out.
    """
    text = _text(path, encoding)
    skipped, delimiter, header = _header(path, text, is_numeric)
    # One more than the header has, to catch rows that are too long.
    columns = range(len(header) + 1)
    numeric = [place for place, name in enumerate(header) if is_numeric(name)]

    def read(**options: object) -> pd.DataFrame:
        layout = {"sep": delimiter, "header": None, "names": columns, "skiprows": skipped + 1}
        blanks = {"skip_blank_lines": False, "keep_default_na": False, "na_values": [""], "skipinitialspace": True}
        try:
            return pd.read_csv(io.StringIO(text), index_col=False, low_memory=False, **layout, **blanks, **options)
        except ValueError as error:
            raise InputError(f"{path} is not a regular table ({str(error).strip()}). Fix that line.") from error

    decimal = _decimal_mark(path, read(dtype=str, nrows=ROWS_THAT_SHOW_NUMBERS)[numeric], delimiter)
    cells = read(decimal=decimal, dtype=dict.fromkeys(set(columns) - set(numeric), str), nrows=rows)
    cells.index += skipped + 2
    if (beyond := cells[len(header)].notna()).any():
        raise InputError(
            f"{path}, line {beyond.idxmax()} has more cells than the header. Quote text that holds '{delimiter}'."
        )
    return Table(path, header, cells.dropna(how="all", subset=numeric), decimal)


def _text(path: Path, encoding: str | None) -> str:
    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save its sheet as CSV.")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8, or name its encoding with `encoding`, "
            "such as cp1252 or utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Replace it.") from error
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{path} is larger than the limit of 1 GB. Keep fewer samples or dates.")
    return text


def _header(path: Path, text: str, is_numeric: Callable[[str], bool]) -> tuple[int, str, list[str]]:
    """Find the header, which of the first lines has the most numeric columns: its index, delimiter and names."""
    best, most = None, 0
    for number, line in enumerate(islice(io.StringIO(text), TITLE_LINES)):
        for delimiter in DELIMITERS:
            names = [name.strip() for name in next(csv.reader([line[:100_000]], delimiter=delimiter), [])]
            if (count := sum(map(is_numeric, names))) > most:
                best, most = (number, delimiter, names), count
    if best is None:
        raise InputError(f"{path} has no header with coordinates (lon, lat) or bands (such as B04_20210511). Add one.")
    return best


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
