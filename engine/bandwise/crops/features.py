"""From observations to the table that a classifier sees."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from bandwise.core.observations import UNDATED, Observations
from bandwise.core.record import Record
from bandwise.crops import composites
from bandwise.crops.indices import INDICES
from bandwise.errors import InputError


class Season(Record):
    """Months and days, both included. It may run over the new year."""

    start: tuple[int, int] = (1, 1)
    end: tuple[int, int] = (12, 31)

    @classmethod
    def parse(cls, text: str) -> "Season":
        with suppress(ValueError):
            if match := re.fullmatch(r"\s*(\d\d?)-(\d\d?)\s*:\s*(\d\d?)-(\d\d?)\s*", text):
                start, end = (date(2000, int(match[first]), int(match[first + 1])) for first in (1, 3))
                return cls(start=(start.month, start.day), end=(end.month, end.day))
        raise InputError(f"'{text}' is not a season. Give months and days, as in 03-01:07-15.")

    def holds(self, day: date) -> bool:
        late, early = (day.month, day.day) >= self.start, (day.month, day.day) <= self.end
        return day == UNDATED or ((late and early) if self.start <= self.end else (late or early))

    def __str__(self) -> str:
        return "{:02}-{:02}:{:02}-{:02}".format(*self.start, *self.end)


class Features(Record):
    """`names` on each date of the stack within the season; or with `median`, their one median over it."""

    names: tuple[str, ...]
    season: Season = Season()
    median: bool = False


@dataclass(frozen=True, eq=False)
class Stack:
    """Observations, composited in periods of `days` and filled on `dates`."""

    observations: Observations
    days: int
    dates: tuple[date, ...]
    _made: dict[Season | None, dict[str, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, observations: Observations, days: int) -> "Stack":
        spans = composites.periods(observations.dates, days)
        return cls(observations, days, tuple(composites.middles(observations.dates, spans)))

    def profile(self, name: str, median_of: Season | None = None) -> np.ndarray:
        """(dates, places) of a layer or an index; or (1, places) of its median over a season."""
        if median_of not in self._made:
            self._made[median_of] = dict(zip(self.observations.layers, self._composite(median_of), strict=True))
        made = self._made[median_of]
        if name not in made:
            made[name] = INDICES[name].formula(*(made[band] for band in INDICES[name].bands(made)))
        return made[name]

    def table(self, features: Features) -> np.ndarray:
        """(places, columns)."""
        if features.median:
            return np.concatenate([self.profile(name, features.season) for name in features.names]).T
        kept = _within(self.dates, features.season)
        rows = slice(None) if len(kept) == len(self.dates) else kept
        return np.concatenate([self.profile(name)[rows] for name in features.names]).T

    def _composite(self, median_of: Season | None) -> np.ndarray:
        seen = self.observations
        if median_of is None:
            return composites.composite(seen, composites.periods(seen.dates, self.days), self.dates)
        inside = seen.on(_within(seen.dates, median_of))
        medians, always = (
            composites.composite(each, [range(len(each.dates))], each.dates[:1]) for each in (inside, seen)
        )
        return np.where(np.isnan(medians), always, medians)


def _within(dates: tuple[date, ...], season: Season) -> list[int]:
    if not (kept := [index for index, day in enumerate(dates) if season.holds(day)]):
        raise InputError(f"No date from {dates[0]} to {dates[-1]} lies in the season {season}. Widen the season.")
    return kept
