"""Medians over periods, with gaps filled. Samples and maps both go through here."""

from collections.abc import Sequence
from datetime import date

import numba
import numpy as np

from bandwise.core.observations import MISSING, PER_UNIT, Observations

PLACES_AT_ONCE = 512


def periods(dates: Sequence[date], days: int) -> list[range]:
    """Each begins at the first date that is left, and holds those less than `days` after it."""
    starts = [0]
    for index, day in enumerate(dates):
        if (day - dates[starts[-1]]).days >= days:
            starts.append(index)
    return list(map(range, starts, [*starts[1:], len(dates)]))


def middles(dates: Sequence[date], spans: Sequence[range]) -> list[date]:
    return [date.fromordinal(round(np.mean([dates[index].toordinal() for index in span]))) for span in spans]


def composite(observations: Observations, spans: Sequence[range], wanted: Sequence[date]) -> np.ndarray:
    """(layers, wanted, places) in reflectance: straight lines between the medians of `spans`, level beyond them."""
    days, targets = (
        np.array([day.toordinal() for day in each]) for each in (middles(observations.dates, spans), wanted)
    )
    bounds = np.array([spans[0].start, *(span.stop for span in spans)])
    _, layers, places = observations.values.shape
    result = np.empty((layers, len(wanted), places), np.float32)
    for first in range(0, places, PLACES_AT_ONCE):
        part = np.s_[..., first : first + PLACES_AT_ONCE]
        result[part] = _fill(_medians(np.ascontiguousarray(observations.values[part]), bounds), days, targets)
    return result


@numba.njit(nogil=True, cache=True)
def _medians(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    _, layers, places = values.shape
    medians = np.empty((layers, len(bounds) - 1, places), np.float32)
    held = np.empty(len(values), np.int16)
    for layer in range(layers):
        for period in range(len(bounds) - 1):
            start, stop, out = bounds[period], bounds[period + 1], medians[layer, period]
            if stop - start == 1:
                for place in range(places):
                    value = values[start, layer, place]
                    out[place] = np.nan if value == MISSING else np.float32(value) / np.float32(PER_UNIT)
                continue
            for place in range(places):
                count = 0
                for index in range(start, stop):
                    value = values[index, layer, place]
                    if value != MISSING:
                        slot = count
                        while slot and held[slot - 1] > value:
                            held[slot] = held[slot - 1]
                            slot -= 1
                        held[slot] = value
                        count += 1
                twice = np.float32(held[(count - 1) // 2]) + np.float32(held[count // 2])
                out[place] = twice / np.float32(2 * PER_UNIT) if count else np.nan
    return medians


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fill(medians: np.ndarray, days: np.ndarray, targets: np.ndarray) -> np.ndarray:
    layers, count, places = medians.shape
    filled = np.empty((layers, len(targets), places), np.float32)
    # Row k holds the last value before period k, or the first from it on, and that value's day.
    before, after = np.empty((2, count + 1, places), np.float32), np.empty((2, count + 1, places), np.float32)
    before[:, 0], after[:, count] = np.nan, np.nan
    for layer in range(layers):
        for period in range(count):
            _carry(medians[layer, period], days[period] - days[0], before, period, period + 1)
        for period in range(count - 1, -1, -1):
            _carry(medians[layer, period], days[period] - days[0], after, period + 1, period)
        for target in range(len(targets)):
            row, day = np.searchsorted(days, targets[target], side="right"), np.float32(targets[target] - days[0])
            for place in range(places):
                low, high, start = before[0, row, place], after[0, row, place], before[1, row, place]
                between = low + (high - low) * ((day - start) / (after[1, row, place] - start))
                filled[layer, target, place] = high if low != low else low if high != high else between
    return filled


@numba.njit(nogil=True, cache=True)
def _carry(values: np.ndarray, day: int, known: np.ndarray, source: int, row: int) -> None:
    for place in range(len(values)):
        gap = values[place] != values[place]
        known[0, row, place] = known[0, source, place] if gap else values[place]
        known[1, row, place] = known[1, source, place] if gap else np.float32(day)
