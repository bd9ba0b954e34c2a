"""Share work on a great many small files between processes, since opening each holds the GIL."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from bandwise.core.progress import Meter, Report, silent

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each worker takes about 0.1 GB and half a second to start.
MOST_WORKERS, FEWEST_ITEMS, FEWEST_SECONDS = 3, 200, 2.0
TIMED_ITEMS, ITEMS_PER_TASK, IDLE_SECONDS = 50, 50, 10


def in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], report: Report = silent, unit: str = "file"
) -> list[Result]:
    """Return `work` of each item, in order. The first are done here, and the rest too if that takes little time.

    `work`, the items and the results must be picklable.
    """
    meter, start, results = Meter(report, len(items), unit), time.monotonic(), list[Result]()

    def collect(coming: Iterator[Result]) -> None:
        for result in coming:
            results.append(result)
            meter.tick()

    collect(map(work, items[:TIMED_ITEMS]))
    rest = items[TIMED_ITEMS:]
    is_long = len(rest) >= FEWEST_ITEMS and (time.monotonic() - start) * len(rest) / TIMED_ITEMS > FEWEST_SECONDS
    collect(_from_workers(work, rest) if is_long else map(work, rest))
    return results


def _from_workers(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    import loky  # Unlike the standard library, it does not run the caller's script again.

    if (workers := min(loky.cpu_count(), MOST_WORKERS)) < 2:
        yield from map(work, items)
        return
    executor = loky.ProcessPoolExecutor(
        workers,
        timeout=IDLE_SECONDS,  # So that they end if this process is killed.
        initializer=partial(signal.signal, signal.SIGINT, signal.SIG_IGN),
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    try:
        yield from executor.map(work, items, chunksize=ITEMS_PER_TASK)
    finally:
        executor.shutdown(kill_workers=True)
