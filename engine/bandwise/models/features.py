"""From a time series to the table that a classifier sees: composites, spectral indices and seasons."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np

from bandwise.core.assets import UNDATED
from bandwise.core.protocols import Patch
from bandwise.core.record import Record
from bandwise.errors import InputError

# Dark or hazy pixels can bring a denominator near 0.
LEAST_DENOMINATOR = np.float32(1e-3)


class Index(NamedTuple):
    """A spectral index. `needs` gives, for each argument of the formula, the bands that can serve, the best first."""

    formula: Callable[..., np.ndarray]
    needs: tuple[tuple[str, ...], ...]

    def bands(self, present: Collection[str]) -> list[str]:
        """Choose its bands among those that are present, or none if one is absent."""
        found = [next((band for band in choices if band in present), "") for choices in self.needs]
        return found if all(found) else []


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    above /= np.maximum(below, LEAST_DENOMINATOR, out=below)
    return above.clip(-1, 1, out=above)


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _ratio(first - second, first + second)


def _evi(nir: np.ndarray, red: np.ndarray, blue: np.ndarray) -> np.ndarray:
    return _ratio(2.5 * (nir - red), nir + 6 * red - 7.5 * blue + 1)


NIR = "nir", "nir08"
INDICES = {
    "ndvi": Index(_difference, (NIR, ("red",))),
    "evi": Index(_evi, (NIR, ("red",), ("blue",))),
    "ndbi": Index(_difference, (("swir1",), NIR)),
    "mndwi": Index(_difference, (("green",), ("swir1",))),
    "rei": Index(_difference, (NIR, ("rededge1", "rededge", "rededge2", "rededge3"))),
}


class Season(Record):
    """A span of months and days, both ends included. It may run over the new year."""

    start: tuple[int, int] = (1, 1)
    end: tuple[int, int] = (12, 31)

    @classmethod
    def parse(cls, text: str) -> "Season":
        """Read text such as 03-01:07-15."""
        with suppress(ValueError):
            if match := re.fullmatch(r"\s*(\d\d?)-(\d\d?)\s*:\s*(\d\d?)-(\d\d?)\s*", text):
                start, end = (date(2000, int(match[first]), int(match[first + 1])) for first in (1, 3))
                return cls(start=(start.month, start.day), end=(end.month, end.day))
        raise InputError(f"'{text}' is not a season. Give months and days, as in 03-01:07-15.")

    def holds(self, day: date) -> bool:
        """Tell whether a date lies in it. An undated composite lies in every season."""
        late, early = (day.month, day.day) >= self.start, (day.month, day.day) <= self.end
        return day == UNDATED or ((late and early) if self.start <= self.end else (late or early))

    def __str__(self) -> str:
        return "{:02}-{:02}:{:02}-{:02}".format(*self.start, *self.end)


class Features(Record):
    """The bands and indices in `names`, on each date within the season; or with `median`, their one median over it."""

    names: tuple[str, ...]
    season: Season
    median: bool = False


@dataclass(frozen=True, eq=False)
class Stack:
    """A time series, composited in periods of `days`, with its gaps filled on `dates`. Samples and maps both use it."""

    patch: Patch
    days: int
    dates: tuple[date, ...]
    _made: dict[Season | None, dict[str, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, patch: Patch, days: int) -> "Stack":
        """Composite a patch on the middle of each of its own periods."""
        return cls(patch, days, _middles(patch.dates, _periods(patch.dates, days)))

    def profile(self, name: str, median_of: Season | None = None) -> np.ndarray:
        """Return (dates, pixels) of a band or an index; or (1, pixels) of its median over a season."""
        if median_of not in self._made:
            self._made[median_of] = dict(zip(self.patch.bands, self._composite(median_of), strict=True))
        made = self._made[median_of]
        if name not in made:
            made[name] = INDICES[name].formula(*(made[band] for band in INDICES[name].bands(made)))
        return made[name]

    def table(self, features: Features) -> np.ndarray:
        """Return features as (pixels, columns)."""
        if features.median:
            return np.concatenate([self.profile(name, features.season) for name in features.names]).T
        inside = _within(self.dates, features.season)
        rows = slice(None) if len(inside) == len(self.dates) else inside
        return np.concatenate([self.profile(name)[rows] for name in features.names]).T

    def _composite(self, median_of: Season | None) -> np.ndarray:
        if median_of is None:
            return _composite(self.patch, _periods(self.patch.dates, self.days), self.dates)
        days = [self.patch.dates[index] for index in _within(self.patch.dates, median_of)]
        in_season, always = _median(self.patch.on(days)), _median(self.patch)
        return np.where(np.isnan(in_season), always, in_season)


def available(bands: Collection[str]) -> tuple[str, ...]:
    """List the bands, and then the indices that they give."""
    return *bands, *(name for name, index in INDICES.items() if name not in bands and index.bands(bands))


def made_from(band: str, bands: Collection[str]) -> list[str]:
    """List the available indices that a band is part of, also where the input holds them ready-made."""
    return [
        name
        for name, index in INDICES.items()
        if name in available(bands) and any(band == next((b for b in each if b in bands), "") for each in index.needs)
    ]


def index_remarks(bands: Collection[str]) -> list[str]:
    """Say which indices cannot be made from these bands, if any."""
    absent = [
        f"{name.upper()} (no {next(choices[0] for choices in index.needs if not set(choices) & set(bands))})"
        for name, index in INDICES.items()
        if name not in available(bands)
    ]
    return [f"Left out for want of a band: {', '.join(absent)}."] if absent else []


def _periods(dates: Sequence[date], days: int) -> list[range]:
    """Group dates into periods. Each begins at the first date left, and holds those less than `days` after it."""
    starts = [0]
    for index, day in enumerate(dates):
        if (day - dates[starts[-1]]).days >= days:
            starts.append(index)
    return list(map(range, starts, [*starts[1:], len(dates)]))


def _middles(dates: Sequence[date], periods: Sequence[range]) -> tuple[date, ...]:
    return tuple(date.fromordinal(round(np.mean([dates[index].toordinal() for index in each]))) for each in periods)


def _median(patch: Patch) -> np.ndarray:
    return _composite(patch, [range(len(patch.dates))], patch.dates[:1])


def _composite(patch: Patch, periods: Sequence[range], wanted: Sequence[date]) -> np.ndarray:
    from bandwise.models.composites import composite  # Here, since it loads numba.

    values = patch.pixels.reshape(len(patch.dates), len(patch.bands), -1)
    return composite(values, periods, _middles(patch.dates, periods), wanted)


def _within(dates: tuple[date, ...], season: Season) -> list[int]:
    if not (inside := [index for index, day in enumerate(dates) if season.holds(day)]):
        raise InputError(f"No date from {dates[0]} to {dates[-1]} lies in the season {season}. Widen the season.")
    return inside
