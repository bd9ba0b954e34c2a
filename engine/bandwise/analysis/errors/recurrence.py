"""Which errors recur across runs: the overlap rate of every pair, and how often each pixel is wrong."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bandwise.analysis.errors.scored_ground import ScoredGround
from bandwise.core.protocols import UNLABELLED
from bandwise.core.windows import Window
from bandwise.errors import InputError
from bandwise.metrics import overlap
from bandwise.metrics.confusion import listed, percent
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace

MOST_RUNS = 250


@dataclass(frozen=True)
class Recurrence:
    """For each kind of error, the pixels that each pair of runs shares and those where it is possible.

    `times_wrong[k]` counts the pixels that k of the runs get wrong.
    """

    run_ids: list[str]
    shared: dict[str, np.ndarray]
    possible: dict[str, int]
    times_wrong: np.ndarray

    def rates(self) -> list[Row]:
        rows = []
        for kind, shared in self.shared.items():
            chances = listed(overlap.chance_rates(shared, self.possible[kind]))
            for run_id, rates, chance in zip(self.run_ids, overlap.overlap_rates(shared), chances, strict=True):
                pairs = zip(self.run_ids, listed(rates), strict=True)
                rows += [
                    {"run_id": run_id, "baseline_id": other, "error": kind, "ror": ror, "chance": chance}
                    for other, ror in pairs
                ]
        return rows

    def persistence(self) -> dict[str, float | None]:
        """Shares of the test ground."""
        counts = self.times_wrong
        parts = {"never wrong %": counts[0], "sometimes wrong %": counts[1:-1].sum(), "always wrong %": counts[-1]}
        return dict(zip(parts, listed(percent(np.array(list(parts.values())), counts.sum())), strict=True))


@lru_cache(maxsize=8)
def recurrence(ground: ScoredGround, runs: tuple[RunFolder, ...]) -> Recurrence:
    if len(runs) > MOST_RUNS:
        raise InputError(f"The sweep has {len(runs)} configurations, and overlaps are limited to {MOST_RUNS}.")
    shared: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(runs), len(runs)), np.int64))
    possible, times_wrong = defaultdict[str, int](int), np.zeros(len(runs) + 1, np.int64)
    for scene, window in ground.pieces:
        truth = ground.truth(scene, window)
        times, packed = _wrong(ground, runs, scene, window)
        times_wrong += np.bincount(times[truth != UNLABELLED], minlength=len(runs) + 1)
        for kind, where in ground.kinds(truth).items():
            shared[kind] += overlap.shared_pixels(packed & overlap.pack(where))
            possible[kind] += int(np.count_nonzero(where))
    return Recurrence([run.path.name for run in runs], dict(shared), dict(possible), times_wrong)


@lru_cache(maxsize=16)
def times_wrong(ground: ScoredGround, runs: tuple[RunFolder, ...], scene: int, window: Window) -> np.ndarray:
    return _wrong(ground, runs, scene, window)[0]


def record_overlaps(workspace: Workspace, ground: ScoredGround, run_ids: list[str]) -> None:
    """Makes them queryable."""
    if 1 < len(run_ids) <= MOST_RUNS:
        found = recurrence(ground, tuple(RunFolder.of(workspace, run_id) for run_id in run_ids))
        results.record_overlaps(workspace, found.rates())


def _wrong(
    ground: ScoredGround, runs: tuple[RunFolder, ...], scene: int, window: Window
) -> tuple[np.ndarray, np.ndarray]:
    """How many runs get each pixel wrong, and each run's packed mask."""
    truth, times, packed = ground.truth(scene, window), np.zeros(window.shape, np.uint16), []
    for run in runs:
        wrong = ground.predicted(run, scene, window) != truth
        times += wrong
        packed.append(overlap.pack(wrong))
    return times, np.stack(packed)
