"""Run a trained model on one view, and look at what it did."""

import time
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from bandwise.analysis import views
from bandwise.analysis.errors.inspection import Errors
from bandwise.analysis.views import View
from bandwise.core.configuration import Configuration
from bandwise.core.protocols import UNLABELLED
from bandwise.core.runs import Scores
from bandwise.core.text import as_html
from bandwise.data import render
from bandwise.data.reader import HeldWindow
from bandwise.data.render import Picture
from bandwise.errors import InputError
from bandwise.metrics import confusion, scores
from bandwise.metrics.confusion import DEFAULT_THRESHOLD
from bandwise.models import degraded
from bandwise.models.catalog import ModelCard
from bandwise.models.inference import Prediction, predict_window
from bandwise.store import run_files

OUTCOMES = (("true negative", "false positive"), ("false negative", "true positive"))


@dataclass(frozen=True)
class Inference:
    """What a stored model made of one view. `seconds` covers reading, degrading and the model."""

    card: ModelCard
    prediction: Prediction
    valid: np.ndarray
    device: str
    seconds: float


class ScoresInView(NamedTuple):
    """The scores of what is in view, and words that say which pixels or samples they are `of`."""

    of: str
    scores: Scores


@dataclass(frozen=True, repr=False)
class Exploration:
    """A run on one view, as `Run.explore` returns it: its imagery, truth, prediction, probability and errors.

    With cross-validation the stored model has seen every label. The errors and the scores then come from the stored
    held-out predictions, which no threshold changes, and only the prediction and the probability need weights.
    """

    errors: Errors
    view: View

    LAYERS = ("imagery", "truth", "prediction", "probability", "errors")

    def __post_init__(self) -> None:
        if self.view.dataset.fingerprint != self.errors.dataset.fingerprint:
            raise InputError(f"That view is not of '{self.errors.dataset.name}', on which the run was trained.")
        if not self.is_held_out:
            self.errors.folder.required_weights()

    @property
    def is_held_out(self) -> bool:
        """Whether its errors and scores come from the stored held-out predictions."""
        return self.errors.dataset.is_cross_validated

    @cached_property
    def has_model(self) -> bool:
        """Whether there is a stored model, and imagery to run it on."""
        return self.view.has_imagery and self.errors.folder.has_weights

    @property
    def layers(self) -> tuple[str, ...]:
        """Those of LAYERS that it has."""
        present = {
            "imagery": self.view.has_imagery,
            "prediction": self.has_model,
            "probability": self.has_model and not self.errors.dataset.samples,
        }
        return tuple(name for name in self.LAYERS if present.get(name, True))

    @cached_property
    def inference(self) -> Inference | None:
        """What the stored model makes of the view, if it `has_model`. The model runs when this is first read."""
        return _infer(self.errors.folder.weights, self.view, self.errors.run.configuration) if self.has_model else None

    def picture(self, layer: str, threshold: float = DEFAULT_THRESHOLD) -> Picture:
        """Draw one of `layers` on the view's own pixels."""
        if layer not in self.layers:
            raise InputError(f"There is no layer '{layer}' here. Choose from {', '.join(self.layers)}.")
        legend = self.errors.dataset.legend
        if layer == "truth":
            return self.errors.layer(self.view, render.classes(self._truth, legend))
        if layer == "errors":
            return self.errors.layer(self.view, render.errors(*self._scored(threshold), legend.count == 2))
        if self.errors.dataset.samples and layer == "imagery" and self.has_model:
            return _series_imagery(self.errors.folder.weights, self.view, self.errors.run.configuration)
        if not (inference := self.inference):
            return self.view.imagery(self.errors.run.configuration)
        prediction = inference.prediction
        if layer == "imagery":
            picture = render.imagery(prediction.seen, inference.card.stretch(prediction.seen.bands))
            return replace(picture, values=prediction.on_native_grid(picture.values) * inference.valid)
        if layer == "probability":
            return render.ramp(prediction.native.max(0), inference.valid, "{:.0%}".format)
        return render.classes(np.where(inference.valid, self._decided(threshold).view(np.int8), UNLABELLED), legend)

    def overlaid(self, layer: str = "errors", threshold: float = DEFAULT_THRESHOLD) -> Image.Image:
        """Draw one of `layers` over the imagery as the model saw it."""
        below = self.picture("imagery") if self.view.has_imagery else self.view.imagery(self.errors.run.configuration)
        return below.image() if layer == "imagery" else views.overlaid(below, self.picture(layer, threshold))

    def scores(self, threshold: float = DEFAULT_THRESHOLD) -> ScoresInView:
        """Score the test set in view, or all that is in view when none of it is."""
        truth, predicted = self._scored(threshold)
        if self.errors.dataset.samples:
            of, counted = "held-out samples", self.errors.samples_in(self.view)[None]
        elif self.is_held_out:
            of, counted = "held-out predictions", np.ones(truth.shape, bool)
        else:
            of, counted = "test set", self.view.window.covered_by(self.view.scene.test)
            if (truth[counted] == UNLABELLED).all():
                of, counted = "training pixels, which flatter the model", np.ones(truth.shape, bool)
        matrix = confusion.count(np.where(counted, truth, UNLABELLED), predicted, self.errors.dataset.legend.count)
        return ScoresInView(of, scores.with_values(Scores(), scores.compute("counts", confusion.tally(matrix))))

    def pixel(self, row: int, col: int, threshold: float = DEFAULT_THRESHOLD) -> dict[str, str]:
        """Describe one pixel of the scene, as a text for each heading."""
        window, names, inference = self.view.window, self.errors.dataset.legend.names, self.inference
        if not window.holds(np.asarray(row), np.asarray(col)):
            raise InputError(f"Row {row}, column {col} is not in this view, which begins at {self.view.tile}.")
        at, facts = (row - window.row, col - window.col), {"pixel": f"row {row}, column {col}"}
        if inference and not inference.valid[at]:
            return facts | {"imagery": "nodata"}
        if not self.errors.dataset.samples:
            facts["truth"] = "unlabelled" if self._truth[at] == UNLABELLED else names[self._truth[at]]
        if inference:
            facts["prediction"] = names[self._decided(threshold)[at]]
            if inference.card.has_probabilities:
                facts["probability"] = f"{inference.prediction.native[:, *at].max():.1%}"
        if not self.errors.dataset.samples:
            facts |= self._outcome(at, threshold)
        if inference:
            seen = inference.prediction.seen.select(self.errors.run.bands)
            for band, values in zip(seen.bands, seen.pixels, strict=True):
                facts[f"{band} as seen"] = f"{inference.prediction.on_native_grid(values)[at]:.5g}"
        return facts

    def _outcome(self, at: tuple[int, int], threshold: float) -> dict[str, str]:
        names = self.errors.dataset.legend.names
        truth, predicted = (int(classes[at]) for classes in self._scored(threshold))
        if truth == UNLABELLED:
            return {}
        verdict = "right" if truth == predicted else "wrong"
        held_out = {"held-out prediction": names[predicted]} if self.is_held_out else {}
        return held_out | {"outcome": OUTCOMES[truth][predicted] if len(names) == 2 else verdict}

    @property
    def _truth(self) -> np.ndarray:
        if self.errors.dataset.samples:
            return self.errors.labelled_samples.truth[None]
        return degraded.labels(self.view.source, self.view.window)

    def _scored(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the true and the predicted classes that errors and scores come from."""
        return self.errors.classes(self.view) if self.is_held_out else (self._truth, self._decided(threshold))

    def _decided(self, threshold: float) -> np.ndarray:
        if not 0 < threshold < 1:
            raise InputError(f"{threshold:g} cannot be used for `threshold`. Give a probability between 0 and 1.")
        assert self.inference
        return confusion.decide(self.inference.prediction.native, threshold)

    def __repr__(self) -> str:
        return f"<Exploration of run {self.errors.run.id} on {self.view}>"

    def _repr_html_(self) -> str:
        of, found = self.scores()
        iou = "undefined" if found.iou is None else f"{found.iou:.1f}"
        shown = views.image_html(self.overlaid(), self.picture("errors").key)
        return as_html(f"{self.errors.run}: {self.view}", None, f"IoU in view ({of}): {iou}") + shown


@lru_cache(maxsize=6)
def _series_imagery(weights: Path, view: View, configuration: Configuration) -> Picture:
    """Draw a series as its model's card says, without running the model, which takes seconds."""
    shown = view.series(configuration).to_show()
    return render.imagery(shown, run_files.read_card(weights).stretch(shown.bands))


@lru_cache(maxsize=6)
def _infer(weights: Path, view: View, configuration: Configuration) -> Inference:
    model, card = run_files.load_model(weights)
    start = time.perf_counter()
    if view.dataset.samples:
        series = view.series(configuration)
        held = HeldWindow(view.source.shape, view.window, series)
        # One image stands for the series, so that the cache holds no series of its own.
        prediction = replace(predict_window(model, held, 0, view.window, cache=False), seen=series.to_show())
        return Inference(card, prediction, series.valid, str(model.hardware), time.perf_counter() - start)
    prediction = predict_window(model, view.source, card.level, view.window)
    seconds = time.perf_counter() - start
    return Inference(card, prediction, degraded.validity(view.source, view.window), str(model.hardware), seconds)
