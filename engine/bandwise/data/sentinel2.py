"""What is particular to Sentinel-2 products."""

from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from bandwise.errors import InputError

OFFSET_TAGS = ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")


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
