"""A run's errors as files for a GIS."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from bandwise.analysis.errors.inspection import Inspected
from bandwise.core import colours
from bandwise.core.files import file_name, staged
from bandwise.core.legend import Legend
from bandwise.core.protocols import UNLABELLED
from bandwise.data import polygons, render, writing
from bandwise.data.rasters import raster_window
from bandwise.errors import InputError

ENDINGS = {"overlay": "errors.tif", "patches": "errors.gpkg"}


def export_all(inspected: Inspected, folder: Path) -> list[Path]:
    """Both files for every test scene."""
    scenes = [index for index, scene in enumerate(inspected.ground.dataset.scenes) if scene.test]
    wanted = {folder / export_name(inspected, scene, kind): (scene, kind) for scene in scenes for kind in ENDINGS}
    if existing := [path for path in wanted if path.exists()]:
        raise InputError(f"{existing[0]} exists. Export to another folder.")
    for scene in scenes:
        with ExitStack() as drafts:
            own = {kind: path for path, (index, kind) in wanted.items() if index == scene}
            for kind, content in export(inspected, scene, own).items():
                drafts.enter_context(staged(own[kind])).write_bytes(content)
    return list(wanted)


def export_name(inspected: Inspected, scene: int, kind: str) -> str:
    return f"{file_name(inspected.ground.dataset.scenes[scene].name)}_{inspected.run['run_id']}_{ENDINGS[kind]}"


def export(inspected: Inspected, scene: int, kinds: Collection[str]) -> dict[str, bytes]:
    """The `overlay` is a COG: 0 right, 1 false positive or wrong class, 2 false negative, 255 not scored."""
    ground, place = inspected.ground, inspected.ground.dataset.scenes[scene]
    key = render.error_key(ground.is_binary)
    legend = Legend(classes=tuple(range(len(key) + 1)), texts=tuple(name for name, _ in key))
    with TemporaryDirectory(prefix="bandwise-") as name:
        folder = Path(name)
        codes, wrong = folder / "codes.tif", folder / "wrong.tif"
        with (
            writing.create(codes, place.grid, 1, "uint8", 255, photometric="palette") as overlay,
            writing.create(wrong, place.grid, 1, "uint8", None) as mask,
        ):
            overlay.write_colormap(1, dict(enumerate([colours.GREY, *(colour for _, colour in key)])))
            for window in (window for index, window in ground.pieces if index == scene):
                truth = ground.truth(scene, window)
                values = render.errors(
                    truth, ground.predicted(inspected.folder, scene, window), ground.is_binary
                ).values
                overlay.write(writing.as_codes(values, truth != UNLABELLED, legend), window=raster_window(window))
                mask.write(values, 1, window=raster_window(window))
        if "overlay" in kinds:
            writing.to_cog(codes, folder / ENDINGS["overlay"])
        if "patches" in kinds:
            polygons.write_parcels(folder / ENDINGS["patches"], codes, wrong, legend, place.gsd_m)
        return {kind: (folder / ENDINGS[kind]).read_bytes() for kind in kinds}
