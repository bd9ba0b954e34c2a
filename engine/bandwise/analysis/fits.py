"""Fit an Iso-IoU surface to one sweep, with the uncertainty of its test set and of its seeds."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import groupby
from statistics import fmean, median
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from bandwise.analysis import estimators
from bandwise.analysis.estimators import Point
from bandwise.analysis.surface import Surface, check_target
from bandwise.core.configuration import Bands, in_spectral_order
from bandwise.core.runs import Run, Sweep
from bandwise.core.text import as_html
from bandwise.errors import FitError, InputError
from bandwise.metrics.bootstrap import Draws, draw_scores
from bandwise.metrics.scores import OF_CLASS, SCORES, Score, class_iou
from bandwise.store import details, results
from bandwise.store.workspace import Store

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from bandwise.analysis.planning.choices import Choice

# Retraining a small network with another seed moves its IoU by about a point.
ASSUMED_SEED_SPREAD = 1.0
FEWEST_REPEATS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """One score at each of a sweep's configurations: what fits and plans are made from.

    `draws` is (draws, points), or None, and `basis` says where that uncertainty comes from.
    """

    store: Store
    sweep: Sweep
    score: str
    kind: Score
    points: list[Point]
    draws: np.ndarray | None
    basis: str

    @property
    def bands(self) -> Bands:
        """The bands that any subset uses."""
        widest_first = sorted(self.points, key=lambda point: -point.n_bands)
        names = (band for point in widest_first if point.bands for band in point.bands.split("+"))
        return in_spectral_order(dict.fromkeys(names))

    @property
    def typical(self) -> float:
        """A target whose contour crosses the points."""
        return min(float(round(median(point.score for point in self.points))), 100.0)

    @property
    def convention(self) -> str:
        """How the score is defined, in words."""
        if self.score == "iou" or self.sweep.source == "published":
            return self.sweep.convention
        return f"{self.kind.label} ({self.kind.meaning}), pooled over the test split"

    def fit(self, method: str = "joint", exclude: str | Collection[str] = ()) -> "Fit":
        """Fit a surface to all but the points named in `exclude`."""
        names = [point.name for point in self.points]
        excluded = {exclude} if isinstance(exclude, str) else set(exclude)
        if unknown := excluded - set(names):
            raise InputError(f"There is no point '{min(unknown)}'. Give `exclude` names such as '{names[0]}'.")
        places = [place for place, name in enumerate(names) if name not in excluded]
        return Fit(
            [self.points[place] for place in places],
            method,
            None if self.draws is None else self.draws[:, places],
            from_scatter=self.sweep.source == "published",
            sense=self.kind.sense,
            measurements=self,
        )

    def __repr__(self) -> str:
        return f"<Measurements of {self.score} at {len(self.points)} configurations of {self.sweep}>"


class TransferredPoint(NamedTuple):
    """What a fit that was carried to another sweep predicts for one of that sweep's points."""

    point: str
    predicted: float
    measured: float
    error: float


@dataclass(frozen=True, repr=False)
class Transfer:
    """The transfer test of Cheng et al. (2026): a fit's slopes, carried to another sweep through one `anchor` there."""

    other: Measurements
    anchor: Point
    rows: list[TransferredPoint]

    def to_frame(self) -> "pd.DataFrame":
        """Return the prediction and its error at each of the other sweep's other points."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=list(TransferredPoint._fields))

    def __str__(self) -> str:
        if not self.rows:
            return f"Anchored at {self.anchor.name}. That sweep has no other measurement to test against."
        errors = np.abs([row.error for row in self.rows])
        misses = f"{errors.mean():.2f} points on average, and by {errors.max():.2f} at worst"
        return f"Anchored at {self.anchor.name}, the fit is off by {misses}."

    def __repr__(self) -> str:
        return f"<Transfer to {self.other.sweep}. {self}>"

    def _repr_html_(self) -> str:
        return as_html(f"Carried to {self.other.sweep}", self.to_frame(), self)


class Term(NamedTuple):
    """A coefficient with its 95 % interval."""

    term: str
    value: float
    low: float | None
    high: float | None
    meaning: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Surface):
    """A sweep's surface: score = c0 + c1·N + c2·L + c3·L² + c4·N·L, for N bands at level L."""

    METHODS: ClassVar[Mapping[str, str]] = estimators.METHODS

    measurements: Measurements

    @property
    def sweep(self) -> Sweep:
        """The sweep that it was fitted to."""
        return self.measurements.sweep

    @property
    def c0(self) -> float:
        """The intercept."""
        return float(self.coefficients[0])

    @property
    def c1(self) -> float:
        """Points per band."""
        return float(self.coefficients[1])

    @property
    def c2(self) -> float:
        """Points per level, which is one halving of resolution."""
        return float(self.coefficients[2])

    @property
    def c3(self) -> float:
        """Points per level². It is 0 unless the method is curved."""
        return float(self.coefficients[3])

    @property
    def c4(self) -> float:
        """Points per band × level. It is 0 unless the method is curved."""
        return float(self.coefficients[4])

    def rows(self) -> list[Term]:
        """List the fitted coefficients with their intervals and meanings."""
        rows = []
        for term, value in self.terms.items():
            low, high = self.intervals.get(term, (None, None))
            rows.append(Term(term, value, low, high, estimators.MEANINGS[term]))
        return rows

    def to_frame(self) -> "pd.DataFrame":
        """Return `rows` as a table."""
        import pandas as pd

        return pd.DataFrame(self.rows())

    def residual_table(self) -> "pd.DataFrame":
        """Return each point's score, and how far it lies above the surface."""
        import pandas as pd

        return pd.DataFrame(self._point_rows())

    def contour_figure(
        self, target: float | None = None, second: "Fit | None" = None, sensors: Sequence["Choice"] = ()
    ) -> "Figure":
        """Draw its contours and points with a target's contour, and perhaps a second fit and a plan's `choices`."""
        from bandwise.analysis import charts

        target = self.measurements.typical if target is None else target
        check_target(target)
        return charts.contours(self, target, second, sensors)

    def residual_figure(self) -> "Figure":
        """Draw each subset's residuals: what the number of bands does not explain."""
        from bandwise.analysis import charts

        return charts.residuals(self)

    def transfer(self, other: Sweep | str) -> Transfer:
        """Carry its slopes to another sweep, or to the sweep of the same model on the dataset that is named.

        The anchor is the finest run of the subset with most levels, and of those the one with most bands.
        """
        store = self.measurements.store
        sweep = results.choose_sweep(store, other, self.sweep.model) if isinstance(other, str) else other
        theirs = measure(store, sweep, self.measurements.score)
        levels = Counter(point.bands for point in theirs.points if point.bands)
        anchor = min(theirs.points, key=lambda point: (-levels[point.bands or ""], -point.n_bands, point.level))
        shift, rows = anchor.score - float(self.predict(anchor.n_bands, anchor.level)), []
        for point in theirs.points:
            if point != anchor:
                predicted = float(self.predict(point.n_bands, point.level)) + shift
                rows.append(TransferredPoint(point.name, predicted, point.score, predicted - point.score))
        return Transfer(theirs, anchor, rows)

    def to_dict(self, target: float | None = None) -> dict[str, Any]:
        """Return it as plain values for JSON, with the bands needed for a target at each level."""
        r2_bands, r2_level = self.line_r2
        needed = [] if target is None else [(level, self.bands_needed(target, level)) for level in self.levels]
        of_sweep = ("source", "dataset", "model", "synthetic", "citation", "note")
        return {
            **self.terms,
            "r2": self.r2,
            "r2_bands": r2_bands,
            "r2_level": r2_level,
            "leave_one_out_rmse": self.leave_one_out,
            "intervals": self.intervals,
            "interval_basis": self.measurements.basis,
            "bands_per_halving": asdict(self.bands_per_halving()),
            "bands_needed": [{"level": level, **asdict(bands)} for level, bands in needed],
            "method": self.method,
            "score": self.measurements.score,
            "convention": self.measurements.convention,
            "anchor": self.anchor.name if self.anchor else None,
            "sweep_id": self.sweep.id,
            **{name: getattr(self.sweep, name) for name in of_sweep},
            "points": self._point_rows(),
        }

    def _point_rows(self) -> list[dict[str, object]]:
        return [
            {"bands": each.bands, "n_bands": each.n_bands, "level": each.level, "score": each.score, "residual": rest}
            for each, rest in zip(self.points, self.residuals.tolist(), strict=True)
        ]

    def __str__(self) -> str:
        return ", ".join(f"{term} {value:.2f}" for term, value in self.terms.items())

    def __repr__(self) -> str:
        return f"<Fit ({self.method}) of {self.measurements.score} on {self.sweep.dataset_label}: {self}>"

    def _repr_html_(self) -> str:
        return as_html(
            f"The {self.method} fit of {self.sweep}",
            self.to_frame(),
            f"Bands that one halving is worth: {self.bands_per_halving()}.",
            f"{self.quality}. Scores: {self.measurements.convention}. Intervals: {self.measurements.basis}.",
        )


def by_configuration(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs that differ only by seed. They must be in the order of `Sweep.runs`."""
    return [list(group) for _, group in groupby(runs, key=lambda run: (run.configuration, run.n_bands))]


def seed_spread(groups: Sequence[Sequence[Run]], score: str) -> tuple[float, str]:
    """Return a score's standard deviation between the seeds of one configuration, and whether it was measured."""
    return _pooled_spread([[value for run in group if (value := run.scores[score]) is not None] for group in groups])


def fittable_scores(store: Store, sweep: Sweep) -> dict[str, Score]:
    """Return the scores of a sweep that fits and plans can take, by name."""
    runs = results.runs(store, sweep)
    found = {
        name: score
        for name, score in SCORES.items()
        if score.fittable and any(run.scores[name] is not None for run in runs)
    }
    if runs and sweep.classes > 2 and sweep.source != "published":
        classes = details.class_scores(store, runs)[runs[0].id]
        found |= {OF_CLASS + each.name: class_iou(each.name, index) for index, each in enumerate(classes)}
    return found


def measure(store: Store, sweep: Sweep, score: str = "iou") -> Measurements:
    """Gather a score from those of a sweep's runs that see every date."""
    if sweep.samples is not None:
        raise FitError(
            f"The sweep {sweep.id} is of samples, which have no levels or validation scores. "
            "Fits and plans need a sweep of images."
        )
    runs = tuple(run for run in results.runs(store, sweep) if not run.configuration.dates)
    return _measure(store, sweep, runs, score)


@lru_cache(64)
def _measure(store: Store, sweep: Sweep, runs: tuple[Run, ...], score: str) -> Measurements:
    if score not in (known := fittable_scores(store, sweep)):
        raise FitError(f"The sweep {sweep.id} has no score '{score}' to fit. It has: {', '.join(known) or 'none'}.")
    kind, values = known[score], _values(store, runs, score)
    scored = [run for run in runs if run.id in values]
    groups, validation = by_configuration(scored), details.validation_scores(store, scored)
    seeds = [[values[run.id] for run in group] for group in groups]
    points = [
        _point(group, fmean(scores), [validation[run.id].get(score) for run in group])
        for group, scores in zip(groups, seeds, strict=True)
    ]
    if sweep.source == "published":
        return Measurements(store, sweep, score, kind, points, None, "the scatter of the published points alone")
    drawn = _draw(store, scored, kind, values)
    blocks = f"{drawn.block_count} test blocks of {drawn.block_side} px"
    if drawn.scores is None:
        basis = f"none: {blocks} are too few to outreach the errors' correlation"
        return Measurements(store, sweep, score, kind, points, None, basis)
    sizes = np.array([len(group) for group in groups])
    means = np.add.reduceat(drawn.scores, np.cumsum(sizes) - sizes, axis=1) / sizes
    spread, origin = _pooled_spread(seeds)
    means += np.random.default_rng(1).normal(0, spread / np.sqrt(sizes), means.shape)
    basis = f"{blocks}, the same for every run, and {spread:.2f} points between seeds ({origin})"
    return Measurements(store, sweep, score, kind, points, means, basis)


def _values(store: Store, runs: Sequence[Run], score: str) -> dict[str, float]:
    """Return the score by run id, for the runs in which it is defined."""
    if not score.startswith(OF_CLASS):
        return {run.id: value for run in runs if (value := run.scores[score]) is not None}
    return {
        run_id: each.iou
        for run_id, classes in details.class_scores(store, runs).items()
        for each in classes
        if OF_CLASS + each.name == score and each.iou is not None
    }


def _point(seeds: Sequence[Run], score: float, validation: Sequence[float | None]) -> Point:
    first, known = seeds[0], [value for value in validation if value is not None]
    return Point(
        bands=first.configuration.label or None,
        n_bands=first.n_bands or 0,
        level=first.level,
        score=score,
        validation=fmean(known) if known else None,
        iou_val=fmean(run.scores.iou_val or 0 for run in seeds),
        mean_of=first.mean_of or 1,
    )


def _draw(store: Store, runs: Sequence[Run], kind: Score, values: Mapping[str, float]) -> Draws:
    tallies = details.shape_tallies(store, runs) if kind.sums == "shapes" else details.block_tallies(store, runs)
    draws = draw_scores(tallies, kind.formula)
    if kind.sums != "coarse counts" or draws.scores is None:
        return draws
    # Counts are stored for the native grid only, so a coarse score borrows its run's native deviations.
    return replace(draws, scores=draws.scores + [values[run.id] - (run.scores.iou or 0) for run in runs])


def _pooled_spread(groups: Sequence[Sequence[float]]) -> tuple[float, str]:
    repeated = [group for group in groups if len(group) > 1]
    repeats = sum(len(group) - 1 for group in repeated)
    if repeats < FEWEST_REPEATS:
        return ASSUMED_SEED_SPREAD, "assumed; sweep more seeds to measure it"
    return float(np.sqrt(sum(len(group) * np.var(group) for group in repeated) / repeats)), "measured"
