"""Where each sensor stands against a target and the buyer's limits."""

from dataclasses import dataclass

from bandwise.analysis.curves import Curve, Curves, Outlook, Target
from bandwise.analysis.iso_iou import Evidence
from bandwise.analysis.planning.checks import Check, check_request, find_check, level_of
from bandwise.core.sensors import Sensor
from bandwise.experiments.settings import SweepRequest
from bandwise.store.workspace import Workspace

PASSED, CANDIDATE, FAILED, SHORT = "passed its check", "candidate", "failed its check", "falls short"
OVER_LIMITS, EXTRAPOLATED = "outside your limits", "extrapolated"
FINER, UNMATCHED = "finer than the data can tell", "no measured bands"
STANDINGS = (PASSED, CANDIDATE, FAILED, SHORT, OVER_LIMITS, EXTRAPOLATED, FINER, UNMATCHED)


@dataclass(frozen=True)
class Limits:
    area_km2: float = 100.0
    budget: float | None = None
    revisit_days: float | None = None
    free_only: bool = False

    def broken_by(self, sensor: Sensor) -> str:
        """What is not known to be within a limit is outside it."""
        cost, revisit = sensor.cost(self.area_km2), sensor.revisit_days
        if self.free_only and cost != 0:
            return "not free"
        if self.budget is not None and (cost is None or cost > self.budget):
            return "no price entered" if cost is None else "over budget"
        if self.revisit_days is not None and (revisit is None or revisit > self.revisit_days):
            return "revisit unknown" if revisit is None else "revisits too seldom"
        return ""


@dataclass(frozen=True)
class Choice:
    """A sensor with the best of its subsets. `request` would check it, where that is possible."""

    sensor: Sensor
    standing: str
    cost: float | None
    broken_limit: str
    pixel_m: float | None = None
    outlook: Outlook | None = None
    request: SweepRequest | None = None
    check: Check | None = None

    @property
    def best_known(self) -> Outlook | None:
        return self.check.outlook if self.check and self.check.finished else self.outlook

    @property
    def rank(self) -> tuple[float, ...]:
        """The cheapest of the best standing comes first."""
        margin = self.best_known.margin if self.best_known else 0
        cost = float("inf") if self.cost is None or self.standing not in (PASSED, CANDIDATE) else self.cost
        return STANDINGS.index(self.standing), cost, -margin


@dataclass(frozen=True)
class Judge:
    workspace: Workspace
    evidence: Evidence
    curves: Curves
    target: Target
    limits: Limits
    native_m: float

    def judge(self, sensor: Sensor) -> Choice:
        sweep, cost, broken = self.evidence.sweep, sensor.cost(self.limits.area_km2), self.limits.broken_by(sensor)
        sizes = sensor.pixel_sizes(self.evidence.bands, bool(sweep["pansharpened"]))
        options = [(curve, used) for curve in self.curves.curves if (used := _used(curve, sizes))]
        if not options:
            return Choice(sensor, UNMATCHED, cost, broken)
        # A subset is only as sharp as its coarsest band.
        placed = [(curve, used, level_of(max(used.values()), self.native_m)) for curve, used in options]
        judged = [
            (self.curves.outlooks(curve, [level], self.target)[0], used) for curve, used, level in placed if level >= 0
        ]
        if not judged:
            return Choice(sensor, FINER, cost, broken, max(sizes.values()))
        outlook, used = max(judged, key=lambda pair: (pair[0].basis != "extrapolated", pair[0].reaches, pair[0].margin))
        if outlook.basis == "extrapolated":
            return Choice(sensor, EXTRAPOLATED, cost, broken, max(used.values()), outlook)
        request = (
            check_request(sweep, sensor, used, self.native_m)
            if sweep["source"] == "local" and not sweep["outdated"]
            else None
        )
        check = find_check(self.workspace, self.evidence, request, self.target) if request else None
        return Choice(
            sensor, _standing(outlook, check, broken), cost, broken, max(used.values()), outlook, request, check
        )


def _used(curve: Curve, sizes: dict[str, float]) -> dict[str, float]:
    """A published mean stands for any bands of that number."""
    bands = curve.bands.split("+") if curve.bands else sorted(sizes, key=sizes.__getitem__)[: curve.n_bands]
    return {band: sizes[band] for band in bands} if len(bands) == curve.n_bands and set(bands) <= set(sizes) else {}


def _standing(outlook: Outlook, check: Check | None, broken_limit: str) -> str:
    if broken_limit:
        return OVER_LIMITS
    if check and check.finished:
        # Without an interval, nothing shows that the target is safely reached.
        return FAILED if not check.outlook.reaches else PASSED if check.outlook.low is not None else CANDIDATE
    return CANDIDATE if outlook.reaches else SHORT
