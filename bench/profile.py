"""Lists a model's costliest kinds of step, and how far each is from the machine's limit."""

import argparse
import json
import math
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

import tenon
from bench import arguments, limits, machine, markdown, node_work, suite
from bench.cache import UnavailableError
from bench.comparisons import on_threads
from bench.node_work import Work
from bench.samples import Feeds

RUNS = 9
# These prepare a node's operands, and carry its name without doing its arithmetic.
PREPARING_KERNELS = ("copy", "pack", "pad")
# These read no more of their first input than they write.
SELECTING_OPERATORS = ("Gather", "GatherElements", "GatherND")

Event = Mapping[str, Any]


@dataclass
class Step:
    """With all of its turns, if it is in a loop."""

    kernel: str
    # Each node's name and operator.
    nodes: dict[str, str]
    read_bytes: int
    written_bytes: int
    turns: float = 0
    seconds: float = 0
    operations: int = 0
    weight_bytes: int = 0

    def absorb(self, other: "Step") -> None:
        if other.kernel not in self.kernel.split(" + "):
            self.kernel += f" + {other.kernel}"
        self.seconds += other.seconds
        self.written_bytes = other.written_bytes

    def kind(self) -> str:
        if self.operations:
            products = (op for op in self.nodes.values() if op in node_work.PRODUCTS)
            return f"{self.kernel} ({next(products)})"
        if self.kernel == "reference":
            return f"{self.kernel} ({next(iter(self.nodes.values()))})"
        return self.kernel


@dataclass
class Cost:
    """Of one kind of step. Each step is held to whichever of its two limits is the slower."""

    steps: int = 0
    seconds: float = 0
    arithmetic_seconds: float = 0
    memory_seconds: float = 0

    def limit_seconds(self) -> float:
        return self.arithmetic_seconds + self.memory_seconds


def _bytes(shapes: Sequence[Mapping[str, Sequence[int]]]) -> int:
    return sum(
        math.prod(sizes)
        * onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name.upper())).itemsize
        for shape in shapes
        for name, sizes in shape.items()
        if hasattr(onnx.TensorProto, name.upper())
    )


def _step_of(event: Event) -> Step:
    facts = event["args"]
    written = _bytes(facts["output_type_shape"])
    read = written if facts["op_name"] in SELECTING_OPERATORS else _bytes(facts["input_type_shape"])
    nodes = {node["name"]: node["op_type"] for node in facts["nodes"]}
    return Step(facts["kernel"], nodes, read, written)


def _steps_of(events: Sequence[Event]) -> list[Step]:
    """Means over the faster half of the runs. A median would round short steps to nothing."""
    runs: list[list[Event]] = [[]]
    for event in events:
        if event["cat"] == "Node":
            runs[-1].append(event)
        elif event["name"] == "model_run":
            runs.append([])
    runs = sorted(runs[:-1], key=lambda run: sum(event["dur"] for event in run))
    runs = runs[: (len(runs) + 1) // 2]
    steps: dict[str, Step] = {}
    for event in (event for run in runs for event in run):
        step = steps.setdefault(event["args"]["node_index"], _step_of(event))
        step.turns += 1 / len(runs)
        step.seconds += 1e-6 * event["dur"] / len(runs)
    return list(steps.values())


def _with_work(steps: Sequence[Step], work: Mapping[str, Work]) -> list[Step]:
    """Steps that share one node's arithmetic, as an LSTM's do, become one."""
    owners: dict[str, Step] = {}
    kept = []
    for step in steps:
        names = [] if step.kernel in PREPARING_KERNELS else [n for n in step.nodes if n in work]
        owner = next((owners[name] for name in names if name in owners), step)
        if owner is step:
            kept.append(step)
        else:
            owner.absorb(step)
        for name in (name for name in names if name not in owners):
            owners[name] = owner
            owner.operations += work[name].operations
            owner.weight_bytes += work[name].weight_bytes
    return kept


def record_steps(path: Path, feeds: Feeds, threads: int) -> list[Step]:
    model = onnx.load(path)
    node_work.number_the_nodes(model)
    with tempfile.TemporaryDirectory() as scratch:
        copy, profile = Path(scratch) / "model.onnx", Path(scratch) / "profile.json"
        onnx.save(model, copy)
        tenon.bench(copy, feeds, runs=RUNS, threads=threads, profile=profile)
        steps = _steps_of(json.loads(profile.read_text()))
    return _with_work(steps, node_work.by_node(model, feeds))


def costs(steps: Sequence[Step], machine_limits: limits.Limits) -> dict[str, Cost]:
    """By kind, costliest first."""
    # Between two uses of a weight come all the others, but activations were written just now.
    weight_bandwidth = machine_limits.bandwidth(sum(step.weight_bytes for step in steps))
    by_kind: dict[str, Cost] = defaultdict(Cost)
    for step in steps:
        activations = max(step.read_bytes - step.weight_bytes, 0) + step.written_bytes
        memory = step.weight_bytes / weight_bandwidth
        memory += activations / machine_limits.bandwidth(activations)
        arithmetic = step.operations / machine_limits.operations_per_second
        cost = by_kind[step.kind()]
        cost.steps += 1
        cost.seconds += step.seconds
        if arithmetic > memory:
            cost.arithmetic_seconds += step.turns * arithmetic
        else:
            cost.memory_seconds += step.turns * memory
    return dict(sorted(by_kind.items(), key=lambda item: -item[1].seconds))


def _rows(model: str, by_kind: Mapping[str, Cost], count: int) -> Iterator[list[str]]:
    total = sum(cost.seconds for cost in by_kind.values())
    for kind, cost in list(by_kind.items())[:count]:
        limit = cost.limit_seconds()
        yield [
            model,
            kind,
            "arithmetic" if cost.arithmetic_seconds > cost.memory_seconds else "memory",
            str(cost.steps),
            f"{cost.seconds / total:.0%}" if total else "",
            markdown.number(1e3 * cost.seconds),
            markdown.number(1e3 * limit),
            f"{cost.seconds / limit:.2f}" if limit else "",
        ]


def _notes(machine_limits: limits.Limits, threads: int) -> list[str]:
    rates = list(machine_limits.bytes_per_second.items())[::3]
    reads = ", ".join(f"{rate / 1e9:.0f} GB/s over {size >> 10} KiB" for size, rate in rates)
    return [
        *markdown.items(machine.describe()),
        f"- Limits on {on_threads(threads)}: {machine_limits.operations_per_second / 1e9:.0f} "
        f"GFLOP/s in fp32; reads at {reads}.",
        "- The arithmetic limit counts only products, and convolutions as direct ones, so a "
        "method with fewer multiplications can come in under it.",
        "- The memory limit is one pass over a step's operands and result, from the nearest cache "
        "that holds them; for weights, that holds all of the model's.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.profile", description=__doc__)
    add = parser.add_argument
    add("--models", type=arguments.names_from(suite.SUITE), required=True, metavar="A,B")
    add("--threads", type=arguments.count, default=2, help="(default: %(default)s)")
    add("--kinds", type=arguments.count, default=3, help="listed per model (default: %(default)s)")
    options = parser.parse_args()
    try:
        paths = {name: suite.SUITE[name].model.path() for name in options.models}
    except UnavailableError as error:
        sys.exit(f"bench: {error}")
    machine_limits = limits.measure(options.threads)
    rows: list[list[str]] = []
    for name, path in paths.items():
        steps = record_steps(path, suite.SUITE[name].typical_feeds(), options.threads)
        rows += _rows(name, costs(steps, machine_limits), options.kinds)
    header = ["Model", "Kind of step", "Limit", "Steps", "Share"]
    header += ["Time (ms)", "At the limit (ms)", "Time / limit"]
    table = markdown.table(header, rows, text_columns=3)
    print(*table, "", *_notes(machine_limits, options.threads), sep="\n")


if __name__ == "__main__":
    main()
