"""The features of a vector file that can label a season: those that are valid in it, and that no other contradicts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from bandwise.core.legend import NO_VALUE, LabelReading
from bandwise.core.text import counted
from bandwise.data import validity, vectors
from bandwise.data.csv_files import Table
from bandwise.data.features import other_field
from bandwise.data.vectors import Paths, VectorLabels

# Two polygons are one field if each has this share of its area in the other. One well inside another is its own.
SAME_FIELD = 0.5


class SeasonLabels(NamedTuple):
    """Polygons in the order in which they are drawn, the place of each among the file's shapes, and notes."""

    labels: VectorLabels
    order: np.ndarray
    notes: tuple[str, ...]


def out_of_season(
    path: Paths, reading: LabelReading, dates: Sequence[date], year: int | None
) -> tuple[np.ndarray, str]:
    """Mark the shapes whose period of validity is not of the season, and say so in words."""
    found = vectors.read_features(path, reading)
    owners = found.owners
    names = [name for name in vectors.fields(path, reading.encoding) if validity.may_hold_periods(name)]
    columns = (other_field(found, name, reading.encoding) for name in names)
    cells = pd.DataFrame(dict(enumerate(columns)), owners + 1, dtype=object)
    periods = validity.periods_in(Table(vectors.several(path)[0], names, cells, ".", row_name="feature"))
    return periods.outside(dates, year) if periods else (np.zeros(len(owners), bool), "")


def polygons_in_season(path: Paths, reading: LabelReading, dates: Sequence[date], year: int | None) -> SeasonLabels:
    """Read polygons as labels. Land that only has a label of another season, or has two at once, is unlabelled."""
    whole, (is_stale, why) = vectors.load(path, reading), out_of_season(path, reading, dates, year)
    features, values = whole.features, np.where(is_stale, NO_VALUE, whole.values)
    areas, pairs = shapely.area(features.shapes), features.index(features.crs).query(features.shapes)
    first, second = values[pairs]
    pairs = pairs[:, (first < second) & (first != NO_VALUE)]
    is_same = shapely.area(shapely.intersection(*features.shapes[pairs])) > SAME_FIELD * areas[pairs].max(0)
    in_conflict = np.isin(np.arange(len(values)), pairs[:, is_same])
    notes = tuple(
        f"Left out: {counted(len(set(features.owners[dropped])), 'polygon')} {reason}."
        for dropped, reason in ((is_stale, why), (in_conflict, "with another label on the same field"))
        if dropped.any()
    )
    order = np.lexsort((-areas, ~is_stale))
    attributes = [features.attributes[each] for each in order]
    drawn = replace(
        features, shapes=features.shapes[order], owners=features.owners[order], attributes=attributes, _indexes={}
    )
    values = np.where(in_conflict, NO_VALUE, values)[order]
    return SeasonLabels(replace(whole, features=drawn, values=values, smaller_wins=False), order, notes)
