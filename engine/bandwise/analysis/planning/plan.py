"""A plan: the configurations that reach a target, and the sensors that offer them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandwise.analysis.measurements import Measurements, measure
from bandwise.analysis.planning import wording
from bandwise.analysis.planning.band_worth import BandWorth, band_worth
from bandwise.analysis.planning.choices import Assessor, Choice, PlanSettings, Verdict
from bandwise.analysis.planning.curves import Curves, Estimate, best_for_their_cost
from bandwise.analysis.planning.tables import CLOSEST, PlanTables
from bandwise.analysis.sensors import SensorCatalogue
from bandwise.analysis.targets import Target
from bandwise.core.files import check_outputs, write_whole
from bandwise.core.requests import SweepRequest
from bandwise.core.runs import Sweep
from bandwise.core.text import as_html
from bandwise.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

BYTES_PER_VALUE = 2

_Row = dict[str, object]


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """The bands, pixel sizes and sensors that reach a target, as `Sweep.plan` returns them.

    It holds the sensors and checks as they were when it was first asked about them. `train` carries out a check.
    """

    measurements: Measurements
    target: Target
    settings: PlanSettings
    train: Callable[[SweepRequest], object]

    @property
    def sweep(self) -> Sweep:
        """The sweep that it rests on."""
        return self.measurements.sweep

    @property
    def native_m(self) -> float | None:
        """The dataset's pixel size, without which no sensor can be placed."""
        return self.sweep.native_gsd_m or self.settings.gsd

    @cached_property
    def currency(self) -> str | None:
        """The currency of its costs and budget, if the user has set one."""
        return SensorCatalogue(self.measurements.store).currency

    @cached_property
    def options(self) -> list[Estimate]:
        """Each subset at its best level: those that reach the target, the least data first, and then the closest."""
        best = self._curves.best_for_each(self.target)
        return sorted(
            best,
            key=lambda each: (each.relative_volume if each.reaches else float("inf"), each.lacks_skill, -each.margin),
        )

    @property
    def is_reached(self) -> bool:
        """Whether any configuration reaches the target."""
        return any(each.reaches for each in self.options)

    @cached_property
    def choices(self) -> list[Choice]:
        """Every sensor with its verdict, the best first. There are none if the dataset's pixel size is unknown."""
        if not self.native_m:
            return []
        assessor = Assessor(self.measurements, self._curves, self.target, self.settings, self.native_m)
        return sorted(map(assessor.assess, SensorCatalogue(self.measurements.store)), key=lambda choice: choice.rank)

    @property
    def recommendation(self) -> Choice | None:
        """The cheapest sensor that has passed its check, if any has."""
        return next((choice for choice in self.choices if choice.verdict == Verdict.PASSED), None)

    def choice(self, sensor: str) -> Choice:
        """Return the choice of a sensor by its name."""
        if not self.native_m:
            raise InputError("The dataset's pixel size is unknown, so no sensor can be placed. Give it with `gsd`.")
        if found := [choice for choice in self.choices if choice.name.casefold() == sensor.casefold()]:
            return found[0]
        names = "; ".join(choice.name for choice in self.choices)
        raise InputError(f"There is no sensor '{sensor}'. Choose from: {names}.")

    def check(self, sensor: str, *, report: str | os.PathLike[str] | None = None, overwrite: bool = False) -> "Plan":
        """Simulate a sensor with its optics, train until converged, and return the plan that knows the outcome.

        That plan's `report` is written if one is named. A file that is in its way is refused before any training.
        """
        if report:
            check_outputs([Path(report).expanduser()], (), overwrite)
        if not self.sweep.has_imagery:
            raise InputError("A check needs the imagery of a current sweep of your own. Add the dataset and sweep it.")
        if not (choice := self.choice(sensor)).request:
            raise InputError(
                f"{choice.name} cannot be checked ({choice.verdict}). Sweep its pixel size first, if the data allow."
            )
        self.train(choice.request)
        checked = replace(self)
        if report:
            checked.report(report, overwrite)
        return checked

    @property
    def verdict(self) -> list[str]:
        """Its conclusions on the sensor and on the configuration, and what the baseline scores, in words."""
        return wording.verdict(self)

    @property
    def assumptions(self) -> list[str]:
        """What it rests on, in words."""
        return wording.assumptions(self)

    @property
    def commands(self) -> list[str]:
        """The commands that reproduce it in a workspace that has the dataset."""
        return wording.commands(self)

    @property
    def tables(self) -> PlanTables:
        """Its tables as people read them, under plain headings."""
        return PlanTables(self, self._volume_front, self._band_worth)

    def check_remark(self, sensor: str) -> str:
        """Say how a sensor's check compares with what was predicted."""
        return wording.check_remark(self, self.choice(sensor))

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each of `choices`."""
        return _frame(self._sensor_rows())

    def configurations(self) -> "pd.DataFrame":
        """Return each subset at the coarsest level that reaches the target; or, if none does, where it is closest."""
        return _frame(self._rows([each for each in self.options if each.reaches] or self.options))

    def pareto_front(self) -> "pd.DataFrame":
        """Return the measured configurations with skill that none with as little data surpasses on validation."""
        return _frame(self._rows(self._volume_front)).reindex(columns=self.configurations().columns)

    @property
    def baseline(self) -> float | None:
        """Its score for the best map that is one class everywhere. Published sweeps and parcel scores have none."""
        return self.measurements.baseline

    def band_worth(self) -> "pd.DataFrame":
        """Return each band's Shapley value at each level with every subset. They sum to the gain in IoU."""
        return _frame([each._asdict() for each in self._band_worth])

    def volume_figure(self) -> "Figure":
        """Draw the measured scores against the volume of data."""
        from bandwise.analysis.planning.charts import Option, front

        options = [
            Option(f"{each.title} at {self.pixel_size(each.level)}", self.megabytes(each) or each.relative_volume, each)
            for each in self._curves.measured(self.target)
        ]
        title = "Data for one acquisition, MB" if self.native_m else "Data, in native bands"
        return front(options, self.target, self.measurements).update_xaxes(title=title, type="log", dtick="D2")

    def cost_figure(self) -> "Figure | None":
        """Draw the sensors' scores against their cost, or return None if none in the measured range has a price."""
        from bandwise.analysis.planning.charts import Option, front

        options = [
            Option(each.name, each.cost, each.best_known)
            for each in self.choices
            if each.verdict != Verdict.EXTRAPOLATED and each.cost is not None and each.best_known
        ]
        if not any(option.cost for option in options):
            return None
        figure = front(options, self.target, self.measurements)
        return figure.update_xaxes(title=escape(wording.with_currency(self, "Cost for a season")), rangemode="tozero")

    def band_worth_figure(self) -> "Figure | None":
        """Draw `band_worth`, or return None if no level has every subset."""
        from bandwise.analysis.planning.charts import worth

        return worth(self._band_worth, self.pixel_size) if self._band_worth else None

    def to_html(self) -> str:
        """Return its report: one page, with charts and a map, that opens offline."""
        from bandwise.analysis.planning.report import render

        return render(self)

    def report(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write `to_html` to a file, and return its path."""
        check_outputs([file := Path(path).expanduser()], (), overwrite)
        write_whole(file, self.to_html())
        return file

    def to_dict(self) -> dict[str, Any]:
        """Return it as plain values for JSON."""
        recommended = self.recommendation.name if self.recommendation else None
        return {
            "sweep_id": self.sweep.id,
            "verdict": self.verdict,
            "recommendation": recommended,
            "recommended": recommended,
            "currency": self.currency,
            "baseline": self.baseline,
            "iou_baseline": self.measurements.iou_baseline,
            "baseline_reaches_target": self.measurements.baseline_reaches(self.target.value),
            "configurations": self._rows([each for each in self.options if each.reaches]),
            "closest": [] if self.is_reached else self._rows(self.options[:CLOSEST]),
            "pareto_front": self._rows(self._volume_front),
            "sensors": self._sensor_rows(),
            "checks": [wording.check_remark(self, choice) for choice in self.choices if choice.check],
            "band_worth": [each._asdict() for each in self._band_worth],
            "assumptions": self.assumptions,
            "commands": self.commands,
        }

    def pixel_m(self, estimate: Estimate) -> float | None:
        """Return a configuration's pixel size, if the dataset's is known."""
        return self.native_m * 2**estimate.level if self.native_m else None

    def pixel_size(self, level: float) -> str:
        """Write a level as a pixel size."""
        return replace(self.sweep, native_gsd_m=self.native_m).pixel_size(level)

    def megabytes(self, estimate: Estimate) -> float | None:
        """Return the size of one uncompressed 16-bit acquisition of the area."""
        size = self.pixel_m(estimate)
        return self.settings.area / size**2 * estimate.n_bands * BYTES_PER_VALUE if size else None

    @cached_property
    def _curves(self) -> Curves:
        return Curves.through(self.measurements)

    @property
    def _volume_front(self) -> list[Estimate]:
        measured = self._curves.measured(self.target)
        volumes = [each.relative_volume for each in measured]
        return [measured[index] for index in best_for_their_cost(volumes, measured, self.target)]

    @cached_property
    def _band_worth(self) -> list[BandWorth]:
        if (baseline := self.measurements.iou_baseline) is None:
            return []
        return band_worth(measure(self.measurements.store, self.sweep), baseline)

    def _rows(self, estimates: Sequence[Estimate]) -> list[_Row]:
        return [
            {
                "bands": each.name,
                "level": each.level,
                "gsd_m": self.pixel_m(each),
                **self._scores(each),
                "megabytes": self.megabytes(each),
                "basis": each.basis,
            }
            for each in estimates
        ]

    def _sensor_rows(self) -> list[_Row]:
        return [
            {
                "name": each.name,
                "standing": each.full_verdict,
                "bands": each.estimate.name if each.estimate else None,
                "gsd_m": each.pixel_m,
                **self._scores(each.estimate),
                "checked": each.checked.score if each.checked else None,
                "cost": each.cost,
                "revisit_days": each.sensor.revisit_days,
                "extrapolated": each.verdict in (Verdict.EXTRAPOLATED, Verdict.FINER),
            }
            for each in self.choices
        ]

    def _scores(self, estimate: Estimate | None) -> _Row:
        """Return an estimate's columns. An extrapolated one has no interval, and one with no skill no chance."""
        score = self.measurements.score
        row: _Row = {score: estimate.score if estimate else None}
        is_sure = estimate is not None and estimate.basis != "extrapolated"
        row |= {name: getattr(estimate, name) if is_sure else None for name in ("low", "high")}
        row[f"{score}_baseline"] = self.baseline if estimate else None
        row["has_skill"] = estimate.has_skill if estimate else None
        row["probability"] = estimate.probability if estimate and is_sure and not estimate.lacks_skill else None
        row["validation"] = estimate.validation if estimate and is_sure else None
        return row

    def __str__(self) -> str:
        return f"Plan for {wording.goal(self)} on {self.sweep.dataset_label}"

    def __repr__(self) -> str:
        return f"<{self}: {self.recommendation.name if self.recommendation else 'no sensor recommended'}>"

    def _repr_html_(self) -> str:
        return as_html(self, self.configurations(), *self.verdict)


def _frame(rows: list[_Row]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows).rename(columns={"standing": "verdict"})
