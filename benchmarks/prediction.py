"""Time prediction from file to file, against a plain float32 loop and TerraTorch's tiled_inference.

    python -m benchmarks.prediction RUN_ID --sides 512 2048 [--terratorch PYTHON] [--alone] [--keep FOLDER]

The run is a binary one on all bands at level 0. Its dataset's first training scene is mirrored out to each side.
All contenders get the same weights and threads, and tiles of 256 px that overlap by 64. Only lite is not tiled by
us, since one pass with margins gives its exact answer.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from bandwise import APP_FOLDER, Dataset, Workspace
from bandwise.core.assets import Grid
from bandwise.data import writing
from bandwise.data.rasters import raster_window
from bandwise.data.sources import Regions
from bandwise.models.hardware import best_hardware
from bandwise.models.networks.catalog import architecture
from bandwise.models.recipes import Recipe
from bandwise.store import run_files
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Store
from benchmarks.plain_loop import TILE


def write_scene(path: Path, dataset: Dataset, side: int) -> None:
    """Write a dataset's first training scene, mirrored out to `side` pixels."""
    index, source, whole = Regions(dataset).training(0)[0]
    pixels = Regions(dataset).whole(index).read(whole).pixels.astype(np.uint16)
    grid = Grid(shape=(side, side), crs="EPSG:32631", transform=(10, 0, 400_000, 0, -10, 5_400_000))
    rows, cols = (np.pad(np.arange(length), (0, side), "symmetric") for length in source.shape)
    with writing.create(path, grid, len(pixels), "uint16", None, predictor=2) as raster:
        raster.descriptions = dataset.bands
        for window in grid.whole.tiles(1024):
            down, across = window.within(grid.whole)
            raster.write(pixels[:, rows[down]][:, :, cols[across]], window=raster_window(window))


def with_benchmark_tiles(source: RunFolder, target: RunFolder) -> None:
    """Copy a run, with the tile size that all contenders use."""
    card = run_files.read_card(source.weights)
    assert isinstance(card.recipe, Recipe)
    shutil.copytree(source.path, target.path)
    tiled = card.model_copy(update={"recipe": replace(card.recipe, crop=TILE)})
    run_files.write_weights(target.weights, tiled, run_files.read_state(source.weights))


def contend(python: str, home: Path, *arguments: object) -> tuple[float, float, float]:
    """Run a contender, and return its seconds after the imports, its seconds in all, and its peak memory in GB."""
    command = [python, "-m", "benchmarks.prediction_peers", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    environment = {**os.environ, "BANDWISE_HOME": str(home)}
    with psutil.Popen(command, cwd=APP_FOLDER, env=environment, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        return float(process.stdout.readlines()[-1]), time.perf_counter() - start, peak / 1e9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run_id")
    parser.add_argument("--sides", nargs="+", type=int, default=[512, 2048])
    parser.add_argument("--terratorch", metavar="PYTHON", help="the interpreter of an environment that has it")
    parser.add_argument("--alone", action="store_true", help="time only Bandwise")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the scenes here, and use them again")
    options, workspace = parser.parse_args(), Workspace()
    run = workspace.run(options.run_id)
    contenders = {"ours": sys.executable}
    contenders |= (
        {"idle": sys.executable} if options.alone else {"plain": sys.executable, "terratorch": options.terratorch}
    )
    imports = ["segmentation_models_pytorch"] if architecture(run.sweep.model).encoder else []
    print(f"{best_hardware()}\n| Network | Image | Contender | Seconds | With start-up | Peak GB | Ratio |")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        with_benchmark_tiles(RunFolder.of(workspace.store, run.id), RunFolder.of(Store.at(scratch), run.id))
        for side in options.sides:
            if not (image := (options.keep or scratch) / f"scene_{side}.tif").exists():
                write_scene(image, run.dataset, side)
            measured = {
                contender: contend(
                    python, scratch, contender, options.run_id, image, scratch / f"{contender}.tif", *imports
                )
                for contender, python in contenders.items()
                if python
            }
            for contender, (seconds, total, peak) in measured.items():
                figures = f"{seconds:.2f} | {total:.1f} | {peak:.2f} | {seconds / measured['ours'][0]:.2f}×"
                print(f"| {run.sweep.model} | {side}² | {contender} | {figures} |", flush=True)
