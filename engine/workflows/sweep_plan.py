"""The tasks that a request comes to."""

from collections.abc import Sequence
from functools import cached_property

from engine.core.configuration import Configuration, parse_levels, parse_subsets
from engine.core.errors import InputError
from engine.store.workspace import Workspace
from engine.workflows.sweep_settings import GREEDY, MAX_SEED, Sweep, SweepRequest
from engine.workflows.tasks import Task

AUDITED = 3
MAX_RUNS = 5000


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
        if (runs := len(self.configurations) * len(self.seeds)) > MAX_RUNS:
            raise InputError(f"That is {runs:,} runs, and the limit is {MAX_RUNS:,}. Ask for fewer at a time.")

    @cached_property
    def configurations(self) -> list[Configuration]:
        """Level by level, so that consecutive runs share their degraded ground.

        A greedy sweep finds its own as it goes; these are as many as it could need.
        """
        bands, levels = self.sweep.dataset.bands, parse_levels(self.request.levels)
        if self.is_greedy:
            sizes = range(1, len(bands) + 1)
            grid = [((*bands[: size - 1], extra), levels[0]) for size in sizes for extra in bands[size - 1 :]]
            grid += [(bands[:size], level) for level in levels[1:] for size in sizes]
        else:
            grid = [(subset, level) for level in levels for subset in parse_subsets(self.request.bands, bands)]
        return [Configuration(subset, level, self.sweep.degradation) for subset, level in grid]

    def tasks(self, configurations: Sequence[Configuration]) -> list[Task]:
        keep, restore = self.request.keep_weights, self.request.restore_weights
        return [
            Task(self.workspace, self.sweep, seed, configuration, keep, restore)
            for seed in self.seeds
            for configuration in configurations
        ]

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
