"""Make one prediction, file to file, by one contender in a process of its own, and print the seconds after its imports.

TerraTorch runs in an environment of its own, which needs this checkout and its requirements on its path too.
"""

import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import rasterio
import torch

from bandwise import PredictRequest, Workspace
from bandwise.models.hardware import best_hardware
from bandwise.models.networks.catalog import architecture
from bandwise.models.scaling import Scaling
from bandwise.store import run_files
from bandwise.store.run_files import RunFolder
from benchmarks.plain_loop import BATCH, OVERLAP, TILE, plain_loop, scale

Loop = Callable[[torch.nn.Module, Scaling, np.ndarray], np.ndarray]


def ours(run_id: str, image: Path, out: Path) -> None:
    """Map an image as Bandwise does."""
    Workspace().predict(PredictRequest(run_id=run_id, image=str(image), out=out, overwrite=True))


def with_loop(loop: Loop, run_id: str, image: Path, out: Path) -> None:
    """Map an image with a run's weights in another loop."""
    path = RunFolder.of(Workspace().store, run_id).weights
    card = run_files.read_card(path)
    assert card.scaling
    network = architecture(card.model).build(len(card.scaling.bands), 2)
    network.load_state_dict({name: torch.from_numpy(value) for name, value in run_files.read_state(path).items()})
    with rasterio.open(image) as raster:
        pixels, profile = raster.read(), raster.profile
    probabilities = loop(network.to(best_hardware().device).eval(), card.scaling, pixels)
    with rasterio.open(out, "w", **{**profile, "count": 1, "dtype": "uint8", "predictor": 1, "zlevel": 1}) as raster:
        raster.write((probabilities > 0.5).view(np.uint8), 1)


@torch.inference_mode()
def terratorch_loop(network: torch.nn.Module, scaling: Scaling, pixels: np.ndarray) -> np.ndarray:
    """Predict (H, W) probabilities with TerraTorch's tiled_inference."""
    tiled_inference = import_module("terratorch.tasks.tiled_inference").tiled_inference
    device = best_hardware().device
    image = scale(torch.from_numpy(pixels).to(device), scaling)[None]
    logits = tiled_inference(
        network, image, crop=TILE, stride=TILE - OVERLAP, delta=0, padding=False, batch_size=BATCH[device.type]
    )
    return logits[0, 0].sigmoid().cpu().numpy()


if __name__ == "__main__":
    contender, run_id, image, out = sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])
    modules = ["bandwise.mapping.mapper", "bandwise.models.network_model", "bandwise.models.pixel_model", *sys.argv[5:]]
    if contender == "terratorch":
        modules.append("terratorch")
    for module in modules:
        import_module(module)
    start = time.perf_counter()
    if contender == "ours":
        ours(run_id, image, out)
    elif contender != "idle":
        with_loop(plain_loop if contender == "plain" else terratorch_loop, run_id, image, out)
    print(time.perf_counter() - start)
