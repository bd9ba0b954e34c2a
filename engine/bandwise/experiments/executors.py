"""Where tasks run: this process, all local cores or GPUs, or a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.queues import SimpleQueue

import psutil

from bandwise.errors import InputError

CONNECT_SECONDS = 10


@contextmanager
def executor_for(tasks: int, bytes_per_task: int, scheduler: str | None = None) -> Iterator[Executor]:
    """Leaving the block never waits for work that is still running."""
    if scheduler:
        with _cluster(scheduler) as executor:
            yield executor
        return
    executor = _local(tasks, bytes_per_task)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        for worker in multiprocessing.active_children():
            worker.kill()


def local_workers(tasks: int, bytes_per_task: int) -> int:
    """One run to a core beats one run across cores, as long as there are runs and memory enough."""
    import torch

    places = torch.cuda.device_count() or torch.get_num_threads()
    return max(min(places, tasks, psutil.virtual_memory().available // bytes_per_task), 1)


def _local(tasks: int, bytes_per_task: int) -> Executor:
    import torch

    if (workers := local_workers(tasks, bytes_per_task)) == 1:
        return ThreadPoolExecutor(1)
    context = multiprocessing.get_context("spawn")
    places = context.SimpleQueue()
    for place in range(workers):
        places.put(place)
    return ProcessPoolExecutor(workers, context, _start_worker, (places, max(torch.get_num_threads() // workers, 1)))


def _start_worker(places: SimpleQueue, threads: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(threads)
    threadpool_limits(threads)
    if torch.cuda.is_available():
        torch.cuda.set_device(places.get())


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install it with `pip install '.[cluster]'` in the checkout."
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}'. Start one with `dask scheduler`.") from error
    with client:
        yield client.get_executor(pure=False)
