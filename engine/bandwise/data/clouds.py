"""Sentinel-2's masks of cloud and shadow."""

import numpy as np

from bandwise.core.assets import CLOUD_PROBABILITY, QA60, SCL

MASK_NAMES = {"scl": SCL, "qa60": QA60, **dict.fromkeys(("mskcldprb", "cloudprobability", "s2cloudless"), CLOUD_PROBABILITY)}

# Scene classes: shadow, cloud of medium and high probability, and cirrus; then no data, saturated, and snow.
CLOUDY_CLASSES, OTHER_UNUSABLE_CLASSES = (3, 8, 9, 10), (0, 1, 11)
OPAQUE_AND_CIRRUS_BITS = 1 << 10 | 1 << 11
# s2cloudless's own default.
MOST_PERCENT = 40


def cloudy(mask: str, values: np.ndarray) -> np.ndarray:
    """Tell where a mask shows cloud or its shadow."""
    if mask == SCL:
        return _among(values, CLOUDY_CLASSES)
    if mask == QA60:
        return np.nan_to_num(values).astype(np.int32) & OPAQUE_AND_CIRRUS_BITS > 0
    return values > MOST_PERCENT


def unusable(mask: str, values: np.ndarray) -> np.ndarray:
    """Tell where a mask shows cloud, or anything else that hides the land."""
    return _among(values, CLOUDY_CLASSES + OTHER_UNUSABLE_CLASSES) if mask == SCL else cloudy(mask, values)


def _among(values: np.ndarray, codes: tuple[int, ...]) -> np.ndarray:
    return np.logical_or.reduce([values == code for code in codes])
