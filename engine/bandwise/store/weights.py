"""Weights as safetensors, with all that is needed to use them again."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from bandwise.core.legend import Legend
from bandwise.errors import FormatError, require_format
from bandwise.models.recipes import Recipe
from bandwise.models.scaling import Scaling

FORMAT = 1


@dataclass(frozen=True)
class ModelCard:
    """`gsd_m` is the dataset's native pixel size; the network works at 2**level times that."""

    model: str
    level: float
    degradation: str
    gsd_m: float | None
    legend: Legend
    scaling: Scaling
    recipe: Recipe
    train_seconds: float
    synthetic: bool = False


def write(path: Path, card: ModelCard, state: dict[str, np.ndarray]) -> None:
    fields = {**asdict(card), "legend": card.legend.model_dump()}
    metadata = {"format": str(FORMAT), "bands": ",".join(card.scaling.bands), "card": json.dumps(fields)}
    path.write_bytes(save(state, metadata))


def metadata_of(path: Path, key: str) -> dict:
    """The JSON that a file of this format holds under `key`."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise FormatError(
            f"{path} cannot be read as a model ({error}). Check the path, or train the model again."
        ) from error
    require_format(metadata.get("format"), FORMAT, str(path))
    if key not in metadata:
        raise FormatError(
            f"{path} holds another kind of model. Runs go to `predict`, and crop models to `crops apply`."
        )
    return json.loads(metadata[key])


def read_card(path: Path) -> ModelCard:
    fields = metadata_of(path, "card")
    scaling = Scaling(**{**fields["scaling"], "bands": tuple(fields["scaling"]["bands"])})
    parts = {"legend": Legend(**fields["legend"]), "scaling": scaling, "recipe": Recipe(**fields["recipe"])}
    return ModelCard(**{**fields, **parts})


def read_state(path: Path) -> dict[str, np.ndarray]:
    return load_file(path)
