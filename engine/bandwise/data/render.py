"""Turn arrays into map layers, each with its legend."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from bandwise.core import colours
from bandwise.core.colours import Colour
from bandwise.core.configuration import Bands
from bandwise.core.legend import Legend
from bandwise.core.protocols import UNLABELLED, Patch

GAMMA = 0.8
RAMP_STEPS = 100

Key = list[tuple[str, Colour]]


@dataclass(frozen=True)
class Picture:
    """With a `palette`, `values` counts its colours from 1; without, it packs RGBA in uint32. 0 is clear."""

    values: np.ndarray
    key: Key
    palette: Sequence[Colour] | None = None

    def image(self) -> Image.Image:
        if self.palette is None:
            return Image.fromarray(np.ascontiguousarray(self.values).view(np.uint8).reshape(*self.values.shape, 4))
        image = Image.fromarray(self.values)
        image.putpalette(bytes([0, 0, 0, *np.ravel(self.palette).tolist()]))
        image.info["transparency"] = 0
        return image

    def png(self) -> bytes:
        buffer = io.BytesIO()
        # Imagery barely compresses, and trying would take longer than the inference.
        self.image().save(buffer, "PNG", compress_level=0 if self.palette is None else 1)
        return buffer.getvalue()


def composite_bands(bands: Bands) -> Bands:
    """What to show as red, green and blue: true colour if possible, else the longest wavelength as green.

    The usual false colour is all reds and cyans, in which orange and blue errors would be lost.
    """
    if {"red", "green", "blue"} <= set(bands):
        return "red", "green", "blue"
    return bands[(len(bands) - 1) // 2], bands[-1], bands[0]


def imagery(patch: Patch, stretch: dict[str, tuple[float, float]]) -> Picture:
    shown = composite_bands(tuple(stretch))
    curve = (255 * np.linspace(0, 1, 256) ** GAMMA).astype(np.uint8)
    rgba = np.full((*patch.valid.shape, 4), 255, np.uint8)
    for channel, band in enumerate(shown):
        low, high = stretch[band]
        # A little headroom at both ends, which the percentiles would clip.
        share = (patch.pixels[patch.bands.index(band)] - low) / ((high - low) or 1) * 0.85 + 0.05
        rgba[..., channel] = curve.take((share.clip(0, 1) * 255).astype(np.uint8))
    key: Key = list(zip(shown, ((255, 0, 0), (0, 200, 0), (0, 90, 255)), strict=True))
    return Picture(rgba.view(np.uint32)[..., 0] * patch.valid, key if len(stretch) > 1 else [(shown[0], (160,) * 3)])


def channels(packed: np.ndarray) -> np.ndarray:
    """(3, H, W) red, green and blue of a picture without a palette."""
    return np.moveaxis(packed.view(np.uint8).reshape(*packed.shape, 4), -1, 0)[:3]


def class_key(legend: Legend) -> Key:
    return list(zip(legend.names, colours.class_colours(legend), strict=True))


def classes(indices: np.ndarray, legend: Legend) -> Picture:
    return Picture((indices + 1).astype(np.uint8), class_key(legend), colours.class_colours(legend))


def ramp(values: np.ndarray, valid: np.ndarray, name: Callable[[float], str]) -> Picture:
    """For values from 0 to 1."""
    stops = np.linspace(0, 1, len(colours.PROBABILITY_RAMP))
    shades = [
        np.interp(np.linspace(0, 1, RAMP_STEPS + 1), stops, part) for part in np.transpose(colours.PROBABILITY_RAMP)
    ]
    key = [(name(stop), colour) for stop, colour in zip(stops, colours.PROBABILITY_RAMP, strict=True)]
    return Picture((values * RAMP_STEPS + 1.5).astype(np.uint8) * valid, key, np.transpose(shades).astype(int).tolist())


def error_key(binary: bool) -> Key:
    if binary:
        return [("false positive", colours.FALSE_POSITIVE), ("false negative", colours.FALSE_NEGATIVE)]
    return [("wrong class", colours.WRONG_CLASS)]


def errors(truth: np.ndarray, predicted: np.ndarray, binary: bool) -> Picture:
    wrong, key = (truth != predicted) & (truth != UNLABELLED), error_key(binary)
    return Picture(((truth + 1) * wrong if binary else wrong).astype(np.uint8), key, [colour for _, colour in key])
