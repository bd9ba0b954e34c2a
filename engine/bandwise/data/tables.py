"""Sample tables: wide ones with a column for each band and date, and long ones with a column of dates."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import CRS
from pyproj.exceptions import CRSError

from bandwise.core.assets import CLOUD_PROBABILITY, MASKS, UNDATED
from bandwise.core.configuration import Bands, in_spectral_order
from bandwise.core.dataset import SampleReading, SeriesReading
from bandwise.core.legend import text_key
from bandwise.core.protocols import Patch
from bandwise.data import masks
from bandwise.data.csv_files import CsvFile, Table, open_table, position_in
from bandwise.data.geography import DEGREES
from bandwise.data.harmonising import table_reflectance
from bandwise.data.layer_names import ATMOSPHERIC, INDEX_NAMES, LayerName, parse_columns, parse_layer, with_dates
from bandwise.data.places import MOST_SAMPLES, Places
from bandwise.data.validity import Periods, periods_in
from bandwise.errors import InputError

X_NAMES = "lon", "longitude", "long", "lng", "x", "point_x", "easting"
Y_NAMES = "lat", "latitude", "y", "point_y", "northing"
GEOMETRY_NAMES = ".geo", "geometry", "wkt"
DATE_NAMES = "date", "datetime", "time", "timestamp", "system:time_start"
SAMPLE_NAMES = "sample_id", "point_id", "sample", "point", "id"
FIELD_NAMES = "field_id", "parcel_id", "polygon_id", "field", "parcel"
POINT = r"(?:\"coordinates\"\s*:\s*\[|POINT\s*Z?\s*\()\s*([-+.\deE]+)[,\s]+([-+.\deE]+)"
LANDSAT_COLUMN = re.compile(r"SR_B\d|QA_PIXEL", re.IGNORECASE)
MOST_VALUES = 200_000_000


@dataclass(frozen=True)
class SampleTable:
    """A table of samples, with their places, labels and perhaps values."""

    table: Table
    reading: SampleReading

    @classmethod
    def read(cls, path: Path, reading: SampleReading) -> "SampleTable":
        """Read a CSV file."""
        file = open_table(path, reading.encoding, _is_numeric)
        if file.count_lines() > MOST_SAMPLES and file.has_more_than(MOST_SAMPLES, _what_tells_samples_apart(file)):
            raise InputError(f"{path} has more samples than the limit of {MOST_SAMPLES:,}. Draw fewer.")
        table = file.read()
        if table.cells.empty:
            raise InputError(f"{path} has a header but no rows.")
        return cls(table, reading)

    def places(self) -> Places:
        """Return one place for each sample, however many rows it has."""
        first = np.unique(self._sample_of_row, return_index=True)[1]
        x, y = self._coordinates
        field = self._named(self.reading.group_field, "`group_field`", *FIELD_NAMES)
        names = pd.Series("", self.table.cells.index) if field is None else self.table.texts(field)
        fields = np.where(names == "", -1 - self._sample_of_row, pd.factorize(names)[0])
        places = Places.of(x[first], y[first], self._crs, self._labels.iloc[first].tolist(), fields[first])
        return replace(places, are_points=len(set(places.fields)) == len(places))

    def places_in_season(self, dates: Sequence[date]) -> Places:
        """Return those of `places` that are valid in the season of `dates`, or have no period of validity."""
        if not self._periods:
            return self.places()
        first = np.unique(self._sample_of_row, return_index=True)[1]
        return self.places().without(*self._periods.at(first).outside(dates, self.reading.year))

    def values(self, reading: SeriesReading) -> tuple[Patch, list[str]]:
        """Read each sample's reflectance on each date, in the order of `places`, with notes on how it was read."""
        columns, path = self._layer_columns(reading.dates), self.table.path
        bands = in_spectral_order(sorted({name.layer for name in columns.values()} - set(MASKS)))
        slots, days = self._slots(columns)
        shape = len(days), len(bands), int(self._sample_of_row.max()) + 1
        if np.prod(shape) > MOST_VALUES:
            raise InputError(f"{path} has {len(days):,} dates for {shape[2]:,} samples. Export composites.")
        stored = np.full(shape, np.nan, np.float32)
        for column, name in columns.items():
            if name.layer in bands:
                stored[slots[column], bands.index(name.layer), self._sample_of_row] = self.table.numbers(column)
        notes = []
        for mask in MASKS:
            if own := [column for column, name in columns.items() if name.layer == mask]:
                codes = np.stack([self.table.numbers(column) for column in own])
                if masks.is_empty(mask, codes):
                    notes.append(f"{masks.TITLES[mask]} is empty, and so masks no cloud.")
                    continue
                for column, hidden in zip(own, masks.unusable(mask, codes, masks.scale_of(mask, codes)), strict=True):
                    stored[slots[column][hidden], :, self._sample_of_row[hidden]] = np.nan
        is_landsat = any(LANDSAT_COLUMN.search(name) for name in self.table.header)
        values, found = table_reflectance(stored, bands, days, reading, path, is_landsat)
        return _tidied(values.astype(np.float32), bands, days, path), notes + found

    @property
    def _label_column(self) -> int:
        if (column := self._named(self.reading.label_field, "`label_field`")) is None:
            raise InputError(f"Name the column of labels with `label_field`. {self._listing}")
        return column

    @cached_property
    def _labels(self) -> pd.Series:
        # A spreadsheet may write the code 3 as 3.0 or 3,00.
        return self.table.texts(self._label_column).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)

    @cached_property
    def _coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        x, y = self.table.column(*X_NAMES), self.table.column(*Y_NAMES)
        if x is not None and y is not None:
            return self.table.numbers(x), self.table.numbers(y)
        if (geometry := self.table.column(*GEOMETRY_NAMES)) is not None:
            points = self.table.texts(geometry).str.extract(POINT).apply(pd.to_numeric, errors="coerce")
            return points[0].to_numpy(float), points[1].to_numpy(float)
        unknown = np.full(len(self.table.cells), np.nan)
        return unknown, unknown

    @property
    def _crs(self) -> str | None:
        """The CRS of its coordinates. Those too large for degrees are taken as the imagery's, or else as metres."""
        if given := self.reading.crs:
            try:
                return CRS(given).to_wkt()
            except CRSError as error:
                raise InputError(f"'{given}' is not a CRS. Give a code such as EPSG:32631.") from error
        return None if (np.abs(self._coordinates) > 360).mean() > 0.5 else DEGREES

    @cached_property
    def _date_column(self) -> int | None:
        return _date_column(self.table.header)

    @cached_property
    def _periods(self) -> Periods | None:
        """Each row's period of validity. A year that only follows the dates of a long table's samples is none."""
        periods = periods_in(self.table)
        if periods and self._date_column is not None and not self.reading.year:
            days = np.array([day.toordinal() for day in self.table.dates(self._date_column)])
            starts = pd.Series(periods.start).groupby(self._numbered(label=self._labels.map(text_key))).nunique()
            if ((periods.start <= days) & (days <= periods.end)).all() and (starts > 1).mean() > 0.5:
                return None
        return periods

    @cached_property
    def _sample_of_row(self) -> np.ndarray:
        if self._date_column is None:
            return np.arange(len(self.table.cells))
        period = {"start": self._periods.start, "end": self._periods.end} if self._periods else {}
        samples, labels = self._numbered(**period), self._labels.map(text_key)
        x, y = self._coordinates
        if np.isnan(x).all():
            differs = labels != labels.groupby(samples).transform("first")
            self.table.refuse(
                self._label_column, differs, "differs from an earlier row of that sample. Give it one label"
            )
        is_blank = (labels == "") & (labels != "").groupby(samples).transform("any") & (x != 0) & np.isfinite(x + y)
        self.table.refuse(self._label_column, is_blank, "is blank, unlike other rows of that sample. Fill it in")
        # Two labels at one place make two samples, which are then left out as a conflict.
        return self._numbered(label=labels, **period)

    def _numbered(self, **others: object) -> np.ndarray:
        """Number the rows of a long table that agree in their place, and in `others`."""
        x, y = self._coordinates
        keys = {"x": x, "y": y, **others}
        if np.isnan(x).all():
            if (column := self.table.column(*SAMPLE_NAMES, *FIELD_NAMES)) is None:
                raise InputError(f"{self.table.path} has a row for each date, but neither coordinates nor a sample_id.")
            keys["id"] = self.table.texts(column)
        return pd.DataFrame(keys).groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()

    def _layer_columns(self, dates: str) -> dict[int, LayerName]:
        parsed = parse_columns(self.table.header, self.table.path)
        parsed = {place: name for place, name in parsed.items() if name.layer not in ATMOSPHERIC}
        parsed.pop(self._confidence_column(parsed), None)
        if not {name.layer for name in parsed.values()} - set(MASKS):
            raise InputError(
                f"{self.table.path} has no columns of bands, such as B04_20210511. Give imagery with `series`."
            )
        names = with_dates(list(parsed.values()), dates, str(self.table.path))
        any_dated = any(name.day for name in names)
        return {place: name for place, name in zip(parsed, names, strict=True) if name.day or not any_dated}

    def _confidence_column(self, layers: dict[int, LayerName]) -> int:
        """Find a `probability` that does not change with the date, and so is the label's and not a cloud's; or -1."""
        column = self.table.column("probability")
        if column is None or sum(name.layer == CLOUD_PROBABILITY for name in layers.values()) > 1:
            return -1
        return -1 if self.table.texts(column).groupby(self._sample_of_row).nunique().max() > 1 else column

    def _slots(self, columns: dict[int, LayerName]) -> tuple[dict[int, np.ndarray], list[date]]:
        """Place each column and row among the dates. Two images of one day take a place each."""
        rows = len(self.table.cells)
        if self._date_column is None:
            passes, keys = Counter[tuple[str, date | None]](), {}
            for column, name in columns.items():
                passes[name[:2]] += 1
                keys[column] = name.day or UNDATED, passes[name[:2]]
            order = sorted(set(keys.values()))
            return {column: np.full(rows, order.index(key)) for column, key in keys.items()}, [day for day, _ in order]
        visits = pd.DataFrame({"day": self.table.dates(self._date_column), "sample": self._sample_of_row})
        grouped = visits.assign(repeat=visits.groupby(["day", "sample"]).cumcount()).groupby(["day", "repeat"])
        return dict.fromkeys(columns, grouped.ngroup().to_numpy()), [day for day, _ in grouped.size().index]

    def _named(self, name: str | None, option: str, *usual: str) -> int | None:
        if name and self.table.column(name) is None:
            raise InputError(f"{self.table.path} has no column '{name}' for {option}. {self._listing}")
        return self.table.column(*([name] if name else usual))

    @property
    def _listing(self) -> str:
        return f"Beside bands and coordinates it has: {', '.join(_text_columns(self.table.header)[:20]) or 'nothing'}."


def label_columns(path: Path, encoding: str | None) -> list[str]:
    """List the columns of a table's file that could hold labels."""
    return _text_columns(open_table(path, encoding, _is_numeric).header)


def _text_columns(header: list[str]) -> list[str]:
    return [name for name in header if name and not _is_numeric(name)]


def _date_column(header: list[str]) -> int | None:
    """Find the column of dates of a long table. In a wide one, such a column gives the date of the survey."""
    names = [name for name in map(parse_layer, header) if name]
    is_wide = any(name.day for name in names) or len({name.step for name in names}) > 1
    return None if is_wide else position_in(header, *DATE_NAMES)


def _what_tells_samples_apart(file: CsvFile) -> list[int]:
    """List the columns in which the rows of two samples differ, and those of one sample do not; none if it is wide."""
    if _date_column(file.header) is None:
        return []
    for names in ((X_NAMES, Y_NAMES), (GEOMETRY_NAMES,), ((*SAMPLE_NAMES, *FIELD_NAMES),)):
        if len(found := [at for each in names if (at := position_in(file.header, *each)) is not None]) == len(names):
            return found
    return []


def _is_numeric(name: str) -> bool:
    return text_key(name) in (*X_NAMES, *Y_NAMES) or (
        len(name) < 100 and bool(re.search(r"\w", name) and parse_layer(name))
    )


def _tidied(values: np.ndarray, bands: Bands, days: list[date], path: Path) -> Patch:
    """Drop the dates and bands that hold nothing. An index of 0 where every band is missing is missing too."""
    is_band = np.array([name not in INDEX_NAMES for name in bands])
    if is_band.any():
        np.copyto(values, np.nan, where=(values == 0) & np.isnan(values[:, is_band]).all(1, keepdims=True))
    held = ~np.isnan(values).all(2)
    if not held.any():
        raise InputError(f"Every band value in {path} is missing (0, 65535, −9999 or blank). Export it again.")
    used = values[held.any(1)][:, held.any(0), None]
    return Patch.dated(used, tuple(compress(bands, held.any(0))), list(compress(days, held.any(1))))
