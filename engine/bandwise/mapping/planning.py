"""What a prediction is asked to do, checked before any work starts."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandwise.core.configuration import MAX_LEVEL, Bands
from bandwise.core.files import check_outputs, file_name
from bandwise.core.record import Record
from bandwise.data import polygons
from bandwise.data.file_patterns import find_files
from bandwise.data.finding import FoundImage, find_images
from bandwise.errors import BandwiseError, InputError
from bandwise.store import datasets
from bandwise.store.run_files import RunFolder
from bandwise.store.weights import ModelCard, read_card
from bandwise.store.workspace import Workspace

SAME_SIZE = 1.05
COARSEST = 1.5
USUAL_NAMES = {"classes": "classes.tif", "probabilities": "probabilities.tif", "polygons": "parcels.gpkg"}


class PredictRequest(Record):
    """When `image` matches several images, each output is a folder. `preview` also keeps imagery for the app's map."""

    run_id: str
    image: str
    out: Path
    bands: tuple[str, ...] = ()
    gsd_m: float | None = None
    probabilities: Path | None = None
    polygons: Path | None = None
    overwrite: bool = False
    preview: bool = False
    scheduler: str | None = None

    def __str__(self) -> str:
        return f"{Path(self.image).name} · run {self.run_id}"


@dataclass(frozen=True)
class Mapping:
    """One image, the level that brings it to the run's pixel size, and its outputs by kind."""

    run_id: str
    image: FoundImage
    bands: Bands
    gsd_m: float | None
    level: float
    outputs: dict[str, Path]
    overwrite: bool
    note: str

    def check_outputs(self) -> None:
        check_outputs(self.outputs.values(), self.image.paths, self.overwrite)


def mappings(workspace: Workspace, request: PredictRequest) -> list[Mapping]:
    card = read_card(RunFolder.of(workspace, request.run_id).required_weights())
    files = find_files([request.image], "The image")
    images = find_images(files, card.scaling.bands, finest_grid=True, given=request.bands)
    planned = [_mapping(workspace, request, card, image, len(images) > 1) for image in images]
    paths = [path.resolve() for mapping in planned for path in mapping.outputs.values()]
    if len(set(paths)) < len(paths):
        raise InputError("Two outputs have the same path. Give each its own.")
    for mapping in planned:
        mapping.check_outputs()
    return planned


def usual_outputs(folder: Path, images: list[FoundImage], probabilities: bool, parcels: str | None) -> dict[str, Any]:
    """A request's outputs, named after the images. `parcels` is a file ending."""
    chosen = {
        "classes": folder,
        "probabilities": probabilities and folder,
        "polygons": parcels and folder / f"parcels{parcels}",
    }
    paths = {
        kind: path if len(images) > 1 else _for_image(path, kind, images[0]) for kind, path in chosen.items() if path
    }
    return {"out": paths.pop("classes"), **paths}


def _for_image(path: Path, kind: str, image: FoundImage) -> Path:
    """In the folder `path`; or, if `path` is a file name, beside it with the image's name in front."""
    if path.suffix.lower() in (".tif", ".tiff", *polygons.FORMATS):
        return path.with_name(f"{file_name(image.name)}_{path.name}")
    return path / f"{file_name(image.name)}_{USUAL_NAMES[kind]}"


def _mapping(workspace: Workspace, request: PredictRequest, card: ModelCard, image: FoundImage, many: bool) -> Mapping:
    known_bands, known_size = _as_added(workspace, image)
    bands = image.bands(request.bands or known_bands)
    if missing := [band for band in card.scaling.bands if band not in bands]:
        raise InputError(
            f"The run needs the band '{missing[0]}', but {image.name} has {','.join(bands)}. "
            "Name its bands with --bands, or use a run without that band."
        )
    gsd_m = image.pixel_size_m(request.gsd_m or known_size)
    level, note = _level(card, image.name, gsd_m)
    note = f"{note} {'The run was trained on synthetic data.' * card.synthetic}".strip()
    outputs = {"classes": request.out, "probabilities": request.probabilities, "polygons": request.polygons}
    if many:
        outputs = {kind: path and _for_image(path, kind, image) for kind, path in outputs.items()}
    if (parcels := outputs["polygons"]) and parcels.suffix.lower() not in polygons.FORMATS:
        raise InputError(
            f"{parcels} is neither .gpkg (GeoPackage) nor .parquet (GeoParquet). Use one of those endings."
        )
    wanted = {kind: path.expanduser().absolute() for kind, path in outputs.items() if path}
    return Mapping(request.run_id, image, bands, gsd_m or card.gsd_m, level, wanted, request.overwrite, note)


def _as_added(workspace: Workspace, image: FoundImage) -> tuple[Bands, float | None]:
    """What the user has already said about this very file."""
    for name in datasets.names(workspace):
        with suppress(BandwiseError):
            for scene in datasets.load(workspace, name).scenes:
                if scene.image_paths == image.paths:
                    scene.image.check()
                    return scene.bands, scene.gsd_m
    return (), None


def _level(card: ModelCard, name: str, gsd_m: float | None) -> tuple[float, str]:
    if not card.gsd_m or not gsd_m:
        return card.level, f"{name} is taken to have the pixel size of the run's dataset, since one of them is unknown."
    if abs(math.log(gsd_m / card.gsd_m)) < math.log(SAME_SIZE):
        return card.level, ""
    trained = card.gsd_m * 2**card.level
    if gsd_m > COARSEST * trained:
        raise InputError(
            f"{name} has {gsd_m:g} m pixels, but the run was trained at {trained:.3g} m, and the missing detail cannot "
            f"be restored. Use a run at level {math.log2(gsd_m / card.gsd_m):.1f}."
        )
    if (level := math.log2(trained / gsd_m)) > MAX_LEVEL:
        raise InputError(
            f"{name} is over {2**MAX_LEVEL} times finer than the run's {trained:.3g} m. Resample it first."
        )
    if level < 0:
        return 0.0, f"{name} ({gsd_m:g} m) is a little coarser than the run's {trained:.3g} m, and is used as it is."
    return level, f"{name} is brought from {gsd_m:g} m to the run's {trained:.3g} m." * (level > 0)
