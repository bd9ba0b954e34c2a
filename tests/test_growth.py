"""What a sweep holds stays bounded as its scenes grow, and its expected time counts what grows."""

import shutil
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from bandwise.core.protocols import UNLABELLED, Region
from bandwise.core.windows import Window
from bandwise.data import decoded
from bandwise.experiments import predictions
from bandwise.experiments.predictions import HeldOutSet
from bandwise.models import batches, degraded, pooling
from bandwise.models.degraded import Tiles
from bandwise.models.recipes import recipe_for
from bandwise.models.scaling import Scaling
from bandwise.store.run_files import RunFolder
from tests.files import add_farm, write_raster
from tests.toys import BANDS, ArraySource, toy_scene


@dataclass(eq=False)
class Watched(ArraySource):
    """A source that lists its reads, with weak references to the pixels that it handed out."""

    def __post_init__(self):
        self.patches, self.label_reads = [], 0

    def read(self, window):
        patch = super().read(window)
        self.patches.append(weakref.ref(patch.pixels))
        return patch

    def read_labels(self, window):
        self.label_reads += 1
        return self.labels[window.within(Window.whole(self.shape))].astype(np.int8)


@pytest.fixture
def without_cache(monkeypatch):
    monkeypatch.setattr(degraded, "SMALLEST_CACHE", 0)
    degraded.limit_cache(0)
    yield
    degraded.limit_cache(degraded.CACHE_BYTES)


def stream_through_pool(sources):
    tiles = Tiles([(Region(0, source, Window.whole(source.shape)), 0) for source in sources], BANDS, 2)
    scaling = Scaling(BANDS, [0] * 3, [1] * 3, np.eye(3).tolist(), [0] * 3, [1] * 3)
    return batches.cut_batches(tiles, scaling, 2, recipe_for("lite", "default", 0, 200), torch.device("cpu"))


def test_the_pool_is_the_only_copy_of_its_tiles(without_cache, monkeypatch):
    monkeypatch.setattr(pooling, "POOL_BYTES", 10 * 40 * 40 * 16)
    sources = [Watched(*toy_scene((40, 40), seed=seed)) for seed in range(25)]
    for _ in stream_through_pool(sources):
        assert sum(patch() is not None for source in sources for patch in source.patches) <= 2
    assert all(source.patches for source in sources)


def test_a_tile_without_labels_is_looked_at_once_and_its_imagery_never(without_cache, monkeypatch):
    monkeypatch.setattr(pooling, "POOL_BYTES", 40 * 40 * 16)
    pixels, labels = toy_scene((40, 40))
    labelled, empty = Watched(pixels, labels), Watched(pixels, np.full((40, 40), UNLABELLED))
    list(stream_through_pool([labelled, empty]))
    assert len(labelled.patches) == 4 and (len(empty.patches), empty.label_reads) == (0, 1)


def test_parcels_that_are_summed_on_the_way_give_the_same_sums(workspace, farm, monkeypatch):
    dataset = add_farm(workspace, farm)
    folder = RunFolder.of(workspace.store, dataset.train(["red"], model="svm", steps=200).id)
    held = HeldOutSet(workspace.store, dataset, side=32)
    at_once = predictions.shape_sums(held, folder, 256)
    monkeypatch.setattr(predictions, "MOST_HELD_PARCELS", 0)
    np.testing.assert_allclose(predictions.shape_sums(held, folder, 256), at_once, atol=4)


def test_the_expected_time_counts_decoding_until_it_is_done(workspace, tmp_path, monkeypatch):
    pixels, labels = toy_scene((600, 600))
    write_raster(tmp_path / "labels.tif", labels)
    write_raster(tmp_path / "scene.jp2", pixels, driver="JP2OpenJPEG")
    # At this rate, decoding the scene takes 1,000 seconds.
    monkeypatch.setattr(decoded, "JPEG_2000_RATE", pixels.size / 1000)
    files = {"images": tmp_path / "scene.jp2", "labels": tmp_path / "labels.tif"}
    dataset = workspace.add("slow", **files, bands=BANDS, positive=[1])
    settings = {"bands": "nir", "levels": [0], "model": "svm", "steps": 100}
    assert dataset.estimate(**settings).seconds < 100
    shutil.rmtree(workspace.root / decoded.FOLDER)
    assert 1000 < dataset.estimate(**settings).seconds < 1100
