"""Times one engine on one model, in a process of its own.

Idle workers of a thread pool spin for a while, and would take cores from the next engine.
"""

import importlib
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import engines, models
from bench.samples import Array, Feeds

WARM_UP_SHARE = 0.3
MINIMUM_RUNS = 5
TIMEOUT_SECONDS = 600
CHILD_PROGRAM = "import sys, bench.trial; bench.trial.serve(sys.argv[1])"


class TrialError(Exception):
    """The engine refused the model, crashed or hung."""


@dataclass(frozen=True)
class Trial:
    engine: str
    model: str
    threads: int
    seconds: float


@dataclass(frozen=True)
class Result:
    median_ms: float
    judged_outputs: list[Array]
    engine_version: str


def run_isolated(trial: Trial) -> Result:
    """Returns only after the trial's process has ended."""
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch) / "trial.pickle"
        exchange.write_bytes(pickle.dumps(trial))
        try:
            process = subprocess.run(
                [sys.executable, "-c", CHILD_PROGRAM, exchange],
                # NumPy's own pool spins too.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TIMEOUT_SECONDS + trial.seconds,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise TrialError(f"no result after {error.timeout:.0f} seconds") from error
        if process.returncode < 0:
            raise TrialError(f"ended by signal {-process.returncode}")
        if process.returncode > 0:
            raise TrialError(process.stderr.strip() or f"exit status {process.returncode}")
        result: Result = pickle.loads(exchange.read_bytes())
        return result


def _median_ms(run: engines.Run, feeds: Feeds, seconds: float) -> float:
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(durations) < MINIMUM_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(feeds)
        durations.append(time.perf_counter() - start)
    return 1000 * statistics.median(durations)


def run_here(trial: Trial) -> Result:
    engine, model = engines.ENGINES[trial.engine], models.CATALOGUE[trial.model]
    feeds = model.feeds()
    run = engine.open(model.path(), trial.threads)
    _median_ms(run, feeds, trial.seconds * WARM_UP_SHARE)
    median_ms = _median_ms(run, feeds, trial.seconds)

    # Taken after the timing, so that state which leaks from run to run shows as an error.
    outputs = model.judged_parts([np.array(output) for output in run(feeds)])
    if model.logits is not None:
        # An extra output can prevent a fusion, so this copy is never the one that is timed.
        outputs.append(np.array(engine.open(model.path_with_logits(), trial.threads)(feeds)[-1]))
    return Result(median_ms, outputs, importlib.import_module(trial.engine).__version__)


def serve(exchange_file: str) -> None:
    """The child's side: replaces the trial in the file with its result."""
    exchange = Path(exchange_file)
    try:
        result = run_here(pickle.loads(exchange.read_bytes()))
    except Exception as error:  # Every engine has exception types of its own.
        sys.exit(f"{type(error).__name__}: {error}")
    exchange.write_bytes(pickle.dumps(result))
