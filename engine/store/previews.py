"""What the app keeps of a prediction so that a large scene pans quickly: the classes, and imagery with overviews."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.core.files import short_hash, staged
from engine.core.legend import Legend
from engine.imagery import render, writing
from engine.imagery.map_frame import MapFrame
from engine.imagery.map_tiles import read_tile
from engine.imagery.rasters import grid_of, open_raster
from engine.imagery.render import Picture
from engine.store.weights import ModelCard
from engine.store.workspace import Workspace

KEPT = 5


@dataclass(frozen=True)
class Preview:
    folder: Path

    @classmethod
    def of(cls, workspace: Workspace, output: Path) -> "Preview":
        return cls(workspace.folder("previews") / short_hash(str(output)))

    def store(self, imagery: Path, classes: Path, card: ModelCard) -> None:
        writing.add_overviews(imagery)
        with staged(self.folder) as draft:
            draft.mkdir()
            shutil.move(imagery, draft / "imagery.tif")
            shutil.copyfile(classes, draft / "classes.tif")
            (draft / "legend.json").write_text(card.legend.model_dump_json(), encoding="utf-8")
            shutil.rmtree(self.folder, ignore_errors=True)
        kept = sorted(self.folder.parent.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime, reverse=True)
        for old in kept[KEPT:]:
            shutil.rmtree(old, ignore_errors=True)

    def open(self) -> "Tiles":
        with open_raster(self.folder / "classes.tif") as raster:
            grid, nodata = grid_of(raster), int(raster.nodata)
        legend = Legend.model_validate_json((self.folder / "legend.json").read_bytes())
        return Tiles(self.folder, MapFrame(grid, grid.whole), legend, nodata)


@dataclass(frozen=True)
class Tiles:
    folder: Path
    frame: MapFrame
    legend: Legend
    nodata: int

    def imagery(self, zoom: int, x: int, y: int) -> Picture:
        colours = read_tile(self.folder / "imagery.tif", self.frame, zoom, x, y, 0)
        opaque = np.where(self._codes(zoom, x, y) == self.nodata, 0, 255).astype(np.uint8)
        return Picture(np.stack([*colours, opaque], axis=-1).view(np.uint32)[..., 0], [])

    def prediction(self, zoom: int, x: int, y: int) -> Picture:
        """Of two classes only the positive is drawn, so that the imagery shows through the rest."""
        codes = self._codes(zoom, x, y)
        hidden = (codes == self.nodata) | (codes == 0 if self.legend.positive else False)
        return render.classes(np.where(hidden, -1, np.searchsorted(self.legend.codes, codes)), self.legend)

    def _codes(self, zoom: int, x: int, y: int) -> np.ndarray:
        return read_tile(self.folder / "classes.tif", self.frame, zoom, x, y, self.nodata)[0]
