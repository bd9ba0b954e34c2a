"""What is particular to Sentinel-2: its products, and its masks of cloud and shadow."""

from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from bandwise.core.assets import CLOUD_PROBABILITY, QA60, SCL
from bandwise.errors import InputError

OFFSET_TAGS = ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
MASK_NAMES = {
    "scl": SCL,
    "qa60": QA60,
    **dict.fromkeys(("mskcldprb", "cloudprobability", "s2cloudless"), CLOUD_PROBABILITY),
}

# Scene classes: shadow, cloud of medium and high probability, and cirrus; then no data, saturated, and snow.
CLOUDY_CLASSES, OTHER_UNUSABLE_CLASSES = (3, 8, 9, 10), (0, 1, 11)
OPAQUE_AND_CIRRUS_BITS = 1 << 10 | 1 << 11
# s2cloudless's own default.
MOST_PERCENT = 40


def is_product(path: Path) -> bool:
    """Tell whether a path is a product's folder."""
    return path.suffix.upper() == ".SAFE"


def product_of(path: Path) -> Path | None:
    """Return the product that a band file belongs to, if any."""
    return next(filter(is_product, path.parents), None) if path.suffix.lower() == ".jp2" else None


def band_files(product: Path) -> list[Path]:
    """List a product's band files, at every resolution."""
    return sorted(product.glob("GRANULE/*/IMG_DATA/**/*_B[018][0-9A]*.jp2"))


def classification_files(product: Path) -> list[Path]:
    """List a product's scene classifications (SCL)."""
    return sorted(product.glob("GRANULE/*/IMG_DATA/**/*_SCL_*.jp2"))


@lru_cache(maxsize=256)
def added_offset(band_file: Path) -> float:
    """Read a product's offset in stored units. From baseline 04.00, reflectance is 0.1 too high without it."""
    if not (product := product_of(band_file)):
        return 0.0
    try:
        elements = ElementTree.parse(next(product.glob("MTD_MSIL*.xml"))).iter()
    except (StopIteration, ElementTree.ParseError) as error:
        raise InputError(
            f"{product} has no readable MTD_MSIL*.xml, which gives its reflectance offset. Download it again whole."
        ) from error
    return next((float(element.text or 0) for element in elements if element.tag in OFFSET_TAGS), 0.0)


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
