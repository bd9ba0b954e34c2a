"""The default recipe on rare classes against plain training, with BANDWISE_TEST_DATA. It takes about four minutes.

python -m benchmarks.rare
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from bandwise import Workspace
from bandwise.models import recipes

# A name, its folder and label value, and the models and levels to train.
CASES = (
    ("roads", "korea", 30, (("lite", 0), ("lite", 2), ("svm", 0), ("forest", 0))),
    ("buildings", "korea", 10, (("lite", 0),)),
    ("water", "s2glc", 9, (("lite", 1),)),
)
BANDS = {"korea": "red,green,blue", "s2glc": "blue,green,red,nir"}


def measure(workspace: Workspace, data: Path) -> None:
    """Print the table of test IoUs."""
    print("| Class | Model | Level | Baseline | Plain | Default |\n|---|---|---|---|---|---|")
    for name, folder, value, runs in CASES:
        images, labels, test = data / folder / "images", data / folder / "labels", "test_*" if folder == "s2glc" else ()
        dataset = workspace.add(name, images=images, labels=labels, bands=BANDS[folder], positive=[value], test=test)
        for model, level in runs:
            with patch.object(recipes, "RARE_SHARE", 0):
                plain = dataset.train(level=level, model=model).scores
            default = dataset.train(level=level, model=model).scores
            scores = " | ".join(f"{score:.1f}" for score in (default.iou_baseline, plain.iou, default.iou))
            print(f"| {folder}, {name} | `{model}` | {level} | {scores} |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        measure(Workspace(scratch), Path(os.environ["BANDWISE_TEST_DATA"]))
