"""Measures several contenders on one workload, in turns, so that drift slows them all alike."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench import accuracy, worker
from bench.engines import OPENVINO, Contender
from bench.samples import Array
from bench.worker import Worker, WorkerError
from bench.workload import Workload

FEWEST_ROUNDS = 3
# A slow workload gets fewer rounds: as many as fit in this many times the planned seconds.
OVERRUN = 3


@dataclass(frozen=True)
class Timing:
    rounds: int
    # The length of one contender's turn.
    seconds: float

    def rounds_for(self, run_ms: float) -> int:
        affordable = int(OVERRUN * self.rounds * self.seconds * 1e3 / run_ms)
        return min(self.rounds, max(FEWEST_ROUNDS, affordable))


@dataclass
class Result:
    version: str = ""
    round_ms: list[float] = field(default_factory=list)
    first_result_ms: float = math.nan
    peak_megabytes: float = math.nan
    # Against the oracle.
    error: float = math.inf
    bound: float = accuracy.FLOAT32_BOUND
    failure: str | None = None

    @property
    def median_ms(self) -> float:
        return statistics.median(self.round_ms)

    def matches(self) -> bool:
        return self.failure is None and self.error <= self.bound


Results = dict[Contender, Result]
JudgedParts = Callable[[Sequence[Array]], list[Array]]


def _fill_page_cache(model: Path) -> None:
    """Or the first engine to open the file would wait for the disk."""
    with model.open("rb") as file:
        while file.read(1 << 20):
            pass


class _Contest:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = list(workers)
        self.results = {each.contender: Result() for each in workers}

    def ask_each(
        self, request: str, *arguments: object, without: str | None = None
    ) -> Iterator[tuple[Contender, Any]]:
        """One that fails is out of the contest."""
        for each in self.workers:
            result = self.results[each.contender]
            if result.failure is None and each.contender.engine != without:
                try:
                    yield each.contender, each.ask(request, *arguments)
                except WorkerError as error:
                    result.failure = str(error)

    def time(self, workload: Workload, timing: Timing) -> None:
        slowest_ms = 1e-3
        for contender, (first_result_ms, run_ms) in self.ask_each("open", workload):
            self.results[contender].first_result_ms = first_result_ms
            if contender == contender.oracle():
                slowest_ms = max(slowest_ms, run_ms)
        for _ in range(timing.rounds_for(slowest_ms)):
            for contender, median_ms in self.ask_each("time", timing.seconds):
                self.results[contender].round_ms.append(median_ms)
            # No engine should always go first.
            self.workers.append(self.workers.pop(0))
        for contender, megabytes in self.ask_each("peak_megabytes"):
            self.results[contender].peak_megabytes = megabytes

    def judge(self, judged_parts: JudgedParts, bound: float) -> None:
        outputs = {
            contender: [part for call in calls for part in judged_parts(call)]
            for contender, calls in self.ask_each("outputs")
        }
        # OpenVINO's accuracy is only noted, and is not worth compiling a second model for.
        logits = dict(self.ask_each("logits", without=OPENVINO))
        for contender, found in outputs.items():
            result, oracle = self.results[contender], contender.oracle()
            if result.failure is None and oracle not in logits:
                result.failure = "ONNX Runtime gave no result to check against"
            if result.failure is not None:
                continue
            expected = outputs[oracle] + (logits[oracle] if contender in logits else [])
            result.error = accuracy.worst_error(found + logits.get(contender, []), expected)
            reduced = contender.precision == "bf16"
            result.bound = max(bound, accuracy.BFLOAT16_BOUND) if reduced else bound


def hold(
    workers: Sequence[Worker],
    workload: Workload,
    timing: Timing,
    judged_parts: JudgedParts = list,
    bound: float = accuracy.FLOAT32_BOUND,
) -> Results:
    """The workers must include each one's oracle."""
    contest = _Contest(workers)
    for each in workers:
        try:
            contest.results[each.contender].version = each.ask("load", each.contender)
        except WorkerError as error:
            contest.results[each.contender].failure = str(error)
    _fill_page_cache(workload.model)
    contest.time(workload, timing)
    contest.judge(judged_parts, bound)
    return contest.results


def hold_in_new_processes(
    contenders: Iterable[Contender],
    workload: Workload,
    timing: Timing,
    judged_parts: JudgedParts = list,
    bound: float = accuracy.FLOAT32_BOUND,
) -> Results:
    """Only a new process gives a true peak of memory and a true time to the first result."""
    entrants = dict.fromkeys(each for given in contenders for each in (given.oracle(), given))
    with worker.started(entrants) as workers:
        return hold(workers, workload, timing, judged_parts, bound)
