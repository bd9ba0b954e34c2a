"""A dataset's samples and folds, stored as plain arrays so that its imagery is sampled only once."""

import json
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from bandwise.core.assets import CONTENT_ONLY
from bandwise.core.dataset import Dataset, SampleSet, Scene
from bandwise.core.files import short_hash, staged
from bandwise.core.protocols import Patch, Progress
from bandwise.data import sampling
from bandwise.data.places import Places
from bandwise.data.samples import Samples
from bandwise.data.splitting import Folds, split_samples
from bandwise.metrics.independence import Spacing
from bandwise.store.integrity import is_intact, read_arrays
from bandwise.store.workspace import Store


@dataclass(frozen=True, eq=False)
class SplitSamples:
    """A dataset's samples, their folds, and their spacing if they have coordinates."""

    samples: Samples
    folds: Folds
    spacing: Spacing | None


@lru_cache(maxsize=2)
def load(store: Store, dataset: Dataset) -> SplitSamples:
    """Return a dataset's samples and folds, making the stored ones again from its files if they are damaged."""
    source = dataset.samples
    assert source
    places, patch = values(store, source, next(iter(dataset.scenes), None))
    samples = Samples.from_source(places, patch, dataset.legend, source)
    spacing_as_json = TypeAdapter[Spacing | None](Spacing | None)
    if not is_intact(path := _folds_path(store, dataset)):
        spacing = samples.spacing()
        folds = split_samples(samples, dataset.split, spacing.semivariogram.range if spacing else None)
        _write(path, {**vars(folds), "spacing": spacing_as_json.dump_python(spacing)})
    fields = _read(path)
    spacing = spacing_as_json.validate_python(fields.pop("spacing"))
    return SplitSamples(samples, Folds(**fields), spacing)


def values(
    store: Store, source: SampleSet, scene: Scene | None, progress: Progress = lambda share: None
) -> tuple[Places, Patch]:
    """Return the places of a set of samples with their values, reading them from its files the first time."""
    if not is_intact(path := _values_path(store, source, scene)):
        for stamp in (*source.stamps, *(scene.images if scene else ())):
            stamp.check()
        places, patch = sampling.read_samples(source.paths, source.reading, source.values, scene, progress)
        _write(
            path, {**vars(places), "pixels": patch.pixels, "bands": patch.bands, "dates": list(map(str, patch.dates))}
        )
    fields = _read(path)
    dates = list(map(date.fromisoformat, fields.pop("dates")))
    patch = Patch.dated(fields.pop("pixels"), tuple(fields.pop("bands")), dates)
    return replace(Places(**fields), notes=tuple(fields["notes"])), patch


def files_of(store: Store, dataset: Dataset) -> set[Path]:
    """List the files in which a dataset's samples are stored. Other datasets may share them."""
    if not dataset.samples:
        return set()
    return {_values_path(store, dataset.samples, next(iter(dataset.scenes), None)), _folds_path(store, dataset)}


def _values_path(store: Store, source: SampleSet, scene: Scene | None) -> Path:
    included = {"file", "more_files", "sidecars", "reading", "values"}
    read_from = source.model_dump(mode="json", include=included, context=CONTENT_ONLY)
    imagery = scene.model_dump(mode="json", include={"images", "assets"}, context=CONTENT_ONLY) if scene else None
    return store.folder("samples") / f"{short_hash(read_from, imagery, sampling.READER_VERSION)}.npz"


def _folds_path(store: Store, dataset: Dataset) -> Path:
    return store.folder("samples") / f"{dataset.fingerprint}-folds.npz"


def _write(path: Path, fields: dict) -> None:
    """Write arrays as they are, and the other fields as JSON. Nothing is pickled."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    others = json.dumps({name: value for name, value in fields.items() if name not in arrays})
    with staged(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, others=others, **arrays)


def _read(path: Path) -> dict:
    arrays = read_arrays(path)
    return json.loads(arrays.pop("others").item()) | arrays
