"""The one table of bands: the wavelengths that each name stands for, and the names and numbers that mean the same."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class Wavelength(NamedTuple):
    """The usual centre of a named band, and the least and greatest centre that still count as it, in nanometres."""

    centre: float
    least: float
    greatest: float


WAVELENGTHS = {
    "coastal": Wavelength(440, 400, 450),
    "blue": Wavelength(485, 455, 515),
    "green05": Wavelength(531, 516, 540),
    "green": Wavelength(560, 520, 590),
    "yellow": Wavelength(605, 591, 625),
    "red": Wavelength(660, 626, 690),
    "rededge": Wavelength(720, 695, 750),
    "rededge1": Wavelength(705, 695, 720),
    "rededge2": Wavelength(740, 721, 760),
    "rededge3": Wavelength(783, 770, 795),
    "nir": Wavelength(833, 796, 900),
    "nir08": Wavelength(865, 850, 880),
    "nir2": Wavelength(950, 901, 1000),
    "nir09": Wavelength(945, 935, 948),
    "cirrus": Wavelength(1375, 1360, 1390),
    "swir1": Wavelength(1610, 1550, 1750),
    "swir2": Wavelength(2200, 2080, 2350),
}
SYNONYMS = {
    **dict.fromkeys(("coastalblue", "coastalaerosol", "ultrablue", "deepblue"), "coastal"),
    **dict.fromkeys(("greeni", "green1"), "green05"),
    "greenii": "green",
    **dict.fromkeys(("rededge071", "re1"), "rededge1"),
    **dict.fromkeys(("rededge075", "re2"), "rededge2"),
    **dict.fromkeys(("rededge078", "re3"), "rededge3"),
    **dict.fromkeys(("nearinfrared", "nearir", "nir1", "nearir1", "nearinfrared1", "nirbroad", "broadnir"), "nir"),
    **dict.fromkeys(("nirnarrow", "narrownir"), "nir08"),
    **dict.fromkeys(("nearir2", "nearinfrared2"), "nir2"),
    **dict.fromkeys(("watervapor", "watervapour"), "nir09"),
    **dict.fromkeys(("swir16", "shortwaveinfrared1"), "swir1"),
    **dict.fromkeys(("swir22", "shortwaveinfrared2"), "swir2"),
}
# A band that has no name of its own is matched by one within this share of its wavelength.
TOLERANCE = 0.02
SHORTEST_NM, LONGEST_NM = 300, 15_000

Numbering = Mapping[str, str]
"""A sensor's bands by their numbers, as `number_in` writes them."""


def _numbered(names: str, first: int = 1) -> dict[str, str]:
    return {f"b{number}": name for number, name in enumerate(names.split(), first)}


SENTINEL_2: Numbering = {
    **_numbered("coastal blue green red rededge1 rededge2 rededge3 nir nir09 cirrus swir1 swir2"),
    "b8a": "nir08",
}
LANDSAT_8: Numbering = _numbered("coastal blue green red nir swir1 swir2 pan cirrus thermal1 thermal2")
LANDSAT_4: Numbering = _numbered("blue green red nir swir1 thermal swir2 pan")
MODIS: Numbering = _numbered("red nir blue green 1240nm swir1 swir2")
SUPERDOVE: Numbering = _numbered("coastal blue green05 green yellow red rededge nir")
WORLDVIEW: Numbering = _numbered("coastal blue green yellow red rededge nir nir2")
RAPIDEYE: Numbering = _numbered("blue green red rededge nir")
GAOFEN_6: Numbering = _numbered("blue green red nir rededge1 rededge2 coastal yellow")
FOUR_BANDS: Numbering = _numbered("blue green red nir")
PLEIADES: Numbering = _numbered("blue green red nir", first=0)


def number_in(text: str | None) -> str | None:
    """Return the band number that a text is, as b4 for `B04`, `SR_B4` or `Band 4`, or None."""
    found = re.fullmatch(r"(?:s[rt]|toa|surrefl)?b(?:and)?0?(8a|\d\d?)", _squeezed(text))
    return f"b{found[1]}" if found else None


def nanometres_in(text: str | None) -> float | None:
    """Return the wavelength that a text is, such as `490nm`, `490` or `0.49 um`, or None."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)(nm|nanomet\w+|[uµμ]m|micro\w+)?", _squeezed(text))
    value = float(found[1]) * (1 if (found[2] or "n").startswith("n") else 1000) if found else 0
    return round(value, 2) if SHORTEST_NM <= value <= LONGEST_NM else None


def standard_name(text: str | None, numbering: Numbering = SENTINEL_2) -> str | None:
    """Return the standard name of the band that a name or a number means, such as `Red` or `B04`, or None."""
    word = _squeezed(text)
    return word if word in WAVELENGTHS else SYNONYMS.get(word) or numbering.get(number_in(text) or "")


def names_for(centres: Sequence[float]) -> tuple[str, ...]:
    """Name an image's bands by their centres in nanometres. One that no name fits is called as in `1240nm`."""
    red_edges = [centre for centre in centres if WAVELENGTHS["rededge"].least <= centre < WAVELENGTHS["nir"].least]
    # Of two names that fit a band the commoner is tried first, so that a lone band at 865 nm is nir.
    later = ["green05", "nir08", "nir2", *(["rededge"] if len(red_edges) > 1 else ["rededge1", "rededge2"])]
    names: dict[int, str] = {}
    for name in [*(name for name in WAVELENGTHS if name not in later), *later]:
        usual, least, greatest = WAVELENGTHS[name]
        fits = [(abs(own - usual), place) for place, own in enumerate(centres) if least <= own <= greatest]
        if free := [place for _, place in sorted(fits) if place not in names]:
            names[free[0]] = name
    return tuple(names.get(place, f"{centre:g}nm") for place, centre in enumerate(centres))


def wavelength_of(band: str, numbering: Numbering = SENTINEL_2) -> Wavelength | None:
    """Return the wavelengths that a band's name stands for, or None if it says nothing of them."""
    name = standard_name(band, numbering) or band
    if centre := nanometres_in(name):
        return Wavelength(centre, centre * (1 - TOLERANCE), centre * (1 + TOLERANCE))
    return WAVELENGTHS.get(name)


def same_band(name: str, bands: Iterable[str], numbering: Numbering = SENTINEL_2) -> str | None:
    """Return the one of `bands` that a name means, however either is written, or None."""
    bands = list(bands)
    if name in bands:
        return name
    return next((band for band in bands if _meaning(band, numbering) == _meaning(name, numbering)), None)


def numbering_of(texts: Sequence[str | None], pixel_m: float | None = None) -> Numbering | None:
    """Tell the sensor from the numbers among its bands' names and its pixel size, or return None if several fit."""
    words = [_squeezed(text) for text in texts if number_in(text)]
    numbers = {number_in(word) or "" for word in words}
    if any(word.startswith("surrefl") for word in words):
        return MODIS
    if any(word.startswith(("sr", "st")) for word in words):
        if {"srb6", "stb10"} & set(words):
            return LANDSAT_8
        return LANDSAT_4 if "stb6" in words or {"b1", "b2", "b3", "b4", "b5", "b7"} == numbers else None
    if "b8a" in numbers:
        return SENTINEL_2
    if not numbers <= set(SENTINEL_2) or any(word.startswith("band") for word in words):
        return None
    is_padded = any(word.startswith("b0") for word in words)
    is_fine = bool(pixel_m and (7 < pixel_m < 13 or 18 < pixel_m < 22))
    if numbers == {f"b{number}" for number in range(1, len(numbers) + 1)}:
        return SENTINEL_2 if len(numbers) >= 12 and (is_padded or is_fine) else None
    # Landsat's B8 is panchromatic and its B11 thermal, and they seldom come without its B10.
    if "b12" in numbers or (numbers & {"b8", "b11"} and "b10" not in numbers):
        return SENTINEL_2
    if numbers <= {"b2", "b3", "b4"}:
        return SENTINEL_2 if is_padded or is_fine or not pixel_m else None
    return SENTINEL_2 if is_padded and is_fine else None


def _meaning(name: str, numbering: Numbering) -> str:
    centre = nanometres_in(name)
    return names_for([centre])[0] if centre else standard_name(name, numbering) or name


def _squeezed(text: str | None) -> str:
    return re.sub(r"[\s_-]", "", (text or "").lower())
