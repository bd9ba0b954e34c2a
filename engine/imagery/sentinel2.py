"""What is particular to Sentinel-2 products."""

from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from engine.core.errors import InputError

OFFSET_TAGS = ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")


def is_product(path: Path) -> bool:
    return path.suffix.upper() == ".SAFE"


def is_band_file(path: Path) -> bool:
    """In which 0 is nodata, though no tag says so."""
    return path.suffix.lower() == ".jp2" and any(map(is_product, path.parents))


def band_files(product: Path) -> list[Path]:
    return sorted(product.glob("GRANULE/*/IMG_DATA/**/*_B[018][0-9A]*.jp2"))


@lru_cache(maxsize=256)
def added_offset(band_file: Path) -> float:
    """From processing baseline 04.00 the metadata gives an offset, without which reflectance is 0.1 too high."""
    if not is_band_file(band_file):
        return 0.0
    product = next(filter(is_product, band_file.parents))
    try:
        elements = ElementTree.parse(next(product.glob("MTD_MSIL*.xml"))).iter()
    except (StopIteration, ElementTree.ParseError) as error:
        raise InputError(
            f"{product} has no readable MTD_MSIL*.xml, which gives its reflectance offset. Download it again whole."
        ) from error
    return next((float(element.text or 0) for element in elements if element.tag in OFFSET_TAGS), 0.0)
