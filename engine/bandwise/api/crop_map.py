"""A crop study's map: where it is stored, its areas, its comparison with other maps, and its layers for a web map."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bandwise.analysis.crops.areas import CropAreas
from bandwise.analysis.crops.assessment import Assessment
from bandwise.analysis.crops.result import CropResult, as_numbers, as_text
from bandwise.analysis.crops.validation import Strata
from bandwise.core import colours
from bandwise.core.files import file_stamp, short_hash, staged, write_whole
from bandwise.core.progress import Report
from bandwise.core.requests import CropRequest, PredictRequest
from bandwise.data import render, writing
from bandwise.data.render import Key, Picture
from bandwise.mapping import products
from bandwise.mapping.products import MapComparison
from bandwise.store import previews
from bandwise.store.integrity import is_intact
from bandwise.store.previews import Map, Preview
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Store

CROPS, CROPLAND, MODEL = "classes.tif", "cropland.tif", "model.safetensors"


class Layer(NamedTuple):
    """A raster for a web map. `tile` takes a zoom, x and y."""

    key: Key
    tile: Callable[[int, int, int], Picture]
    path: Path


@dataclass(frozen=True)
class StoredMap:
    """The files of one request for a map. Its run is mapped once, whatever it is compared with."""

    store: Store
    request: CropRequest
    run_id: str

    @property
    def folder(self) -> Path:
        """Where the run's maps lie."""
        return self.store.folder("maps") / self.run_id

    @property
    def files(self) -> dict[str, Path]:
        """Its rasters and its model, by the endings that they get beside a user's crop map."""
        own = {
            CROPS: self.folder / CROPS,
            CROPLAND: self.folder / CROPLAND,
            MODEL: RunFolder.of(self.store, self.run_id).weights,
        }
        return own | {name: self._compared.parent / name for name in products.raster_names(self.request).values()}

    @property
    def is_whole(self) -> bool:
        """Whether the map and the comparison that is asked for have been made, and are undamaged."""
        compared = [self._compared, *self.files.values()] if self._compares else []
        return self._is_mapped and all(map(is_intact, compared))

    def map(self) -> Map:
        """Read the map's description."""
        stored = Map.model_validate_json(self._about.read_bytes())
        return stored.model_copy(update={"outputs": {"classes": self.files[CROPS], "cropland": self.files[CROPLAND]}})

    def comparison(self) -> MapComparison | None:
        """Read the comparison, if one is asked for."""
        return MapComparison.model_validate_json(self._compared.read_bytes()) if self._compares else None

    def preview(self) -> Preview | None:
        """Return the map's preview, unless later ones have displaced it."""
        ending = self.files[CROPS].parts[-3:]
        return next((each for each in previews.listing(self.store) if each.map.path.parts[-3:] == ending), None)

    def make(self, assessment: Assessment, needs_preview: bool, report: Report) -> None:
        """Map the run's series and compare it, as far as that has not been done."""
        from bandwise.mapping.mapper import predict  # Here, since a finished map is read without it.

        with self.store.lock(f"map-{self.run_id}"):
            if not self._is_mapped or (needs_preview and not self.preview()):
                out, cropland = self.files[CROPS], self.files[CROPLAND]
                request = PredictRequest(run_id=self.run_id, out=out, cropland=cropland, preview=True, overwrite=True)
                write_whole(self._about, predict(self.store, request, report)[0].model_dump_json())
            if not self.is_whole:
                dataset, split, held_out = assessment.dataset, assessment.split, assessment.held_out
                folder = self._compared.parent
                found = products.compare(self.request, dataset, split, held_out, self.map(), folder, report)
                write_whole(self._compared, found.model_dump_json())

    def export(self, outputs: Mapping[str, Path]) -> None:
        """Copy its files to the user's paths, where they appear only once all are whole."""
        with ExitStack() as drafts:
            for name, path in outputs.items():
                shutil.copyfile(self.files[name], drafts.enter_context(staged(path)))
        for path in outputs.values():
            writing.remove_sidecars(path)

    @property
    def _is_mapped(self) -> bool:
        return all(map(is_intact, (self._about, self.files[CROPS], self.files[CROPLAND])))

    @property
    def _compares(self) -> bool:
        return bool(products.other_maps(self.request) or self.request.reference_ha)

    @property
    def _about(self) -> Path:
        return self.folder / "map.json"

    @property
    def _compared(self) -> Path:
        asked = self.request.model_dump(mode="json", include={"reference", "products", "reference_ha"})
        stamps = [file_stamp(each.path) for each in products.other_maps(self.request)]
        return self.folder / short_hash(asked, stamps) / "comparison.json"


@dataclass(frozen=True, eq=False, repr=False)
class CropMap(CropResult):
    """A map of cropland and crops, with its accuracy, its areas, any comparison, and the files that were `written`."""

    assessment: Assessment
    areas: CropAreas
    comparison: MapComparison | None
    written: tuple[Path, ...]
    _stored: StoredMap

    @property
    def run_id(self) -> str:
        """The run that made it."""
        return self.assessment.run_id

    @property
    def files(self) -> dict[str, Path]:
        """Its rasters and its model in the workspace, by the endings of their names."""
        has_mask = self.assessment.split.samples.has_non_cropland
        return {name: path for name, path in self._stored.files.items() if has_mask or name != CROPLAND}

    @property
    def preview(self) -> Preview | None:
        """The copy that a web map draws, with the imagery, unless later ones have displaced it."""
        return self._stored.preview()

    def to_frame(self) -> pd.DataFrame:
        """Return each class's area."""
        return self.areas.to_frame()

    def points_to_label(self) -> str:
        """Return a stratified random sample of the map as CSV. Once labelled, it can be the `validation`."""
        return Strata(self.areas.map).points_to_label()

    def product_scores(self) -> pd.DataFrame:
        """Return each compared map's area of cropland, and its scores on the pixels and at the samples."""
        return as_numbers(
            {"map": each.name, "hectares": each.hectares, "area_bias": each.area_bias, "scored": where, **dict(scores)}
            for each in (self.comparison.maps if self.comparison else ())
            for where, scores in (("on_pixels", each.on_pixels), ("at_samples", each.at_samples))
            if scores
        )

    def product_tables(self) -> dict[str, pd.DataFrame]:
        """Return `product_scores` for reading, by title."""
        if not self.comparison:
            return {}
        maps = self.comparison.maps
        return {
            "Cropland area": as_text(
                {"map": each.name, "ha": f"{each.hectares:,.1f}", "area_bias": each.area_bias} for each in maps
            ),
            "Cropland, pixel by pixel": as_text(
                {"map": each.name, **dict(each.on_pixels)} for each in maps if each.on_pixels
            ),
            "Cropland at the samples": as_text(
                {"map": each.name, **dict(each.at_samples)} for each in maps if each.at_samples
            ),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of its assessment, its areas and its comparison."""
        return self.assessment.tables() | self.areas.tables() | self.product_tables()

    @property
    def remarks(self) -> list[str]:
        """The remarks on its assessment, its areas and its comparison, and the files that were written."""
        said = self.assessment.remarks + self.areas.remarks
        if self.comparison:
            said += self.comparison.notes
        return said + [f"Wrote {path}" for path in self.written]

    def layers(self) -> dict[str, Layer]:
        """Return what can be drawn over the preview's imagery, by name. Non-cropland is left clear."""
        if not (preview := self.preview):
            return {}
        files = self.files

        def layer(file: str, key: Key) -> Layer:
            return Layer(key, partial(preview.tile_of, files[file], range(1, len(key) + 1), key), files[file])

        layers = {"Crops": Layer(preview.key, preview.prediction_tile, preview.folder / CROPS)}
        if CROPLAND in files:
            layers["Cropland"] = layer(CROPLAND, [("cropland", colours.YELLOW)])
        agreement = list(zip(products.AGREEMENT.texts, products.AGREEMENT_COLOURS[1:], strict=True))
        for name, file in products.raster_names(self._stored.request).items():
            if name == products.REFERENCE:
                layers["Cropland errors"] = layer(file, render.error_key(binary=True))
            else:
                layers[f"Against {name}"] = layer(file, agreement)
        return layers

    def wrong_samples(self) -> pd.DataFrame:
        """Return the samples that were wrong when held out, with the `row` and `col` of each on the map."""
        rows, cols = self.assessment.split.samples.places.pixels(self.areas.map.grid)
        table = self.assessment.sample_table().assign(row=rows.astype(int), col=cols.astype(int))
        return table[table.pop("wrong")]

    def __repr__(self) -> str:
        return f"<CropMap of run {self.run_id}: {self.written[0] if self.written else self.files[CROPS]}>"


def outputs_beside(out: Path, request: CropRequest) -> dict[str, Path]:
    """Name a user's files: the crop map is `out`, and the rest lie beside it under its name."""
    others = (CROPLAND, MODEL, *products.raster_names(request).values())
    return {CROPS: out} | {name: out.parent / f"{out.stem}_{name}" for name in others}
