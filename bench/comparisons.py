"""What the benchmark compares, part by part, and the targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bench import scores, suite
from bench.contest import Result, Results
from bench.engines import ONNXRUNTIME, OPENVINO, TENON, Contender
from bench.scores import Goal, Score

PARTS = ("fp32", "bf16", "batch", "changing", "avx2", "opening", "memory", "call", "agreement")
RIVALS = (ONNXRUNTIME, OPENVINO)

# The attributes of a Result that can be compared, with their units.
TIME, FIRST_RESULT, MEMORY = "median_ms", "first_result_ms", "peak_megabytes"
UNITS = {TIME: "ms", FIRST_RESULT: "ms", MEMORY: "MiB"}

# By thread count.
WHOLE_SUITE_TARGETS = {1: 1.7, 2: 2.0}
GROUP_TARGETS = {suite.CLASSIC: 2.0, suite.SMALL: 2.2, suite.TRANSFORMERS: 1.4}


@dataclass(frozen=True)
class Comparison:
    part: str
    # Comparisons with one heading share a table.
    heading: str
    subject: Contender
    rival: Contender
    goals: Sequence[Goal]
    variant: str = suite.USUAL
    quantity: str = TIME
    # The subject's figure over the rival's, where the other way round is usual.
    inverted: bool = False

    def value(self, result: Result) -> float:
        return float(getattr(result, self.quantity))

    def ratio_title(self) -> str:
        pair = (self.subject, self.rival) if self.inverted else (self.rival, self.subject)
        return " / ".join(contender.title() for contender in pair)

    def score(self, entry: suite.Entry, results: Results) -> Score:
        subject, rival = results[self.subject], results[self.rival]
        matches = subject.matches() and (self.rival.engine != TENON or rival.matches())
        ratio, in_means = None, False
        if matches and rival.failure is None:
            ratio = (self.value(rival) / self.value(subject)) ** (-1 if self.inverted else 1)
            in_means = results[self.subject.oracle()].median_ms >= scores.SHORTEST_COUNTED_MS
        return Score(entry.name, entry.group, entry.family, matches, ratio, in_means)


def on_threads(count: int) -> str:
    return {1: "one thread", 2: "two threads"}.get(count, f"{count} threads")


def _fp32(threads: int) -> Iterator[Comparison]:
    tenon, suffix = Contender(TENON, threads), on_threads(threads)
    goals = [Goal(f"fp32 against ONNX Runtime, {suffix}", WHOLE_SUITE_TARGETS.get(threads))]
    if threads == 2:
        goals += [
            Goal(f"The same, {group}", target, group=group)
            for group, target in GROUP_TARGETS.items()
        ]
        goals.append(Goal("The same, worst model", 1.0, "worst"))
    usual = Comparison("fp32", f"fp32, {suffix}", tenon, tenon.oracle(), goals)
    yield usual
    goals = [Goal(f"fp32 against OpenVINO at f32, {suffix}", 1.4)]
    yield replace(usual, rival=Contender(OPENVINO, threads), goals=goals)


def _others(threads: int) -> Iterator[Comparison]:
    tenon, suffix = Contender(TENON, threads), on_threads(threads)

    def compare(part: str, heading: str, *goals: Goal) -> Comparison:
        titled = [replace(goal, title=f"{goal.title}, {suffix}") for goal in goals]
        return Comparison(part, f"{heading}, {suffix}", tenon, tenon.oracle(), titled)

    bf16 = replace(tenon, precision="bf16")
    goal = Goal("bf16 against ONNX Runtime's fp32", 2.8)
    yield replace(compare("bf16", "bf16", goal), subject=bf16)
    goal = Goal("bf16 against OpenVINO's bf16", 1.2)
    yield replace(compare("bf16", "bf16", goal), subject=bf16, rival=replace(bf16, engine=OPENVINO))

    goal = Goal(f"Batch {suite.LARGE_BATCH} against ONNX Runtime", 1.5)
    yield replace(compare("batch", f"Batch {suite.LARGE_BATCH}", goal), variant=suite.BATCHED)
    goal = Goal("A new input size on every call, against ONNX Runtime", 1.5)
    heading = f"{suite.CHANGING_SIZE_COUNT} calls of different sizes"
    yield replace(compare("changing", heading, goal), variant=suite.CHANGING)

    goal = Goal("AVX2 as a share of AVX-512's speed", 0.45, percent=True)
    yield replace(compare("avx2", "AVX2", goal), subject=replace(tenon, isa="avx2"), rival=tenon)

    heading = "From opening the file to the first result"
    yield replace(compare("opening", heading, Goal(heading, 3.0)), quantity=FIRST_RESULT)
    memory = compare(
        "memory",
        "Peak memory of the process",
        Goal("Peak memory over ONNX Runtime's", 1.0, at_most=True),
        Goal("The same, worst model", 1.5, "worst", at_most=True),
    )
    yield replace(memory, quantity=MEMORY, inverted=True)

    goal = Goal("A Python call on a one-node model, against ONNX Runtime", 1.0, "worst")
    yield replace(compare("call", "A Python call", goal), variant=suite.BARE_CALL)


def select(parts: Sequence[str], rivals: Sequence[str], threads: Sequence[int]) -> list[Comparison]:
    """fp32 is compared at each thread count, and the other parts at the largest."""
    every = [each for count in sorted(threads, reverse=True) for each in _fp32(count)]
    every += _others(max(threads))
    return [each for each in every if each.part in parts and each.rival.engine in (*rivals, TENON)]
