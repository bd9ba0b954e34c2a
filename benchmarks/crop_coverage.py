"""How often the 95 % intervals of a crop study hold the truth, in seeded simulations.

python -m benchmarks.crop_coverage [accuracy|areas] [TRIALS] [SEED]

Each trial draws its own error rates. With whole fields or points right or wrong, the coverage at any one rate swings
with the few counts that are possible, and it is the mean over rates that an interval can hold at 95 %.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bandwise.metrics import accuracy, areas, confusion
from bandwise.metrics.blocks import BlockTallies

SHARES = np.array([0.45, 0.3, 0.17, 0.08])
COMMON, RARE = 0, 3
PIXELS = 6000
# How alike the pixels of one field are in being right: 1 is a field that is wholly right or wrong.
LIKENESS = {"whole fields wrong": 0.999, "a few fields mostly wrong": 0.6, "errors in most fields": 0.15}
FIELDS = 30, 100, 400
# Mapped shares, and the range of the share of each mapped class that is wrong.
MAPS = {
    "rare class, 6 %": ([0.94, 0.06], [(0.005, 0.05), (0.05, 0.3)]),
    "four classes, the last 2 %": ([0.6, 0.25, 0.13, 0.02], [(0.02, 0.12)] * 3 + [(0.05, 0.3)]),
    "mostly error-free strata": ([0.6, 0.25, 0.13, 0.02], [(0.002, 0.02)] * 4),
}
PER_STRATUM = 30, 100, 300


class Coverage(NamedTuple):
    """The percent of a scenario's intervals that held the truth, and of its trials that got none."""

    scenario: str
    units: int
    figure: str
    covered: float
    withheld: float


def accuracy_coverage(likeness: float, fields: int, trials: int, seed: int) -> dict[str, tuple[float, float]]:
    """Sample fields of unequal sizes, map them with two methods, and count the intervals that hold the true scores."""
    random, classes = np.random.default_rng([seed, fields]), len(SHARES)
    held = defaultdict(list)
    # A class is mistaken for the others in proportion to their shares.
    mistaken = SHARES * (1 - np.eye(classes)) / (1 - SHARES)[:, None]
    for _ in range(trials):
        rates = random.uniform(0.03, 0.25) * random.uniform(0.7, 1.3, (2, classes))
        matrices = SHARES[:, None] * ((1 - rates)[..., None] * np.eye(classes) + rates[..., None] * mistaken)
        found, true = _fields(random, fields, rates, likeness, mistaken), confusion.tally(matrices)
        scores, rare_f1 = accuracy.SampleScores(found), accuracy.of_class("f1", RARE)
        held["OA"].append(_holds(scores.accuracy(), confusion.accuracy(true[1])))
        held["kappa"].append(_holds(scores.kappa(), confusion.kappa(true[1])))
        for kind, index in (("common", COMMON), ("rare", RARE)):
            for heading, name in (("PA", "recall"), ("UA", "precision"), ("F1", "f1")):
                truth = accuracy.of_class(name, index)(true[1])
                held[f"{heading}, {kind} class"].append(_holds(scores.of_class(name, index), truth))
        held["change in OA"].append(_holds(scores.accuracy_change(), np.diff(confusion.accuracy(true))[0]))
        held["change in F1, rare class"].append(_holds(scores.f1_change(RARE), np.diff(rare_f1(true))[0]))
    return {name: _rates(np.array(each)) for name, each in held.items()}


def area_coverage(name: str, per_stratum: int, trials: int, seed: int) -> dict[str, tuple[float, float]]:
    """Sample a map's classes at random, and count the intervals that hold the true areas and accuracies."""
    random, (mapped, ranges) = np.random.default_rng([seed, per_stratum]), map(np.array, MAPS[name])
    own = np.eye(len(mapped))
    wrong = random.uniform(ranges[:, 0], ranges[:, 1], (trials, len(mapped)))[..., None]
    others = random.dirichlet(np.ones(len(mapped)), (trials, len(mapped))) * np.sqrt(mapped) * (1 - own)
    within = (1 - wrong) * own + wrong * others / others.sum(-1, keepdims=True)
    joint = (mapped[:, None] * within).swapaxes(1, 2)
    found = areas.stratified(random.multinomial(per_stratum, within).swapaxes(1, 2), mapped)
    points = random.multinomial(per_stratum * len(mapped), joint.reshape(trials, -1)).reshape(joint.shape)
    hits, true = np.diagonal(joint, axis1=1, axis2=2), joint.sum(2)

    def rates(estimates: areas.Estimates, truth: np.ndarray, column: int = -1) -> tuple[float, float]:
        return _rates(((estimates.low <= truth) & (truth <= estimates.high)).reshape(trials, -1)[:, column] * 1.0)

    return {
        "area, common class": rates(found.area, true, 0),
        "area, rare class": rates(found.area, true),
        "OA by area": rates(found.accuracy, 100 * hits.sum(1)),
        "PA, rare class": rates(found.recall, 100 * hits / true),
        "UA, rare class": rates(found.precision, 100 * hits / mapped),
        "area, rare class, unstratified": rates(areas.unstratified(points, 1).area, true),
    }


def measure(kind: str, trials: int, seed: int) -> Iterator[Coverage]:
    """Run every scenario of `accuracy` or of `areas`."""
    if kind == "accuracy":
        for scenario, likeness in LIKENESS.items():
            for fields in FIELDS:
                for figure, rates in accuracy_coverage(likeness, fields, trials, seed).items():
                    yield Coverage(scenario, fields, figure, *rates)
    else:
        for scenario in MAPS:
            for count in PER_STRATUM:
                for figure, rates in area_coverage(scenario, count, trials, seed).items():
                    yield Coverage(scenario, count, figure, *rates)


def _fields(
    random: np.random.Generator, count: int, rates: np.ndarray, likeness: float, mistaken: np.ndarray
) -> BlockTallies:
    """Tally two methods on the same fields, which lie in at most 50 blocks. A hard field is often hard for both."""
    truth, weights = random.choice(len(SHARES), count, p=SHARES), random.lognormal(0, 0.7, count)
    pixels, spread = np.ceil(PIXELS * weights / weights.sum()).astype(int), 1 / likeness - 1
    shared = rates.min(0)[truth] / 2
    own = (rates[:, truth] - shared) / (1 - shared)
    both, alone = (random.beta(spread * each, spread * (1 - each)) for each in (shared, own))
    wrong = random.binomial(pixels, 1 - (1 - both) * (1 - alone))
    taken_for = (random.random((count, 1)) > mistaken[truth].cumsum(1)).sum(1)
    places = np.column_stack([np.zeros(count, int), *np.divmod(np.arange(count) % 50, 7)])
    rows = [
        np.column_stack([places, truth, answer, amount])
        for each in wrong
        for answer, amount in ((truth, pixels - each), (taken_for, each))
    ]
    return BlockTallies.from_counts(np.concatenate(rows), len(SHARES), 1, np.arange(2).repeat(2 * count))


def _holds(found: accuracy.Estimate, truth: float | np.ndarray) -> float:
    return np.nan if found.low is None or found.high is None else float(found.low <= truth <= found.high)


def _rates(held: np.ndarray) -> tuple[float, float]:
    given = held[~np.isnan(held)]
    return 100 * float(given.mean()) if len(given) else np.nan, 100 - 100 * len(given) / len(held)


def main(kind: str = "", trials: str = "", seed: str = "1") -> None:
    """Print each figure's coverage, a scenario to a line, with the percent withheld in brackets."""
    for each in [kind] if kind else ["accuracy", "areas"]:
        lines: dict[tuple[str, str], list[str]] = {}
        for row in measure(each, int(trials or (2000 if each == "accuracy" else 20_000)), int(seed)):
            withheld = f" ({row.withheld:.0f})" if row.withheld >= 0.5 else ""
            lines.setdefault((row.scenario, row.figure), []).append(f"{row.units}: {row.covered:.1f}{withheld}")
        for (scenario, figure), cells in lines.items():
            print(f"{scenario:28}{figure:32}", *(f"{cell:16}" for cell in cells))


if __name__ == "__main__":
    main(*sys.argv[1:])
