"""Samples with their observations and classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandwise.core.legend import MAX_CLASSES, Legend, text_key
from bandwise.core.observations import Observations
from bandwise.crops.features import Stack
from bandwise.crops.settings import NON_CROPLAND, CropSettings
from bandwise.data.places import Places
from bandwise.errors import InputError

FEWEST_SAMPLES = 20
LISTED_LABELS = 40


@dataclass(frozen=True, eq=False)
class Samples:
    """`classes` is 0 for non-cropland, counts `crops` from 1, and is `untyped` for cropland of no known crop."""

    places: Places
    observations: Observations
    settings: CropSettings
    crops: tuple[str, ...]
    classes: np.ndarray

    @classmethod
    def of(cls, places: Places, observations: Observations, settings: CropSettings) -> "Samples":
        known = np.unique(places.labels).tolist()
        crops, cropland, ignored = (
            matching(each, known) for each in (settings.crops, settings.cropland, settings.ignore)
        )
        if not 0 < len(crops) < MAX_CLASSES:
            raise InputError(f"Name 1 to {MAX_CLASSES - 1} crops with --crops. The labels are: {_listed(known)}.")
        if twice := [name for name in known if [*crops, *cropland, *ignored].count(name) > 1]:
            raise InputError(f"'{twice[0]}' is in more than one of --crops, --cropland and --ignore. Keep it in one.")
        if _are_codes(crops):
            crops = sorted(crops, key=int)
        kept = places.without(np.isin(places.labels, ignored), "with an ignored label")
        if len(kept) < FEWEST_SAMPLES:
            raise InputError(
                f"{len(kept)} samples are too few to train and judge a map. Give at least {FEWEST_SAMPLES}."
            )
        classes = classes_of(kept.labels, crops, cropland)
        if len(np.unique(classes)) < 2:
            raise InputError(f"Every sample is {crops[0]}, so any map would score 100. Add samples of other ground.")
        return cls(kept, observations.at(np.isin(places.rows, kept.rows)), settings, tuple(crops), classes)

    @property
    def untyped(self) -> int:
        return len(self.crops) + 1

    @property
    def untyped_labels(self) -> list[str]:
        return np.unique(self.places.labels[self.classes == self.untyped]).tolist()

    @property
    def names(self) -> tuple[str, ...]:
        return NON_CROPLAND, *self.crops

    @property
    def has_other_ground(self) -> bool:
        return bool((self.classes == 0).any())

    @cached_property
    def stack(self) -> Stack:
        return Stack.of(self.observations, self.settings.period_days)

    @property
    def legend(self) -> Legend:
        """Of the crop map: 0 is non-cropland, and crops keep their codes if they have any."""
        if _are_codes(self.crops):
            return Legend(classes=(0, *map(int, self.crops)))
        return Legend(classes=tuple(range(self.untyped)), texts=self.crops)


def classes_of(labels: np.ndarray, crops: Sequence[str], cropland: Sequence[str]) -> np.ndarray:
    numbers = {text_key(name): min(number, len(crops) + 1) for number, name in enumerate([*crops, *cropland], 1)}
    return np.array([numbers.get(text_key(label), 0) for label in labels.tolist()])


def matching(given: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each entry is a label, which may hold commas, or else a list of labels."""
    spellings = {text_key(name): name for name in known}
    wanted = [part for entry in given for part in ([entry] if text_key(entry) in spellings else entry.split(","))]
    for name in wanted:
        if text_key(name) not in spellings:
            raise InputError(f"No sample is labelled '{name.strip()}'. Choose from: {_listed(known)}.")
    return list(dict.fromkeys(spellings[text_key(name)] for name in wanted))


def _are_codes(names: Sequence[str]) -> bool:
    return all(name.isascii() and name.isdecimal() and name[0] != "0" and len(name) < 10 for name in names)


def _listed(names: Sequence[str]) -> str:
    return "; ".join(names[:LISTED_LABELS]) + "; ..." * (len(names) > LISTED_LABELS)
