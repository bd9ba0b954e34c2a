"""Read labels as the study behind a crop map sorted its own: into crops, other crops and non-cropland."""

from collections.abc import Collection
from typing import NamedTuple

from bandwise.core.legend import BACKGROUND, NON_CROPLAND, LabelReading, Legend, text_key
from bandwise.data.sorting import OTHER_CROPS, Sorting, listing
from bandwise.mapping.prediction_codes import PredictionRaster


class SortedLabels(NamedTuple):
    """The legend to score by, the map's code for each label value that counts, and notes that say so."""

    legend: Legend
    codes: dict[int, int]
    notes: list[str]


def as_in_study(prediction: PredictionRaster, values: Collection[int], reading: LabelReading) -> SortedLabels | None:
    """Sort label values for a map of crops or of cropland. Return None for another map, or for unrelated labels."""
    own, stored = prediction.legend, prediction.provenance and prediction.provenance.sorting
    # A user may give a class of scenes the same name. Such a map says what land it was trained on, and has no sorting.
    is_of_scenes = prediction.provenance and prediction.provenance.trained is not None
    if not own or not (stored or (own.names[0] == NON_CROPLAND and not own.positive and not is_of_scenes)):
        return None
    names = {value: reading.name(value) for value in sorted(values) if value != BACKGROUND}
    known = stored or Sorting(crops=tuple(name for name in own.names[1:] if not name.startswith(OTHER_CROPS)))
    if len(known.unsorted(list(names.values()))) == len(names):
        return None
    sorting = known.with_rest(list(names.values()))
    kind_of = {text_key(label): kind for kind, labels in vars(sorting).items() for label in labels}
    kinds = {value: kind_of[text_key(name)] for value, name in names.items()}
    if own.positive:
        legend, by_kind = Legend(positive=(1,)), {"crops": 1, "other_crops": 1, "cropland": 1, "non_cropland": 0}
    else:
        legend = _with_other_crops(own) if "other_crops" in kinds.values() else own
        # A map of crop types alone says nothing of other land.
        by_kind = {"other_crops": legend.classes[-1]} | (
            {} if stored and not stored.non_cropland else {"non_cropland": 0}
        )
    of_crop = {} if own.positive else {text_key(name): code for name, code in zip(own.names, own.codes, strict=True)}
    codes = {value: by_kind[kind] for value, kind in kinds.items() if kind in by_kind}
    codes |= {value: of_crop[text_key(names[value])] for value, kind in kinds.items() if kind == "crops" and of_crop}
    if "non_cropland" in by_kind:
        codes[BACKGROUND] = 0
    said = {
        "counted as non-cropland": [names[value] for value in names if codes.get(value) == 0],
        "counted as other crops": [names[value] for value, kind in kinds.items() if kind == "other_crops"],
        "left out": [names[value] for value in names if value not in codes],
    }
    notes = [f"As in the study, these labels are {what}: {listing(which)}." for what, which in said.items() if which]
    return SortedLabels(legend, codes, notes)


def _with_other_crops(legend: Legend) -> Legend:
    """Give a legend a last class for other crops if it lacks one. They are then errors wherever they grow."""
    if legend.names[-1].startswith(OTHER_CROPS):
        return legend
    return Legend(classes=(*legend.classes, max(legend.classes) + 1), class_names=(*legend.names, OTHER_CROPS))
