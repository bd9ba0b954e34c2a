"""Load a trained run."""

from functools import lru_cache
from pathlib import Path

from engine.core.errors import InputError
from engine.learning.network_model import NetworkModel
from engine.store import weights
from engine.store.run_files import RunFolder
from engine.store.weights import ModelCard
from engine.store.workspace import Workspace


def load_model(workspace: Workspace, run_id: str) -> tuple[NetworkModel, ModelCard]:
    folder = RunFolder.of(workspace, run_id)
    if not folder.path.exists():
        raise InputError(
            f"This workspace has no trained run '{run_id}'; published and reference runs come without weights. List "
            "yours with: bandwise sql \"SELECT run_id, dataset, bands, level FROM results WHERE source = 'local'\""
        )
    if not folder.weights.exists():
        raise InputError(f"The weights of run '{run_id}' were pruned. Train it again from the Explore page.")
    return _load(folder.weights, folder.weights.stat().st_mtime_ns)


@lru_cache(maxsize=3)
def _load(path: Path, modified_ns: int) -> tuple[NetworkModel, ModelCard]:
    card = weights.read_card(path)
    return NetworkModel(card.model, card.scaling, card.legend.count, card.recipe, weights.read_state(path)), card
