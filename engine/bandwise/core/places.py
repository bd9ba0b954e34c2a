"""Where a scene lies among the others that show the same stretch of land."""

import math

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from bandwise.core.record import Record
from bandwise.core.windows import Window

Transform = tuple[float, float, float, float, float, float]
IDENTITY: Transform = (1, 0, 0, 0, 1, 0)


class Place(Record):
    """A scene's part in a place: land that scenes cover together, with one grid of pixels and one split.

    `number` is the index of the place's first scene. `transform` is the affine (a, b, c, d, e, f) from the scene's
    column and row to the place's. `date` numbers the place's dates from 0; its land is scored once on each.
    """

    number: int = Field(ge=0)
    transform: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    date: int = Field(default=0, ge=0)

    def pixels(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and columns of the place that hold the centres of these pixels of the scene."""
        a, b, c, d, e, f = self.transform

        def along(per_col: float, per_row: float, start: float) -> np.ndarray:
            # A term of 0 is left out, so that an open grid of rows and columns stays one.
            terms = [step * (axis + 0.5) for step, axis in ((per_col, cols), (per_row, rows)) if step]
            return np.floor(sum(terms, start)).astype(np.int64).clip(0)

        return along(d, e, f), along(a, b, c)

    def window(self, own: Window) -> Window:
        """Return the window of the place that a window of the scene touches."""
        return carried(own, self.transform)

    def in_scene(self, window: Window) -> Window:
        """Return the window of the scene, and beyond it, that a window of the place touches."""
        return carried(window, between(IDENTITY, self.transform))

    @model_validator(mode="after")
    def _has_an_area(self) -> "Place":
        a, b, _, d, e, _ = self.transform
        if a * e == b * d:
            raise ValueError("this transform gives a scene no area")
        return self


def between(source: Transform, target: Transform) -> Transform:
    """Return the transform from one grid's pixels to another's, given each one's to the same coordinates."""
    a, b, c, d, e, f = source
    p, q, x, r, s, y = target
    area, c, f = p * s - q * r, c - x, f - y
    return (
        *((s * a - q * d) / area, (s * b - q * e) / area, (s * c - q * f) / area),
        *((p * d - r * a) / area, (p * e - r * b) / area, (p * f - r * c) / area),
    )


def carried(window: Window, transform: Transform) -> Window:
    """Return the window that another touches under an affine transform of columns and rows."""
    a, b, c, d, e, f = transform
    row, col, height, width = window
    left, top = a * col + b * row + c, d * col + e * row + f
    across, down = (a * width, b * height), (d * width, e * height)
    # A thousandth of a pixel is the error of arithmetic, not a touch.
    return Window.between(
        math.floor(top + min(down[0], 0) + min(down[1], 0) + 5e-4),
        math.floor(left + min(across[0], 0) + min(across[1], 0) + 5e-4),
        math.ceil(top + max(down[0], 0) + max(down[1], 0) - 5e-4),
        math.ceil(left + max(across[0], 0) + max(across[1], 0) - 5e-4),
    )
