"""Peak memory and time of a whole `bandwise sweep` as its dataset grows, beside the time that it expects.

    python -m benchmarks.memory [--sides 3000 9500 20000] [--chips 4000] [--sparse 20000] [--model lite] [--steps 100]

Each sweep is two runs on four bands, in one process. Scenes are mosaics of one synthetic tile.
"""

import argparse
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.windows import Window as RasterWindow

from bandwise import Workspace
from bandwise.core.windows import Window
from benchmarks.measuring import command
from tests.files import UTM, north_up, write_raster
from tests.toys import toy_scene

TILE, CHIP, UNLABELLED = 1024, 128, 9
BANDS = "blue,green,red,nir"


@cache
def tile() -> tuple[np.ndarray, np.ndarray]:
    """Return four bands, rounded so that they compress, and their labels."""
    pixels, labels = toy_scene((TILE, TILE), noise=150)
    return np.concatenate([pixels[:1, ::-1], pixels]) // 128 * 128, labels[None]


def write_scene(folder: Path, side: int, labelled_tiles: int = 1) -> None:
    """Write one scene, in which one of every `labelled_tiles` tiles has labels."""
    for name, values in zip(("images", "labels"), tile(), strict=True):
        (folder / name).mkdir()
        shape = {"height": side, "width": side, "count": len(values), "dtype": values.dtype}
        storage = {"tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes", "photometric": "minisblack"}
        with rasterio.open(folder / name / "scene.tif", "w", crs=UTM, transform=north_up(), **shape, **storage) as file:
            for number, (row, col, height, width) in enumerate(Window(0, 0, side, side).tiles(TILE)):
                part = values[:, :height, :width]
                if name == "labels" and number % labelled_tiles:
                    part = np.full_like(part, UNLABELLED)
                file.write(part, window=RasterWindow(col, row, width, height))


def write_chips(folder: Path, count: int) -> None:
    """Write chips that lie apart, each with its own label file."""
    random = np.random.default_rng(0)
    for number in range(count):
        row, col = divmod(int(random.integers((TILE - CHIP) ** 2)), TILE - CHIP)
        pixels, labels = (values[:, row : row + CHIP, col : col + CHIP] for values in tile())
        place = north_up(200_000 + 3000 * (number % 200), 5_300_000 - 3000 * (number // 200))
        write_raster(folder / "images" / f"{number}.tif", pixels + np.uint16(number % 128), transform=place)
        write_raster(folder / "labels" / f"{number}.tif", labels, transform=place)


def measure(name: str, write: Callable[[Path], None], model: str, steps: int, ignore: tuple[int, ...] = ()) -> None:
    """Print one dataset's row of the table."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write(folder)
        workspace = Workspace(folder / "workspace")
        images, labels = folder / "images", folder / "labels"
        dataset = workspace.add("large", images=images, labels=labels, bands=BANDS, positive=[1], ignore=ignore)
        expected = dataset.estimate(bands="rgb-nir", levels=[0], seed=[0, 1], model=model, steps=steps)
        settings = "--bands=rgb-nir", "--levels=0", "--seed=0,1", f"--model={model}", f"--steps={steps}"
        cost = command(workspace, "sweep", "large", *settings)
        print(f"| {name} | {cost.gigabytes:.2f} GB | {cost.seconds:.0f} s | {expected.seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sides", nargs="*", type=int, default=[3000, 9500, 20_000])
    parser.add_argument("--chips", nargs="*", type=int, default=[4000])
    parser.add_argument("--sparse", nargs="*", type=int, default=[20_000], help="sides with a seventh labelled")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    row = partial(measure, model=options.model, steps=options.steps)
    print("| Dataset | Peak memory | Time | Expected |\n|---|---|---|---|")
    for side in options.sides:
        row(f"{side:,}²", partial(write_scene, side=side))
    for count in options.chips:
        row(f"{count:,} chips of {CHIP}²", partial(write_chips, count=count))
    for side in options.sparse:
        row(f"{side:,}², a seventh labelled", partial(write_scene, side=side, labelled_tiles=7), ignore=(UNLABELLED,))
