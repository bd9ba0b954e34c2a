"""Places to sample from points, polygons or a raster, and their observations in a series."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from bandwise.core.dataset import Grid
from bandwise.core.legend import NO_VALUE, LabelReading
from bandwise.core.observations import MISSING, Observations
from bandwise.core.protocols import Progress
from bandwise.core.readings import SampleReading
from bandwise.core.windows import Window
from bandwise.data import geography, labels, vectors
from bandwise.data.pairing import pair
from bandwise.data.places import Places
from bandwise.data.rasters import READ_SIDE
from bandwise.data.series import Series
from bandwise.data.survey import census
from bandwise.errors import InputError
from bandwise.metrics.parcels import Pieces

DRAWN_PIXELS = 6000
LEAST_PER_CLASS = 100
# A patch larger than this square is landscape and not one field. It is cut up, or it would fill a fold by itself.
LARGEST_FIELD_M = 2000


def label_reading(path: Path, reading: SampleReading) -> LabelReading:
    plain = LabelReading(
        field=reading.label_field, encoding=reading.encoding, outside_is_unlabelled=not reading.outside_is_other
    )
    if vectors.is_vector(path) and not reading.label_field:
        known = ", ".join(vectors.fields(path, reading.encoding))
        raise InputError(f"Name the field of {path} that holds the labels with --label-field. It has: {known}.")
    return labels.with_texts(plain if vectors.is_vector(path) else LabelReading(), [path])


def label_places(path: Path, reading: SampleReading, grid: Grid) -> Places:
    """Every point; or of polygons and rasters, a seeded draw of pixels."""
    read_as = label_reading(path, reading)
    if vectors.is_vector(path) and vectors.read_features(path, read_as).are_points:
        return _points(path, read_as, reading.group_field)
    pair({Path("the series"): grid}, {path: labels.footprint(path, read_as)})
    drawn, sizes = _draw(path, read_as, grid)
    read_as = read_as.for_values(set(drawn["value"]))
    x, y = geography.to_crs(grid, drawn["row"].to_numpy() + 0.5, drawn["col"].to_numpy() + 0.5, grid.crs)
    fields = _patches(drawn, sizes, grid)
    if vectors.is_vector(path):
        point, polygon = vectors.read_features(path, read_as).index(grid.crs).query(shapely.points(x, y), "intersects")
        fields[point] = fields.max() + 1 + _groups(path, read_as, reading.group_field)[polygon]
    places = Places.of(x, y, grid.crs, list(map(read_as.name, drawn["value"])), fields)
    note = f"{len(places):,} of {sizes.sum():,} labelled pixels are sampled, in {len(set(places.fields)):,} fields."
    return replace(places, are_points=False, notes=(*labels.remarks([path], read_as), note))


def labels_of(path: Path, reading: SampleReading) -> list[str]:
    read_as = label_reading(path, reading)
    if vectors.is_vector(path):
        return [read_as.name(value) for value in vectors.load(path, read_as).values.tolist() if value != NO_VALUE]
    grid = labels.footprint(path, read_as)
    values = {
        value
        for window in grid.whole.tiles(READ_SIDE)
        for value in census(labels.read_values(path, grid, window, read_as), path)
    }
    return list(map(read_as.for_values(values).name, sorted(values)))


def observe(series: Series, places: Places, progress: Progress) -> Observations:
    rows, cols = (part.astype(int) for part in places.pixels(series.grid))
    values = np.full((len(series.dates), len(series.layers), len(places)), MISSING, np.int16)
    for done, window in enumerate(windows := series.windows(), 1):
        if (inside := window.holds(rows, cols)).any():
            row, col = rows[inside], cols[inside]
            box = Window.between(*map(int, (row.min(), col.min(), row.max() + 1, col.max() + 1)))
            values[..., inside] = series.read(box).values[..., (row - box.row) * box.width + col - box.col]
        progress(done / len(windows))
    return Observations(series.dates, series.layers, values)


def _points(path: Path, reading: LabelReading, group_field: str | None) -> Places:
    points = vectors.load(path, reading)
    x, y = shapely.get_coordinates(points.features.shapes).T
    names = ["" if value == NO_VALUE else reading.name(value) for value in points.values.tolist()]
    places = Places.of(x, y, points.features.crs, names, _groups(path, reading, group_field))
    return replace(
        places, are_points=len(set(places.fields)) == len(places), notes=tuple(labels.remarks([path], reading))
    )


def _groups(path: Path, reading: LabelReading, group_field: str | None) -> np.ndarray:
    """A number for each shape's field."""
    features = vectors.read_features(path, reading.model_copy(update={"field": group_field}))
    if not group_field:
        return features.owners
    attributes = pd.Series(features.attributes)
    return np.where(attributes.isna(), len(attributes) + features.owners, pd.factorize(attributes)[0])


def _draw(path: Path, reading: LabelReading, grid: Grid) -> tuple[pd.DataFrame, np.ndarray]:
    """The pixels with the lowest random keys, overall and in each class; and the size of each connected patch."""
    random, pieces = np.random.default_rng(0), dict[int, Pieces]()
    kept = pd.DataFrame({name: np.zeros(0, int) for name in ("row", "col", "value", "piece", "key")})
    for window in grid.whole.tiles(READ_SIDE):
        values, parts = labels.read_values(path, grid, window, reading), [kept]
        for value in census(values, path):
            piece = pieces.setdefault(value, Pieces()).add(0, window, values == value).ravel()
            (found,) = (piece >= 0).nonzero()
            keys = random.random(len(found))
            best = keys.argpartition(min(DRAWN_PIXELS, len(keys) - 1))[:DRAWN_PIXELS]
            row, col = np.divmod(found[best], window.width)
            parts.append(
                pd.DataFrame(
                    {
                        "row": row + window.row,
                        "col": col + window.col,
                        "value": value,
                        "piece": piece[found[best]],
                        "key": keys[best],
                    }
                )
            )
        ranked = pd.concat(parts).sort_values("key", ignore_index=True)
        kept = ranked[(ranked.index < DRAWN_PIXELS) | (ranked.groupby("value").cumcount() < LEAST_PER_CLASS)]
    if kept.empty:
        raise InputError(f"{path} labels no pixel of the imagery. Check that its CRS is right.")
    sizes, patch = np.zeros(0, int), np.zeros(len(kept), int)
    for value, found_pieces in pieces.items():
        objects, own = found_pieces.join(), (kept["value"] == value).to_numpy()
        patch[own] = len(sizes) + objects.of_piece[kept["piece"].to_numpy()[own]]
        sizes = np.append(sizes, objects.areas)
    return kept.assign(patch=patch).sort_values(["row", "col"]), sizes


def _patches(drawn: pd.DataFrame, sizes: np.ndarray, grid: Grid) -> np.ndarray:
    """In a raster, parcels of one class that touch count as one field."""
    side = max(round(LARGEST_FIELD_M / geography.pixel_size_m(grid)), 1)
    is_landscape = sizes[drawn["patch"]] > side**2
    squares = drawn[["row", "col"]].floordiv(side).mul(is_landscape, axis=0)
    return squares.assign(patch=drawn["patch"]).groupby(["patch", "row", "col"]).ngroup().to_numpy(copy=True)
