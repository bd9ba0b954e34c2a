"""The two seams of the engine: where pixels come from, and what learns from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bandwise.core.configuration import Bands
from bandwise.core.optics import Optics
from bandwise.core.windows import Shape, Window

UNLABELLED = -1

Progress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1."""


@dataclass(frozen=True)
class Patch:
    """`pixels` is (bands, H, W) float32 in the file's units, and 0 where the (H, W) `valid` is false."""

    pixels: np.ndarray
    valid: np.ndarray
    bands: Bands

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + self.valid.nbytes

    def select(self, bands: Bands) -> "Patch":
        if bands == self.bands:
            return self
        return Patch(self.pixels[[self.bands.index(name) for name in bands]], self.valid, bands)

    def crop(self, rows: slice, cols: slice) -> "Patch":
        return Patch(self.pixels[:, rows, cols], self.valid[rows, cols], self.bands)


class Example(NamedTuple):
    """`cover` is (classes, H, W): each class's share of a pixel. The shares sum to its labelled part."""

    patch: Patch
    cover: np.ndarray
    level: float


class Imagery(Protocol):
    """Pixels that are read a window at a time."""

    @property
    def shape(self) -> Shape: ...

    def read(self, window: Window) -> Patch: ...


class Source(Imagery, Protocol):
    """Imagery with labels."""

    def read_labels(self, window: Window) -> np.ndarray:
        """Class indices from 0, or UNLABELLED."""


class Region(NamedTuple):
    """A native window of a source; `scene` is the scene's place in its dataset."""

    scene: int
    source: Source
    window: Window


class Examples(Protocol):
    """Degraded tiles that may be too many to hold at once."""

    @property
    def areas(self) -> Sequence[int]: ...

    def __getitem__(self, index: int) -> Example: ...


class CurvePoint(NamedTuple):
    step: int
    loss: float
    validation_loss: float
    validation_score: float


@dataclass(frozen=True)
class Training:
    curve: list[CurvePoint]
    best_step: int
    seconds: float


class Model(Protocol):
    @property
    def optics(self) -> Optics | None:
        """Those that its imagery is degraded with; None for plain resampling."""

    def fit(self, training: Examples, validation: Examples, progress: Progress) -> Training: ...

    def context(self, window: Window) -> Window:
        """What `predict` must be shown so that its answer inside `window` does not depend on the window."""

    def predict(self, patch: Patch) -> np.ndarray:
        """Probabilities, (1, H, W) for the positive of two classes and otherwise (classes, H, W)."""
