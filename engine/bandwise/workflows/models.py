"""Load a trained run."""

from functools import lru_cache
from pathlib import Path

from bandwise.core.files import file_stamp
from bandwise.models.catalog import AnyModel, build_model
from bandwise.store import weights
from bandwise.store.run_files import RunFolder
from bandwise.store.weights import ModelCard
from bandwise.store.workspace import Workspace


def load_model(workspace: Workspace, run_id: str) -> tuple[AnyModel, ModelCard]:
    path = RunFolder.of(workspace, run_id).required_weights()
    return _load(path, file_stamp(path))


@lru_cache(maxsize=3)
def _load(path: Path, stamp: object) -> tuple[AnyModel, ModelCard]:
    card = weights.read_card(path)
    model = build_model(
        card.model,
        card.scaling,
        card.legend.count,
        card.recipe,
        weights.read_state(path),
        optics=card.scaling.optics(card.degradation),
    )
    model.freeze()
    return model, card
