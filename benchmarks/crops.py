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

from bandwise import Workspace
from bandwise.api.crops import CropStudy
from bandwise.core.requests import PERIOD_DAYS
from bandwise.data.samples import HeldOut
from bandwise.demo.landscape import season
from bandwise.experiments.studies import make_dataset
from bandwise.metrics import accuracy
from bandwise.metrics.blocks import BlockTallies
from bandwise.models.classifiers.forest import Forest
from bandwise.models.classifiers.svm import Svm
from bandwise.models.features import Features, Season, Stack, available
from bandwise.models.stages import XU_CROPLAND
from bandwise.store.samples import SplitSamples, load
from benchmarks import measuring
from benchmarks.reference import CROPS
from tests.files import write_raster

# The blocks of the figures that came with the data: 0.25° and 0.1°.
USUAL_BLOCK_KM = {"arkansas": 25, "chile": 10}
DATES, PIXELS = 20, 200_000


def study_of(workspace: Workspace, name: str, **settings: Any) -> CropStudy:
    """Open the study of one set of real samples."""
    path = Path(os.environ["BANDWISE_TEST_DATA"]) / "points" / f"{name}.csv.gz"
    return workspace.crops(path, label_field="label", crops=CROPS[name], **settings)


def plain_forest(split: SplitSamples, stage: str) -> HeldOut:
    """Cross-validate 100 trees on the table as it is."""
    classes = split.samples.classes
    table = np.nan_to_num(split.samples.patch.pixels).reshape(-1, len(classes)).T
    truth = classes.clip(0, 1) if stage == "cropland" else classes
    found = np.zeros_like(truth)
    for fold in range(split.folds.tested):
        test = split.folds.numbers == fold
        forest = RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(table[~test], truth[~test])
        found[test] = forest.predict(table[test])
    return HeldOut(found, found, ())


def tallies(split: SplitSamples, stage: str, *runs: HeldOut) -> BlockTallies:
    """Tally runs by block, as a stage scores them."""
    truths, predictions, names = zip(*(split.samples.at_stage(stage, run) for run in runs), strict=True)
    return split.folds.tallies(truths[0], predictions, len(names[0]))


def compare_accuracy(workspace: Workspace) -> None:
    """Print our scores beside a plain forest's on the same folds."""
    print("| Samples | Folds | Ours | Plain forest | Difference |")
    for name, stage, key, pattern in (
        ("arkansas", "overall", "accuracy", ".1f"),
        ("chile", "cropland", "kappa", ".3f"),
    ):
        for settings in ({}, {"seed": 1}, {"block_km": USUAL_BLOCK_KM[name]}):
            found = study_of(workspace, name, **settings).assess()
            split, runs = found.split, (plain_forest(found.split, stage), found.held_out)
            theirs, ours = (getattr(accuracy.SampleScores(tallies(split, stage, run)), key)() for run in runs)
            change = getattr(accuracy.SampleScores(tallies(split, stage, *runs)), f"{key}_change")()
            cells = " | ".join(format(each, pattern) for each in (ours, theirs, change))
            print(f"| {name}, {stage} {key} | {split.folds}; seed {found.study.seed} | {cells} |", flush=True)


def compare_prediction(workspace: Workspace) -> None:
    """Time our classifiers against scikit-learn's, on samples that are drawn again and each changed a little."""
    print("| Classifier | Features | Pixels | scikit-learn, s | Ours, s | Ratio | Same label, % |")
    random, xu = np.random.default_rng(0), Features(names=XU_CROPLAND, season=Season(), median=True)
    for name, features in (("arkansas", xu), ("chile", None), ("arkansas", None)):
        samples = load(workspace.store, make_dataset(workspace.store, study_of(workspace, name).study)).samples
        everything = Features(names=available(samples.patch.bands), season=Season())
        table = Stack.of(samples.patch, PERIOD_DAYS).table(features or everything)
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
    """Write the synthetic season, tiled to `side` with fresh noise, as deflated GeoTIFFs; and its crops as a raster."""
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
    """Time `crops map` with its sampling, assessment and training; and `crops apply`, which only maps."""
    write_stack(folder := workspace.store.folder(f"stack-{side}"), side)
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
                print(f"| {length}² | {' | '.join(map(str, map_stack(Workspace(home), length)))} |", flush=True)
        else:
            (compare_accuracy if options.what == "accuracy" else compare_prediction)(Workspace(home))
