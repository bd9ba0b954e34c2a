"""Decide what labels and a prediction's codes mean to each other, and what the land outside the labels is.

There is no imagery to show whether that land is like the land inside, so the map and its training have to.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bandwise.core import class_styles
from bandwise.core.legend import BACKGROUND, NO_VALUE, Legend, Outside
from bandwise.core.protocols import UNLABELLED
from bandwise.core.requests import ScoreRequest
from bandwise.data import labels, legends
from bandwise.data.outside import FEWEST_POLYGONS, MOSTLY_BACKGROUND, STATEMENTS
from bandwise.errors import InputError
from bandwise.mapping.crop_labels import as_in_study
from bandwise.mapping.overlay import Overlay
from bandwise.mapping.prediction_codes import as_trained, match_codes, named_as_in

# Labels may be a sample if a map finds their classes outside them, on this many times their own area.
SAMPLE_MULTIPLE = 2.0
# They may be complete in a part of the map, if it finds this much beyond their hull, and far less among them.
PARTIAL_MULTIPLE = 0.25
# A map with this share in one class is constant, and shows nothing.
CONSTANT = 0.99


class LabelMatch(NamedTuple):
    """The legend to score by, the functions from label values and from codes to its classes, and notes on both."""

    legend: Legend
    truth: Callable[[np.ndarray], np.ndarray]
    predicted: Callable[[np.ndarray], np.ndarray]
    notes: list[str]


def settle(overlay: Overlay, request: ScoreRequest) -> tuple[Overlay, LabelMatch]:
    """Return the overlay as it is to be read, and the meaning of its values."""
    outside = request.outside or _as_in_training(overlay)
    if outside is None:
        match = _match(overlay, request, None)
        outside = _as_mapped(overlay, request, match)
    overlay = _reading(overlay, outside)
    match = _match(overlay, request, request.outside or (None if outside == "background" else outside))
    if overlay.shapes and not overlay.shapes.features.are_points:
        match.notes.append(STATEMENTS[outside])
    elif not overlay.shapes and outside == "unlabelled":
        match.notes.append('The labels\' 0 is taken as unlabelled. If it is a class, use `outside="background"`.')
    return overlay, match


def _reading(overlay: Overlay, outside: Outside) -> Overlay:
    changes = {"outside_is_unlabelled": outside == "unlabelled", "bounded": outside == "bounded"}
    reading = overlay.reading.model_copy(update=changes)
    return replace(overlay, reading=reading) if overlay.shapes and reading != overlay.reading else overlay


def _as_in_training(overlay: Overlay) -> Outside | None:
    """Read polygons as the run's own were read, if those were no complete map."""
    own, made = overlay.prediction.legend, overlay.prediction.provenance
    if not overlay.shapes or not own:
        return None
    is_sample = not made.outside_is_background if made and made.sorting else own.outside_is_unlabelled
    if is_sample and len(np.unique(overlay.shapes.values)) > 1:
        return "unlabelled"
    return "bounded" if own.bounded and len(overlay.shapes.values) >= FEWEST_POLYGONS else None


def _as_mapped(overlay: Overlay, request: ScoreRequest, match: LabelMatch) -> Outside:
    """Tell from what the map shows outside the labels, or refuse where a poor map and a sample look the same."""
    census, background = overlay.census, match.truth(np.array([BACKGROUND]))[0]
    values = [value for value in census.truth if value and match.truth(np.array([value]))[0] != UNLABELLED]
    if background == UNLABELLED or request.nodata_is_class or not _could_be_a_sample(overlay, len(values)):
        return "background"

    def mapped(codes: Counter[int]) -> int:
        return _beside(background, codes, match.predicted)

    has_background = background in match.predicted(np.array(list(census.predicted), np.int32))
    if len(values) > 1 and not match.legend.positive and not has_background:
        return "unlabelled"
    labelled, outside = _beside(background, census.truth, match.truth), mapped(census.on_background)
    if not labelled or mapped(census.on_others) < labelled / 2:
        return "background"
    if overlay.shapes and len(overlay.shapes.values) >= FEWEST_POLYGONS and outside >= PARTIAL_MULTIPLE * labelled:
        hull = _reading(overlay, "bounded").census
        within, times_hull = mapped(hull.on_background), census.truth.total() / max(hull.truth.total(), 1) - 1
        is_complete_within = hull.on_background and within < min(labelled, outside - within) / 2
        if is_complete_within and outside - within > labelled * times_hull / 2:
            return "bounded"
    if outside < SAMPLE_MULTIPLE * labelled:
        return "background"
    where = "outside the polygons" if overlay.shapes else "where the labels are 0"
    raise InputError(
        f"{overlay.prediction.path.name} shows the labelled classes {where}, on {outside / labelled:.0f} times as much "
        'land as the labels do. If those are only a sample, use `outside="unlabelled"`, with labels of at least two '
        'classes. If they are complete, and the map is wrong there, use `outside="background"`.'
    )


def _could_be_a_sample(overlay: Overlay, classes: int) -> bool:
    """Tell whether the background of labels with so many other classes is in doubt, and the map can show anything."""
    census = overlay.census
    if not census.on_background or max(census.predicted.values()) >= CONSTANT * census.predicted.total():
        return False
    if overlay.shapes:
        return not overlay.shapes.features.are_points and BACKGROUND not in overlay.shapes.values
    return classes > 1 and census.truth[BACKGROUND] >= MOSTLY_BACKGROUND * census.truth.total()


def _beside(background: int, pixels: Counter[int], to_classes: Callable[[np.ndarray], np.ndarray]) -> int:
    """Count the pixels whose values stand for another class than the background."""
    classes = to_classes(np.array(list(pixels), np.int32))
    return sum(
        count for count, own in zip(pixels.values(), classes, strict=True) if own not in (background, UNLABELLED)
    )


def _match(overlay: Overlay, request: ScoreRequest, outside: Outside | None) -> LabelMatch:
    prediction, reading, path = overlay.prediction, overlay.reading, overlay.files.paths[0]
    values = set(overlay.census.truth)
    styles = class_styles.of_values(prediction.legend) if prediction.legend else []
    given = [tuple(class_styles.by_label(each, styles, reading)) for each in (request.positive, request.ignore)]
    roles = as_trained(prediction, values, reading, *given)
    wanted, ignored = reading.values(roles.positive), reading.values(roles.ignore)
    fill = legends.fill_among(values, {*wanted, *ignored}, reading, path)
    ignored += fill
    if outside == "unlabelled" and not overlay.shapes:
        ignored += (BACKGROUND,)
    elif outside == "background" and not request.ignore:
        ignored = tuple(value for value in ignored if value != BACKGROUND)
    notes = legends.fill_remarks(fill)
    is_plain = not request.positive and not request.predicted_positive
    if is_plain and (study := as_in_study(prediction, values - set(ignored), reading)):
        codes = {value: code for value, code in study.codes.items() if value not in ignored}
        to_classes = partial(labels.to_classes, legend=study.legend)
        return LabelMatch(
            study.legend, lambda found: to_classes(_recoded(found, codes)), to_classes, study.notes + notes
        )
    legend = legends.legend_for(values, wanted, ignored, reading, path)
    match = match_codes(prediction, set(overlay.census.predicted), legend, request.predicted_positive)
    truth = partial(labels.to_classes, legend=match.legend)
    named = named_as_in(prediction, match.legend, request.predicted_positive)
    return LabelMatch(named, truth, match.to_classes, [roles.note, match.note, *notes])


def _recoded(values: np.ndarray, codes: dict[int, int]) -> np.ndarray:
    recoded = np.full(values.shape, NO_VALUE, np.int32)
    for value, code in codes.items():
        recoded[values == value] = code
    return recoded
