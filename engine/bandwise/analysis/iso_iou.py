"""Fit an Iso-IoU surface to one sweep, with the uncertainty of its test ground and its seeds."""

import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean, median

import numpy as np
from cachetools import LRUCache, cached

from bandwise.analysis import fit_scores
from bandwise.analysis.fit import Fit, fit_draws, fit_scatter
from bandwise.analysis.fit_scores import FitScore
from bandwise.analysis.surface import Point
from bandwise.core.configuration import Bands, in_spectral_order
from bandwise.errors import FitError
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace

# Retraining a small network with another seed moves its IoU by about a point.
ASSUMED_SEED_SPREAD = 1.0
FEWEST_REPEATS = 4


@dataclass(frozen=True)
class Evidence:
    """A sweep's points; `draws` is (draws, points), and `basis` says where it comes from."""

    sweep: Row
    score: str
    kind: FitScore
    points: list[Point]
    draws: np.ndarray | None
    basis: str

    def fit(self, method: str, excluded: Collection[str] = ()) -> Fit:
        kept = [place for place, point in enumerate(self.points) if point.name not in excluded]
        points = [self.points[place] for place in kept]
        if self.sweep["source"] == "published":
            return fit_scatter(points, method)
        return replace(
            fit_draws(points, method, None if self.draws is None else self.draws[:, kept]), sense=self.kind.sense
        )

    @property
    def bands(self) -> Bands:
        """All that any subset uses."""
        widest_first = sorted(self.points, key=lambda point: -point.n_bands)
        return in_spectral_order(
            dict.fromkeys(band for point in widest_first if point.bands for band in point.bands.split("+"))
        )

    @property
    def typical(self) -> float:
        """A target whose contour crosses the measurements."""
        return min(float(round(median(point.score for point in self.points))), 100.0)

    @property
    def convention(self) -> str:
        if self.score == "iou" or self.sweep["source"] == "published":
            return self.sweep["convention"]
        return f"{self.kind.label} ({self.kind.meaning}), pooled over the test split"


def fittable(sweeps: list[Row]) -> list[Row]:
    return [sweep for sweep in sweeps if sweep["band_counts"] > 1 and sweep["levels"] > 1]


def fit_each(workspace: Workspace, sweeps: list[Row], method: str, score: str) -> Iterator[tuple[Evidence, Fit]]:
    """Sweeps that the method cannot fit are passed over."""
    for sweep in sweeps:
        with suppress(FitError):
            evidence = gather(workspace, sweep, score)
            yield evidence, evidence.fit(method)


@cached(LRUCache(64), lambda workspace, sweep, score="iou": (workspace, score, *sweep.items()), threading.Lock())
def gather(workspace: Workspace, sweep: Row, score: str = "iou") -> Evidence:
    """`sweep` holds its number of runs, so one that has grown is gathered anew."""
    runs, kind = fit_scores.runs_with(workspace, sweep, score), fit_scores.scores_of(workspace, sweep)[score]
    groups = by_configuration(runs)
    points = [_point(group, score) for group in groups]
    if sweep["source"] == "published":
        return Evidence(sweep, score, kind, points, None, "the scatter of the published points alone")
    ground = fit_scores.draw(workspace, sweep, runs, score)
    blocks = f"{ground.block_count} test blocks of {ground.block_side} px"
    if ground.scores is None:
        return Evidence(
            sweep, score, kind, points, None, f"none: {blocks} are too few to outreach the errors' correlation"
        )
    sizes = np.array([len(group) for group in groups])
    means = np.add.reduceat(ground.scores, np.cumsum(sizes) - sizes, axis=1) / sizes
    spread, origin = seed_spread(groups, score)
    means += np.random.default_rng(1).normal(0, spread / np.sqrt(sizes), means.shape)
    basis = f"{blocks}, the same for every run, and {spread:.2f} points between seeds ({origin})"
    return Evidence(sweep, score, kind, points, means, basis)


def by_configuration(runs: list[Row]) -> list[list[Row]]:
    """`runs` are in the order of `results.runs`."""
    return [list(group) for _, group in groupby(runs, key=lambda run: (run["level"], run["n_bands"], run["bands"]))]


def seed_spread(groups: list[list[Row]], score: str) -> tuple[float, str]:
    """The pooled standard deviation between the seeds of one configuration."""
    repeats = sum(len(group) - 1 for group in groups)
    if repeats < FEWEST_REPEATS:
        return ASSUMED_SEED_SPREAD, "assumed; sweep more seeds to measure it"
    squares = sum(len(group) * np.var([run[score] for run in group]) for group in groups)
    return float(np.sqrt(squares / repeats)), "measured"


def summary(evidence: Evidence, fit: Fit, target: float | None = None) -> dict[str, object]:
    """Plain values, ready for JSON."""
    r2_bands, r2_level = fit.line_r2 or (None, None)
    return {
        **fit.terms,
        "r2": fit.r2,
        "r2_bands": r2_bands,
        "r2_level": r2_level,
        "leave_one_out_rmse": fit.leave_one_out,
        "intervals": fit.intervals,
        "interval_basis": evidence.basis,
        "bands_per_halving": vars(fit.bands_per_halving()),
        "bands_needed": [
            {"level": level, **vars(fit.bands_needed(target, level))} for level in fit.levels if target is not None
        ],
        "method": fit.method,
        "score": evidence.score,
        "convention": evidence.convention,
        "anchor": fit.estimator.anchor.name if fit.estimator.anchor else None,
        **{
            key: evidence.sweep[key]
            for key in ("sweep_id", "source", "dataset", "model", "synthetic", "citation", "note")
        },
        "points": [
            {
                "bands": point.bands,
                "n_bands": point.n_bands,
                "level": point.level,
                "score": point.score,
                "residual": residual,
            }
            for point, residual in zip(fit.points, fit.residuals.tolist(), strict=True)
        ],
    }


def _point(group: list[Row], score: str) -> Point:
    validation = [run["validation"] for run in group if run["validation"] is not None]
    return Point(
        bands=group[0]["bands"],
        n_bands=group[0]["n_bands"],
        level=group[0]["level"],
        score=fmean(run[score] for run in group),
        validation=fmean(validation) if validation else None,
        iou_val=fmean(run["iou_val"] or 0 for run in group),
        mean_of=group[0]["mean_of"] or 1,
    )
