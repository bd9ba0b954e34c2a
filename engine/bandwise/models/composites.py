"""Medians of a time series over periods, with gaps filled, as compiled loops."""

from collections.abc import Sequence
from datetime import date

import numba
import numpy as np

from bandwise.core.assets import PER_UNIT

PLACES_AT_ONCE = 512


def composite(
    values: np.ndarray, periods: Sequence[range], middles: Sequence[date], wanted: Sequence[date]
) -> np.ndarray:
    """Turn (dates, bands, pixels) of reflectance or NaN into (bands, wanted dates, pixels).

    Each period's median stands at its middle. Straight lines join them, and they are level beyond the first and last.
    Values are first rounded to Sentinel-2's own precision, so that the way they were stored cannot move a tree's split.
    """
    days, targets = (np.array([day.toordinal() for day in each]) for each in (middles, wanted))
    bounds = np.array([periods[0].start, *(period.stop for period in periods)])
    _, bands, places = values.shape
    result = np.empty((bands, len(wanted), places), np.float32)
    for first in range(0, places, PLACES_AT_ONCE):
        part = np.s_[..., first : first + PLACES_AT_ONCE]
        result[part] = _fill(_medians(np.rint(values[part] * np.float32(PER_UNIT), order="C"), bounds), days, targets)
    return result


@numba.njit(nogil=True, cache=True)
def _medians(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    _, bands, places = values.shape
    medians = np.empty((bands, len(bounds) - 1, places), np.float32)
    held = np.empty(len(values), np.float32)
    for band in range(bands):
        for period in range(len(bounds) - 1):
            start, stop, out = bounds[period], bounds[period + 1], medians[band, period]
            if stop - start == 1:
                for place in range(places):
                    out[place] = values[start, band, place] / np.float32(PER_UNIT)
                continue
            for place in range(places):
                count = 0
                for index in range(start, stop):
                    value = values[index, band, place]
                    if not np.isnan(value):
                        slot = count
                        while slot and held[slot - 1] > value:
                            held[slot] = held[slot - 1]
                            slot -= 1
                        held[slot] = value
                        count += 1
                twice = held[(count - 1) // 2] + held[count // 2]
                out[place] = twice / np.float32(2 * PER_UNIT) if count else np.nan
    return medians


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fill(medians: np.ndarray, days: np.ndarray, targets: np.ndarray) -> np.ndarray:
    bands, count, places = medians.shape
    filled = np.empty((bands, len(targets), places), np.float32)
    # Row k holds the last value before period k, or the first from it on, and that value's day.
    before, after = np.empty((2, count + 1, places), np.float32), np.empty((2, count + 1, places), np.float32)
    before[:, 0], after[:, count] = np.nan, np.nan
    for band in range(bands):
        for period in range(count):
            _carry(medians[band, period], days[period] - days[0], before, period, period + 1)
        for period in range(count - 1, -1, -1):
            _carry(medians[band, period], days[period] - days[0], after, period + 1, period)
        for target in range(len(targets)):
            row, day = np.searchsorted(days, targets[target], side="right"), np.float32(targets[target] - days[0])
            for place in range(places):
                low, high, start = before[0, row, place], after[0, row, place], before[1, row, place]
                between = low + (high - low) * ((day - start) / (after[1, row, place] - start))
                filled[band, target, place] = high if low != low else low if high != high else between
    return filled


@numba.njit(nogil=True, cache=True)
def _carry(values: np.ndarray, day: int, known: np.ndarray, source: int, row: int) -> None:
    for place in range(len(values)):
        gap = values[place] != values[place]
        known[0, row, place] = known[0, source, place] if gap else values[place]
        known[1, row, place] = known[1, source, place] if gap else np.float32(day)
