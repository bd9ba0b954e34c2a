"""The bytes in which a GeoTIFF states its CRS.

GDAL looks a CRS up in PROJ's database for each file, which takes six times as long as the rest of opening a chip.
Files in which these bytes are the same have the same CRS, so it is looked up once.
"""

import struct
from contextlib import suppress
from pathlib import Path

# The directory of GeoKeys, its doubles and its texts, with the bytes in one value of each.
KEY_TAGS = {34735: 2, 34736: 8, 34737: 1}
# The pixel scale, tie points and transform. With control points alone, GDAL gives the raster no CRS.
PLACING_TAGS = {33550, 33922, 34264}
MOST_VALUES = 10_000


def geokeys(path: Path) -> tuple[object, ...]:
    """Return what decides the CRS of a plain little-endian GeoTIFF, or nothing for any other file."""
    if path.suffix.lower() not in (".tif", ".tiff") or Path(f"{path}.aux.xml").exists():
        return ()
    with suppress(OSError, struct.error), path.open("rb") as file:
        signature, start = struct.unpack("<4sI", file.read(8))
        if signature != b"II*\0":
            return ()
        file.seek(start)
        (length,) = struct.unpack("<H", file.read(2))
        keys, placing = [], []
        for tag, _, count, value in struct.iter_unpack("<HHI4s", file.read(12 * length)):
            if tag in PLACING_TAGS:
                placing.append((tag, count))
            elif tag in KEY_TAGS:
                if count > MOST_VALUES:
                    return ()
                if (size := count * KEY_TAGS[tag]) > len(value):
                    file.seek(int.from_bytes(value, "little"))
                    value = file.read(size)
                keys.append((tag, value))
        return (*keys, *placing) if keys else ()
    return ()
