"""The names and colours that labels bring with them: a text field, a palette, or a raster's table of categories."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader, MemoryFile

from bandwise.core import class_styles
from bandwise.core.class_styles import LONGEST_NAME, ClassStyle
from bandwise.core.colours import Colour, css
from bandwise.core.legend import Legend
from bandwise.data import vectors
from bandwise.data.rasters import open_raster

# GDAL's codes for what a column of an attribute table holds, and for its type.
NAME_USAGE, VALUE_USAGES, TEXT_TYPE = "2", ("3", "5"), "2"


def as_labelled(legend: Legend, path: Path) -> Legend:
    """Give a legend the names and colours that one of its label files has for its classes."""
    values = legend.positive or legend.classes
    names, colours = dict[int, str](), dict[int, Colour]()
    if legend.texts:
        names = {value: legend.name(value) for value in legend.positive}
    elif legend.coloured:
        colours = {value: legend.colour(value) for value in legend.positive}
    elif not vectors.is_vector(path):
        with open_raster(path) as raster:
            names = _categories(raster)
            palette = raster.colormap(1) if raster.colorinterp[0] == ColorInterp.palette else {}
        colours = {value: palette[value][:3] for value in values if value in palette}
    # A ramp of greys is what a mask gets by default, and nobody's choice.
    if len(set(colours.values())) < len(colours) or all(len(set(each)) == 1 for each in colours.values()):
        colours = {}
    if legend.positive and not set(values) <= set(names):
        names = {}
    own = [
        ClassStyle(legend.name(value), names.get(value), css(colours[value]) if value in colours else None)
        for value in values
    ]
    styles = class_styles.resolved(legend, own)
    return class_styles.offered(legend, [each for each in styles if len(each.name or "") <= LONGEST_NAME])


def _categories(raster: DatasetReader) -> dict[int, str]:
    """Read a raster's names by value: its category names, its attribute table, or the tags of our own maps."""
    # rasterio has no call for the first two, but GDAL writes them into a VRT whatever the format.
    with MemoryFile(ext=".vrt") as memory:
        rasterio.shutil.copy(raster, memory.name, driver="VRT")
        band = ElementTree.fromstring(memory.read().decode(errors="replace")).find("VRTRasterBand")
    assert band is not None
    found = {str(value): each.text for value, each in enumerate(band.iterfind("CategoryNames/Category"))}
    if (table := band.find("GDALRasterAttributeTable")) is not None:
        found |= _attributes(table)
    found |= {tag.removeprefix("CLASS_"): name for tag, name in raster.tags(1).items() if tag.startswith("CLASS_")}
    names = {}
    for value, name in found.items():
        with suppress(ValueError):
            names[int(float(value))] = " ".join((name or "").split())
    return {value: name for value, name in names.items() if name}


def _attributes(table: ElementTree.Element) -> dict[str, str | None]:
    """Read the names in an attribute table. Without a column of values, a row's number is its value."""
    columns = [(each.findtext("Usage"), each.findtext("Type")) for each in table.iterfind("FieldDefn")]
    texts = [place for place, (_, kind) in enumerate(columns) if kind == TEXT_TYPE]
    if not texts:
        return {}
    name = next((place for place in texts if columns[place][0] == NAME_USAGE), texts[0])
    value = next((place for place, (usage, _) in enumerate(columns) if usage in VALUE_USAGES), None)
    rows = [[cell.text for cell in row] for row in table.iterfind("Row")]
    return {str(number if value is None else row[value]): row[name] for number, row in enumerate(rows)}
