"""Sampled observations and crop models, as plain arrays. Nothing is pickled."""

import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from bandwise.core.files import staged
from bandwise.core.legend import Legend
from bandwise.core.observations import Observations
from bandwise.core.record import Record
from bandwise.crops.model import CropModel
from bandwise.crops.stages import Step
from bandwise.data.places import Places
from bandwise.errors import FormatError
from bandwise.models.classifiers.learners import arrays_of, from_arrays
from bandwise.store import weights


class _Description(Record):
    steps: list[Step]
    names: tuple[str, ...]
    legend: Legend
    dates: tuple[date, ...]
    period_days: int
    synthetic: bool


def write_model(path: Path, model: CropModel) -> None:
    description = _Description(**{name: getattr(model, name) for name in _Description.model_fields})
    arrays = {
        name: array
        for number, classifier in enumerate(model.classifiers)
        for name, array in arrays_of(classifier, f"{number}.").items()
    }
    path.write_bytes(save(arrays, {"format": str(weights.FORMAT), "crops": description.model_dump_json()}))


def read_model(path: Path) -> CropModel:
    fields, arrays = weights.metadata_of(path, "crops"), weights.read_state(path)
    try:
        description = _Description.model_validate(fields)
        classifiers = [from_arrays(arrays, f"{number}.") for number in range(len(description.steps))]
    except (KeyError, ValueError) as error:
        raise FormatError(f"{path} is damaged. Train the model again.") from error
    return CropModel(**dict(description), classifiers=classifiers)


def write_samples(path: Path, places: Places, observations: Observations) -> None:
    arrays = {name: value for name, value in vars(places).items() if isinstance(value, np.ndarray)}
    rest = {name: value for name, value in vars(places).items() if name not in arrays}
    about = {"places": rest, "layers": observations.layers, "dates": list(map(str, observations.dates))}
    with staged(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, about=json.dumps(about), values=observations.values, **arrays)


def read_samples(path: Path) -> tuple[Places, Observations]:
    with np.load(path) as file:
        arrays = dict(file)
    about, values = json.loads(arrays.pop("about").item()), arrays.pop("values")
    places = Places(**arrays, **about["places"])
    dates = tuple(map(date.fromisoformat, about["dates"]))
    return replace(places, notes=tuple(places.notes)), Observations(dates, tuple(about["layers"]), values)
