"""Tables as files to download."""

import csv
import io

import pyarrow

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(table: pyarrow.Table) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    rows = [table.column_names, *rows_of(table)]
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def as_parquet(table: pyarrow.Table) -> bytes:
    from pyarrow import parquet  # Here, so that the command line starts sooner.

    buffer = io.BytesIO()
    parquet.write_table(table, buffer)
    return buffer.getvalue()


def rows_of(table: pyarrow.Table) -> list[tuple]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value
