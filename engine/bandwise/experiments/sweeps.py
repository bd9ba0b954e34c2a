"""Drive a sweep: hand out its tasks, record each run as it finishes, and report how far along it is."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field

from bandwise.analysis.errors.recurrence import record_overlaps
from bandwise.analysis.errors.scored_ground import ScoredGround
from bandwise.core.configuration import Configuration
from bandwise.core.progress import Report, Status
from bandwise.errors import BandwiseError
from bandwise.experiments import estimate
from bandwise.experiments.executors import executor_for
from bandwise.experiments.settings import Sweep, SweepRequest
from bandwise.experiments.tasks import AUDITED, SweepPlan
from bandwise.store import results
from bandwise.store.workspace import Workspace
from bandwise.workflows.levelling import is_finished
from bandwise.workflows.tasks import Task

POLL_SECONDS = 0.5


def run_sweep(workspace: Workspace, request: SweepRequest, report: Report = lambda status: None) -> Sweep:
    """Finished runs are kept and skipped, so repeating a request carries on where it stopped.

    With `until_level` the budget doubles, each time as a sweep of its own, until that no longer pays for any run.
    """
    plan = SweepPlan(workspace, request)
    history = [_run_once(plan, report)]
    while request.until_level and not all(is_finished([each.get(key, 0) for each in history]) for key in history[-1]):
        plan = SweepPlan(workspace, request.model_copy(update={"steps": 2 * plan.sweep.recipe.steps}))
        history.append(_run_once(plan, report))
    return plan.sweep


def _run_once(plan: SweepPlan, report: Report) -> dict[Configuration, float]:
    """Gives the validation scores."""
    plan.sweep.dataset.check_files()
    if pending := plan.pending():
        estimate.require_room(plan)
    with executor_for(
        len(pending), estimate.memory_per_task(plan) if pending else 1, plan.request.scheduler
    ) as executor:
        driver = Driver(plan, executor, report, plan.expected())
        configurations = plan.select_greedily(driver.measure) if plan.is_greedy else plan.configurations
        driver.perform(plan.tasks(configurations))
        if plan.audits:
            driver.perform(plan.audit_tasks(_to_audit(plan, configurations)))
        _record_overlaps(plan)
        report(Status(len(driver.recorded), len(driver.recorded), 1.0, 0.0))
    return plan.validation_scores(configurations)


@dataclass
class Driver:
    """The only writer of the database. `expected` stands for the whole job in reports of progress."""

    plan: SweepPlan
    executor: Executor
    report: Report
    expected: list[Task]
    recorded: set[str] = field(default_factory=set)
    steps_done: int = 0
    first_step: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        self.steps = sum(task.steps for task in self.expected if not task.finished)

    def perform(self, tasks: Sequence[Task]) -> None:
        if not tasks:
            return
        known = {row["run_id"] for row in results.runs(self.plan.workspace, tasks[0].sweep.id)}
        pending = [task for task in tasks if not task.finished]
        for task in tasks:
            if task not in pending:
                self._record(task, needed=task.id not in known)
        if tasks[0].sweep.is_warm:
            self._run(list({task.seed: task.parent for task in pending if not task.parent.finished}.values()))
        self._run(pending)

    def measure(self, configurations: Sequence[Configuration]) -> dict[Configuration, float]:
        self.perform(self.plan.tasks(configurations))
        return self.plan.validation_scores(configurations)

    def _run(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            task.forget_progress()
        running: dict[Future, Task] = {self.executor.submit(Task.perform, task): task for task in tasks}
        while running:
            self._report(sum(task.steps * task.share_done() for task in running.values()))
            finished = wait(running, POLL_SECONDS, FIRST_COMPLETED).done
            for future in sorted(finished, key=lambda future: future.exception() is not None):
                self._finish(running.pop(future), future)

    def _finish(self, task: Task, future: Future) -> None:
        task.forget_progress()
        try:
            future.result()
        except BrokenExecutor as error:
            raise BandwiseError(
                "A worker process died, most likely for lack of memory. Finished runs are kept; repeat the sweep to "
                "carry on."
            ) from error
        self.steps_done += task.steps
        if task.configuration:
            self._record(task)

    def _record(self, task: Task, needed: bool = True) -> None:
        if needed:
            results.record(task.workspace, task.sweep.row(), task.folder.read_record())
        self.recorded.add(task.id)

    def _report(self, steps_under_way: float) -> None:
        done, now, seconds_left = self.steps_done + steps_under_way, time.monotonic(), None
        if done and self.first_step is None:
            self.first_step = now, done
        if self.first_step and done > self.first_step[1]:
            seconds_left = max(self.steps - done, 0) * (now - self.first_step[0]) / (done - self.first_step[1])
        runs = sum(task.configuration is not None for task in self.expected)
        self.report(Status(len(self.recorded), runs, min(done / max(self.steps, 1), 0.99), seconds_left))


def _record_overlaps(plan: SweepPlan) -> None:
    runs, ground = results.runs(plan.workspace, plan.sweep.id), ScoredGround(plan.sweep.dataset)
    for seed in plan.seeds:
        record_overlaps(plan.workspace, ground, [run["run_id"] for run in runs if run["seed"] == seed])


def _to_audit(plan: SweepPlan, configurations: Sequence[Configuration]) -> list[Configuration]:
    """The weakest, the middling and the strongest on validation ground."""
    ranked = sorted(configurations, key=plan.validation_scores(configurations).__getitem__)
    return list(dict.fromkeys(ranked[place * (len(ranked) - 1) // (AUDITED - 1)] for place in range(AUDITED)))
