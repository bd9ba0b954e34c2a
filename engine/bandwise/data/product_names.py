"""Tell the sensor of a file from its name or its tags, and so what its numbered bands are."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bandwise.core import wavelengths as bands
from bandwise.core.wavelengths import Numbering

# A product's own folders lie this many above its files, at most.
FOLDERS_ABOVE = 5
SENSOR_TAGS = re.compile(r"spacecraft|satellite|platform|sensor|mission|product_id|product_uri", re.IGNORECASE)


class Product(NamedTuple):
    """A kind of product: what its names look like, and its numbering.

    `stack` lists its bands in the order of a file that holds them all, where the maker fixes that.
    """

    pattern: str
    numbering: Numbering
    stack: tuple[str, ...] = ()


def _stacked(pattern: str, numbering: Numbering) -> Product:
    return Product(pattern, numbering, tuple(numbering.values()))


PLANET = r"analytic_?ms|analytic_8b|analytic_sr|bgrn_(?:analytic|sr)"
MAXAR = r"\d\d[a-z]{3}\d{8}-[ms][123][a-z]{2}"
# The names that makers give. Of two with one pattern, the number of bands decides.
PRODUCTS = (
    Product(r"l[co]0[89]_|l[co][89]\d{13}|hls[._]l30", bands.LANDSAT_8),
    Product(r"l[te]0[457]_|l[te][457]\d{13}", bands.LANDSAT_4),
    Product(r"s2[a-d]_(?:msi|oper|\d\d?[a-z]{3}_)|t\d\d[a-z]{3}_\d{8}t|hls[._]s30|sentinel2[a-d]_", bands.SENTINEL_2),
    Product(r"m[oy]d09|mcd43a4", bands.MODIS),
    *(_stacked(PLANET, numbering) for numbering in (bands.SUPERDOVE, bands.FOUR_BANDS)),
    *(_stacked(MAXAR, numbering) for numbering in (bands.WORLDVIEW, bands.FOUR_BANDS)),
    _stacked(r"re[1-5]_3a", bands.RAPIDEYE),
    # Public datasets reorder Gaofen's bands and keep its file names, so those say nothing of the order.
    Product(r"gf6_wfv", bands.GAOFEN_6),
    Product(r"img_(?:phr1[ab]|spot[67])_p?ms_", bands.PLEIADES, ("red", "green", "blue", "nir")),
    Product(r"img_pneo\d_.*_rgb_r\d", {}, ("red", "green", "blue")),
    Product(r"img_pneo\d_.*_ned_r\d", {}, ("nir", "rededge", "coastal")),
)
# What people, and tags, call sensors. These tell what a number means, and nothing of the order of a file's bands.
SENSORS = (
    Product(r"landsat[\s_-]?0?[89](?!\d)|l[89](?![a-z0-9])|oli(?![a-z])", bands.LANDSAT_8),
    Product(r"landsat[\s_-]?0?[457](?!\d)|etm(?![a-z])", bands.LANDSAT_4),
    Product(r"sentinel[\s_-]?2(?!\d)|s2[a-d]?(?![a-z0-9])", bands.SENTINEL_2),
    *(Product(r"superdove|planetscope|psscene", numbering) for numbering in (bands.SUPERDOVE, bands.FOUR_BANDS)),
    Product(r"(?:worldview|wv)[\s_-]?0?[23](?!\d)", bands.WORLDVIEW),
    Product(r"pl[eé]iades(?![\s_-]?neo)|phr1[ab]", bands.PLEIADES),
)


def product_numbering(path: Path, numbers: set[str], texts: Iterable[str] = ()) -> Numbering | None:
    """Return the numbering of the sensor that a file's name, its folders or other `texts` speak of, if that fits.

    It must hold all the `numbers`. Bands that count from 1 may only be counted, as a tool does after a cut or a
    reordering, so they must also be a whole product's, unless each is a file under its maker's name.
    """
    texts, counted = list(texts), numbers == {f"b{number}" for number in range(1, len(numbers) + 1)}
    candidates = [
        *(product for text in (*texts, *path.parts[: -FOLDERS_ABOVE - 2 : -1]) for product in _named(PRODUCTS, text)),
        *(product for text in (*texts, *path.parts[:-3:-1]) for product in _named(SENSORS, text)),
    ]
    for product in candidates:
        known = set(product.numbering)
        is_whole = numbers == known or (product.numbering is bands.LANDSAT_8 and len(numbers) >= 7)
        is_own_file = product in PRODUCTS and not product.stack and re.search(r"(?i)b(and)?\d+$", path.stem)
        if numbers <= known and (not counted or is_whole or is_own_file):
            return product.numbering
    return None


def product_stack(path: Path, count: int) -> tuple[str, ...] | None:
    """Return the bands of a file that still has its maker's name, and as many bands as the maker gave it."""
    return next((product.stack for product in _named(PRODUCTS, path.name) if len(product.stack) == count), None)


def _named(products: Iterable[Product], text: str) -> list[Product]:
    return [product for product in products if re.search(rf"(?<![a-z0-9])(?:{product.pattern})", text.lower())]
