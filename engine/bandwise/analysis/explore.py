"""Run a trained model on one view, and look at what it did."""

import time
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bandwise.analysis.views import View
from bandwise.core.protocols import UNLABELLED
from bandwise.data import render
from bandwise.data.render import Picture
from bandwise.metrics import confusion
from bandwise.models import degraded
from bandwise.models.inference import Prediction, predict_window
from bandwise.store.weights import ModelCard
from bandwise.store.workspace import Workspace

LAYERS = ("imagery", "truth", "prediction", "probability", "errors")
OUTCOMES = (("true negative", "false positive"), ("false negative", "true positive"))


@dataclass(frozen=True)
class Inference:
    """`seconds` covers reading, degrading and the network."""

    view: View
    card: ModelCard
    prediction: Prediction
    truth: np.ndarray
    valid: np.ndarray
    device: str
    seconds: float

    def picture(self, layer: str, threshold: float) -> Picture:
        """On the view's own pixels."""
        legend, probabilities = self.card.legend, self.prediction.native
        match layer:
            case "imagery":
                picture = render.imagery(self.prediction.seen, self.card.scaling.stretch)
                return replace(picture, values=self.prediction.on_native_grid(picture.values) * self.valid)
            case "truth":
                return render.classes(self.truth, legend)
            case "prediction":
                return render.classes(np.where(self.valid, self._decided(threshold).view(np.int8), UNLABELLED), legend)
            case "probability":
                return render.ramp(probabilities.max(0), self.valid, "{:.0%}".format)
        return render.errors(self.truth, self._decided(threshold), legend.count == 2)

    def scores(self, threshold: float) -> tuple[str, dict[str, float]]:
        """Of the test ground in view, or of all of it when there is none; the name says which."""
        tested = np.where(self.view.is_test(), self.truth, UNLABELLED)
        is_test = bool((tested != UNLABELLED).any())
        matrix = confusion.count(tested if is_test else self.truth, self._decided(threshold), self.card.legend.count)
        scores = {name: float(value) for name, value in confusion.scores(confusion.tally(matrix)).items()}
        return "test ground" if is_test else "training ground, which flatters the model", scores

    def pixel(self, row: int, col: int, threshold: float) -> dict[str, str]:
        at, names = (row - self.view.window.row, col - self.view.window.col), self.card.legend.names
        facts = {"pixel": f"row {row}, column {col}"}
        if not self.valid[at]:
            return {**facts, "imagery": "nodata"}
        truth, predicted = int(self.truth[at]), int(self._decided(threshold)[at])
        facts |= {"truth": "unlabelled" if truth == UNLABELLED else names[truth], "prediction": names[predicted]}
        facts["probability"] = f"{self.prediction.native[:, *at].max():.1%}"
        if truth != UNLABELLED:
            facts["outcome"] = OUTCOMES[truth][predicted] if len(names) == 2 else ("wrong", "right")[truth == predicted]
        seen = self.prediction.seen.select(self.card.scaling.bands)
        values = zip(seen.bands, (self.prediction.on_native_grid(band)[at] for band in seen.pixels), strict=True)
        return facts | {f"{band} as seen": f"{value:.5g}" for band, value in values}

    def _decided(self, threshold: float) -> np.ndarray:
        return confusion.decide(self.prediction.native, threshold)


def infer(workspace: Workspace, run_id: str, view: View) -> Inference:
    for stamp in view.scene.files:
        stamp.check()
    return _infer(workspace, run_id, view)


@lru_cache(maxsize=6)
def _infer(workspace: Workspace, run_id: str, view: View) -> Inference:
    from bandwise.workflows.models import load_model  # Imports torch, which the page can paint without.

    model, card = load_model(workspace, run_id)
    start = time.perf_counter()
    prediction = predict_window(model, view.source, card.level, view.window)
    seconds = time.perf_counter() - start
    truth, valid = degraded.labels(view.source, view.window), degraded.validity(view.source, view.window)
    return Inference(view, card, prediction, truth, valid, str(model.hardware), seconds)
