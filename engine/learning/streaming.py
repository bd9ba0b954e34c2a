"""Work through a scene's windows on several threads, so that reading, inference and writing overlap."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from engine.core.windows import Window

MOST_THREADS = 4

Result = TypeVar("Result")


def stream(work: Callable[[Window], Result], windows: Sequence[Window]) -> Iterator[Result]:
    """In order, with only a few windows in memory. The cores are shared out between the threads."""
    cores = torch.get_num_threads()
    threads = max(min(MOST_THREADS, cores, len(windows)), 1)
    waiting: deque[Future[Result]] = deque()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(cores // threads,)) as pool:
            for window in windows:
                waiting.append(pool.submit(work, window))
                if len(waiting) > threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        torch.set_num_threads(cores)
