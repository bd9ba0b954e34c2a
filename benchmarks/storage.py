"""Time one sweep on the same scene stored in several ways, beside a tiled GeoTIFF.

    python -m benchmarks.storage [--side 3000] [--steps 20] [--only NAME ...]

Each way has a workspace of its own. Times are the CPU seconds of the commands and their workers. A sweep is timed
twice: after `add` has decoded the files, and with those copies deleted, when it has to decode them itself.
"""

import argparse
import resource
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import rasterio.shutil

from bandwise import Files, Workspace
from bandwise.data import decoded
from bandwise.data.rasters import open_raster
from benchmarks.measuring import command
from tests.files import write_raster
from tests.products import LOSSLESS, write_safe, zipped
from tests.toys import BANDS, toy_scene

TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate"}
Writer = Callable[[Path, np.ndarray], Path]


def _as(name: str, **profile: object) -> Writer:
    return lambda folder, pixels: write_raster(folder / name, pixels, **profile)


def _one_strip(folder: Path, pixels: np.ndarray) -> Path:
    return write_raster(folder / "a.tif", pixels, compress="lzw", blockysize=pixels.shape[-2])


def _band_files(folder: Path, pixels: np.ndarray) -> Path:
    for band, plane in zip(BANDS, pixels, strict=True):
        write_raster(folder / f"a_{band}.jp2", plane, **LOSSLESS)
    return folder


def _vrt(folder: Path, pixels: np.ndarray) -> Path:
    rasterio.shutil.copy(write_raster(folder / "a.jp2", pixels, **LOSSLESS), folder / "a.vrt", driver="VRT")
    return folder / "a.vrt"


BASELINE = "tiled GeoTIFF"
WAYS: dict[str, Writer] = {
    BASELINE: _as("a.tif", **TILED),
    "uncompressed strips": _as("a.tif"),
    "LZW strips": _as("a.tif", compress="lzw"),
    "one LZW strip": _one_strip,
    "tiles of 2048": _as("a.tif", **TILED | {"blockxsize": 2048, "blockysize": 2048}),
    "PNG": _as("a.png", driver="PNG"),
    "JPEG 2000": _as("a.jp2", **LOSSLESS),
    "JPEG 2000 band files": _band_files,
    ".SAFE": write_safe,
    "zipped .SAFE": lambda folder, pixels: zipped(write_safe(folder, pixels)),
    "VRT over JPEG 2000": _vrt,
    "labels in one LZW strip": _as("a.tif", **TILED),
}


def cpu_seconds(workspace: Workspace, *arguments: object) -> float:
    """Run a command, and return the CPU time of it and its workers."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command(workspace, *arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def one_decoding(paths: list[Path]) -> float:
    """Return the CPU time that reading these files whole takes."""
    start = time.process_time()
    for path in paths:
        with open_raster(path) as raster:
            raster.read()
    return time.process_time() - start


def measure(folder: Path, way: str, pixels: np.ndarray, classes: np.ndarray, steps: int) -> list[float]:
    """Return the seconds of one decoding, of `add`, of a sweep, and of a sweep that finds no copies."""
    images = WAYS[way](folder / "images", pixels)
    labels = (_one_strip if way.startswith("labels") else WAYS[BASELINE])(folder / "labels", classes)
    files = ("--images", images, "--labels", labels, "--bands", ",".join(BANDS), "--positive", 1)
    sweep = ("sweep", "scene", "--bands", "+".join(BANDS), "--levels", 0, "--steps", steps)
    home = Workspace(folder / "home")
    seconds = [one_decoding([*Files(images).paths, labels]), cpu_seconds(home, "add", "scene", *files)]
    bare = Workspace(shutil.copytree(home.root, folder / "bare", ignore=shutil.ignore_patterns(decoded.FOLDER)))
    return [*seconds, cpu_seconds(home, *sweep), cpu_seconds(bare, *sweep)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--side", type=int, default=3000)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=list(WAYS), default=list(WAYS), metavar="NAME")
    options = parser.parse_args()
    (values, truth), tiled = toy_scene((options.side, options.side), 2, 0), 0.0
    print("| Stored as | One decoding, s | `add`, s | Sweep, s | Ratio | Without copies, s | Ratio, less a decoding |")
    print("|---" * 7 + "|")
    for name in dict.fromkeys([BASELINE, *options.only]):
        with TemporaryDirectory() as scratch:
            decoding, adding, ready, unready = measure(Path(scratch), name, values, truth, options.steps)
        tiled = tiled or ready
        ratios = f"{ready / tiled:.2f} | {unready:.1f} | {(unready - decoding) / tiled:.2f}"
        print(f"| {name} | {decoding:.1f} | {adding:.1f} | {ready:.1f} | {ratios} |", flush=True)
