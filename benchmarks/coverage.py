"""Measure how often the 95 % intervals of runs, differences and fits hold the truth, and how true a plan's odds are.

python -m benchmarks.coverage [--trials N] [--seed N]

It takes about three minutes on one core.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory

import numpy as np

from bandwise import Workspace
from bandwise.analysis.estimators import Point
from bandwise.analysis.planning.curves import Curves
from bandwise.analysis.seeds import ASSUMED_SEED_SPREAD, SeedSpread
from bandwise.analysis.surface import Surface
from bandwise.analysis.targets import Target
from bandwise.metrics import confusion
from bandwise.metrics.intervals import jackknife
from bandwise.metrics.uncertainty import Interval, Uncertain
from benchmarks.lands import Chips, Land, Patches, Rates, as_blocks

GRID = [Point(bands, bands.count("+") + 1, level, 0) for level in (0, 2) for bands in ("blue", "blue+red+nir")]
FAULTS = [1.7, 1.0, 2.0, 1.25]
TRIALS_AT_ONCE = 250
ODDS = (0, 5, 25, 50, 75, 95, 99, 100)


@dataclass(frozen=True)
class Scenario:
    """A land, the score that is measured on it, and the seeds: their number, and their true spread in points."""

    land: Land
    score: Callable[[np.ndarray], np.ndarray] = confusion.iou
    seeds: int = 1
    spread: float = ASSUMED_SEED_SPREAD


@dataclass
class Outcome:
    """Whether each interval held the truth, by kind, with None for one that was withheld; and what plans said.

    `odds` and `choices` hold a stated probability, and whether the true score reaches the target.
    """

    held: dict[str, list[bool | None]] = field(default_factory=lambda: defaultdict(list))
    odds: list[tuple[float, bool]] = field(default_factory=list)
    choices: list[tuple[float, bool]] = field(default_factory=list)

    def note(self, kind: str, interval: Interval | None, truth: float) -> None:
        """Count one interval."""
        self.held[kind].append(interval and bool(interval.low <= truth <= interval.high))

    def coverage(self, kind: str) -> float:
        """Return the percentage that held the truth, of the intervals that were given."""
        return 100 * float(np.mean([each for each in self.held[kind] if each is not None] or np.nan))

    @property
    def withheld(self) -> float:
        """The percentage of runs that got no interval."""
        return 100 * self.held["Run"].count(None) / len(self.held["Run"])


def simulate(scenario: Scenario, trials: int, seed: int) -> Outcome:
    """Score, compare, fit and plan on many test sets. The truth is the score on all of them together."""
    random, outcome = np.random.default_rng(seed), Outcome()
    land, score = scenario.land, scenario.score
    tallies = np.concatenate([land.tallies(TRIALS_AT_ONCE, FAULTS, random) for _ in range(0, trials, TRIALS_AT_ONCE)])
    truth = score(tallies.sum((0, 2)))
    plane = Surface(_points(truth), "joint") if len(truth) == len(GRID) else None
    earlier = None
    for each in tallies:
        runs = jackknife(as_blocks(each, land.shape), score).scores
        outcome.note("Run", runs.intervals[1], truth[1])
        outcome.note("Difference", runs.at([0, 1]).difference().intervals[0], truth[1] - truth[0])
        if not plane:
            continue
        test = _with_seeds(runs, scenario, random)
        outcome.note("With seeds", test.at([1, 3]).difference().intervals[0], truth[3] - truth[1])
        fit = Surface(_points(test.values), "joint", test)
        outcome.note("Slope", fit.intervals.get("c1"), plane.terms["c1"])
        outcome.note(
            "Surface", fit.prediction_intervals(np.array([2.5]), np.array([1]))[0], float(plane.predict(2.5, 1))
        )
        # The trial before is other land of the same kind, and so serves as the validation set.
        if earlier:
            _plan(test, earlier, truth, outcome, random)
        earlier = test
    return outcome


def _with_seeds(runs: Uncertain, scenario: Scenario, random: np.random.Generator) -> Uncertain:
    """Train each configuration with the scenario's seeds, and estimate their spread as a sweep does."""
    count = len(runs.values)
    scores = np.clip(runs.values[:, None] + random.normal(0, scenario.spread, (count, scenario.seeds)), 0, 100)
    repeated = replace(runs.at(np.arange(count).repeat(scenario.seeds).tolist()), values=scores.ravel())
    return SeedSpread.of(scores.tolist()).averaged(repeated, [scenario.seeds] * count)


def _points(scores: np.ndarray) -> list[Point]:
    return [replace(point, score=score) for point, score in zip(GRID, scores.tolist(), strict=True)]


def _plan(
    test: Uncertain, validation: Uncertain, truth: np.ndarray, outcome: Outcome, random: np.random.Generator
) -> None:
    """Ask about a level between two measured ones, for a target that is drawn without regard to the truth nearby."""
    points = [
        replace(point, validation=value) for point, value in zip(_points(test.values), validation.values, strict=True)
    ]
    curves, true_score = Curves.of(points, test, validation), (truth[1] + truth[3]) / 2
    target = Target(random.uniform(max(true_score - 25, 1), min(true_score + 25, 99.9)))
    (estimate,) = curves.estimates(curves.curves[1], [1.0], target)
    if estimate.probability is not None:
        outcome.odds.append((estimate.probability, true_score >= target.value))
        if estimate.reaches:
            outcome.choices.append(outcome.odds[-1])


def scenarios(workspace: Workspace) -> Iterator[tuple[str, Scenario]]:
    """Yield each scenario after its land, its class and its blocks, as cells of a table."""
    yield "Chips | 85 % | 12", Scenario(Rates((12, 1, 1), 0.85))
    yield "Chips | 40 % | 14", Scenario(Rates((14, 1, 1), 0.4, error=0.08, unevenness=1), seeds=2, spread=0.5)
    yield "Chips | 5 % | 25", Scenario(Rates((25, 1, 1), 0.05))
    yield "Chips | 1 % | 60", Scenario(Rates((60, 1, 1), 0.01), seeds=3, spread=2)
    yield "Chips | 20 % | 400", Scenario(Rates((400, 1, 1), 0.2), seeds=2, spread=0.5)
    yield "Chips | 2 %, in a few | 300", Scenario(Rates((300, 1, 1), 0.02, clumping=0.95))
    yield "One scene, errors reach far | 85 % | 400", Scenario(Rates((1, 20, 20), 0.85, reach=1))
    yield "One scene, errors reach far | 30 % | 49", Scenario(Rates((1, 7, 7), 0.3, reach=0.45))
    yield "Squares, errors reach far | 3 % | 320", Scenario(Rates((5, 8, 8), 0.03, reach=0.6), seeds=2, spread=2)
    yield "Patches missed whole | 50 % | 20", Scenario(Patches((1, 4, 5), 0.5, reach=0.25))
    yield "Patches missed whole | 4 % | 240", Scenario(Patches((15, 4, 4), 0.04, reach=0.4))
    names = [point.name for point in GRID]
    for count in (12, 150):
        yield f"s2glc | 38 % | {count}", Scenario(Chips.of(workspace, "s2glc", names, count))
    for count in (20, 150):
        chips = Chips.of(workspace, "s2glc-6", (), count)
        yield f"s2glc, mean of six classes | | {count}", Scenario(chips)
        yield f"s2glc | 4 % | {count}", Scenario(chips, confusion.iou_of(3))
        yield f"s2glc | 1 % | {count}", Scenario(chips, confusion.iou_of(0))


def report(workspace: Workspace, trials: int, seed: int) -> None:
    """Print the table of coverage, and that of the plans' odds."""
    kinds = "Run", "Difference", "With seeds", "Slope", "Surface"
    odds, choices = list[tuple[float, bool]](), list[tuple[float, bool]]()
    print(f"| Land | Class | Blocks | {' | '.join(kinds)} | Withheld |\n|{'---|' * (len(kinds) + 4)}")
    for number, (name, scenario) in enumerate(scenarios(workspace)):
        outcome = simulate(scenario, trials, 1000 * seed + number)
        cells = [f"{outcome.coverage(kind):.1f}" if outcome.held[kind] else "" for kind in kinds]
        print(f"| {name} | {' | '.join(cells)} | {outcome.withheld:.0f} |", flush=True)
        odds, choices = odds + outcome.odds, choices + outcome.choices
    groups = np.digitize([stated for stated, _ in odds], ODDS[1:-1])
    print("\n| Stated, % | Cases | Mean stated | Reached |\n|---|---|---|---|")
    for group in np.unique(groups):
        _print_odds(f"{ODDS[group]} to {ODDS[group + 1]}", np.array(odds)[groups == group])
    _print_odds("Those that the plan chose", np.array(choices))


def _print_odds(name: str, cases: np.ndarray) -> None:
    stated, reached = cases.mean(0)
    print(f"| {name} | {len(cases):,} | {stated:.1f} | {100 * reached:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as home:
        report(Workspace(home), options.trials, options.seed)
