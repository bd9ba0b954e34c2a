"""What is particular to Sentinel-2: its products, and their offset."""

from datetime import date
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from bandwise.core import archives
from bandwise.errors import InputError

OFFSET_TAGS = ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
# From this day products have baseline 04.00, which stores reflectance 1,000 higher.
FIRST_DAY_WITH_OFFSET = date(2022, 1, 25)


def is_product(path: Path) -> bool:
    """Tell whether a path is a product's folder, or a zip of what such a folder holds."""
    return path.suffix.upper() == ".SAFE" or (archives.is_zip(path) and bool(archives.glob(path, "MTD_MSIL*.xml")))


def product_of(path: Path) -> Path | None:
    """Return the product that a band file belongs to, if any."""
    return next(filter(is_product, path.parents), None) if path.suffix.lower() == ".jp2" else None


def band_files(product: Path) -> list[Path]:
    """List a product's band files, at every resolution."""
    return archives.glob(product, "GRANULE/*/IMG_DATA/**/*_B[018][0-9A]*.jp2")


def classification_files(product: Path) -> list[Path]:
    """List a product's scene classifications (SCL)."""
    return archives.glob(product, "GRANULE/*/IMG_DATA/**/*_SCL_*.jp2")


def added_offset(band_file: Path) -> float:
    """Read a product's offset in stored units. From baseline 04.00, reflectance is 0.1 too high without it."""
    if not (product := product_of(band_file)):
        return 0.0
    return offset_in(next(iter(archives.glob(product, "MTD_MSIL*.xml")), product / "MTD_MSIL2A.xml"))


def offset_in(metadata: Path) -> float:
    """Read the offset in a product's MTD_MSIL*.xml."""
    return _offset_in(metadata, archives.status(metadata))


@lru_cache(maxsize=256)
def _offset_in(metadata: Path, status: archives.Status | None) -> float:
    try:
        elements = ElementTree.fromstring(archives.read_bytes(metadata) if status else b"").iter()
        return next((float(element.text or 0) for element in elements if element.tag in OFFSET_TAGS), 0.0)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(
            f"{metadata.parent} has no readable MTD_MSIL*.xml, which gives its reflectance offset. "
            "Download it again whole."
        ) from error
