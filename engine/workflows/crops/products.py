"""Set the cropland map against a reference and against other products, on the ground that all of them cover."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from engine.core.dataset import Grid
from engine.core.errors import InputError
from engine.core.files import file_name, scratch_beside
from engine.core.legend import LabelReading, Legend
from engine.core.protocols import UNLABELLED
from engine.core.windows import Window
from engine.crops import sampling
from engine.crops.folds import Folds
from engine.crops.samples import Samples
from engine.imagery import colours, geography, label_files, labels, vectors, writing
from engine.imagery.pairing import pair
from engine.imagery.rasters import READ_SIDE, grid_of, open_raster, raster_window
from engine.scoring import accuracy, blocks, confusion
from engine.scoring.blocks import BlockTallies
from engine.store.database import Row
from engine.workflows.crops.request import CropRequest, Product
from engine.workflows.status import Meter

OURS, REFERENCE, ERRORS = "Bandwise", "reference", "errors.tif"
AGREEMENT = Legend(classes=(0, 1, 2, 3), texts=("only in the Bandwise map", "only in the other", "cropland in both"))
AGREEMENT_COLOURS = [colours.GREY, colours.FALSE_POSITIVE, colours.FALSE_NEGATIVE, colours.YELLOW]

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


def compare(
    request: CropRequest,
    samples: Samples,
    folds: Folds,
    held_out: np.ndarray,
    cropland: Path,
    folder: Path,
    meter: Meter,
) -> Row:
    """Our map is judged at the samples by its held-out classes, since it has seen them."""
    with open_raster(cropland) as raster:
        grid = grid_of(raster)
    files, others = raster_names(request), filter(None, (request.reference, *request.products))
    readers = {OURS: _reader(Product(path=cropland, cropland="1"), grid, request, samples)}
    readers |= {name: _reader(each, grid, request, samples) for name, each in zip(files, others, strict=True)}
    rows, cols = (part.astype(int) for part in samples.places.pixels(grid))
    side, at_samples, hectares = (
        blocks.block_side(grid.whole.area),
        np.zeros((len(readers), len(rows)), int),
        np.zeros(len(readers)),
    )
    counts: list[list[np.ndarray]] = [[] for _ in readers]
    meter.begin(len(windows := grid.whole.tiles(READ_SIDE)), "window")
    with scratch_beside(folder / ERRORS) as scratch:
        with ExitStack() as stack:
            writers = [
                stack.enter_context(writing.create_classes(scratch / name, grid, AGREEMENT, AGREEMENT_COLOURS))
                for name in files.values()
            ]
            for window in windows:
                maps = np.stack([read(window) for read in readers.values()])
                for writer, theirs in zip(writers, maps[1:], strict=True):
                    both = (maps[0] != UNLABELLED) & (theirs != UNLABELLED)
                    writer.write(
                        writing.as_codes((maps[0] + 2 * theirs) * both, both, AGREEMENT), window=raster_window(window)
                    )
                maps[:, (maps == UNLABELLED).any(0)] = UNLABELLED
                for found, each in zip(counts, maps, strict=True):
                    found.append(blocks.count_blocks(maps[int(REFERENCE in files)], each, 2, 0, window, side))
                hectares += (maps == 1).sum((1, 2)) * geography.pixel_area_m2(grid, window) / geography.M2_PER_HECTARE
                inside = window.holds(rows, cols)
                at_samples[:, inside] = maps[:, rows[inside] - window.row, cols[inside] - window.col]
                meter.tick()
        for name in files.values():
            writing.to_cog(scratch / name, folder / name)
    merged = list(map(blocks.merge_counts, counts))
    if not len(merged[0]):
        raise InputError(f"No ground is covered by all of {', '.join(readers)}. Compare fewer at a time.")
    truth = np.where(at_samples[0] == UNLABELLED, UNLABELLED, samples.classes > 0)
    at_samples[0] = held_out > 0
    tallies = [BlockTallies.from_counts(each, 2, side) for each in merged]
    covered = tallies[0].pixels.sum() / grid.whole.area
    true_ha = request.reference_ha or hectares[int(REFERENCE in files)]
    table = [
        {
            "map": name,
            "hectares": float(area),
            **_area_bias(each, area, true_ha if request.reference_ha else None),
            "on_pixels": _scores(each),
            "at_samples": _scores(folds.tallies(truth, [values], 2))
            if (truth[folds.is_tested] != UNLABELLED).any()
            else None,
        }
        for name, area, each, values in zip(readers, hectares, tallies, at_samples, strict=True)
    ]
    against = "the reference" if request.reference else "the Bandwise map, so they measure agreement and not accuracy"
    notes = [
        f"Compared on the {100 * covered:.0f} % of the ground that every map covers. Pixel scores are against "
        f"{against}."
    ]
    notes += ["The pixel scores include ground that was trained on, which flatters the Bandwise map."] * bool(
        request.reference
    )
    notes += [f"Area bias is against {true_ha:,g} ha."] * bool(request.reference_ha)
    return {"products": table, "rasters": files, "comparison_notes": notes}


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
    if not (footprint := label_files.footprint(path, reading)).crs:
        raise InputError(f"{path} has no CRS, so it cannot be aligned with the map.")
    pair({Path("the map"): grid}, {path: footprint})
    wanted = [product.cropland] if product.cropland else [*samples.crops, *samples.untyped_labels]
    if not reading.texts and not product.cropland and not all(name.isdecimal() for name in wanted):
        raise InputError(f"{path.name} holds codes, but the crops have names. Say which are cropland: {path.name}=1,2.")
    legend = Legend(positive=reading.values(wanted))
    return lambda window: labels.to_classes(labels.read_values(path, grid, window, reading), legend)
