"""What the results of a crop study share: tables and remarks, the same in a notebook, on a page and in a terminal."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from html import escape
from typing import ClassVar

import pandas as pd

from bandwise.metrics.accuracy import Estimate

# The headings of Xu et al. and of most papers on crop maps, with the way in which each score is written.
COLUMNS = {
    "accuracy": ("OA", ".1f"),
    "recall": ("PA", ".1f"),
    "precision": ("UA", ".1f"),
    "f1": ("F1", ".1f"),
    "kappa": ("kappa", ".3f"),
    "accuracy_baseline": ("OA baseline", ".1f"),
    "f1_baseline": ("F1 baseline", ".1f"),
    "macro_f1": ("mean F1", ".1f"),
    "macro_f1_baseline": ("mean F1 baseline", ".1f"),
    "change": ("change", "+.1f"),
    "area_bias": ("area bias", "+.1f"),
}
SYNTHETIC = "Synthetic data."


class CropResult(ABC):
    """A result of a crop study."""

    HEADINGS: ClassVar[dict[str, str]] = {
        "OA": "overall accuracy: the share of samples that are right",
        "PA": "producer's accuracy, or recall: the share of a class's true samples that are found",
        "UA": "user's accuracy, or precision: the share of what is mapped as a class that is right",
        "F1": "the harmonic mean of the producer's and the user's accuracy",
        "kappa": "agreement beyond chance, from 0 to 1; its baseline is 0",
        "OA baseline": "the overall accuracy of always answering the commonest class",
        "F1 baseline": "the F1 of always answering this class",
        "skill": "none if the overall accuracy does not clearly beat its baseline",
    }

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return its numbers. The ends of a score's 95 % interval are in columns that end in _low and _high."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Return its tables for reading, by title, with each score and its interval in one cell."""

    @property
    def remarks(self) -> list[str]:
        """What the user should know of it."""
        return []

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _repr_html_(self) -> str:
        parts = [
            f"<p><b>{escape(title)}</b></p>{table.to_html(index=False, na_rep='', max_rows=60)}"
            for title, table in self.tables().items()
        ]
        return "".join(parts) + "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks)


def as_numbers(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    """Tabulate rows, giving each `Estimate` a column for its value and one for each end of its interval."""

    def spread(row: Mapping[str, object]) -> dict[str, object]:
        cells: dict[str, object] = {}
        for name, cell in row.items():
            if isinstance(cell, Estimate):
                for ending, value in zip(("", "_low", "_high"), cell, strict=True):
                    cells[name + ending] = float("nan") if value is None else value
            else:
                cells[name] = cell
        return cells

    return pd.DataFrame(map(spread, rows))


def as_text(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    """Tabulate rows, writing each `Estimate` in one cell under its usual heading."""

    def written(name: str, cell: object) -> tuple[str, object]:
        if name == "has_skill":
            return "skill", "yes" if cell else "none"
        if name not in COLUMNS:
            return name, cell
        heading, pattern = COLUMNS[name]
        return heading, "" if cell is None else format(cell, pattern)

    return pd.DataFrame(dict(written(name, cell) for name, cell in row.items()) for row in rows)
