"""Errors at the true boundaries against those in the interior."""

import math
from collections import defaultdict
from functools import lru_cache

import numpy as np

from bandwise.experiments.predictions import ScoredGround
from bandwise.errors import InputError
from bandwise.metrics import shapes
from bandwise.metrics.confusion import listed, percent
from bandwise.store.database import Row
from bandwise.store.run_files import RunFolder

USUAL_PIXELS, MOST_PIXELS = 2, 200


def buffer_unit(ground: ScoredGround) -> str:
    return "m" if ground.area_unit == "ha" else "px"


def usual_buffer(ground: ScoredGround) -> float:
    return USUAL_PIXELS * _pixel(ground, ground.dataset.gsd_m)


@lru_cache(maxsize=32)
def by_zone(ground: ScoredGround, run: RunFolder, buffer: float) -> list[Row]:
    """A pixel is at the boundary if its centre is within `buffer` of where true classes meet."""
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(4, np.int64))
    for scene, window in ground.pieces:
        size = _pixel(ground, ground.dataset.scenes[scene].gsd_m)
        if not size / 2 <= buffer <= MOST_PIXELS * size:
            raise InputError(
                f"The buffer {buffer:g} is out of range. "
                f"Give {size / 2:g} to {MOST_PIXELS * size:g} {buffer_unit(ground)}."
            )
        # An edge pixel's centre is half a pixel from the line itself.
        radius = buffer / size - 0.5
        wide = ground.with_margin(scene, window, math.ceil(radius) + 1)
        near = shapes.within(shapes.edges(ground.truth(scene, wide)), radius)[window.within(wide)]
        truth = ground.truth(scene, window)
        wrong = ground.predicted(run, scene, window) != truth
        for kind, possible in ground.kinds(truth).items():
            errors = possible & wrong
            sums[kind] += [np.count_nonzero(mask) for mask in (errors & near, errors, possible & near, possible)]
    return [_row(kind, *counts) for kind, counts in sums.items()]


def _row(kind: str, wrong_near: int, wrong: int, near: int, possible: int) -> Row:
    shares = {
        "at boundaries %": (wrong_near, wrong),
        "by chance %": (near, possible),
        "error rate at boundaries %": (wrong_near, near),
        "error rate inside %": (wrong - wrong_near, possible - near),
    }
    values = listed(percent(*np.transpose(list(shares.values()))))
    return {"error": kind, "pixels": int(wrong), **dict(zip(shares, values, strict=True))}


def _pixel(ground: ScoredGround, gsd_m: float | None) -> float:
    return gsd_m if gsd_m and buffer_unit(ground) == "m" else 1.0
