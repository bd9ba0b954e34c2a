"""The transfer test of Cheng et al. (2026): carry a fit to another dataset from one of its runs."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from bandwise.analysis.fit import Fit
from bandwise.analysis.iso_iou import Evidence
from bandwise.analysis.surface import Point
from bandwise.store.database import Row


@dataclass(frozen=True)
class Transfer:
    anchor: Point
    rows: list[Row]

    def __str__(self) -> str:
        if not self.rows:
            return f"Anchored at {self.anchor.name}. That sweep has no other measurement to test against."
        errors = np.abs([row["error"] for row in self.rows])
        misses = f"{errors.mean():.2f} points on average, and by {errors.max():.2f} at worst"
        return f"Anchored at {self.anchor.name}, the fit is off by {misses}."


def transfer(fit: Fit, other: Evidence) -> Transfer:
    """The anchor is the finest run of the subset with most levels, and of those the one with most bands."""
    levels = Counter(point.bands for point in other.points if point.bands)
    anchor = min(other.points, key=lambda point: (-levels.get(point.bands or "", 0), -point.n_bands, point.level))
    shift = anchor.score - float(fit.predict(anchor.n_bands, anchor.level))
    predicted = {
        point: float(fit.predict(point.n_bands, point.level)) + shift for point in other.points if point != anchor
    }
    rows = [
        {"point": point.name, "predicted": value, "measured": point.score, "error": value - point.score}
        for point, value in predicted.items()
    ]
    return Transfer(anchor, rows)
