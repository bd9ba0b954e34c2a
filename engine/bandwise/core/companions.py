"""The other files that GDAL reads for a raster, and hashes of what in them can change its pixels or its place.

They are found without GDAL, so that checking thousands of chips takes a moment and a sidecar that is new is seen too.
Overviews and statistics, which a GIS adds unasked, do not count.
"""

import os
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from bandwise.core import archives
from bandwise.core.files import short_hash

NOT_RASTERS = {".shp", ".zip", ".gpkg", ".geojson", ".json", ".fgb", ".kml", ".csv", ".gz", ".parquet"}
PLAIN_IMAGES = ".tif", ".tiff", ".png", ".jpg", ".jpeg"
SELF_CONTAINED = {*PLAIN_IMAGES, ".jp2", ".vrt"}
# After a raster's whole name or its stem: metadata, a mask, world files and RPCs.
SIDECAR = re.compile(r"(?:\.aux\.xml|\.msk|\.(?:tf|pg|jg|j2|bp|gf|tif|tiff|png|jpg|jpeg|jp2)w|\.wld|\.rpb|_rpc\.txt)$")
# Raw formats, such as ENVI's, have these too.
HEADER = re.compile(r"\.(?:hdr|prj|ige|blw)$")
SOURCE_TAGS = ("SourceFilename", "SourceDataset")
VIEWING_TAGS = {"Histograms", "OverviewList", "Overview", "SourceProperties", "GDALRasterAttributeTable"}
DECLARING_TAGS = {"SRS", "GeoTransform", "GCPList", "GeodataXform", "NoDataValue", "Scale", "Offset", "ColorInterp"}
DECLARING_KEYS = re.compile(r"offset|scale|nodata|_off$|_coeff$", re.IGNORECASE)


def companions(path: Path) -> list[Path]:
    """List a raster's sidecars, its product's metadata, and a mosaic's sources with theirs. A source may be missing."""
    found: dict[Path, None] = {}
    waiting = [] if path.suffix.lower() in NOT_RASTERS else [path]
    while waiting:
        raster = waiting.pop()
        sources = [source for source in _sources(raster) if source not in found and source != path]
        found |= dict.fromkeys([*_sidecars(raster), *sources])
        waiting += sources
    return list(found)


def stands_alone(path: Path) -> bool:
    """Tell whether a raster's folder holds nothing but plain images, so that it can have no sidecar."""
    try:
        return _only_images_in(folder := os.path.dirname(path), os.stat(folder).st_mtime_ns)  # noqa: PTH116, PTH120
    except OSError:
        return False


def content_hash(path: Path) -> str:
    """Hash a file. Of a VRT or an .aux.xml, only what can change how a raster is read counts."""
    if not path.name.lower().endswith((".vrt", ".aux.xml")):
        return archives.sha256(path)
    return _xml_hash(path, archives.status(path))


def joint_hash(files: list[Path]) -> str:
    """Hash the contents of a raster's companions. Without any, the hash is empty."""
    return short_hash([archives.status(file) and content_hash(file) for file in files]) if files else ""


def joint_status(files: list[Path]) -> str:
    """Hash the sizes and times of a raster's companions, which is quick. Without any, the hash is empty."""
    return short_hash([archives.status(file) for file in files]) if files else ""


def latest_change(path: Path) -> str:
    """Say which of a raster's companions is gone, or else which was written last."""
    found = {file: archives.status(file) for file in companions(path)}
    if gone := [file for file, status in found.items() if not status]:
        return f"{path} has lost its source {gone[0]}"
    if not found:
        return f"{path} has lost a sidecar, such as its world file, mask or .aux.xml,"
    _, last = max((status.modified_ns, file) for file, status in found.items() if status)
    return f"A file that is read with {path}, most likely {last}, is new or has changed"


def _sidecars(raster: Path) -> list[Path]:
    folder, suffix = raster.parent, raster.suffix.lower()
    products = (each for each in raster.parents if each.suffix.lower() in (".safe", ".zip"))
    if suffix == ".jp2" and (product := next(products, None)):
        return archives.glob(product, "MTD_MSIL*.xml")
    try:
        index = _sidecars_in(folder, folder.stat().st_mtime_ns)
    except OSError:
        return []
    names = {name for key in (raster.name.lower(), raster.stem.lower()) for name in index.get(key, ())}
    files = [folder / name for name in sorted(names) if suffix not in SELF_CONTAINED or not HEADER.search(name.lower())]
    return [file for file in files if not file.name.lower().endswith(".aux.xml") or content_hash(file)]


@lru_cache(maxsize=256)
def _sidecars_in(folder: Path, modified_ns: int) -> dict[str, list[str]]:
    """Index a folder's sidecars by the name, in lower case, that each begins with."""
    index = defaultdict(list)
    for name in os.listdir(folder):  # noqa: PTH208
        if ending := SIDECAR.search(name.lower()) or HEADER.search(name.lower()):
            index[name.lower()[: ending.start()]].append(name)
    return index


@lru_cache(maxsize=256)
def _only_images_in(folder: str, modified_ns: int) -> bool:
    return all(name.lower().endswith(PLAIN_IMAGES) for name in os.listdir(folder))  # noqa: PTH208


def _sources(raster: Path) -> list[Path]:
    if raster.suffix.lower() not in (".vrt", ".til") or not (version := archives.status(raster)):
        return []
    return _named_in(raster, version)


@lru_cache(maxsize=1024)
def _named_in(mosaic: Path, version: object) -> list[Path]:
    """List the local files that a VRT, or the .TIL of a Maxar product, is made of."""
    if mosaic.suffix.lower() == ".til":
        text = archives.read_bytes(mosaic).decode(errors="replace")
        return [mosaic.with_name(name) for name in re.findall(r'filename\s*=\s*"([^"/]+)"', text)]
    found = []
    for element in [] if (root := _parsed(mosaic)) is None else root.iter():
        if element.tag in SOURCE_TAGS and (name := _file_in(element.text or "")):
            found.append(mosaic.parent / name if element.get("relativeToVRT") == "1" else Path(name))
    return list(dict.fromkeys(Path(os.path.abspath(path)) for path in found))  # noqa: PTH100


def _file_in(name: str) -> str | None:
    """Take the path out of a name such as NETCDF:"a.nc":red or /vsizip/a.zip/b.tif. An address has none."""
    if layer := re.match(r'[A-Z][A-Z0-9_]+:(?:\d+:)?(?:"([^"]+)"|([^:]+))', name):
        name = layer[1] or layer[2]
    name = re.sub(r"^/vsi(?:zip|gzip)/(?:\{(.*)})?|^vrt://([^?]*).*", lambda part: part[1] or part[2] or "", name)
    return None if name.startswith("/vsi") or "://" in name else name


@lru_cache(maxsize=4096)
def _xml_hash(path: Path, version: object) -> str:
    if (root := _parsed(path)) is None:
        return archives.sha256(path)
    if root.tag != "PAMDataset":
        return short_hash(_outline(root))
    declared = [
        (parent.get("band"), _outline(element))
        for parent in root.iter()
        for element in parent
        if element.tag in DECLARING_TAGS or DECLARING_KEYS.search(element.get("key", ""))
    ]
    return short_hash(declared) if declared else ""


def _parsed(path: Path) -> ElementTree.Element | None:
    """Parse a file's XML without what a GIS adds for viewing, or return None if it is not XML."""
    try:
        root = ElementTree.fromstring(archives.read_bytes(path))
    except ElementTree.ParseError:
        return None
    # Children come first, so that a list of nothing but statistics is empty by its turn.
    for parent in reversed(list(root.iter())):
        parent[:] = [
            child
            for child in parent
            if child.tag not in VIEWING_TAGS
            and not child.get("key", "").startswith("STATISTICS_")
            and not (child.tag == "Metadata" and not len(child))
        ]
    return root


def _outline(element: ElementTree.Element) -> list[object]:
    attributes = {key: value for key, value in element.attrib.items() if not key.startswith("block")}
    return [element.tag, attributes, (element.text or "").split(), [_outline(child) for child in element]]
