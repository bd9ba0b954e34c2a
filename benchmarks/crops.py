"""The crop classifier against scikit-learn, and the mapping of a large stack.

python -m benchmarks.crops accuracy     # against a plain forest on the same folds; needs BANDWISE_TEST_DATA
python -m benchmarks.crops prediction   # against SVC.predict and RandomForestClassifier.predict; needs it too
python -m benchmarks.crops map [SIDE...]
"""

import argparse
import os
import timeit
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from affine import Affine
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from bandwise.core.observations import MISSING
from bandwise.core.readings import SampleReading
from bandwise.models import features
from bandwise.crops.assessment import HeldOut, Judge
from bandwise.models.features import Features
from bandwise.crops.settings import CropSettings
from bandwise.models.stages import XU_CROPLAND
from bandwise.models.stages import steps_for
from bandwise.demo.landscape import season
from bandwise.metrics import accuracy, confusion
from bandwise.models.classifiers.forest import Forest
from bandwise.models.classifiers.svm import Svm
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import loading, wording
from bandwise.workflows.crops.request import Inputs, Study
from benchmarks import measuring
from benchmarks.reference import CROPS
from tests.files import write_raster

# The blocks of the figures that came with the data: 0.25° and 0.1°.
USUAL_BLOCK_KM = {"arkansas": 25, "chile": 10}
DATES, PIXELS = 20, 200_000


def judge_of(workspace: Workspace, name: str, **settings: Any) -> Judge:
    path = Path(os.environ["BANDWISE_TEST_DATA"]) / "points" / f"{name}.csv.gz"
    inputs = Inputs(samples=path, sample_reading=SampleReading(label_field="label"))
    return Judge(
        *loading.load(workspace, Study(inputs=inputs, settings=CropSettings(crops=(CROPS[name],), **settings)))
    )


def plain_forest(judge: Judge, stage: str) -> HeldOut:
    """100 trees on the table as it is."""
    values, classes = judge.samples.observations.values, judge.samples.classes
    table, truth = (
        np.where(values == MISSING, 0, values).reshape(-1, len(classes)).T,
        classes.clip(0, 1) if stage == "cropland" else classes,
    )
    found = np.zeros_like(truth)
    for test in (judge.folds.numbers == fold for fold in judge.folds.tested):
        found[test] = (
            RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(table[~test], truth[~test]).predict(table[test])
        )
    return HeldOut(found, found, [])


def compare_accuracy(workspace: Workspace) -> None:
    print("| Samples | Folds | Ours | Plain forest | Difference |")
    for name, stage, key, score in (
        ("arkansas", "overall", "oa", confusion.accuracy),
        ("chile", "cropland", "kappa", confusion.kappa),
    ):
        for settings in ({}, {"seed": 1}, {"block_km": USUAL_BLOCK_KM[name]}):
            judge = judge_of(workspace, name, **settings)
            runs = plain_forest(judge, stage), judge.held_out(steps_for(judge.samples, "svm-forest"))
            theirs, ours = (accuracy.measured(judge.tallies(stage, run), key, score) for run in runs)
            change = accuracy.change(judge.tallies(stage, *runs), key, score)
            cells = " | ".join(wording.with_interval(row, key) for row in (ours, theirs, change))
            print(
                f"| {name}, {stage} {key} | {judge.folds}; seed {judge.samples.settings.seed} | {cells} |", flush=True
            )


def compare_prediction(workspace: Workspace) -> None:
    """The pixels are samples drawn again, each a little changed."""
    print("| Classifier | Features | Pixels | scikit-learn, s | Ours, s | Ratio | Same label, % |")
    random = np.random.default_rng(0)
    for name, features in (("arkansas", Features(names=XU_CROPLAND, median=True)), ("chile", None), ("arkansas", None)):
        samples = judge_of(workspace, name).samples
        table = samples.stack.table(features or Features(names=features.available(samples.observations.layers)))
        table, mask = np.ascontiguousarray((table - table.mean(0)) / table.std(0)), samples.classes > 0
        pixels = table[random.integers(len(table), size=PIXELS)] + 0.05 * random.standard_normal(
            (PIXELS, table.shape[1]), np.float32
        )
        scale = np.full(table.shape[1], table.shape[1] ** -0.5)
        machine, trees = (
            SVC(C=10, gamma="auto").fit(table, mask),
            RandomForestClassifier(100, n_jobs=-1).fit(table, samples.classes),
        )
        for kind, theirs, ours, rows in (
            (
                "SVM",
                machine,
                Svm.of(machine, 0 * scale, scale, machine.support_vectors_ * scale),
                pixels[: PIXELS // 10],
            ),
            ("forest", trees, Forest.of(trees.classes_, [each.tree_ for each in trees.estimators_]), pixels),
        ):
            slow, fast = (min(timeit.repeat(lambda: each.predict(rows), number=1, repeat=3)) for each in (theirs, ours))  # noqa: B023
            same = 100 * (theirs.predict(rows) == ours.predict(rows)).mean()
            print(
                f"| {kind} | {table.shape[1]} | {len(rows):,} | {slow:.2f} | {fast:.3f} | {slow / fast:.1f} | "
                f"{same:.3f} |",
                flush=True,
            )


def write_stack(folder: Path, side: int) -> None:
    """The synthetic season, tiled to `side` with fresh noise, as deflated GeoTIFFs; and its crops as a raster."""
    made, random = season.Season(1, 1024), np.random.default_rng(0)
    images, repeats = list(made.images()), -(-side // len(made.kinds))
    place = {
        "crs": "EPSG:32631",
        "transform": Affine(10, 0, 400_000, 0, -10, 5_300_000),
        "compress": "deflate",
        "tiled": True,
    }
    for number in range(DATES):
        image = np.tile(images[number * len(images) // DATES], (1, repeats, repeats))[:, :side, :side]
        image[:-1] += random.integers(100, size=image[:-1].shape, dtype=np.uint16)
        write_raster(
            folder / "images" / f"{date(2023, 3, 17) + timedelta(12 * number)}.tif",
            image,
            descriptions=season.BANDS,
            zlevel=1,
            **place,
        )
    write_raster(
        folder / "labels.tif", np.tile(made.kinds + 1, (repeats, repeats))[:side, :side].astype(np.uint8), **place
    )


def map_stack(workspace: Workspace, side: int) -> tuple[measuring.Cost, measuring.Cost]:
    """`crops map` with its sampling, assessment and training; and `crops apply`, which only maps."""
    write_stack(folder := workspace.folder(f"stack-{side}"), side)
    whole = measuring.command(
        workspace,
        "crops",
        "map",
        folder / "images",
        "--samples",
        folder / "labels.tif",
        "--crops=1,2,3,4",
        folder / "map.tif",
    )
    return whole, measuring.command(
        workspace, "crops", "apply", folder / "map_model.safetensors", folder / "images", folder / "again.tif"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("accuracy", "prediction", "map"))
    parser.add_argument("sides", nargs="*", type=int, default=[2000])
    options = parser.parse_args()
    with TemporaryDirectory() as home:
        if options.what == "map":
            for length in options.sides:
                print(
                    f"| {length}² | {' | '.join(map(str, map_stack(Workspace.at(Path(home)), length)))} |", flush=True
                )
        else:
            (compare_accuracy if options.what == "accuracy" else compare_prediction)(Workspace.at(Path(home)))
