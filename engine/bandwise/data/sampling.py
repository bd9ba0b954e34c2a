"""Read samples: their places, from a table, points, polygons or a raster, and their values."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from bandwise.core.assets import Grid
from bandwise.core.dataset import SampleReading, Scene, SeriesReading
from bandwise.core.files import file_stamp
from bandwise.core.legend import NO_VALUE, LabelReading
from bandwise.core.protocols import Patch, Progress
from bandwise.core.windows import Window
from bandwise.data import features, geography, labels, legends, vectors
from bandwise.data.csv_files import is_table
from bandwise.data.pairing import pair
from bandwise.data.places import Places, cleaned
from bandwise.data.rasters import READ_SIDE
from bandwise.data.reader import Reader
from bandwise.data.season_labels import out_of_season, polygons_in_season
from bandwise.data.tables import SampleTable, label_columns
from bandwise.data.vectors import Paths, several
from bandwise.errors import InputError
from bandwise.metrics.parcels import Pieces

# Stored samples are named by this too. Raise it when the same files come to be read in another way.
READER_VERSION = 2
DRAWN_PIXELS = 6000
LEAST_PER_CLASS = 100
# A patch larger than this square is landscape and not one field. It is cut up, or it would fill a fold by itself.
LARGEST_FIELD_M = 2000

Dates = Sequence[date]


def read_samples(
    path: Paths, reading: SampleReading, values: SeriesReading, scene: Scene | None, progress: Progress
) -> tuple[Places, Patch]:
    """Read the season's samples that have a clear value in every band, with the scene's values or else the table's."""
    if scene:
        reader = Reader(scene.assets, scene.grid)
        places = places_on(scene.grid, path, reading, reader.dates)
        patch = _values_at(reader, places, progress)
    elif isinstance(path, Path) and is_table(path):
        table = SampleTable.read(path, reading)
        patch, notes = table.values(values)
        places = cleaned(table.places_in_season(patch.dates))
        places = replace(places, notes=(*places.notes, *notes))
        patch = patch.at(places.rows)
        patch = patch.on(set(compress(patch.dates, ~np.isnan(patch.pixels).all((1, 2, 3)))))
    else:
        raise InputError(
            f"{several(path)[0]} is not a table of band values, so it needs imagery. Give that with `series`."
        )
    return places.without(~patch.valid[0], "with no clear value in some band on any date"), patch.at(patch.valid[0])


def places_on(grid: Grid, path: Paths, reading: SampleReading, dates: Dates) -> Places:
    """Read the labelled places that lie on a grid, in the season of `dates`. A table's own values are not used."""
    if isinstance(path, Path) and is_table(path):
        places = SampleTable.read(path, reading).places_in_season(dates)
    else:
        places = _label_places(path, reading, grid, dates)
    if not places.located:
        raise InputError(f"{several(path)[0]} has no coordinates to place it on the imagery. Add lon and lat.")
    return cleaned(places, grid)


def label_fields(path: Paths, encoding: str | None = None) -> list[str]:
    """List the columns of a table, or the fields of a vector file, that could hold labels. A raster has none."""
    if isinstance(path, Path) and is_table(path):
        return label_columns(path, encoding)
    return vectors.fields(path, encoding) if vectors.is_vector(path) else []


def labels_in(path: Paths, reading: SampleReading) -> list[str]:
    """List the labels that a file of samples holds, the commonest first."""
    return _labels_in(path, reading, tuple(map(file_stamp, several(path))))


def label_reading(path: Paths, reading: SampleReading) -> LabelReading:
    """Say how a vector file or a raster of samples is read as labels."""
    plain = LabelReading(
        field=reading.label_field, encoding=reading.encoding, outside_is_unlabelled=reading.outside == "unlabelled"
    )
    if vectors.is_vector(path) and not reading.label_field:
        known = ", ".join(vectors.fields(path, reading.encoding))
        raise InputError(
            f"Name the field of {several(path)[0]} that holds the labels with `label_field`. It has: {known}."
        )
    return labels.with_texts(plain if vectors.is_vector(path) else LabelReading(), several(path))


def _label_places(path: Paths, reading: SampleReading, grid: Grid, dates: Dates) -> Places:
    """Take every point; or, of polygons and rasters, a seeded draw of pixels."""
    read_as, is_vector = label_reading(path, reading), vectors.is_vector(path)
    if is_vector and vectors.read_features(path, read_as).are_points:
        return _points(path, read_as, reading.group_field).without(*out_of_season(path, read_as, dates, reading.year))
    pair({Path("the series"): grid}, {several(path)[0]: labels.footprint(path, read_as)})
    season = polygons_in_season(path, read_as, dates, reading.year) if is_vector else None
    read = season.labels.rasterise if season else partial(labels.read_values, path, reading=read_as)
    notes = season.notes if season else ()
    drawn, sizes = _draw(path, read, grid, notes)
    if fill := legends.certain_fill(set(drawn["value"]), read_as, several(path)[0]):
        notes += tuple(f"{value} is a usual fill value, and is taken as unlabelled." for value in fill)
        drawn, sizes = _draw(
            path, lambda *at: np.where(np.isin(found := read(*at), fill), NO_VALUE, found), grid, notes
        )
    read_as = read_as.for_values(set(drawn["value"]))
    x, y = geography.to_crs(grid, drawn["row"].to_numpy() + 0.5, drawn["col"].to_numpy() + 0.5, grid.crs)
    fields = _patches(drawn, sizes, grid)
    if season:
        index = season.labels.features.index(grid.crs)
        beside = geography.nearest_turn(x, index.geometries[0].bounds[0], grid.crs)
        point, polygon = index.query(shapely.points(beside, y), "intersects")
        # The last polygon over a pixel is written last, since that is the one that labels it.
        order, groups = np.argsort(polygon, kind="stable"), _groups(path, read_as, reading.group_field)[season.order]
        fields[point[order]] = fields.max() + 1 + groups[polygon[order]]
    places = Places.of(x, y, grid.crs, list(map(read_as.name, drawn["value"])), fields)
    note = f"{len(places):,} of {sizes.sum():,} labelled pixels are sampled, in {len(set(places.fields)):,} fields."
    return replace(places, are_points=False, notes=(*labels.remarks([path], read_as), *notes, note))


@lru_cache(maxsize=8)
def _labels_in(path: Paths, reading: SampleReading, stamp: object) -> list[str]:
    found = (
        SampleTable.read(path, reading).places().labels.tolist()
        if isinstance(path, Path) and is_table(path)
        else _labels_of(path, reading)
    )
    return [label for label, _ in Counter(found).most_common() if label]


def _labels_of(path: Paths, reading: SampleReading) -> list[str]:
    read_as = label_reading(path, reading)
    if vectors.is_vector(path):
        return [read_as.name(value) for value in vectors.load(path, read_as).values.tolist() if value != NO_VALUE]
    grid = labels.footprint(path, read_as)
    values = {
        value
        for window in grid.whole.tiles(READ_SIDE)
        for value in labels.census(labels.read_values(path, grid, window, read_as), path)
    }
    values -= set(legends.certain_fill(values, read_as, several(path)[0]))
    return list(map(read_as.for_values(values).name, sorted(values)))


def _values_at(reader: Reader, places: Places, progress: Progress) -> Patch:
    rows, cols = (part.astype(int) for part in places.pixels(reader.grid))
    values = np.full((len(reader.dates), len(reader.bands), 1, len(places)), np.nan, np.float32)
    windows = reader.stored_windows()
    with reader.caching(0):
        for done, window in enumerate(windows, 1):
            if (inside := window.holds(rows, cols)).any():
                row, col = rows[inside], cols[inside]
                box = Window.between(*map(int, (row.min(), col.min(), row.max() + 1, col.max() + 1)))
                values[:, :, 0, inside] = reader.read(box).pixels[..., row - box.row, col - box.col]
            progress(done / len(windows))
    return Patch.dated(values, reader.bands, reader.dates)


def _points(path: Paths, reading: LabelReading, group_field: str | None) -> Places:
    points = vectors.load(path, reading)
    x, y = shapely.get_coordinates(points.features.shapes).T
    names = ["" if value == NO_VALUE else reading.name(value) for value in points.values.tolist()]
    places = Places.of(x, y, points.features.crs, names, _groups(path, reading, group_field))
    return replace(
        places, are_points=len(set(places.fields)) == len(places), notes=tuple(labels.remarks([path], reading))
    )


def _groups(path: Paths, reading: LabelReading, group_field: str | None) -> np.ndarray:
    """Number each shape's field."""
    found = vectors.read_features(path, reading)
    if not group_field:
        return found.owners
    attributes = pd.Series(features.other_field(found, group_field, reading.encoding))
    return np.where(attributes.isna(), len(attributes) + found.owners, pd.factorize(attributes)[0])


def _draw(
    path: Paths, read: Callable[[Grid, Window], np.ndarray], grid: Grid, notes: Sequence[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Draw the pixels with the lowest random keys, overall and in each class. Also returns the size of each patch."""
    random, pieces = np.random.default_rng(0), dict[int, Pieces]()
    drawn = pd.DataFrame({name: np.zeros(0, int) for name in ("row", "col", "value", "piece", "key")})
    for window in grid.whole.tiles(READ_SIDE):
        values, parts = read(grid, window), [drawn]
        for value in labels.census(values, path):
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
        drawn = ranked[(ranked.index < DRAWN_PIXELS) | (ranked.groupby("value").cumcount() < LEAST_PER_CLASS)]
    if drawn.empty:
        raise InputError(
            " ".join([f"{several(path)[0]} labels no pixel of the imagery.", *notes, "Check that its CRS is right."])
        )
    sizes, patch = np.zeros(0, int), np.zeros(len(drawn), int)
    for value, found_pieces in pieces.items():
        objects, own = found_pieces.join(), (drawn["value"] == value).to_numpy()
        patch[own] = len(sizes) + objects.of_piece[drawn["piece"].to_numpy()[own]]
        sizes = np.append(sizes, objects.areas)
    return drawn.assign(patch=patch).sort_values(["row", "col"]), sizes


def _patches(drawn: pd.DataFrame, sizes: np.ndarray, grid: Grid) -> np.ndarray:
    """Number the fields of a raster, in which parcels of one class that touch count as one."""
    side = max(round(LARGEST_FIELD_M / geography.pixel_size_m(grid)), 1)
    is_landscape = sizes[drawn["patch"]] > side**2
    squares = drawn[["row", "col"]].floordiv(side).mul(is_landscape, axis=0)
    return squares.assign(patch=drawn["patch"]).groupby(["patch", "row", "col"]).ngroup().to_numpy(copy=True)
