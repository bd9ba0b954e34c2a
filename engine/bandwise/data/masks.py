"""Cloud masks: what they are called, and which pixels they hide."""

import re
from pathlib import Path

import numpy as np

from bandwise.core.assets import CLOUD_PROBABILITY, FMASK, PER_UNIT, QA60, QA_PIXEL, SCL, UDM2

NAMES = {
    "scl": SCL,
    "qa60": QA60,
    "qapixel": QA_PIXEL,
    "fmask": FMASK,
    "udm2": UDM2,
    **dict.fromkeys(("mskcldprb", "cloudprobability", "s2cloudless", "probability"), CLOUD_PROBABILITY),
}
TITLES = {SCL: "SCL", QA60: "QA60", QA_PIXEL: "QA_PIXEL", FMASK: "Fmask"}
IN_NAME = re.compile(
    r"(?<![a-z0-9])(scl|qa60|qa[_-]?pixel|fmask|udm2|msk_cldprb|s2cloudless|(?:cloud[_-]?)?probability)(?![a-z0-9])",
    re.IGNORECASE,
)

# Scene classes: shadow, cloud of medium and high probability, and cirrus; then no data, saturated, and snow.
CLOUDY_CLASSES, OTHER_UNUSABLE_CLASSES = (3, 8, 9, 10), (0, 1, 11)
# QA60: opaque cloud and cirrus. QA_PIXEL: dilated cloud, cirrus, cloud and shadow. Fmask: cloud, its edge and shadow.
CLOUDY_BITS = {QA60: 1 << 10 | 1 << 11, QA_PIXEL: 0b11110, FMASK: 0b1110}
# QA_PIXEL: fill and snow. Fmask: snow.
OTHER_UNUSABLE_BITS = {QA60: 0, QA_PIXEL: 0b100001, FMASK: 0b10000}
LARGEST_CODE = {SCL: 11, QA60: 4095, QA_PIXEL: 65534, FMASK: 254, UDM2: 1, CLOUD_PROBABILITY: 254}
# s2cloudless's own default.
MOST_PERCENT = 40


def mask_named(text: str | None) -> str | None:
    """Return the standard name of the mask that a text such as `SCL` or `QA_PIXEL` means, or None."""
    return NAMES.get(re.sub(r"[\s_-]", "", (text or "").lower()))


def mask_in_name(path: Path) -> tuple[str, str]:
    """Find the mask that a file's name speaks of, if any. Also returns the name without it."""
    if not (word := IN_NAME.search(path.stem)):
        return "", ""
    return mask_named(word[0]) or "", path.stem[: word.start()] + path.stem[word.end() :]


def scale_of(mask: str, values: np.ndarray) -> float:
    """Return what turns a mask's values into its codes.

    A probability may be of 0 to 1, and is read in percent. Others may have been divided along with the reflectance.
    """
    if values.dtype.kind != "f":
        return 1.0
    highest = float(values[_is_code(mask, values)].max(initial=0))
    if mask == CLOUD_PROBABILITY:
        return 100.0 if highest <= 1 else 1.0
    return PER_UNIT if highest % 1 and round(highest * PER_UNIT) <= LARGEST_CODE[mask] else 1.0


def is_empty(mask: str, values: np.ndarray) -> bool:
    """Tell whether a mask says nothing. Sentinel-2 products had a QA60 of zeros from January 2022 to February 2024."""
    codes = values[_is_code(mask, values)]
    return not (codes.size if mask in (CLOUD_PROBABILITY, FMASK, UDM2) else codes.any())


def cloudy(mask: str, values: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Tell where a mask shows cloud or its shadow."""
    if mask == SCL:
        return _among(_codes(values, scale), CLOUDY_CLASSES)
    if mask == UDM2:
        # Its first band is 1 where the view is clear.
        return values == 0
    if mask == CLOUD_PROBABILITY:
        return _is_code(mask, values) & (values > MOST_PERCENT / scale)
    return _has_bits(mask, _codes(values, scale), CLOUDY_BITS[mask])


def unusable(mask: str, values: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Tell where a mask shows cloud, or anything else that hides the land."""
    if mask == SCL:
        return _among(_codes(values, scale), CLOUDY_CLASSES + OTHER_UNUSABLE_CLASSES)
    if mask in (CLOUD_PROBABILITY, UDM2):
        return cloudy(mask, values, scale)
    return _has_bits(mask, _codes(values, scale), CLOUDY_BITS[mask] | OTHER_UNUSABLE_BITS[mask])


def _codes(values: np.ndarray, scale: float) -> np.ndarray:
    return values if scale == 1 else np.rint(values.clip(-1, 10) * scale)


def _is_code(mask: str, values: np.ndarray) -> np.ndarray:
    """Tell a mask's own values from fill, which has most bits set and is no cloud."""
    return (values >= 0) & (values <= LARGEST_CODE[mask])


def _has_bits(mask: str, values: np.ndarray, bits: int) -> np.ndarray:
    return np.where(_is_code(mask, values), values, 0).astype(np.int32) & bits > 0


def _among(values: np.ndarray, codes: tuple[int, ...]) -> np.ndarray:
    return np.logical_or.reduce([values == code for code in codes])
