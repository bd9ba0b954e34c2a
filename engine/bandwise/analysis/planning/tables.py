"""A plan's tables as people read them, the same for the page, the command and the report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from bandwise.analysis.planning import wording
from bandwise.analysis.planning.band_worth import BandWorth
from bandwise.analysis.planning.choices import Choice
from bandwise.analysis.planning.curves import Estimate

if TYPE_CHECKING:
    from bandwise.analysis.planning.plan import Plan

CLOSEST = 3

Cell = str | float | None


class Table(NamedTuple):
    """Rows of text and of rounded figures, under a title and headings."""

    title: str
    headings: list[str]
    rows: list[list[Cell]]

    @classmethod
    def of(cls, title: str, rows: Sequence[Mapping[str, Cell]]) -> "Table":
        """Gather rows of cells by heading, and leave out any column that is empty."""
        every = dict.fromkeys(heading for row in rows for heading in row)
        headings = [heading for heading in every if any(row.get(heading) is not None for row in rows)]
        return cls(title, headings, [[_rounded(row.get(heading)) for heading in headings] for row in rows])


@dataclass(frozen=True)
class PlanTables:
    """The tables of a plan, given its Pareto `front` and its bands' `worth`."""

    plan: "Plan"
    front: Sequence[Estimate]
    worth: Sequence[BandWorth]

    @property
    def sensors(self) -> Table:
        """Every sensor with its verdict, the best first."""
        return Table.of("Sensors", list(map(self._sensor, self.plan.choices)))

    @property
    def placed_sensors(self) -> Table:
        """The sensors that the sweep gives a score."""
        return Table.of("Sensors", [self._sensor(choice) for choice in self.plan.choices if choice.estimate])

    @property
    def subsets(self) -> Table:
        """Each subset at the coarsest pixels that reach the target; or, if none does, those that come closest."""
        if reaching := [each for each in self.plan.options if each.reaches]:
            return self._estimates("Each subset at the coarsest pixels that reach the target", reaching)
        return self._estimates("The closest to the target", self.plan.options[:CLOSEST])

    def __iter__(self) -> Iterator[Table]:
        yield self.subsets
        yield self._estimates("The best for their volume of data", self.front)
        yield self.sensors
        yield Table.of("What each band is worth", list(map(self._band, self.worth)))

    def _sensor(self, choice: Choice) -> dict[str, Cell]:
        estimate = choice.estimate
        unpriced = "no price" if choice.cost is None else "free"
        return {
            "Sensor": choice.name,
            "Verdict": choice.full_verdict,
            "Cost for a season": wording.money(self.plan, choice.cost) if choice.cost else unpriced,
            "Pixel size": None if choice.pixel_m is None else f"{choice.pixel_m:g} m",
            f"Checked {self.plan.measurements.kind.label}, %": choice.checked.score if choice.checked else None,
            **(self._scores(estimate) if estimate else {}),
            "Bands": estimate.title if estimate else None,
            "Revisit, days": choice.sensor.revisit_days,
        }

    def _estimates(self, title: str, estimates: Sequence[Estimate]) -> Table:
        rows = [
            {
                "Bands": each.title,
                "Pixel size": self.plan.pixel_size(each.level),
                **self._scores(each),
                "Data, MB": _amount(self.plan.megabytes(each)),
                "Basis": each.basis + ", no skill" * each.lacks_skill,
            }
            for each in estimates
        ]
        return Table.of(title, rows)

    def _scores(self, estimate: Estimate) -> dict[str, Cell]:
        """Return an estimate's cells. An extrapolated one has no interval, and one with no skill no chance."""
        is_sure = estimate.basis != "extrapolated"
        is_validated = is_sure and self.plan.sweep.source != "published"
        return {
            # A verdict rests on this, which is why a sensor can fall short with a good test score.
            "Margin": estimate.margin if is_validated else None,
            f"Test {self.plan.measurements.kind.label}, %": estimate.score,
            "95 % interval": _interval(estimate.low, estimate.high) if is_sure else None,
            "Baseline, %": self.plan.baseline,
            "Chance on test, %": estimate.probability if is_sure and not estimate.lacks_skill else None,
            "Validation, %": estimate.validation if is_validated else None,
        }

    def _band(self, worth: BandWorth) -> dict[str, Cell]:
        return {
            "Band": worth.band,
            "Pixel size": self.plan.pixel_size(worth.level),
            "Points of IoU": worth.points,
            "95 % interval": _interval(worth.low, worth.high),
        }


def _interval(low: float | None, high: float | None) -> str | None:
    return None if low is None else f"{low:.1f} to {high:.1f}"


def _amount(value: float | None) -> str | None:
    return None if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _rounded(cell: Cell) -> Cell:
    """Round to one decimal."""
    return round(cell, 1) if isinstance(cell, float) else cell
