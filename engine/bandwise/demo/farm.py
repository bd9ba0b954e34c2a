"""The synthetic farm landscape that an empty workspace opens on."""

from pathlib import Path

import numpy as np

from bandwise.core.dataset import Grid
from bandwise.core.files import staged
from bandwise.data.writing import create
from bandwise.demo import landscape
from bandwise.experiments import jobs
from bandwise.experiments.settings import SweepRequest
from bandwise.store import datasets
from bandwise.store.workspace import Workspace
from bandwise.workflows.add import add
from bandwise.workflows.add_inspection import AddRequest

NAME = "demo"
SCENES = ("test_farm", "train_east", "train_north")
SIDE = 1024
STEPS = 250
# A warm sweep would have to train its parent before the first map.
PROTOCOL = "scratch"
# An arbitrary place in farming country. The landscape is not what lies there.
CRS, WEST, NORTH = "EPSG:32631", 402_000, 5_340_000


def start_if_empty(workspace: Workspace) -> None:
    """Once only, so that a demo that was deleted or cancelled stays so."""
    with workspace.lock("demo"):
        offered = workspace.root / "demo-offered"
        if not offered.exists() and not datasets.names(workspace):
            start(workspace)
            offered.touch()


def start(workspace: Workspace) -> None:
    """One run comes first, so that there is soon a map to look at; the rest fill in behind it."""
    add_demo(workspace)
    whole = SweepRequest(dataset=NAME, steps=STEPS, protocol=PROTOCOL)
    first = whole.model_copy(update={"bands": "+".join(landscape.BANDS), "levels": "0"})
    jobs.submit(workspace, first, jobs.Niceness.AWAITED)
    jobs.submit(workspace, whole, jobs.Niceness.FILLER)


def add_demo(workspace: Workspace) -> None:
    folder = workspace.folder("demo")
    for seed, name in enumerate(SCENES):
        scene = landscape.generate(seed, SIDE)
        for kind, values in (("images", scene.pixels), ("labels", scene.labels[None])):
            write_synthetic(folder / kind / f"synthetic_{name}.tif", grid(seed, SIDE, landscape.GSD_M), values)
    request = AddRequest(
        name=NAME,
        images=(str(folder / "images"),),
        labels=(str(folder / "labels"),),
        bands=tuple(landscape.BANDS),
        positive=(int(landscape.Cover.CROPLAND),),
        test=("*_test_*",),
        synthetic=True,
    )
    add(workspace, request)


def grid(scene: int, side: int, size: float) -> Grid:
    return Grid(shape=(side, side), crs=CRS, transform=(size, 0, WEST + 2000 * scene, 0, -size, NORTH))


def write_synthetic(path: Path, place: Grid, values: np.ndarray, bands: tuple[str, ...] = ()) -> None:
    with staged(path) as draft, create(draft, place, len(values), values.dtype.name, None) as raster:
        raster.write(values)
        raster.update_tags(TIFFTAG_IMAGEDESCRIPTION="Synthetic landscape made by Bandwise; not real imagery.")
        if bands:
            raster.descriptions = bands
