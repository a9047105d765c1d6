"""Measures how fast this machine multiplies and reads, with the loops of limits.c."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

# From within any L1 cache to beyond any L3.
FOOTPRINTS = tuple(1 << power for power in range(14, 30))
BYTES_PER_ATTEMPT = 1 << 29
TURNS_PER_ATTEMPT = 10**7
ATTEMPTS = 5
CACHE_LINE = 64


@dataclass(frozen=True)
class Limits:
    """Those of all the threads together."""

    operations_per_second: float
    # By the number of bytes that are read over and over.
    bytes_per_second: Mapping[int, float]

    def bandwidth(self, footprint: float) -> float:
        """That of the nearest smaller footprint, so that a limit errs on the fast side."""
        smaller = (size for size in self.bytes_per_second if size <= footprint)
        return self.bytes_per_second[max(smaller, default=min(self.bytes_per_second))]


def _compile() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as scratch:
        target = f"{scratch}/limits.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-o", target]
        compiler = shlex.split(os.environ.get("CC", "cc"))
        subprocess.run([*compiler, *flags, Path(__file__).with_suffix(".c")], check=True)
        loops = ctypes.CDLL(target)
    loops.multiply_and_add.argtypes = [ctypes.c_size_t]
    loops.read_bytes.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t]
    loops.multiply_and_add.restype = loops.read_bytes.restype = ctypes.c_double
    return loops


def measure(threads: int) -> Limits:
    loops = _compile()
    # Written, because untouched pages are all the same page.
    memory = np.ones(max(FOOTPRINTS) + CACHE_LINE, np.uint8)
    start = memory.ctypes.data + -memory.ctypes.data % CACHE_LINE

    def best_rate(work: Callable[[int], float]) -> float:
        """`work` takes a thread's number and returns how much it did."""
        rates = []
        with ThreadPoolExecutor(threads) as pool:
            for _ in range(ATTEMPTS):
                began = perf_counter()
                rates.append(sum(pool.map(work, range(threads))) / (perf_counter() - began))
        return max(rates)

    def bandwidth(footprint: int) -> float:
        share = max(footprint // threads // CACHE_LINE, 16) * CACHE_LINE
        passes = BYTES_PER_ATTEMPT // footprint
        return best_rate(lambda thread: loops.read_bytes(start + thread * share, share, passes))

    return Limits(
        best_rate(lambda _: loops.multiply_and_add(TURNS_PER_ATTEMPT)),
        {footprint: bandwidth(footprint) for footprint in FOOTPRINTS},
    )
