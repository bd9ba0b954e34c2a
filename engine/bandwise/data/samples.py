"""Samples with their values and classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bandwise.core.assets import UNDATED
from bandwise.core.dataset import SampleSet
from bandwise.core.legend import LISTED_LABELS, MAX_CLASSES, NON_CROPLAND, Legend, matching_labels, text_key
from bandwise.core.protocols import UNLABELLED, Patch
from bandwise.core.requests import PERIOD_DAYS
from bandwise.errors import InputError

if TYPE_CHECKING:
    from bandwise.data.places import Places
    from bandwise.metrics.independence import Spacing

FEWEST_SAMPLES = 20
STAGES = {
    "cropland": "cropland against the rest",
    "crops": "the crop of each true crop sample, whatever the mask says",
    "overall": "end to end: every crop and non-cropland, with the mask's errors",
}


@dataclass(frozen=True)
class HeldOut:
    """Each sample's class from the model that did not see it, and its `crop` if it were known to be cropland.

    Both are UNLABELLED for a sample that is in no test set. `learners` says which settings each step was tuned to.
    """

    classes: np.ndarray
    crop: np.ndarray
    learners: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled places with their values, as a patch of one row.

    `classes` is 0 for non-cropland, counts the legend's crops from 1, and is `untyped` for cropland of no known crop.
    """

    places: "Places"
    patch: Patch
    legend: Legend
    classes: np.ndarray

    @classmethod
    def of(
        cls, places: "Places", patch: Patch, legend: Legend, cropland: Sequence[str], ignore: Sequence[str]
    ) -> "Samples":
        """Give places their classes, leaving out those whose label is ignored."""
        is_ignored = np.isin(places.labels, ignore)
        used = places.without(is_ignored, "with an ignored label")
        if len(used) < FEWEST_SAMPLES:
            raise InputError(f"{len(used)} samples are too few to train and test on. Give at least {FEWEST_SAMPLES}.")
        classes = classes_of(used.labels, legend.names[1:], cropland)
        if len(np.unique(classes)) < 2:
            raise InputError(f"Every sample is {legend.names[1]}, so any map would score 100. Add other classes.")
        return cls(used, patch.at(~is_ignored), legend, classes)

    @classmethod
    def from_source(cls, places: "Places", patch: Patch, legend: Legend, source: SampleSet) -> "Samples":
        """Give places their classes, leaving out those whose label is ignored."""
        return cls.of(places, patch, legend, source.cropland, source.ignore)

    @property
    def crops(self) -> tuple[str, ...]:
        """The names of the crops."""
        return self.legend.names[1:]

    @property
    def untyped(self) -> int:
        """The class of cropland of no known crop."""
        return self.legend.count

    @property
    def truth(self) -> np.ndarray:
        """The classes that a map can be right or wrong about: cropland of no known crop is UNLABELLED."""
        return np.where(self.classes == self.untyped, UNLABELLED, self.classes)

    @property
    def has_non_cropland(self) -> bool:
        """Whether any sample is not cropland."""
        return bool((self.classes == 0).any())

    def at_stage(self, stage: str, held_out: HeldOut) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        """Return the true classes, the predicted ones and their names, as one of STAGES scores them."""
        names: tuple[str, ...]
        if stage == "cropland":
            truth, predicted, names = self.classes.clip(0, 1), held_out.classes.clip(0, 1), (NON_CROPLAND, "cropland")
        elif stage == "crops":
            truth, predicted, names = np.maximum(self.truth - 1, UNLABELLED), held_out.crop - 1, self.crops
        else:
            truth, predicted, names = self.truth, held_out.classes, self.legend.names
        return np.where(held_out.classes == UNLABELLED, UNLABELLED, truth), predicted, names

    def spacing(self) -> "Spacing | None":
        """Measure how alike neighbours are, in NDVI on the date when the cropland is greenest. It needs coordinates."""
        # Here, since they load numba and SciPy, which scenes are split without.
        from bandwise.metrics.independence import measure_spacing
        from bandwise.models.features import Stack, available

        if not self.places.located:
            return None
        features, stack = available(self.patch.bands), Stack.of(self.patch, PERIOD_DAYS)
        feature = "ndvi" if "ndvi" in features else features[0]
        profile = stack.profile(feature).astype(float)
        peak = int(profile[:, self.classes > 0].mean(1).argmax())
        when = "" if stack.dates[peak] == UNDATED else f" on {stack.dates[peak]}"
        return measure_spacing(self.places.metres(), profile[peak], feature.upper() + when)


def crop_legend(
    labels: np.ndarray, crops: Sequence[str], cropland: Sequence[str], ignore: Sequence[str]
) -> tuple[Legend, list[str], list[str]]:
    """Return a crop map's legend, and the labels that `cropland` and `ignore` mean, as the samples spell them.

    Non-cropland is 0. Crops keep their codes if they have any, and are otherwise numbered in the order given.
    """
    known = np.unique(labels).tolist()
    crops, cropland, ignore = (matching_labels(each, known) for each in (crops, cropland, ignore))
    if not 0 < len(crops) < MAX_CLASSES:
        raise InputError(f"Name 1 to {MAX_CLASSES - 1} crops with `crops`, among: {'; '.join(known[:LISTED_LABELS])}.")
    if twice := [name for name in known if [*crops, *cropland, *ignore].count(name) > 1]:
        raise InputError(f"'{twice[0]}' is in more than one of `crops`, `cropland` and `ignore`. Keep it in one.")
    if all(name.isascii() and name.isdecimal() and name[0] != "0" and len(name) < 10 for name in crops):
        crops = sorted(crops, key=int)
        legend = Legend(classes=(0, *map(int, crops)), class_names=(NON_CROPLAND, *crops))
    else:
        legend = Legend(classes=tuple(range(len(crops) + 1)), texts=tuple(crops), class_names=(NON_CROPLAND, *crops))
    return legend, cropland, ignore


def classes_of(labels: np.ndarray, crops: Sequence[str], cropland: Sequence[str]) -> np.ndarray:
    """Turn labels into classes, as `Samples` numbers them."""
    numbers = {text_key(name): min(number, len(crops) + 1) for number, name in enumerate([*crops, *cropland], 1)}
    return np.array([numbers.get(text_key(label), 0) for label in labels.tolist()])
