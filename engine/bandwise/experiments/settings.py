"""What a sweep is asked to do, and the settings that all its runs share."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from bandwise.core.configuration import Configuration
from bandwise.core.dataset import Dataset
from bandwise.core.files import short_hash
from bandwise.core.optics import RESAMPLE, parse_degradation
from bandwise.core.record import Record
from bandwise.errors import InputError
from bandwise.metrics.blocks import block_side
from bandwise.models import warm
from bandwise.models.recipes import PIXEL_MODELS, Recipe, budget_unit, recipe_for
from bandwise.store import datasets
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace

PROTOCOLS = ("scratch", "warm")
DEFAULT_PROTOCOL = "scratch"
GREEDY = "greedy"
MAX_SEED = 2**31 - 1


class SweepRequest(Record):
    """`bands` and `levels` are written as on the command line. Without `seeds`, the recipe's own is used."""

    dataset: str
    model: str = "lite"
    preset: str = "default"
    protocol: str = DEFAULT_PROTOCOL
    degradation: str = "resample"
    steps: int | None = None
    bands: str = "all"
    levels: str = "0,1,2"
    seeds: tuple[int, ...] = ()
    until_level: bool = False
    audit: bool = True
    keep_weights: bool = True
    restore_weights: bool = False
    scheduler: str | None = None

    def __str__(self) -> str:
        parts = [self.dataset, self.model, self.protocol, f"bands {self.bands}", f"levels {self.levels}"]
        parts += [f"{self.steps} {budget_unit(self.model)}"] * bool(self.steps) + [
            f"seeds {','.join(map(str, self.seeds))}"
        ] * any(self.seeds)
        parts += [self.degradation] * (self.degradation != RESAMPLE) + ["until level"] * self.until_level
        return " · ".join(parts)


@dataclass(frozen=True)
class Sweep:
    """Runs with the same settings belong to one sweep, whenever they were made."""

    dataset: Dataset
    model: str
    preset: str
    protocol: str
    degradation: str
    recipe: Recipe

    @classmethod
    def of(cls, workspace: Workspace, request: SweepRequest) -> "Sweep":
        if request.protocol not in PROTOCOLS:
            raise InputError(f"There is no protocol '{request.protocol}'. Choose from {', '.join(PROTOCOLS)}.")
        if request.protocol == "warm" and request.model in PIXEL_MODELS:
            raise InputError(f"The warm protocol tunes a network, which {request.model} is not. Use scratch.")
        dataset = datasets.load(workspace, request.dataset)
        degradation = str(parse_degradation(request.degradation, dataset.bands) or RESAMPLE)
        recipe = recipe_for(request.model, request.preset, dataset.training_pixels, request.steps)
        return cls(dataset, request.model, request.preset, request.protocol, degradation, recipe)

    @cached_property
    def id(self) -> str:
        recipes = [self.recipe, *((warm.parent_recipe(self.recipe), self.run_recipe) if self.is_warm else ())]
        return short_hash(self.dataset.fingerprint, self.model, self.degradation, list(map(asdict, recipes)))

    @property
    def is_warm(self) -> bool:
        return self.protocol == "warm"

    @property
    def run_recipe(self) -> Recipe:
        return warm.tuning_recipe(self.recipe) if self.is_warm else self.recipe

    @property
    def block_px(self) -> int:
        return block_side(self.dataset.test_pixels)

    @property
    def from_scratch(self) -> "Sweep":
        return replace(self, protocol="scratch")

    def run_id(self, configuration: Configuration, seed: int) -> str:
        return short_hash(self.id, configuration.bands, configuration.level, seed)

    def row(self) -> Row:
        scope = "positive class" if self.dataset.legend.count == 2 else "mean over classes"
        return {
            "sweep_id": self.id,
            "source": "local",
            "dataset": self.dataset.name,
            "model": self.model,
            "preset": self.preset,
            "protocol": self.protocol,
            "degradation": self.degradation,
            "steps": self.recipe.steps,
            "synthetic": self.dataset.synthetic,
            "native_gsd_m": self.dataset.gsd_m,
            "pansharpened": self.dataset.pansharpened,
            "classes": self.dataset.legend.count,
            "block_px": self.block_px,
            "fingerprint": self.dataset.fingerprint,
            "recipe": json.dumps(asdict(self.recipe)),
            "convention": f"{scope}, pooled over the test split, on the native grid",
            "note": "Synthetic data." if self.dataset.synthetic else None,
        }


def parent_id(sweep_id: str, seed: int) -> str:
    return f"{sweep_id}-{seed}"
