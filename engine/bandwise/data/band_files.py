"""Files that each hold one band, which their name or their folder's gives: x_B04_10m.jp2, x_red.tif, nir/x.tif."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bandwise.core.wavelengths import LANDSAT_4, LANDSAT_8, SENTINEL_2, names_for, nanometres_in, number_in, same_band
from bandwise.data.band_names import numbering_for, standard_names
from bandwise.data.file_patterns import in_natural_order
from bandwise.data.layer_names import layer_named
from bandwise.data.masks import mask_named
from bandwise.data.product_names import product_numbering
from bandwise.data.rasters import open_raster

RESOLUTION = re.compile(r"(?<![a-z0-9])r?\d+m(?![a-z0-9])", re.IGNORECASE)


class BandFile(NamedTuple):
    """What a file's name says that it holds. The files of one image have the same `folder` and `rest` of the name.

    `band` is a standard name, or the `word` itself if that is the number of an unknown sensor's band.
    """

    band: str
    word: str
    folder: Path
    rest: str


def band_files(paths: Sequence[Path], given: Sequence[str] = ()) -> dict[Path, BandFile]:
    """Find the band or index that each file's name gives, if any.

    Where an image's files are numbered and its sensor cannot be told, the `given` names are theirs in order.
    """
    images: dict[tuple[Path, str], dict[Path, BandFile]] = defaultdict(dict)
    for path in paths:
        if file := band_in_name(path):
            images[file.folder, file.rest][path] = file
    found: dict[Path, BandFile] = {}
    for files in images.values():
        names = _names(min(files), sorted({file.word for file in files.values()}, key=in_natural_order), given)
        found |= {path: file._replace(band=names.get(file.word, file.band)) for path, file in files.items()}
    return found


def chosen_band(name: str, files: Sequence[BandFile]) -> str | None:
    """Return the band among an image's files that the user, or a model, means by a name or a number."""
    name = name.strip().lower()
    numbered = [file.band for file in files if number_in(name) and number_in(file.word) == number_in(name)]
    is_numbered = any(number_in(file.word) for file in files)
    return (
        numbered[0] if numbered else same_band(name, [file.band for file in files], {} if is_numbered else SENTINEL_2)
    )


def band_in_name(path: Path) -> BandFile | None:
    """Find the last word, or pair of words such as red_edge, that names a band."""
    stem, words = path.stem, list(re.finditer(r"[A-Za-z0-9]+", path.stem))
    for place in reversed(range(len(words))):
        last, before = words[place], words[place - 1][0].lower() if place else ""
        # In nir_2 the number is more likely a tile's than the band's.
        is_pair = place and (last[0].isalpha() or before in ("swir", "band")) and _band(before + last[0])
        first = words[place - 1] if is_pair else last
        if band := _band(word := stem[first.start() : last.end()].lower()):
            # Landsat's SR_ says which sensor numbers its bands.
            word = f"{before}_{word}" if before in ("sr", "st") and number_in(word) else word
            rest = RESOLUTION.sub("", stem[: first.start()] + stem[last.end() :])
            folder = path.parent.parent if RESOLUTION.fullmatch(path.parent.name) else path.parent
            return BandFile(band, word, folder, rest)
    if band := _band(word := path.parent.name.lower()):
        return BandFile(band, word, path.parent.parent, RESOLUTION.sub("", stem))
    return None


def _band(word: str) -> str | None:
    is_wavelength = word.lower().endswith("nm") and nanometres_in(word)
    return word.lower() if is_wavelength or number_in(word) else None if mask_named(word) else layer_named(word)


def _names(path: Path, words: list[str], given: Sequence[str]) -> dict[str, str]:
    """Name the numbers and wavelengths among the words of an image's files."""
    centres = {word: centre for word in words if (centre := nanometres_in(word))}
    names = dict(zip(centres, names_for(list(centres.values())), strict=True))
    if not (numbers := {word: number for word in words if (number := number_in(word))}):
        return names
    if not (numbering := product_numbering(path, set(numbers.values()))):
        with open_raster(path) as raster:
            numbering = numbering_for(raster, list(numbers))
            answer = [name for name in standard_names(given, raster) if not mask_named(name)]
        if len(answer) == len(numbers) and not numbering:
            # Names such as red,green,blue for B2, B3 and B4 tell the sensor, and not an order.
            known = [] if "b1" in numbers.values() else [SENTINEL_2, LANDSAT_8, LANDSAT_4]
            numbering = next((each for each in known if set(map(each.get, numbers.values())) == set(answer)), None)
            numbering = numbering or dict(zip(numbers.values(), answer, strict=True))
    return names | {word: (numbering or {}).get(number, word) for word, number in numbers.items()}
