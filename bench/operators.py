"""Times each family of operators alone against ONNX Runtime. Exits 1 if any fails to match."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import arguments, contest, machine, markdown, operator_cases, report, worker
from bench.comparisons import on_threads
from bench.engines import ONNXRUNTIME, TENON, Contender
from bench.single_node import Node

USUAL_TIMING = contest.Timing(rounds=3, seconds=0.012)
SLOWEST_ALLOWED = 1.5


@dataclass(frozen=True)
class Row:
    title: str
    scale: str
    tenon: Contender
    results: contest.Results

    def times_ms(self) -> tuple[float, float]:
        return self.results[self.tenon].median_ms, self.results[self.tenon.oracle()].median_ms

    def slowdown(self) -> float:
        ours, theirs = self.times_ms()
        return ours / theirs

    def fault(self) -> str | None:
        ours = self.results[self.tenon]
        if ours.matches():
            return None
        failure = self.results[self.tenon.oracle()].failure or ours.failure
        return failure or f"an error of {ours.error:.1e}"


def measure(
    cases: Sequence[tuple[str, Node]], threads: int, timing: contest.Timing
) -> Iterator[Row]:
    """Each case is a scale's name and a node. A process serves them all, unless it crashes."""
    tenon, left = Contender(TENON, threads), list(cases)
    while left:
        with (
            worker.started([tenon, tenon.oracle()]) as workers,
            tempfile.TemporaryDirectory() as scratch,
        ):
            while left and all(each.alive() for each in workers):
                scale, node = left.pop(0)
                workload = node.write(Path(scratch) / f"{len(left)}.onnx")
                results = contest.hold(workers, workload, timing, bound=node.bound)
                workload.model.unlink()
                yield Row(node.title, scale, tenon, results)


def _table(rows: Sequence[Row]) -> list[str]:
    header = ["Operator", "Size", "Threads", "Tenon (µs)", "ONNX Runtime (µs)"]
    cells = (
        [
            row.title,
            row.scale,
            str(row.tenon.threads),
            *(markdown.number(1e3 * time_ms) for time_ms in row.times_ms()),
            f"{row.slowdown():.2f}",
        ]
        for row in rows
    )
    return markdown.table([*header, "Tenon / ONNX Runtime"], cells, text_columns=2)


def as_markdown(rows: Sequence[Row], list_all: bool) -> str:
    timed = [row for row in rows if row.fault() is None]
    slow = [row for row in timed if row.slowdown() > SLOWEST_ALLOWED]
    lines = [
        f"Of {len(rows)} cases, {len(slow)} take more than {SLOWEST_ALLOWED} times as long as in "
        f"ONNX Runtime, and {len(rows) - len(timed)} fail or do not match."
    ]
    if listed := timed if list_all else sorted(slow, key=Row.slowdown, reverse=True):
        lines += ["", *_table(listed)]
    lines += ["", *markdown.items(machine.describe())]
    lines += [
        f"- {row.title} ({row.scale}, {on_threads(row.tenon.threads)}): {row.fault()}"
        for row in rows
        if row.fault()
    ]
    return "\n".join(lines)


def as_json(rows: Sequence[Row]) -> str:
    results = [
        {"operator": row.title, "size": row.scale} | report.record(contender, result)
        for row in rows
        for contender, result in row.results.items()
    ]
    return json.dumps({"machine": machine.describe(), "results": results}, indent=2) + "\n"


def main() -> int:
    cases = [
        (name, node)
        for name, scale in operator_cases.SCALES.items()
        for node in operator_cases.nodes(scale)
    ]
    known = sorted({node.operator for _, node in cases})
    parser = argparse.ArgumentParser(prog="python -m bench.operators", description=__doc__)
    add = parser.add_argument
    add("--operators", type=arguments.names_from(known), default=known, metavar="A,B")
    add("--all", action="store_true", help="list every case, not only the slow ones")
    arguments.add_contest_options(parser, USUAL_TIMING)
    options = parser.parse_args()
    arguments.require_modules([TENON, ONNXRUNTIME])

    chosen = [(scale, node) for scale, node in cases if node.operator in options.operators]
    timing = contest.Timing(options.rounds, options.seconds)
    rows = [row for threads in options.threads for row in measure(chosen, threads, timing)]
    print(as_markdown(rows, options.all))
    if options.json:
        options.json.write_text(as_json(rows))
    return 1 if any(row.fault() for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
