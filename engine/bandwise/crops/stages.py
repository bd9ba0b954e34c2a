"""The hierarchy: steps that each settle some classes and pass the rest on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bandwise.crops import indices
from bandwise.crops.features import Features, Season
from bandwise.crops.samples import Samples, matching
from bandwise.errors import InputError
from bandwise.models.classifiers.learners import ForestLearner, Learner, SvmLearner

XU_CROPLAND = "blue", "green", "red", "rededge1", "rededge2", "nir", "swir1", "ndvi", "ndbi", "mndwi", "evi"
XU_CROPS = "blue", "green", "red", "rededge1", "rededge2", "nir", "nir08", "swir1", "ndvi", "mndwi", "evi", "rei"
XU_YEAR, XU_WHEAT, XU_SUMMER = map(Season.parse, ("03-15:11-10", "03-01:07-15", "04-01:11-10"))
XU_CROPLAND_SVM, XU_CROP_SVM = SvmLearner(20, 10, standard=False), SvmLearner(20, 22, standard=False)
XU_WHEAT_FOREST, XU_SUMMER_FOREST = ForestLearner(320, 0.53, 4, 140), ForestLearner(360, 0.58, 4, 140)


@dataclass(frozen=True)
class Step:
    """Its classifier answers with a place in `settles`, or with the place after those for a class that it `passes`."""

    name: str
    features: Features
    learner: Learner
    settles: tuple[int, ...]
    passes: tuple[int, ...] = ()

    def targets(self, classes: np.ndarray) -> np.ndarray:
        """-1 for a sample that it does not learn from."""
        places = {
            **dict.fromkeys(self.passes, len(self.settles)),
            **{each: place for place, each in enumerate(self.settles)},
        }
        return np.array([places.get(each, -1) for each in range(classes.max() + 1)])[classes]


def steps_for(samples: Samples, method: str) -> list[Step]:
    """Stage 1 is left out when every sample is cropland."""
    settings, crops = samples.settings, tuple(range(1, samples.untyped))
    present, is_xu = indices.available(samples.observations.layers), settings.preset == "xu"

    def features(xu_names: Sequence[str], season: Season) -> Features:
        if not (names := tuple(name for name in xu_names if name in present) if is_xu else present):
            raise InputError(f"None of Xu et al.'s features is among {', '.join(present)}. Use the default preset.")
        return Features(names=names, season=season, median=is_xu)

    def learner(xu_svm: SvmLearner, xu_forest: ForestLearner | None) -> Learner:
        if xu_forest and method.endswith("forest"):
            return replace(xu_forest if is_xu else ForestLearner(), balanced=settings.balanced, seed=settings.seed)
        return replace(xu_svm if is_xu else SvmLearner(), balanced=settings.balanced)

    year = XU_YEAR if is_xu else Season()
    if "-" not in method:
        everything = (0, *crops) if samples.has_other_ground else crops
        return [Step("all classes", features(XU_CROPS, year), learner(XU_CROP_SVM, XU_SUMMER_FOREST), everything)]
    mask = Step(
        "cropland", features(XU_CROPLAND, year), learner(XU_CROPLAND_SVM, None), (0,), (*crops, samples.untyped)
    )
    steps, left = [mask] * samples.has_other_ground, crops
    for group, season in _groups(samples):
        left = tuple(crop for crop in left if crop not in group)
        name, forest = (
            ", ".join(samples.names[crop] for crop in group),
            XU_WHEAT_FOREST if season == XU_WHEAT else XU_SUMMER_FOREST,
        )
        steps.append(Step(name, features(XU_CROPS, season), learner(XU_CROP_SVM, forest), group, left))
    return steps


def settle(steps: Sequence[Step], answer: Callable[[int, np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """The class of each of `count` places. `answer` takes a step's number and the places that have come to it."""
    classes, waiting = np.zeros(count, np.uint8), np.arange(count)
    for number, step in enumerate(steps):
        if len(waiting):
            places = answer(number, waiting)
            settled = places < len(step.settles)
            classes[waiting[settled]] = np.array(step.settles)[places[settled]]
            waiting = waiting[~settled]
    return classes


def _groups(samples: Samples) -> list[tuple[tuple[int, ...], Season]]:
    """An earlier group takes precedence. Crops that have no season of their own come last."""
    is_xu, named = samples.settings.preset == "xu", []
    for text in samples.settings.seasons:
        names, _, season = text.rpartition("=")
        named.append((matching([names], samples.crops) if names else list(samples.crops), Season.parse(season)))
    if is_xu and not named:
        named.append(([crop for crop in samples.crops if "wheat" in crop.lower()], XU_WHEAT))
    groups, taken = [], set[str]()
    for group, window in (*named, (samples.crops, XU_SUMMER if is_xu else Season())):
        if fresh := tuple(1 + samples.crops.index(crop) for crop in group if crop not in taken):
            groups.append((fresh, window))
        taken |= set(group)
    return groups
