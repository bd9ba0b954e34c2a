"""Any model of a sweep, by its name."""

import timeit

import numpy as np

from bandwise.core.optics import Optics
from bandwise.core.protocols import Patch
from bandwise.models.network_model import NetworkModel, State
from bandwise.models.pixel_model import PixelModel
from bandwise.models.recipes import PIXEL_MODELS, Recipe
from bandwise.models.scaling import Scaling

AnyModel = NetworkModel | PixelModel


def build_model(
    name: str, scaling: Scaling, classes: int, recipe: Recipe, state: State | None = None, optics: Optics | None = None
) -> AnyModel:
    return (PixelModel if name in PIXEL_MODELS else NetworkModel)(name, scaling, classes, recipe, state, optics=optics)


def seconds_per_tile(model: AnyModel) -> float:
    """To predict 256 × 256 pixels, the size for which Ramos and Sappa (2025) give their times."""
    low, high = (np.array(ends, np.float32)[:, None, None] for ends in (model.scaling.low, model.scaling.high))
    pixels = low + (high - low) * np.random.default_rng(0).random((len(low), 256, 256), np.float32)
    tile = Patch(pixels, np.ones((256, 256), bool), model.scaling.bands)
    return min(timeit.repeat(lambda: model.predict(tile), number=1, repeat=2))
