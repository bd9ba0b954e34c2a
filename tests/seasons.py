"""A toy season: square fields of three crops and grass, as dated GeoTIFFs and as a table."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
from pyproj import Transformer

from bandwise.experiments import studies
from bandwise.store import samples
from tests.files import UTM, north_up, write_raster

BANDS = ("B02", "B04", "B08", "B11")
DATES = [date(2021, 4, 3) + timedelta(20 * number) for number in range(7)]
LABELS = np.array(["grass", "maize", "rice", "wheat"])
PEAKS = np.array([3, 4, 5.2, 1])
FIELD = 8


def toy_season(side=64, seed=0, noise=120):
    """(dates, bands, H, W) of reflectance × 10000, and each pixel's place in LABELS."""
    random = np.random.default_rng(seed)
    kinds = random.integers(len(LABELS), size=(side // FIELD,) * 2).repeat(FIELD, 0).repeat(FIELD, 1)
    green = np.exp(-((np.arange(len(DATES))[:, None, None] - PEAKS[kinds]) ** 2) / np.where(kinds, 2, 40))[:, None]
    soil, leaf = (np.array(each)[:, None, None] for each in ([900, 1500, 2200, 3000], [600, 700, 4500, 1900]))
    values = soil + green * (leaf - soil)
    return (values + random.normal(0, noise, values.shape)).clip(1).astype(np.uint16), kinds


def write_season(folder, values, dates=DATES, **profile):
    for day, image in zip(dates, values, strict=True):
        write_raster(folder / f"S2_{day:%Y%m%d}.tif", image, descriptions=(*BANDS, "SCL")[: len(image)], **profile)
    return folder


def lon_lat(rows, cols):
    x, y = north_up() @ (np.add(cols, 0.5), np.add(rows, 0.5))
    return Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform(x, y)


def toy_table(values, kinds, count=240, seed=0):
    rows, cols = np.divmod(np.random.default_rng(seed).choice(kinds.size, count, replace=False), kinds.shape[1])
    lon, lat = lon_lat(rows, cols)
    bands = {
        f"{band}_{day:%Y%m%d}": values[step, place, rows, cols].astype(int)
        for step, day in enumerate(DATES)
        for place, band in enumerate(BANDS)
    }
    return pd.DataFrame({"lon": lon.round(7), "lat": lat.round(7), "label": LABELS[kinds[rows, cols]], **bands})


def split_of(study):
    """The samples and folds of a `CropStudy`, without training anything."""
    store = study.workspace.store
    return samples.load(store, studies.make_dataset(store, study.study))
