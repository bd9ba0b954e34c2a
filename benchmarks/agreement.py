"""Check, on a binary run's test set at level 0, that the fast path agrees with plain float32 and leaves no seams.

    python -m benchmarks.agreement RUN_ID... [--bfloat16]

--bfloat16 uses that precision even where it is emulated, which is slow but rounds alike.
"""

import argparse
from dataclasses import replace

import numpy as np

from bandwise import Run, Workspace
from bandwise.core.protocols import UNLABELLED
from bandwise.data.sources import Regions
from bandwise.metrics import confusion
from bandwise.models.hardware import best_hardware
from bandwise.models.inference import predict_window
from bandwise.models.network_model import NetworkModel
from bandwise.models.recipes import Recipe
from bandwise.models.tiling import Blend
from bandwise.store import run_files
from bandwise.store.run_files import RunFolder


def compare(run: Run, bfloat16: bool, scenes: int) -> str:
    """Predict a run's test set both ways, and return its row of the table."""
    path, hardware = RunFolder.of(run.workspace.store, run.id).weights, best_hardware()
    card = run_files.read_card(path)

    def network(bfloat16: bool) -> NetworkModel:
        assert card.scaling and isinstance(card.recipe, Recipe)
        state = run_files.read_state(path)
        return NetworkModel(card.model, card.scaling, 2, card.recipe, state, replace(hardware, bfloat16=bfloat16))

    exact, fast = network(False), network(bfloat16 or hardware.bfloat16)
    fast.freeze()
    parts = []
    for _, source, window in Regions(run.dataset).test()[:scenes]:
        decided = [confusion.decide(predict_window(model, source, 0, window).native) for model in (exact, fast)]
        rows, cols = np.ogrid[window.row : window.bottom, window.col : window.right]
        parts.append(
            np.stack([source.read_labels(window), *decided, _on_seam(fast, rows) | _on_seam(fast, cols)]).reshape(4, -1)
        )
    columns = np.concatenate(parts, axis=1)
    truth, plain, quick, seam = columns[:, columns[0] != UNLABELLED]
    ious = [float(confusion.iou(confusion.tally(confusion.count(truth, each, 2)))) for each in (plain, quick)]
    wrong = [100 * (truth != quick)[seam == side].mean() if seam.any() else np.nan for side in (1, 0)]
    figures = f"{100 * (plain == quick).mean():.3f} | {ious[1] - ious[0]:+.3f} | {wrong[0]:.2f} | {wrong[1]:.2f}"
    return f"| {card.model} | {fast.hardware} | {figures} |"


def _on_seam(model: NetworkModel, positions: np.ndarray) -> np.ndarray:
    """Mark where two tiles overlap. A network that is not tiled has no seams."""
    if not isinstance(tiling := model.tiling, Blend):
        return np.zeros(positions.shape, bool)
    return (positions >= tiling.stride) & (positions % tiling.stride < tiling.overlap)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_ids", nargs="+")
    parser.add_argument("--bfloat16", action="store_true")
    parser.add_argument("--scenes", type=int, default=1000, help="use only this many test regions")
    options = parser.parse_args()
    print("| Network | Fast path | Pixels that agree, % | IoU change | Wrong on seams, % | Wrong elsewhere, % |")
    for run_id in options.run_ids:
        print(compare(Workspace().run(run_id), options.bfloat16, options.scenes), flush=True)
