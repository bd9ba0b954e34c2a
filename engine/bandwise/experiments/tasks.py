"""The tasks that a request comes to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, product
from statistics import fmean

from bandwise.core.configuration import Bands, Configuration, parse_levels, parse_subsets
from bandwise.errors import InputError
from bandwise.experiments.settings import GREEDY, MAX_SEED, Sweep, SweepRequest
from bandwise.store import results
from bandwise.store.workspace import Workspace
from bandwise.workflows.tasks import Task

AUDITED = 3
MAX_RUNS = 5000
GREEDY_GAIN = 0.1

Measure = Callable[[Sequence[Configuration]], dict[Configuration, float]]


class SweepPlan:
    """Making one checks the request."""

    def __init__(self, workspace: Workspace, request: SweepRequest) -> None:
        self.workspace, self.request = workspace, request
        self.sweep = Sweep.of(workspace, request)
        self.is_greedy = request.bands.strip().lower() == GREEDY
        self.audits = self.sweep.is_warm and request.audit
        self.seeds = list(dict.fromkeys(request.seeds)) or [self.sweep.recipe.seed]
        for seed in self.seeds:
            if not 0 <= seed <= MAX_SEED:
                raise InputError(f"The seed {seed} is out of range. Give a whole number from 0 to {MAX_SEED}.")
        if len(self.configurations) * len(self.seeds) > MAX_RUNS:
            raise InputError(f"That is over {MAX_RUNS:,} runs, which is the limit. Ask for fewer at a time.")

    @cached_property
    def configurations(self) -> list[Configuration]:
        """Level by level, so that consecutive runs share their degraded ground.

        A greedy sweep finds its own as it goes; until it has, these are as many as it could need.
        """
        bands, levels = self.sweep.dataset.bands, parse_levels(self.request.levels)
        if self.is_greedy:
            with suppress(KeyError):
                return self.select_greedily(self.validation_scores)
            sizes = range(1, len(bands) + 1)
            grid: Iterator[tuple[Bands, float]] = chain(
                (((*bands[: size - 1], extra), levels[0]) for size in sizes for extra in bands[size - 1 :]),
                ((bands[:size], level) for level in levels[1:] for size in sizes),
            )
        else:
            grid = ((subset, level) for level, subset in product(levels, parse_subsets(self.request.bands, bands)))
        return [Configuration(subset, level, self.sweep.degradation) for subset, level in islice(grid, MAX_RUNS + 1)]

    def tasks(self, configurations: Sequence[Configuration]) -> list[Task]:
        keep, restore = self.request.keep_weights, self.request.restore_weights
        return [
            Task(self.workspace, self.sweep, seed, configuration, keep, restore)
            for seed in self.seeds
            for configuration in configurations
        ]

    def validation_scores(self, configurations: Sequence[Configuration]) -> dict[Configuration, float]:
        """Means over the seeds. Raises KeyError for a run that is not recorded."""
        scores = {row["run_id"]: row["iou_val"] or 0 for row in results.runs(self.workspace, self.sweep.id)}
        return {each: fmean(scores[task.id] for task in self.tasks([each])) for each in configurations}

    def select_greedily(self, measure: Measure) -> list[Configuration]:
        """Add the band that helps most on validation ground, until none helps. Gives those subsets at every level."""
        bands, levels, degradation = self.sweep.dataset.bands, parse_levels(self.request.levels), self.sweep.degradation
        chosen, best = list[Bands](), float("-inf")
        while len(chosen) < len(bands):
            held = chosen[-1] if chosen else ()
            grown = [tuple(name for name in bands if name in (*held, extra)) for extra in bands if extra not in held]
            scores = measure([Configuration(subset, levels[0], degradation) for subset in grown])
            winner, score = max(scores.items(), key=lambda pair: pair[1])
            if score < best + GREEDY_GAIN:
                break
            chosen, best = [*chosen, winner.bands], score
        return [Configuration(subset, level, degradation) for level in levels for subset in chosen]

    def audit_tasks(self, configurations: Sequence[Configuration]) -> list[Task]:
        scratch = self.sweep.from_scratch
        return [
            Task(self.workspace, scratch, self.seeds[0], each, self.request.keep_weights) for each in configurations
        ]

    def expected(self) -> list[Task]:
        """All the work as far as it can be foreseen, with stand-ins for the runs that the audit will choose."""
        runs = self.tasks(self.configurations)
        unfinished = [task for task in runs if not task.finished]
        parents = {task.seed: task.parent for task in unfinished if self.sweep.is_warm}
        audits = self.audit_tasks(self.configurations) if self.audits else []
        audits = sorted(audits, key=lambda task: not task.finished)[:AUDITED]
        return [*parents.values(), *runs, *audits]

    def pending(self) -> list[Task]:
        return [task for task in self.expected() if not task.finished]
