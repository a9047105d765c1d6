"""What an engine's own process does: opens a workload, times it and hands over its outputs."""

import contextlib
import statistics
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any

from bench import accuracy, engines
from bench.samples import Array
from bench.workload import Workload

# Shorter runs are timed several at once, so that reading the clock does not count.
SHORTEST_SAMPLE_SECONDS = 1e-3


class Trial:
    """Its public methods are the requests that a Worker can make."""

    def load(self, contender: engines.Contender) -> str:
        """Returns the engine's version."""
        self._contender = contender
        return str(engines.load(contender.engine).__version__)

    def open(self, workload: Workload) -> tuple[float, float]:
        """Returns the milliseconds from the file to the first result, and those of a whole run."""
        self._workload = workload
        start = perf_counter()
        self._run = self._contender.open(workload)
        opened = perf_counter()
        calls = workload.play(self._run)
        first = next(calls)
        answered = perf_counter()
        self._latest: Sequence[Any] = [first, *calls]
        return 1e3 * (answered - start), 1e3 * (perf_counter() - opened)

    def time(self, seconds: float) -> float:
        """Runs at least once, and returns the median in milliseconds."""
        workload, run = self._workload, self._run
        one_call = len(workload.calls) == 1
        play = partial(run, workload.calls[0]) if one_call else lambda: list(workload.play(run))
        self._latest = ()
        samples: list[float] = []
        repeats, deadline = 1, perf_counter() + seconds
        while not samples or perf_counter() < deadline:
            start = perf_counter()
            for _ in range(repeats):
                outputs = play()
            samples.append((perf_counter() - start) / repeats)
            repeats = max(1, int(SHORTEST_SAMPLE_SECONDS / samples[-1]))
        self._latest = [outputs] if one_call else outputs
        # The first run finds another engine's data in the caches.
        return 1e3 * statistics.median(samples[1:] or samples)

    def peak_megabytes(self) -> float:
        # getrusage would include the parent's peak, which survives exec.
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024

    def outputs(self) -> list[list[Array]]:
        """By call, of the last timed run: state that leaks from run to run shows as an error."""
        return [accuracy.as_arrays(outputs) for outputs in self._latest]

    def logits(self) -> list[Array]:
        """By call. An extra output can prevent a fusion, so this copy is never the one timed."""
        if self._workload.model_with_logits is None:
            return []
        copy = replace(self._workload, model=self._workload.model_with_logits)
        return accuracy.as_arrays(outputs[-1] for outputs in copy.play(self._contender.open(copy)))


def serve(connection: Connection) -> None:
    """Answers each request with a failure's message or None, and a result."""
    trial = Trial()
    while True:
        request, arguments = connection.recv()
        try:
            connection.send((None, getattr(trial, request)(*arguments)))
        except Exception as error:  # Every engine has exception types of its own.
            connection.send((f"{type(error).__name__}: {' '.join(str(error).split())}", None))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
