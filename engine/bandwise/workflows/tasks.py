"""The independent pieces of a sweep. A task writes only its own files, so it can run in any process or machine."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from bandwise.core.configuration import Configuration
from bandwise.core.protocols import Progress
from bandwise.experiments.settings import Sweep, parent_id
from bandwise.models import warm
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace

SECONDS_BETWEEN_REPORTS = 0.5

# torch's seed and thread pool belong to the whole process.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Task:
    """Without a configuration, the task is a warm sweep's parent."""

    workspace: Workspace
    sweep: Sweep
    seed: int
    configuration: Configuration | None = None
    keep_weights: bool = True
    restore_weights: bool = False

    @property
    def id(self) -> str:
        if self.configuration is None:
            return parent_id(self.sweep.id, self.seed)
        return self.sweep.run_id(self.configuration, self.seed)

    @property
    def folder(self) -> RunFolder:
        return RunFolder.of(self.workspace, self.id)

    @property
    def parent(self) -> "Task":
        return Task(self.workspace, self.sweep, self.seed, restore_weights=True)

    @property
    def steps(self) -> int:
        return (self.sweep.run_recipe if self.configuration else warm.parent_recipe(self.sweep.recipe)).steps

    @property
    def finished(self) -> bool:
        return (self.folder.weights if self.restore_weights else self.folder.path).exists()

    def share_done(self) -> float:
        try:
            return float(self._progress_file.read_text())
        except (OSError, ValueError):
            return 0.0

    def forget_progress(self) -> None:
        self._progress_file.unlink(missing_ok=True)

    def perform(self) -> None:
        """If another process is at the same task, this waits for it and finds the work done."""
        from bandwise.experiments import training  # Imports torch, which planning a sweep does not need.

        with _one_at_a_time, self.workspace.lock(self.id):
            if not self.finished:
                with self.folder.draft() as draft:
                    training.fill(draft, self, self._reporter())

    @property
    def _progress_file(self) -> Path:
        return self.workspace.folder("progress") / self.id

    def _reporter(self) -> Progress:
        path, last = self._progress_file, 0.0

        def report(share: float) -> None:
            nonlocal last
            if time.monotonic() - last > SECONDS_BETWEEN_REPORTS:
                last = time.monotonic()
                path.write_text(f"{share:.4f}")

        return report
