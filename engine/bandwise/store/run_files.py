"""A run's folder: its weights, its predictions, and its record, from which the database can be refilled."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from bandwise.core.files import file_name, staged
from bandwise.errors import InputError
from bandwise.store.results import RunRecord
from bandwise.store.workspace import Workspace

PREDICTIONS = {"test": "predictions", "validation": "validation"}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, workspace: Workspace, run_id: str) -> "RunFolder":
        return cls(workspace.folder("runs") / file_name(run_id))

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def record(self) -> Path:
        return self.path / "record.json"

    def required_weights(self) -> Path:
        if not self.record.exists():
            raise InputError(
                f"This workspace has no trained run '{self.path.name}'; published and reference runs come without "
                "weights. List yours with: bandwise sql \"FROM results WHERE source = 'local'\""
            )
        if not self.weights.exists():
            raise InputError(f"The weights of run '{self.path.name}' were pruned. Train it again on the Explore page.")
        return self.weights

    def prediction(self, scene: str, part: str = "test") -> Path:
        return self.path / PREDICTIONS[part] / f"{file_name(scene)}.tif"

    def read_record(self) -> RunRecord:
        return RunRecord(**json.loads(self.record.read_bytes()))

    def write_record(self, record: RunRecord) -> None:
        self.record.write_text(json.dumps(asdict(record)), encoding="utf-8")

    @contextmanager
    def draft(self) -> Iterator["RunFolder"]:
        """A folder that becomes this one when it is complete. The caller holds the run's lock."""
        for abandoned in self.path.parent.glob(f".{self.path.name}.*.draft"):
            shutil.rmtree(abandoned)
        with staged(self.path) as path:
            for folder in PREDICTIONS.values():
                (path / folder).mkdir(parents=True)
            yield RunFolder(path)
            self.delete()

    def delete(self) -> None:
        if self.path.exists():
            # Moved aside first, so that a half-deleted folder is never taken for a finished run.
            shutil.rmtree(self.path.rename(self.path.with_name(f".{self.path.name}.old.draft")))
