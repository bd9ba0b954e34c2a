"""How far along a job is."""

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


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
