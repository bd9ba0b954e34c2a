"""The demo landscape with a synthetic season, samples, a reference map and a rival product."""

from pathlib import Path

import numpy as np
import pandas as pd

from bandwise.core.dataset import Grid
from bandwise.core.files import staged
from bandwise.core.readings import SampleReading
from bandwise.data import geography
from bandwise.demo import farm, landscape
from bandwise.demo.landscape import season
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops.request import Inputs, Product

CROPS = tuple(kind.name for kind in season.CROPS)
SAMPLES = 1200
PRODUCT_BLOCK = 8
TABLE, REFERENCE, PRODUCT = "synthetic_samples.csv", "synthetic_reference.tif", "synthetic_coarse_product.tif"


def inputs(workspace: Workspace) -> Inputs:
    """Its samples are drawn at random, and so are a probability sample."""
    with workspace.lock("demo-season"):
        if not (folder := _folder(workspace)).exists():
            with staged(folder) as draft:
                _write(draft)
    return Inputs(
        samples=folder / TABLE,
        series=str(folder / "images"),
        sample_reading=SampleReading(label_field="label"),
        synthetic=True,
    )


def other_maps(workspace: Workspace) -> tuple[Product, tuple[Product]]:
    """The reference, and the products."""
    reference, product = (Product(path=_folder(workspace) / name, cropland="1") for name in (REFERENCE, PRODUCT))
    return reference, (product,)


def _folder(workspace: Workspace) -> Path:
    return workspace.folder("demo") / "season"


def _write(folder: Path) -> None:
    made, size = season.Season(0, farm.SIDE), landscape.GSD_M * season.SHRINK
    side, grid = len(made.kinds), farm.grid(0, len(made.kinds), size)
    for day, image in zip(season.DATES, made.images(), strict=True):
        farm.write_synthetic(folder / "images" / f"synthetic_{day:%Y%m%d}.tif", grid, image, season.BANDS)
    cropland = (made.kinds < len(CROPS)).astype(np.uint8)
    farm.write_synthetic(folder / REFERENCE, grid, cropland[None])
    # Coarse pixels and a low threshold swallow the verges, as global products do.
    coarse = cropland.reshape((side // PRODUCT_BLOCK, PRODUCT_BLOCK) * 2).mean((1, 3)) > 0.25
    farm.write_synthetic(
        folder / PRODUCT, farm.grid(0, len(coarse), size * PRODUCT_BLOCK), coarse.astype(np.uint8)[None]
    )
    _samples(made.kinds, grid).to_csv(folder / TABLE, index=False)


def _samples(kinds: np.ndarray, grid: Grid) -> pd.DataFrame:
    rows, cols = np.divmod(np.random.default_rng(0).choice(kinds.size, SAMPLES, replace=False), kinds.shape[1])
    lon, lat = geography.to_crs(grid, rows + 0.5, cols + 0.5, geography.DEGREES)
    return pd.DataFrame({"lon": lon, "lat": lat, "label": [season.KINDS[kind].name for kind in kinds[rows, cols]]})
