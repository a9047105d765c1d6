"""An engine's process, seen from the benchmark. trial.py is the other side.

The idle workers of a thread pool spin for a while, and would take cores from the next engine.
So the process is stopped whenever it has answered.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import Pipe
from typing import Any

from bench.engines import Contender

TIMEOUT_SECONDS = 600


class WorkerError(Exception):
    """The engine refused the model, crashed or hung."""


class Worker:
    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        # NumPy's own pool spins too.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        if contender.isa:
            environment["TENON_ISA"] = contender.isa
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "bench.trial", str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                # Standard output is for the report.
                stdout=subprocess.DEVNULL,
                # The system ends a stopped group whose parent has gone, so none is left behind.
                process_group=0,
            )

    def ask(self, request: str, *arguments: object) -> Any:
        """Calls the method of trial.Trial that has this name."""
        self._process.send_signal(signal.SIGCONT)
        try:
            self._connection.send((request, arguments))
            if not self._connection.poll(TIMEOUT_SECONDS):
                self._process.kill()
                raise WorkerError(f"no result after {TIMEOUT_SECONDS} seconds")
            failure, result = self._connection.recv()
        except (EOFError, ConnectionError) as error:
            status = self._process.wait()
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise WorkerError(f"ended by {cause}") from error
        self._process.send_signal(signal.SIGSTOP)
        if failure is not None:
            raise WorkerError(failure)
        return result

    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


@contextmanager
def started(contenders: Iterable[Contender]) -> Iterator[list[Worker]]:
    with ExitStack() as stack:
        workers = []
        for contender in contenders:
            workers.append(Worker(contender))
            stack.callback(workers[-1].close)
        yield workers
