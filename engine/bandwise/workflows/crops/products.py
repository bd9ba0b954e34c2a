"""Set the cropland map against a reference and against other products, on the ground that all of them cover."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandwise.core import colours
from bandwise.core.assets import Grid
from bandwise.core.files import file_name, scratch_beside
from bandwise.core.legend import LabelReading, Legend
from bandwise.core.progress import Meter
from bandwise.core.protocols import UNLABELLED
from bandwise.core.windows import Window
from bandwise.crops.assessment import Judge
from bandwise.crops.samples import Samples
from bandwise.data import geography, labels, sampling, vectors, writing
from bandwise.data.pairing import pair
from bandwise.data.rasters import READ_SIDE, grid_of, open_raster, raster_window, streaming_cache
from bandwise.errors import InputError
from bandwise.metrics import accuracy, blocks, confusion
from bandwise.metrics.blocks import BlockTallies
from bandwise.store.database import Row
from bandwise.workflows.crops.request import CropRequest, Product

OURS, REFERENCE, ERRORS = "Bandwise", "reference", "errors.tif"
AGREEMENT = Legend(classes=(0, 1, 2, 3), texts=("only in the Bandwise map", "only in the other", "cropland in both"))
AGREEMENT_COLOURS = [colours.GREY, colours.FALSE_POSITIVE, colours.FALSE_NEGATIVE, colours.YELLOW]
LEAST_COVERED = 0.99

Reader = Callable[[Window], np.ndarray]


def raster_names(request: CropRequest) -> dict[str, str]:
    """The file that shows the agreement with each of the others."""
    stems = [each.path.stem for each in request.products]
    clash = len({*stems, OURS, REFERENCE}) < len(stems) + 2
    names = [f"{number} {stem}" if clash else stem for number, stem in enumerate(stems, 1)]
    return {
        **({REFERENCE: ERRORS} if request.reference else {}),
        **{name: f"agreement_{file_name(name)}.tif" for name in names},
    }


@dataclass(frozen=True)
class Overlay:
    """For each map, on the common ground: its tallies against the standard, its area, and its class at samples."""

    tallies: list[BlockTallies]
    hectares: np.ndarray
    at_samples: np.ndarray


def compare(request: CropRequest, judge: Judge, mapped: Row, cropland: Path, folder: Path, meter: Meter) -> Row:
    """Our map is judged at the samples by its held-out classes, since it has seen them."""
    samples, folds = judge.samples, judge.folds
    with open_raster(cropland) as raster:
        grid = grid_of(raster)
    files = raster_names(request)
    maps = filter(None, (Product(path=cropland, cropland="1"), request.reference, *request.products))
    readers = [_reader(each, grid, request, samples) for each in maps]
    with scratch_beside(folder / ERRORS) as scratch, streaming_cache([], 0):
        found = _overlay(
            readers, int(REFERENCE in files), grid, samples, [scratch / name for name in files.values()], meter
        )
        for name in files.values():
            writing.to_cog(scratch / name, folder / name)
    covered = found.tallies[0].pixels.sum() / sum(row["pixels"] for row in mapped["areas"])
    if request.reference_ha and covered < LEAST_COVERED:
        raise InputError(
            f"The maps share only {100 * covered:.0f} % of the ground, so their areas cannot be set against "
            "--reference-ha. Leave it out."
        )
    truth = np.where(found.at_samples[0] == UNLABELLED, UNLABELLED, samples.classes > 0)
    answers = [np.array(mapped["held_out"]) > 0, *found.at_samples[1:]]
    any_tested = (truth[folds.is_tested] != UNLABELLED).any()
    table = [
        {
            "map": name,
            "hectares": float(area),
            **_area_bias(tallies, area, request.reference_ha),
            "on_pixels": _scores(tallies),
            "at_samples": _scores(folds.tallies(truth, [classes], 2)) if any_tested else None,
        }
        for name, area, tallies, classes in zip((OURS, *files), found.hectares, found.tallies, answers, strict=True)
    ]
    return {"products": table, "comparison_notes": _notes(request, covered)}


def _overlay(
    readers: list[Reader], standard: int, grid: Grid, samples: Samples, agreements: list[Path], meter: Meter
) -> Overlay:
    """One pass over all the maps, which also writes the first's agreement with each of the others."""
    rows, cols = (part.astype(int) for part in samples.places.pixels(grid))
    at_samples, hectares = np.zeros((len(readers), len(rows)), int), np.zeros(len(readers))
    side, counts = blocks.block_side(grid.whole.area), []
    meter.begin(len(windows := grid.whole.tiles(READ_SIDE)), "window")
    with ExitStack() as stack:
        writers = [
            stack.enter_context(writing.create_classes(path, grid, AGREEMENT, AGREEMENT_COLOURS)) for path in agreements
        ]
        for window in windows:
            maps = np.stack([read(window) for read in readers])
            for writer, theirs in zip(writers, maps[1:], strict=True):
                both = (maps[0] != UNLABELLED) & (theirs != UNLABELLED)
                codes = writing.as_codes((maps[0] + 2 * theirs) * both, both, AGREEMENT)
                writer.write(codes, window=raster_window(window))
            maps[:, (maps == UNLABELLED).any(0)] = UNLABELLED
            counts.append([blocks.count_blocks(maps[standard], each, 2, 0, window, side) for each in maps])
            hectares += (maps == 1).sum((1, 2)) * geography.pixel_area_m2(grid, window) / geography.M2_PER_HECTARE
            inside = window.holds(rows, cols)
            at_samples[:, inside] = maps[:, rows[inside] - window.row, cols[inside] - window.col]
            meter.tick()
    merged = list(map(blocks.merge_counts, zip(*counts, strict=True)))
    if not len(merged[0]):
        raise InputError("No ground is covered by all of the maps. Compare fewer at a time.")
    return Overlay([BlockTallies.from_counts(each, 2, side) for each in merged], hectares, at_samples)


def _notes(request: CropRequest, covered: float) -> list[str]:
    notes = [f"Compared on the {100 * covered:.0f} % of the mapped ground that every map covers."]
    if request.reference:
        notes.append(
            "Pixel scores are against the reference. They include ground that Bandwise was trained on, which "
            "flatters it."
        )
    else:
        notes.append("Pixel scores are against the Bandwise map, so they measure agreement and not accuracy.")
    if request.reference_ha:
        notes.append(f"Area bias is against {request.reference_ha:,g} ha.")
    return notes


def _scores(tallies: BlockTallies) -> Row:
    scores = {
        "oa": confusion.accuracy,
        "kappa": confusion.kappa,
        **{name: accuracy.of_class(name, 1) for name in ("pa", "ua")},
    }
    return {
        key: value for name, score in scores.items() for key, value in accuracy.measured(tallies, name, score).items()
    }


def _area_bias(tallies: BlockTallies, hectares: float, true_hectares: float | None) -> Row:
    if true_hectares:
        return {"area_bias": float(confusion.area_bias(np.array(hectares), np.array(true_hectares)))}
    return accuracy.measured(tallies, "area_bias", lambda each: confusion.scores(each)["area_bias"])


def _reader(product: Product, grid: Grid, request: CropRequest, samples: Samples) -> Reader:
    """1 for cropland and 0 for the rest, at our pixels' centres. By default, cropland has the samples' labels."""
    path, own = product.path, request.study.inputs.sample_reading
    reading = sampling.label_reading(path, own) if vectors.is_vector(path) else LabelReading()
    if not (footprint := labels.footprint(path, reading)).crs:
        raise InputError(f"{path} has no CRS, so it cannot be aligned with the map.")
    pair({Path("the map"): grid}, {path: footprint})
    wanted = [product.cropland] if product.cropland else [*samples.crops, *samples.untyped_labels]
    if not reading.texts and not product.cropland and not all(name.isdecimal() for name in wanted):
        raise InputError(f"{path.name} holds codes, but the crops have names. Say which are cropland: {path.name}=1,2.")
    legend = Legend(positive=reading.values(wanted))
    return lambda window: labels.to_classes(labels.read_values(path, grid, window, reading), legend)
