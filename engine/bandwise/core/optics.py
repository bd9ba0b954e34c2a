"""What a real sensor does beyond coarser pixels: blur, noise, a bit depth, and bands of different pixel sizes."""

import math
import zlib
from dataclasses import dataclass, fields, replace

import numpy as np

from bandwise.core.configuration import Bands
from bandwise.errors import InputError

RESAMPLE, OPTICS = "resample", "optics"
# The imagery is taken to come from a sensor as sharp as the usual one, so only the rest of the blur is added.
USUAL_GAIN = 0.3
USUAL_SNR = 150.0
HEADROOM = 3
FREQUENCIES = (np.arange(128) + 0.5) / 256
LIMITS = {"gain": (0.05, 1), "source_gain": (0.05, 1), "bits": (1, 24), "snr": (1, 1e6), "size": (1, 16)}

ByBand = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Optics:
    """A simulated sensor's blur, noise and bit depth.

    `gain` is the contrast that remains at the Nyquist frequency. `sizes` gives bands whose pixels are that many times
    larger.

    `full_scale` is the value that the highest code stands for. It comes from the dataset, not from the user.
    """

    gain: float = USUAL_GAIN
    source_gain: float = USUAL_GAIN
    snr: float = USUAL_SNR
    bits: float = 12
    band_snr: ByBand = ()
    sizes: ByBand = ()
    full_scale: ByBand = ()

    def __str__(self) -> str:
        """Write the settings that differ from the defaults, as `parse_degradation` reads them."""
        parts = [
            f"{each.name}={getattr(self, each.name):g}"
            for each in fields(self)[:4]
            if getattr(self, each.name) != each.default
        ]
        parts += [f"snr.{band}={value:g}" for band, value in self.band_snr]
        parts += [f"size.{band}={value:g}" for band, value in self.sizes]
        return ":".join([OPTICS, *parts])

    def scaled_to(self, bright: dict[str, float]) -> "Optics":
        """Return these optics with each band's full scale at HEADROOM times its bright value."""
        return replace(self, full_scale=tuple((band, HEADROOM * abs(value)) for band, value in bright.items()))

    def sigma(self, factor: float) -> float:
        """Return the standard deviation of the Gaussian blur, in native pixels."""
        return math.sqrt(max(-2 * (factor**2 * math.log(self.gain) - math.log(self.source_gain)), 0)) / math.pi

    def reach(self, factor: float) -> int:
        """Return the kernel's radius in native pixels. A narrow Gaussian needs an interpolating kernel's long tails."""
        return math.ceil(3 * self.sigma(factor)) + (3 if self.sigma(factor) > 1 else 10)

    def kernel(self, distance: np.ndarray, factor: float) -> np.ndarray:
        """Return the blur's weights at these distances.

        It is a Gaussian limited to the native grid's frequencies, which stays right when it is under a pixel wide.
        """
        gains = np.exp(-2 * (np.pi * self.sigma(factor) * FREQUENCIES) ** 2)
        fade = np.cos(np.pi / 2 * np.interp(distance, [3 * self.sigma(factor), self.reach(factor)], [0, 1]))
        return np.cos(2 * np.pi * distance[..., None] * FREQUENCIES) @ gains * fade

    def record(self, band: str, values: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Add noise and round to the sensor's codes."""
        noisy = values + np.abs(values) / dict(self.band_snr).get(band, self.snr) * _noise(band, rows, cols)
        step = dict(self.full_scale).get(band, 0) / (2**self.bits - 1)
        return (np.round(noisy / step) * step if step else noisy).astype(np.float32)


def parse_degradation(text: str, bands: Bands | None = None) -> Optics | None:
    """Read a degradation's text as its optics, or as None for `resample`.

    `optics` takes settings, as in optics:gain=0.25:bits=8:snr.nir=174:size.swir1=2.
    """
    name, *settings = text.strip().split(":")
    if name == RESAMPLE and not settings:
        return None
    if name != OPTICS:
        raise InputError(f"There is no degradation '{text}'. Choose from {RESAMPLE}, {OPTICS}.")
    given = dict(_setting(each, bands) for each in settings)

    def by_band(kind: str) -> ByBand:
        return tuple(sorted((band, value) for (key, band), value in given.items() if band and key == kind))

    plain: dict = {key: value for (key, band), value in given.items() if not band}
    return Optics(**plain, band_snr=by_band("snr"), sizes=by_band("size"))


def _setting(text: str, bands: Bands | None) -> tuple[tuple[str, str], float]:
    """Read one setting as its key and band, which may be empty, and its value."""
    name, _, number = text.partition("=")
    key, _, band = name.partition(".")
    known_keys = {"snr", "size"} if band else LIMITS.keys() - {"size"}
    unknown_band = band and bands and band not in bands
    if key not in known_keys or unknown_band:
        raise InputError(
            f"optics has no setting '{name}'. It takes gain, source_gain, bits, snr, snr.BAND and size.BAND."
        )
    low, high = LIMITS[key]
    try:
        if low <= float(number) <= high:
            return (key, band), float(f"{float(number):g}")
    except ValueError:
        pass
    raise InputError(f"The optics setting '{text}' needs a number from {low:g} to {high:g}.")


def _noise(band: str, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Return standard normal values that depend on the band and the position alone (SplitMix64, then Box-Muller)."""
    position = rows.astype(np.uint64)[:, None] << np.uint64(24) | cols.astype(np.uint64)
    state = position + np.uint64(zlib.crc32(band.encode()) << 32)
    state *= np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(multiplier)
    first = ((state >> np.uint64(40)).astype(np.float32) + 0.5) / 2**24
    second = ((state & np.uint64(2**24 - 1)).astype(np.float32) + 0.5) / 2**24
    return np.sqrt(-2 * np.log(first)) * np.cos(2 * np.pi * second)
