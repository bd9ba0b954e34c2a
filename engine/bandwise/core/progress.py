"""How far along a job is."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    done: int = 0
    total: int = 0
    share: float = 0.0
    seconds_left: float | None = None
    unit: str = "run"

    def __str__(self) -> str:
        if not self.total:
            return "starting"
        left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
        return f"{self.done} of {self.total} {self.unit}{'s' * (self.total > 1)}{left}"


Report = Callable[[Status], None]


class Meter:
    """Reports work that comes in phases, each of so many like pieces."""

    def __init__(self, report: Report) -> None:
        self.report, self.status, self.start = report, Status(), time.monotonic()

    def begin(self, total: int, unit: str) -> None:
        self.status, self.start = Status(total=total, unit=unit), time.monotonic()
        self.report(self.status)

    def tick(self) -> None:
        done, total = self.status.done + 1, self.status.total
        left = (time.monotonic() - self.start) * max(total / done - 1, 0)
        self.status = Status(done, total, min(done / total, 1), left, self.status.unit)
        self.report(self.status)

    def share(self, share: float) -> None:
        self.report(Status(share=share))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
