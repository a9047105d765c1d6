"""Writes the benchmark's results as Markdown and as JSON."""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bench.comparison import Comparison
from bench.engines import ENGINES, ORACLE, RIVALS, SUBJECT


@dataclass(frozen=True)
class Report:
    comparisons: Sequence[Comparison]
    # Model name to the reason.
    skipped: dict[str, str]
    machine: dict[str, str]
    rounds: int
    seconds: float

    def thread_counts(self) -> list[int]:
        return sorted({row.threads for row in self.comparisons})

    def rows(self, threads: int) -> list[Comparison]:
        return [row for row in self.comparisons if row.threads == threads]

    def versions(self) -> dict[str, str]:
        return {name: version for row in self.comparisons for name, version in row.versions.items()}


def _geometric_means(rows: Sequence[Comparison]) -> dict[str, float]:
    """By rival. A wrong answer earns no speed, so only models that match are counted."""
    passed = [row for row in rows if row.passed()]
    if not passed:
        return {}
    return {
        rival: statistics.geometric_mean(row.ratio(rival) for row in passed) for rival in RIVALS
    }


def _cells(row: Comparison) -> list[str]:
    if row.failure is not None:
        return [row.model, *[""] * (len(ENGINES) + len(RIVALS)), "**failed**"]
    return [
        row.model,
        *(f"{row.median_ms(engine):.3f}" for engine in ENGINES),
        *(f"{row.ratio(rival):.2f}" for rival in RIVALS),
        f"{row.error:.1e}" if row.passed() else f"**{row.error:.1e}, no match**",
    ]


def _table(rows: Sequence[Comparison]) -> list[str]:
    header = [
        "Model",
        *(f"{engine.title} (ms)" for engine in ENGINES.values()),
        *(f"{ENGINES[rival].title} / {ENGINES[SUBJECT].title}" for rival in RIVALS),
        "Error",
    ]
    table = [header, ["---", *["---:"] * (len(header) - 1)], *map(_cells, rows)]
    if means := _geometric_means(rows):
        label = f"Geometric mean, {sum(row.passed() for row in rows)} of {len(rows)} models"
        ratios = [f"**{mean:.2f}**" for mean in means.values()]
        table.append([label, *[""] * len(ENGINES), *ratios, ""])
    return [f"| {' | '.join(cells)} |" for cells in table]


def as_markdown(report: Report) -> str:
    lines: list[str] = []
    for threads in report.thread_counts():
        lines += [f"### Threads: {threads}", "", *_table(report.rows(threads)), ""]
    lines += [
        f"Batch 1, float32. A time is the median over rounds ({report.rounds}) of each round's "
        f"median ({report.seconds:g} s of runs).",
        f"Error is the largest difference from {ENGINES[ORACLE].title} over that output's "
        "largest magnitude.",
        "",
    ]
    versions = {ENGINES[name].title: version for name, version in report.versions().items()}
    lines += [f"- {key}: {value}" for key, value in (report.machine | versions).items()]
    lines += [f"- Skipped {model}: {reason}" for model, reason in report.skipped.items()]
    lines += [
        f"- Failed {row.model} (threads: {row.threads}): {row.failure}"
        for row in report.comparisons
        if row.failure is not None
    ]
    return "\n".join(lines)


def _record(row: Comparison) -> dict[str, Any]:
    record: dict[str, Any] = {"model": row.model, "threads": row.threads, "matches": row.passed()}
    if row.failure is not None:
        return record | {"failure": row.failure}
    return record | {
        "median_ms": {engine: row.median_ms(engine) for engine in ENGINES},
        "round_ms": row.round_ms,
        "ratios": {rival: row.ratio(rival) for rival in RIVALS},
        # JSON has no infinity.
        "error": row.error if math.isfinite(row.error) else None,
    }


def as_json(report: Report) -> str:
    document = {
        "machine": report.machine,
        "versions": report.versions(),
        "rounds": report.rounds,
        "seconds": report.seconds,
        "results": [_record(row) for row in report.comparisons],
        "geometric_means": [
            {"threads": threads, "ratios": _geometric_means(report.rows(threads))}
            for threads in report.thread_counts()
        ],
        "skipped": report.skipped,
    }
    return json.dumps(document, indent=2) + "\n"
