"""What the user chooses about a crop classification."""

from typing import Literal

from pydantic import Field

from bandwise.core.record import Record

# Short enough to keep ten-day medians apart, and long enough to join the passes of two satellites.
PERIOD_DAYS = 8
METHODS = {
    "svm-forest": "an SVM for cropland, then forests for the crops inside its mask",
    "svm-svm": "an SVM for cropland, then SVMs for the crops",
    "forest": "one forest for everything",
    "svm": "one SVM for everything",
}
PRESETS = {
    "default": "every band and index on every date, with settings tuned on training folds",
    "xu": "Xu et al.: their features, seasons and settings, on one median per season",
}
SPLITS = {
    "blocks": "cross-validation over squares of ground, never parting a field",
    "random": "one random 7:3 split, as in Xu et al. Neighbours fall on both sides, which flatters the map.",
}
XU_CLOUD_LIMIT = 20.0
NON_CROPLAND = "non-cropland"


class CropSettings(Record):
    """`cropland` names labels that are cropland of no known crop. A season reads wheat,barley=03-01:07-15."""

    crops: tuple[str, ...]
    cropland: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    method: Literal["svm-forest", "svm-svm", "forest", "svm"] = "svm-forest"
    preset: Literal["default", "xu"] = "default"
    seasons: tuple[str, ...] = ()
    period_days: int = Field(default=PERIOD_DAYS, ge=1, le=366)
    balanced: bool = False
    split: Literal["blocks", "random"] = "blocks"
    folds: int = Field(default=5, ge=2, le=20)
    block_km: float | None = Field(default=None, ge=0.001, le=20_000)
    seed: int = Field(default=0, ge=0, lt=2**31)
