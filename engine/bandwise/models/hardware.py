"""The device that work runs on, and the precision that is fastest there."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
import torch

from bandwise.core.windows import Window
from bandwise.errors import InputError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    name: str

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> torch.autocast:
        # Cached casts would outlive a CUDA graph's capture.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def upload(self, values: np.ndarray) -> torch.Tensor:
        """Through pinned memory, a slice at a time, so that copying one overlaps sending the last."""
        source = torch.from_numpy(values)
        if not self.is_gpu:
            return source
        target = torch.empty(source.shape, dtype=source.dtype, device=self.device)
        for part, place in zip(source, target, strict=True):
            place.copy_(torch.empty(part.shape, dtype=part.dtype, pin_memory=True).copy_(part), non_blocking=True)
        return target

    def download(self, values: torch.Tensor) -> np.ndarray:
        if self.is_gpu:
            values = torch.empty(values.shape, dtype=values.dtype, pin_memory=True).copy_(values)
        return values.numpy()

    def too_small_for(self, model: str) -> InputError:
        return InputError(f"{model} does not fit the {self.name} even one crop at a time. Choose a narrower model.")

    def __str__(self) -> str:
        return f"{self.name}, {'bfloat16' if self.bfloat16 else 'float32'}"


@cache
def best_hardware() -> Hardware:
    """Emulated bfloat16 is slower than float32, so it is used only where there are instructions for it."""
    if not torch.cuda.is_available():
        return processor()
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return Hardware(torch.device("cuda"), native, f"GPU ({torch.cuda.get_device_name()})")


def processor() -> Hardware:
    abilities = torch.cpu.get_capabilities()
    native = bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))
    return Hardware(torch.device("cpu"), native, f"CPU ({abilities.get('cpu_name') or abilities['architecture']})")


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
