"""A plan: the configurations that reach a target, and the sensors that offer them."""

from dataclasses import dataclass
from functools import cached_property

from bandwise.analysis import iso_iou
from bandwise.analysis.curves import Curves, Outlook, Target, pareto_front
from bandwise.analysis.iso_iou import Evidence
from bandwise.analysis.planning.choices import EXTRAPOLATED, PASSED, Choice, Judge, Limits
from bandwise.errors import InputError
from bandwise.experiments.settings import SweepRequest
from bandwise.store import sensors
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace

BYTES_PER_VALUE = 2


@dataclass(frozen=True)
class Plan:
    """`native_m` is the dataset's pixel size. Without one, no sensor can be placed."""

    workspace: Workspace
    evidence: Evidence
    target: Target
    limits: Limits
    native_m: float | None

    @classmethod
    def of(
        cls, workspace: Workspace, sweep: Row, target: float, score: str, limits: Limits, gsd_m: float | None = None
    ) -> "Plan":
        evidence = iso_iou.gather(workspace, sweep, score)
        return cls(workspace, evidence, Target(target, evidence.kind.sense), limits, sweep["native_gsd_m"] or gsd_m)

    @cached_property
    def curves(self) -> Curves:
        return Curves.of(self.evidence.points, self.evidence.draws, borrow=self.evidence.sweep["source"] == "published")

    @cached_property
    def options(self) -> list[Outlook]:
        """One for each subset: those that reach the target, the least data first; then the rest, the closest first."""
        best = self.curves.best_for_each(self.target)
        return sorted(best, key=lambda each: (not each.reaches, each.reaches * each.relative_volume, -each.margin))

    @property
    def configurations(self) -> list[Outlook]:
        return [each for each in self.options if each.reaches]

    @cached_property
    def measured(self) -> list[Outlook]:
        return self.curves.measured(self.target)

    @property
    def volume_front(self) -> list[Outlook]:
        merits = [float(self.target.margin(each.validation)) for each in self.measured]
        return [
            self.measured[index] for index in pareto_front([each.relative_volume for each in self.measured], merits)
        ]

    @cached_property
    def choices(self) -> list[Choice]:
        if not self.native_m:
            return []
        judge = Judge(self.workspace, self.evidence, self.curves, self.target, self.limits, self.native_m)
        return sorted(map(judge.judge, sensors.load(self.workspace)), key=lambda choice: choice.rank)

    @property
    def priced(self) -> list[tuple[Choice, float, Outlook]]:
        """The sensors within the measured range whose cost is known."""
        placed = [choice for choice in self.choices if choice.standing != EXTRAPOLATED]
        return [(each, each.cost, each.best_known) for each in placed if each.cost is not None and each.best_known]

    @property
    def has_prices(self) -> bool:
        return any(cost for _, cost, _ in self.priced)

    @property
    def cost_front(self) -> list[tuple[Choice, float, Outlook]]:
        merits = [float(self.target.margin(outlook.validation)) for _, _, outlook in self.priced]
        return [self.priced[index] for index in pareto_front([cost for _, cost, _ in self.priced], merits)]

    @property
    def recommendation(self) -> Choice | None:
        return next((choice for choice in self.choices if choice.standing == PASSED), None)

    def choice(self, name: str) -> Choice:
        if found := [choice for choice in self.choices if choice.sensor.name.casefold() == name.casefold()]:
            return found[0]
        raise InputError(
            f"There is no sensor '{name}'. Choose from: {'; '.join(each.sensor.name for each in self.choices)}."
        )

    def check_of(self, name: str) -> SweepRequest:
        if request := (choice := self.choice(name)).request:
            return request
        if self.evidence.sweep["source"] != "local" or self.evidence.sweep["outdated"]:
            raise InputError("A check needs the imagery of a current sweep of your own. Add the dataset and sweep it.")
        raise InputError(
            f"{choice.sensor.name} cannot be checked ({choice.standing}). Sweep its level first, if the data allow."
        )

    def pixel_m(self, outlook: Outlook) -> float | None:
        return self.native_m and self.native_m * 2**outlook.level

    def megabytes(self, outlook: Outlook) -> float | None:
        """Of one uncompressed 16-bit acquisition of the area."""
        size = self.pixel_m(outlook)
        return size and self.limits.area_km2 / size**2 * outlook.n_bands * BYTES_PER_VALUE


def plannable(sweeps: list[Row]) -> list[Row]:
    """Those with something to choose between, real ones before the demo."""
    varied = [
        sweep
        for sweep in sweeps
        if sweep["levels"] > 1 or (sweep["band_counts"] > 1 and sweep["source"] != "published")
    ]
    return sorted(varied, key=lambda sweep: sweep["synthetic"])
