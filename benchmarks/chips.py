"""Time `add` on very many chips, with its peak memory, and the opening of the dataset for a sweep.

python -m benchmarks.chips [--chips 20000] [--only KIND] [--keep FOLDER]

The chips are cut from one synthetic landscape with a quarter of overlap. They take up to 4 GB of disk.
"""

import argparse
import math
import shutil
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from bandwise import Workspace
from bandwise.core.workers import in_processes
from bandwise.data.sources import Regions
from benchmarks import measuring
from tests.files import north_up, write_raster

FIELD_SIDE = 24


class Kind(NamedTuple):
    """Chips of a `side`: 16-bit GeoTIFFs of four bands if they are `located`, and otherwise RGB PNGs."""

    side: int
    located: bool


KINDS = {
    "256-geotiff": Kind(256, True),
    "256-png": Kind(256, False),
    "64-geotiff": Kind(64, True),
    "64-png": Kind(64, False),
}


def noise(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Return four random bytes for each pixel of the landscape, the same in whichever chip it lies."""
    keys = (rows * 100_003 + cols).astype(np.uint32)
    for _ in range(3):
        keys = (keys ^ keys >> 15) * np.uint32(0x2C1B3C6D)
    return np.moveaxis((keys ^ keys >> 16)[..., None].view(np.uint8), -1, 0)


def write_chip(folder: Path, kind: Kind, across: int, number: int) -> None:
    """Write one chip of square fields, and its labels."""
    top, left = (place * kind.side * 3 // 4 for place in divmod(number, across))
    rows, cols = np.ogrid[top : top + kind.side, left : left + kind.side]
    fields = noise(rows // FIELD_SIDE + 50_000, cols // FIELD_SIDE)
    pixels, labels = 40 + fields // 2 + noise(rows, cols) // 16, (fields[0] > 128).astype(np.uint8)
    if kind.located:
        profile = {"transform": north_up(300_000 + 10 * left, 5_300_000 - 10 * top), "compress": "deflate", "zlevel": 1}
        name, pixels = f"{number}.tif", pixels * np.uint16(10)
    else:
        profile, name, pixels = {"crs": None, "driver": "PNG", "zlevel": 1}, f"{number}.png", pixels[:3]
    with warnings.catch_warnings(action="ignore"):
        write_raster(folder / "images" / name, pixels, **profile)
        write_raster(folder / "labels" / name, labels, **profile)


def measure(folder: Path, kind: Kind, chips: int) -> list[object]:
    """Time `add`, and the opening of the dataset with its regions."""
    if not (folder / "images").exists():
        in_processes(partial(write_chip, folder, kind, math.isqrt(chips)), range(chips))
    shutil.rmtree(folder / "workspace", ignore_errors=True)
    workspace, bands = Workspace(folder / "workspace"), "red,green,blue,nir" if kind.located else "red,green,blue"
    files = "--images", folder / "images", "--labels", folder / "labels"
    added = measuring.command(workspace, "add", "chips", *files, f"--bands={bands}", "--positive=1")
    start = time.perf_counter()
    dataset = workspace.dataset("chips")
    assert dataset.fingerprint and Regions.of(dataset).training(0) and Regions.of(dataset).test()
    opened = time.perf_counter() - start
    in_one_place = sum(scene.place.number == 0 for scene in dataset.scenes if scene.place)
    return [added, f"{opened:.1f} s", f"{in_one_place:,}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--chips", type=int, default=20_000)
    parser.add_argument("--only", choices=KINDS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    print(f"| {options.chips:,} chips | `add` | Opened for a sweep | Chips in one place |\n|---|---|---|---|")
    for name in [options.only] if options.only else KINDS:
        with TemporaryDirectory() as scratch:
            costs = measure((options.keep or Path(scratch)) / f"{name}-{options.chips}", KINDS[name], options.chips)
        print(f"| {name} | {' | '.join(map(str, costs))} |", flush=True)
