"""An Iso-IoU surface that is fitted to one sweep, as tables, charts and words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from bandwise.analysis import estimators
from bandwise.analysis.estimators import Point
from bandwise.analysis.measurements import Measurements, measure
from bandwise.analysis.surface import Quantity, Surface
from bandwise.analysis.targets import check_target
from bandwise.core.runs import Sweep
from bandwise.core.text import as_html
from bandwise.store import results

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from bandwise.analysis.planning.choices import Choice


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
        summary = f"Anchored at {self.anchor.name}, the fit is off by {misses}."
        return " ".join(filter(None, [summary, self.other.baseline_remark()]))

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

    @property
    def skill_remark(self) -> str | None:
        """A sentence that names those of its points that have no skill, if there are any."""
        if not (names := [point.name for point in self.points if point.has_skill is False]):
            return None
        if len(names) == len(self.points):
            return "None of its points has skill, so this fit says nothing of what imagery to buy."
        return f"Points with no skill, which do not clearly beat the baseline: {'; '.join(names)}."

    def bands_needed(self, target: float, level: float = 0) -> Quantity:
        """Return the number of bands at which the surface reaches a target, in percent, at a level.

        There is none for a target that the baseline reaches, or where the nearest runs have no skill.
        """
        needed = super().bands_needed(target, level)
        if self.measurements.baseline_reaches(target):
            return Quantity(reason=f"the baseline, {self.measurements.baseline:.1f}, already reaches this target")
        if needed.value is not None and not self.has_skill_near(needed.value, level):
            return Quantity(reason="the runs that are nearest to the answer have no skill")
        return needed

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
        shift, rows = anchor.score - float(self._unbounded(anchor.n_bands, anchor.level)), []
        for point in theirs.points:
            if point != anchor:
                predicted = float(np.clip(self._unbounded(point.n_bands, point.level) + shift, *self.bounds))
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
            "baseline": self.measurements.baseline,
            "iou_baseline": self.measurements.iou_baseline,
            "baseline_reaches_target": None if target is None else self.measurements.baseline_reaches(target),
            "no_skill": [point.name for point in self.points if point.has_skill is False],
            "anchor": self.anchor.name if self.anchor else None,
            "sweep_id": self.sweep.id,
            **{name: getattr(self.sweep, name) for name in of_sweep},
            "points": self._point_rows(),
        }

    def _point_rows(self) -> list[dict[str, object]]:
        return [
            {
                "bands": each.bands,
                "n_bands": each.n_bands,
                "level": each.level,
                "score": each.score,
                "baseline": self.measurements.baseline,
                "has_skill": each.has_skill,
                "residual": rest,
            }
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
            self.measurements.baseline_remark(),
            self.skill_remark,
        )
