"""Set a cropland map against a reference and against other products, on the land that all of them cover."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandwise.core import colours
from bandwise.core.dataset import Dataset
from bandwise.core.files import file_name, scratch_beside
from bandwise.core.legend import LabelReading, Legend
from bandwise.core.progress import Meter, Report
from bandwise.core.protocols import UNLABELLED
from bandwise.core.record import Record
from bandwise.core.requests import CropRequest, Product
from bandwise.core.windows import Window
from bandwise.data import geography, labels, sampling, vectors, writing
from bandwise.data.legends import FILLS
from bandwise.data.pairing import pair
from bandwise.data.places import Places
from bandwise.data.rasters import READ_SIDE, raster_window, streaming_cache
from bandwise.data.samples import HeldOut
from bandwise.data.season_labels import polygons_in_season
from bandwise.data.sorting import Sorting
from bandwise.errors import InputError
from bandwise.mapping.prediction_codes import PredictionRaster
from bandwise.metrics import accuracy, blocks, confusion
from bandwise.metrics.accuracy import Estimate
from bandwise.metrics.blocks import BlockTallies
from bandwise.store.previews import Map
from bandwise.store.samples import SplitSamples

OURS, REFERENCE, ERRORS = "Bandwise", "reference", "errors.tif"
AGREEMENT = Legend(classes=(0, 1, 2, 3), texts=("only in the Bandwise map", "only in the other", "cropland in both"))
AGREEMENT_COLOURS = [colours.GREY, colours.FALSE_POSITIVE, colours.FALSE_NEGATIVE, colours.YELLOW]
LEAST_COVERED = 0.99

CroplandReader = Callable[[Window], np.ndarray]
"""Reads 1 for cropland, 0 for the rest, and UNLABELLED where a map has no data."""


class CroplandScores(Record):
    """How well a map finds cropland. `accuracy_baseline` is that of the commoner class everywhere."""

    accuracy: Estimate
    accuracy_baseline: float
    kappa: Estimate
    recall: Estimate
    precision: Estimate


class ComparedMap(Record):
    """One map's cropland: its area, and its scores against the reference (or else our map) and at the samples."""

    name: str
    hectares: float
    area_bias: Estimate
    on_pixels: CroplandScores | None
    at_samples: CroplandScores | None


class MapComparison(Record):
    """Our map and the others, and what the user should know of their comparison."""

    maps: tuple[ComparedMap, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Overlay:
    """Each map's tallies against the standard, its hectares of cropland, and its class at each sample.

    `unseen` are the tallies of the land that ours did not train on, if that holds both cropland and other land.
    """

    tallies: list[BlockTallies]
    unseen: list[BlockTallies] | None
    hectares: np.ndarray
    at_samples: np.ndarray


def other_maps(request: CropRequest) -> list[Product]:
    """List the maps that a request compares with, the reference first."""
    return [each for each in (request.reference, *request.products) if each]


def raster_names(request: CropRequest) -> dict[str, str]:
    """Name each of `other_maps`, and the file that shows our agreement with it."""
    names = [each.path.stem for each in request.products]
    if len({*names, OURS, REFERENCE}) < len(names) + 2:
        names = [f"{number} {name}" for number, name in enumerate(names, 1)]
    files = {REFERENCE: ERRORS} if request.reference else {}
    return files | {name: f"agreement_{file_name(name)}.tif" for name in names}


def readers_for(request: CropRequest, dataset: Dataset) -> list[CroplandReader]:
    """Check that each of `other_maps` can be laid over a dataset's scene, and return their readers."""
    return [_reader(each, dataset) for each in other_maps(request)]


def compare(
    request: CropRequest,
    dataset: Dataset,
    split: SplitSamples,
    held_out: HeldOut,
    mapped: Map,
    folder: Path,
    report: Report,
) -> MapComparison:
    """Compare the maps, and write their agreement into a folder.

    At the samples our map is scored by its held-out classes, since it was trained on them. On pixels, their
    fields are left out for the same reason.
    """
    samples, folds, files = split.samples, split.folds, raster_names(request)
    ours = PredictionRaster.open(mapped.outputs["cropland"])
    readers = [_reader(Product(path=ours.path, cropland="1"), dataset), *readers_for(request, dataset)]
    with scratch_beside(folder / ERRORS) as scratch, streaming_cache([], 0):
        agreements = [scratch / name for name in files.values()]
        found = _overlay(readers, 1 if request.reference else 0, ours, samples.places, agreements, report)
        for path in agreements:
            writing.to_cog(path, folder / path.name)
    covered = found.tallies[0].pixels.sum() / sum(area.pixels for area in mapped.areas)
    if request.reference_ha and covered < LEAST_COVERED:
        raise InputError(
            f"The maps share only {100 * covered:.0f} % of the land, so their areas cannot be set against "
            "`reference_ha`. Leave it out."
        )
    truth = np.where(found.at_samples[0] == UNLABELLED, UNLABELLED, samples.classes > 0)
    answers = [held_out.classes > 0, *found.at_samples[1:]]
    any_tested = (truth[folds.is_tested] != UNLABELLED).any()
    fair: Sequence[BlockTallies | None] = found.tallies
    if request.reference:
        fair = found.unseen or [None, *found.tallies[1:]]
    maps = [
        ComparedMap(
            name=name,
            hectares=area,
            area_bias=_area_bias(tallies, area, request.reference_ha),
            on_pixels=_scores(scored) if scored else None,
            at_samples=_sample_scores(folds.tallies(truth, [classes], 2)) if any_tested else None,
        )
        for name, area, tallies, scored, classes in zip(
            (OURS, *files), found.hectares, found.tallies, fair, answers, strict=True
        )
    ]
    return MapComparison(maps=tuple(maps), notes=tuple(_notes(request, covered, found.unseen is not None)))


def _overlay(
    readers: Sequence[CroplandReader],
    standard: int,
    ours: PredictionRaster,
    places: Places,
    agreements: list[Path],
    report: Report,
) -> _Overlay:
    """Pass once over all the maps, writing the first one's agreement with each of the others."""
    grid, trained, unseen = ours.grid, ours.trained_land, []
    rows, cols = (part.astype(int) for part in places.pixels(grid))
    at_samples, hectares = np.zeros((len(readers), len(rows)), int), np.zeros(len(readers))
    side, windows, counts = blocks.block_side(grid.whole.area), grid.whole.tiles(READ_SIDE), []
    meter = Meter(report, len(windows), "window")
    with ExitStack() as stack:
        writers = [
            stack.enter_context(writing.create_classes(path, grid, AGREEMENT, AGREEMENT_COLOURS)) for path in agreements
        ]
        for window in windows:
            maps = np.stack([read(window) for read in readers])
            for writer, theirs in zip(writers, maps[1:], strict=True):
                both = (maps[0] != UNLABELLED) & (theirs != UNLABELLED)
                codes = writing.as_codes(np.where(both, maps[0] + 2 * theirs, 0), both, AGREEMENT)
                writer.write(codes, window=raster_window(window))
            maps[:, (maps == UNLABELLED).any(0)] = UNLABELLED
            counts.append([blocks.count_blocks(maps[standard], each, 2, 0, window, side) for each in maps])
            truth = np.where(trained.mask(window), UNLABELLED, maps[standard])
            unseen.append([blocks.count_blocks(truth, each, 2, 0, window, side) for each in maps])
            hectares += (maps == 1).sum((1, 2)) * geography.pixel_area_m2(grid, window) / geography.M2_PER_HECTARE
            inside = window.holds(rows, cols)
            at_samples[:, inside] = maps[:, rows[inside] - window.row, cols[inside] - window.col]
            meter.tick()
    merged, rest = (list(map(blocks.merge_counts, zip(*each, strict=True))) for each in (counts, unseen))
    if not len(merged[0]):
        raise InputError("No land is covered by all of the maps. Compare fewer at a time.")
    has_both = len(np.unique(rest[0][:, -3])) == 2
    fair = [BlockTallies.from_counts(each, 2, side) for each in rest] if has_both else None
    return _Overlay([BlockTallies.from_counts(each, 2, side) for each in merged], fair, hectares, at_samples)


def _notes(request: CropRequest, covered: float, has_unseen: bool) -> list[str]:
    notes = [f"Compared on the {100 * covered:.0f} % of the mapped land that every map covers."]
    if request.reference and has_unseen:
        notes.append("Pixel scores are against the reference, without the samples' own pixels and fields.")
    elif request.reference:
        notes.append(
            "Pixel scores are against the reference. Bandwise has none, since it was trained on the reference's "
            "fields: its scores at the samples are held out."
        )
    else:
        notes.append("Pixel scores are against the Bandwise map, so they measure agreement and not accuracy.")
    if request.reference_ha:
        notes.append(f"Area bias is against {request.reference_ha:,g} ha.")
    return notes


def _scores(tallies: BlockTallies) -> CroplandScores:
    return CroplandScores(
        accuracy=accuracy.estimate(tallies, confusion.accuracy),
        accuracy_baseline=accuracy.baseline(tallies),
        kappa=accuracy.estimate(tallies, confusion.kappa, bounds=accuracy.FRACTION),
        recall=accuracy.estimate(tallies, accuracy.of_class("recall", 1)),
        precision=accuracy.estimate(tallies, accuracy.of_class("precision", 1)),
    )


def _sample_scores(tallies: BlockTallies) -> CroplandScores:
    scores = accuracy.SampleScores(tallies)
    return CroplandScores(
        accuracy=scores.accuracy(),
        accuracy_baseline=accuracy.baseline(tallies),
        kappa=scores.kappa(),
        recall=scores.of_class("recall", 1),
        precision=scores.of_class("precision", 1),
    )


def _area_bias(tallies: BlockTallies, hectares: float, true_hectares: float | None) -> Estimate:
    if true_hectares:
        return Estimate(float(confusion.relative_bias(np.array(hectares), np.array(true_hectares))))
    return accuracy.estimate(tallies, confusion.area_bias, bounds=(-100, np.inf))


def _fill(cropland: Sequence[int]) -> tuple[int, ...]:
    """Return the values that mean no data in a map. If 0 is its cropland, 255 may be the rest."""
    return tuple(sorted(FILLS.difference(cropland))) if any(cropland) else ()


def _reader(product: Product, dataset: Dataset) -> CroplandReader:
    """Read a map at the centres of the scene's pixels. By default, its cropland has the samples' labels."""
    assert dataset.samples
    path, grid = product.path, dataset.scenes[0].grid
    reading = sampling.label_reading(path, dataset.samples.reading) if vectors.is_vector(path) else LabelReading()
    if not (footprint := labels.footprint(path, reading)).crs:
        raise InputError(f"{path} has no CRS, so it cannot be aligned with the map.")
    pair({Path("the map"): grid}, {path: footprint})
    sorting = Sorting.stored(dataset.legend, dataset.samples).with_rest(reading.texts)
    wanted = [product.cropland] if product.cropland else [*sorting.crops, *sorting.other_crops, *sorting.cropland]
    if not reading.texts and not product.cropland and not all(name.isdecimal() for name in wanted):
        raise InputError(f"{path.name} holds codes, but the crops have names. Say which are cropland: {path.name}=1,2.")
    positive = reading.values(wanted)
    legend = Legend(positive=positive, ignore=() if vectors.is_vector(path) else _fill(positive))
    if vectors.is_vector(path):
        season = polygons_in_season(path, reading, dataset.dates, dataset.samples.reading.year)
        return lambda window: labels.to_classes(season.labels.rasterise(grid, window), legend)
    return lambda window: labels.to_classes(labels.read_values(path, grid, window, reading), legend)
