"""Cloud masks that are files of their own, and the image that each belongs to."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from rasterio.io import DatasetReader

from bandwise.core.assets import UDM2
from bandwise.data import sentinel2
from bandwise.data.band_files import RESOLUTION, band_in_name
from bandwise.data.file_patterns import in_natural_order
from bandwise.data.masks import IN_NAME, mask_in_name
from bandwise.data.rasters import open_raster
from bandwise.data.writing import LEGEND_TAG, NO_PERCENTAGE
from bandwise.errors import InputError

# What the names of one image's files differ by, beside the band.
PASSED_OVER = re.compile(r"r?\d+m|sr|analytic(?:ms)?|8b|harmonized")
RASTER_SUFFIXES = ".tif", ".tiff", ".jp2", ".vrt", ".img"


def mask_files(
    images: Sequence[Sequence[Path]], listed: Sequence[Path], others: Collection[Path]
) -> list[dict[str, Path]]:
    """Return, for the files of each image, the finest file of each mask that is named after them.

    Masks are `listed`, and must then belong to an image, or lie beside an image and are not among the `others`. One
    with a bare name, such as SCL.tif, belongs to the only image in its folder.
    """
    paths, by_key, used, found = [path for own in images for path in own], defaultdict(list), set[Path](), []
    for path in [*listed, *filter(is_mask_file, masks_beside(paths, {*others, *listed, *paths}))]:
        by_key[image_key(path.parent, mask_in_name(path)[1])].append(path)
    in_folder = Counter(first.parent for first, *_ in images) if by_key else Counter()
    for first, *rest in images:
        own = list(listed) if len(images) == 1 else []
        if product := sentinel2.product_of(first):
            own += [path for path in sentinel2.classification_files(product) if path not in others]
        elif by_key:
            names = {first.stem, *([named.rest] if (named := band_in_name(first)) else [])}
            own += [path for name in names for path in by_key.get(image_key(first.parent, name), [])]
            if in_folder[first.parent] == 1 and (bare := by_key.get(image_key(first.parent, ""))):
                beside = set(first.parent.iterdir()).difference([first, *rest, *own, *bare])
                if not any(_is_image(path) for path in beside if path not in others):
                    named_masks = {mask_in_name(path)[0] for path in own}
                    own += [path for path in bare if mask_in_name(path)[0] not in named_masks]
        used.update(own)
        coarsest_first = sorted(own, key=lambda path: in_natural_order(str(path)), reverse=True)
        found.append({mask_in_name(path)[0]: path for path in coarsest_first})
    if stray := [path for path in listed if path not in used]:
        raise InputError(
            f"{stray[0]} is a cloud mask, but is named after no image beside it, as scene_SCL.tif is after scene.tif. "
            "Rename it, or leave it out."
        )
    return found


def is_mask_file(path: Path) -> bool:
    """Tell a cloud mask by its name, and from the probabilities that a prediction wrote."""
    if not (mask := mask_in_name(path)[0]):
        return False
    with open_raster(path) as raster:
        return (raster.count == 1 or mask == UDM2) and not is_prediction(raster)


def _is_image(path: Path) -> bool:
    """Tell a raster of several bands from labels, masks and maps."""
    if path.suffix.lower() in RASTER_SUFFIXES and not mask_in_name(path)[0]:
        with suppress(InputError), open_raster(path) as raster:
            return raster.count > 1 and not is_prediction(raster)
    return False


def is_prediction(raster: DatasetReader) -> bool:
    """Tell whether a raster is a map, or the probabilities, that Bandwise wrote."""
    return LEGEND_TAG in raster.tags() or (raster.units[0] == "percent" and raster.nodata == NO_PERCENTAGE)


def image_key(folder: Path, name: str) -> str:
    """Return what an image's band files and masks have in common, from a file's name without its band or mask."""
    words = [word for word in re.findall(r"[^\W_]+", name.lower()) if not PASSED_OVER.fullmatch(word)]
    return str((folder.parent if RESOLUTION.fullmatch(folder.name) else folder) / f"_{'_'.join(words)}")


def masks_beside(paths: Iterable[Path], others: Collection[Path] = ()) -> list[Path]:
    """List the files in the same folders that are named as masks. A bare "probability" could be anything's."""
    folders = [folder for folder in sorted({path.parent for path in paths}) if folder.is_dir()]
    named = [
        folder / name
        for folder in folders
        if os.access(folder, os.R_OK)
        for name in sorted(os.listdir(folder))  # noqa: PTH208
        if (word := IN_NAME.search(name)) and word[0].lower() != "probability" and not name.startswith(".")
    ]
    return [path for path in named if path.suffix.lower() in RASTER_SUFFIXES and path not in others]
