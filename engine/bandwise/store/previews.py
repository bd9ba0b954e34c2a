"""What the app keeps of a prediction so that a large scene pans quickly: the classes, and imagery with overviews."""

import shutil
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from bandwise.core.dataset import Grid
from bandwise.core.files import staged
from bandwise.core.legend import Legend
from bandwise.core.protocols import UNLABELLED
from bandwise.core.record import Record
from bandwise.data import render, writing
from bandwise.data.render import Picture
from bandwise.data.web_map import MapFrame, read_tile
from bandwise.store.workspace import Workspace

KEPT = 10


class About(Record):
    run_id: str
    outputs: dict[str, Path]
    note: str
    legend: Legend
    grid: Grid
    nodata: int


@dataclass(frozen=True)
class Preview:
    folder: Path
    about: About = field(compare=False, repr=False)

    @cached_property
    def frame(self) -> MapFrame:
        return MapFrame(self.about.grid, self.about.grid.whole)

    @property
    def key(self) -> render.Key:
        return render.class_key(self.about.legend)[bool(self.about.legend.positive) :]

    def imagery_tile(self, zoom: int, x: int, y: int) -> Picture:
        files = self.folder / "imagery.tif", self.folder / "classes.tif"
        return imagery_tile(*files, self.about.nodata, self.frame, zoom, x, y)

    def prediction_tile(self, zoom: int, x: int, y: int) -> Picture:
        """Of a binary map only the positive class is drawn, so that the imagery shows through the rest."""
        codes, legend = (
            read_tile(self.folder / "classes.tif", self.frame, zoom, x, y, self.about.nodata)[0],
            self.about.legend,
        )
        hidden = (codes == self.about.nodata) | (codes == 0 if legend.positive else False)
        return render.classes(np.where(hidden, UNLABELLED, np.searchsorted(legend.codes, codes)), legend)


def imagery_tile(imagery: Path, classes: Path, nodata: int, frame: MapFrame, zoom: int, x: int, y: int) -> Picture:
    """Clear where the classes are nodata."""
    opaque = np.where(read_tile(classes, frame, zoom, x, y, nodata)[0] == nodata, 0, 255).astype(np.uint8)
    return Picture(np.stack([*read_tile(imagery, frame, zoom, x, y, 0), opaque], axis=-1).view(np.uint32)[..., 0], [])


def store(workspace: Workspace, imagery: Path, classes: Path, about: About) -> None:
    """Takes `imagery` away and copies `classes`. Only the latest few previews are kept."""
    writing.add_overviews(imagery)
    earlier = listing(workspace)
    with staged(workspace.folder("previews") / str(time.time_ns())) as draft:
        draft.mkdir()
        shutil.move(imagery, draft / "imagery.tif")
        shutil.copyfile(classes, draft / "classes.tif")
        (draft / "about.json").write_text(about.model_dump_json(), encoding="utf-8")
    for place, old in enumerate(earlier, 1):
        if place >= KEPT or old.about.outputs["classes"] == about.outputs["classes"]:
            shutil.rmtree(old.folder, ignore_errors=True)


def listing(workspace: Workspace) -> list[Preview]:
    """The newest first."""
    files = sorted(workspace.folder("previews").glob("[0-9]*/about.json"), reverse=True)
    return [Preview(path.parent, About.model_validate_json(path.read_bytes())) for path in files]
