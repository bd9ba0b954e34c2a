"""Tables for a terminal."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], decimals: int = 2) -> None:
    rows = list(rows)
    numeric = [any(isinstance(row[place], int | float) for row in rows) for place in range(len(header))]
    lines = [[_cell(value, decimals) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        print("  ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells).rstrip())


def print_rows(title: str, rows: Sequence[dict[str, object]] | dict[str, object] | None) -> None:
    """Nothing if there are none."""
    if rows:
        listed = [rows] if isinstance(rows, dict) else rows
        print(f"\n{title}")
        print_table(list(listed[0]), [list(row.values()) for row in listed])


def _cell(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return f"{value:.{decimals}g}" if 0 < abs(value) < 10**-decimals else f"{value:.{decimals}f}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
