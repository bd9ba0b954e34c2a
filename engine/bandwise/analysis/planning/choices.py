"""Assess each sensor against a target and the buyer's limits, and find the runs that have checked it."""

import math
from dataclasses import dataclass
from enum import StrEnum

from bandwise.analysis.measurements import Measurements, measure
from bandwise.analysis.planning.curves import Curve, Curves, Estimate
from bandwise.analysis.sensors import Amount, Positive, Sensor
from bandwise.analysis.targets import Target
from bandwise.core.record import Settings
from bandwise.core.requests import SensorCheck, SweepRequest
from bandwise.core.runs import Run
from bandwise.models.recipes import doubling_has_converged, doubling_is_over
from bandwise.store import details, results

# Within 5 % of the dataset's own pixel size is level 0.
SAME_LEVEL = 0.07


class Verdict(StrEnum):
    """What a plan says of a sensor, from the best to the worst."""

    PASSED = "passed its check"
    CANDIDATE = "candidate"
    FAILED = "failed its check"
    SHORT = "falls short"
    NO_SKILL = "no skill"
    OVER_LIMITS = "outside your limits"
    EXTRAPOLATED = "extrapolated"
    FINER = "finer than the data can tell"
    UNMATCHED = "no measured bands"


class PlanSettings(Settings):
    """The buyer's area and limits, and the dataset's pixel size if its sweep has none. See `Sweep.plan`."""

    area: Positive
    budget: Amount | None = None
    revisit: Positive | None = None
    free: bool = False
    gsd: Positive | None = None

    def broken_by(self, sensor: Sensor) -> str:
        """Name the limit that a sensor breaks, if any. What is not known to be within a limit is outside it."""
        cost, revisit = sensor.cost(self.area), sensor.revisit_days
        if self.free and cost != 0:
            return "not free"
        if self.budget is not None and (cost is None or cost > self.budget):
            return "no price entered" if cost is None else "over budget"
        if self.revisit is not None and (revisit is None or revisit > self.revisit):
            return "revisit unknown" if revisit is None else "revisits too seldom"
        return ""


@dataclass(frozen=True)
class Check:
    """A sensor's simulation: its run with the largest budget so far. One that is not `finished` decides nothing."""

    run: Run
    estimate: Estimate
    finished: bool
    converged: bool


@dataclass(frozen=True, repr=False)
class Choice:
    """A sensor with the best of its subsets. `request` would check it, where that is possible."""

    sensor: Sensor
    verdict: Verdict
    cost: float | None
    broken_limit: str
    pixel_m: float | None = None
    estimate: Estimate | None = None
    request: SweepRequest | None = None
    check: Check | None = None

    @property
    def name(self) -> str:
        """The sensor's name."""
        return self.sensor.name

    @property
    def full_verdict(self) -> str:
        """Its verdict, with any limit that it breaks."""
        return f"{self.verdict} ({self.broken_limit})" if self.broken_limit else str(self.verdict)

    @property
    def checked(self) -> Estimate | None:
        """The score of its check, once that is finished."""
        return self.check.estimate if self.check and self.check.finished else None

    @property
    def best_known(self) -> Estimate | None:
        """The score of its check, or else the one that the sweep predicts."""
        return self.checked or self.estimate

    @property
    def rank(self) -> tuple[float, ...]:
        """A key that sorts the cheapest of those with the best verdict first."""
        margin = self.best_known.margin if self.best_known else 0
        cost = math.inf if self.cost is None or self.verdict not in (Verdict.PASSED, Verdict.CANDIDATE) else self.cost
        return list(Verdict).index(self.verdict), cost, -margin

    def __repr__(self) -> str:
        return f"<Choice {self.name}: {self.verdict}>"


@dataclass(frozen=True)
class Assessor:
    """Places sensors on a sweep's curves. `native_m` is the dataset's pixel size."""

    measurements: Measurements
    curves: Curves
    target: Target
    settings: PlanSettings
    native_m: float

    def assess(self, sensor: Sensor) -> Choice:
        """Find a sensor's best subset, and give the verdict on it."""
        sweep, cost, broken = self.measurements.sweep, sensor.cost(self.settings.area), self.settings.broken_by(sensor)
        sizes = sensor.pixel_sizes(self.measurements.bands, bool(sweep.pansharpened))
        subsets = [(curve, used) for curve in self.curves.curves if (used := _sizes_used(curve, sizes))]
        if not subsets:
            return Choice(sensor, Verdict.UNMATCHED, cost, broken)
        options = []
        for curve, used in subsets:
            # A subset is only as sharp as its coarsest band.
            if (level := self._level_of(max(used.values()))) >= 0:
                options.append((self.curves.estimates(curve, [level], self.target)[0], used))
        if not options:
            return Choice(sensor, Verdict.FINER, cost, broken, max(sizes.values()))
        best, used = max(options, key=lambda pair: (pair[0].basis != "extrapolated", pair[0].reaches, pair[0].merit))
        if best.basis == "extrapolated":
            return Choice(sensor, Verdict.EXTRAPOLATED, cost, broken, max(used.values()), best)
        request = self._check_request(sensor, used) if sweep.has_imagery else None
        check = self._find_check(request) if request else None
        verdict = Verdict.OVER_LIMITS if broken else verdict_on(best, check)
        return Choice(sensor, verdict, cost, broken, max(used.values()), best, request, check)

    def _level_of(self, pixel_m: float) -> float:
        level = math.log2(pixel_m / self.native_m)
        return round(level, 3) if abs(level) > SAME_LEVEL else 0.0

    def _check_request(self, sensor: Sensor, sizes: dict[str, float]) -> SweepRequest:
        """Ask to simulate these bands of a sensor with its optics, and to train from scratch until converged."""
        sweep = self.measurements.sweep
        return SweepRequest(
            dataset=sweep.dataset,
            model=sweep.model,
            preset=sweep.preset,
            degradation=str(sensor.optics({band: max(size, self.native_m) for band, size in sizes.items()})),
            bands="+".join(sizes),
            levels=max(self._level_of(min(sizes.values())), 0.0),
            steps=sweep.steps,
            until_converged=True,
            checks=SensorCheck(sensor=sensor.name, sweep_id=sweep.id),
        )

    def _find_check(self, request: SweepRequest) -> Check | None:
        """Follow a request's runs from one doubling of the budget to the next, as far as they have been trained."""
        store, wanted = self.measurements.store, (request.bands, request.levels[0])
        shared = ("model", "preset", "protocol", "degradation")
        by_steps = {
            sweep.steps: sweep
            for sweep in results.sweeps(store)
            if (sweep.source, sweep.fingerprint) == ("local", self.measurements.sweep.fingerprint)
            and all(getattr(sweep, name) == getattr(request, name) for name in shared)
        }
        last, steps, validation = None, request.steps or 0, list[float]()
        baseline = 0.0
        while steps in by_steps and not doubling_is_over(validation, baseline):
            runs = [
                run for run in results.runs(store, by_steps[steps]) if (run.configuration.label, run.level) == wanted
            ]
            if not runs:
                break
            last, steps = runs[0], 2 * steps
            validation.append(last.scores.iou_val or 0)
            baseline = details.validation_baseline(store, last)
        if not last:
            return None
        measured = measure(store, last.sweep, self.measurements.score)
        for estimate in Curves.through(measured).measured(self.target):
            if (estimate.bands, estimate.level) == wanted:
                is_over = doubling_is_over(validation, baseline)
                return Check(last, estimate, is_over, doubling_has_converged(validation, baseline))
        return None


def _sizes_used(curve: Curve, sizes: dict[str, float]) -> dict[str, float]:
    """Return the pixel sizes of a subset's bands, if the sensor has them all. A published mean takes the finest."""
    bands = curve.bands.split("+") if curve.bands else sorted(sizes, key=sizes.__getitem__)[: curve.n_bands]
    return {band: sizes[band] for band in bands} if len(bands) == curve.n_bands and set(bands) <= set(sizes) else {}


def verdict_on(predicted: Estimate, check: Check | None) -> Verdict:
    """Give the verdict on a sensor that is within the limits: by its finished check, or else by the prediction."""
    decisive = check.estimate if check and check.finished else predicted
    if decisive.lacks_skill:
        return Verdict.NO_SKILL
    if not check or not check.finished:
        return Verdict.CANDIDATE if predicted.reaches else Verdict.SHORT
    if not check.estimate.reaches:
        return Verdict.FAILED
    # Without an interval, nothing shows that the target is safely reached.
    return Verdict.CANDIDATE if check.estimate.low is None else Verdict.PASSED
