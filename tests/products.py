"""Small Sentinel-2 products, as folders and as they are downloaded."""

import shutil
from pathlib import Path

from tests.files import write_raster

LOSSLESS = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
METADATA = '<product><BOA_ADD_OFFSET band_id="1">-1000</BOA_ADD_OFFSET></product>'


def write_safe(folder, pixels, day="20220615", scl=None):
    """A product of green, red and nir, which it stores 1,000 higher than `pixels`."""
    product = folder / f"S2A_MSIL2A_{day}T103021_N0400_R108_T31UDP_20230101T120000.SAFE"
    files = product / "GRANULE" / f"L2A_T31UDP_A036000_{day}T103021" / "IMG_DATA"
    for band, plane in zip(("B03", "B04", "B08"), pixels, strict=True):
        write_raster(files / "R10m" / f"T31UDP_{day}T103021_{band}_10m.jp2", plane + 1000, **LOSSLESS)
    if scl is not None:
        write_raster(files / "R20m" / f"T31UDP_{day}T103021_SCL_20m.jp2", scl, **LOSSLESS)
    (product / "MTD_MSIL2A.xml").write_text(METADATA)
    return product


def zipped(product, ending=".SAFE", with_folder=True):
    """Replace a product's folder with a zip of it."""
    inside = (product.parent, product.name) if with_folder else (product,)
    archive = shutil.make_archive(str(product.with_suffix(ending)), "zip", *inside)
    shutil.rmtree(product)
    return Path(archive)
