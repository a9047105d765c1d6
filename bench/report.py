"""Writes the benchmark's results as Markdown and as JSON."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from bench import markdown, scores
from bench.comparisons import UNITS, Comparison, on_threads
from bench.contest import FEWEST_ROUNDS, Result, Results, Timing
from bench.engines import TENON, TITLES, Contender
from bench.scores import Figure, Score
from bench.suite import Entry

LONGEST_REASON = 200


@dataclass(frozen=True)
class Measurement:
    entry: Entry
    variant: str
    results: Results

    def serves(self, comparison: Comparison) -> bool:
        return self.variant == comparison.variant and comparison.subject in self.results


@dataclass
class Report:
    comparisons: Sequence[Comparison]
    timing: Timing
    machine: dict[str, str]
    measurements: list[Measurement] = field(default_factory=list)
    # Figures that are not ratios between contenders.
    other_figures: list[Figure] = field(default_factory=list)
    # A model or a part, and the reason.
    skipped: dict[str, str] = field(default_factory=dict)

    def scores(self, comparison: Comparison) -> list[Score]:
        served = (each for each in self.measurements if each.serves(comparison))
        return [comparison.score(each.entry, each.results) for each in served]

    def figures(self) -> list[Figure]:
        return [
            goal.figure(self.scores(comparison))
            for comparison in self.comparisons
            for goal in comparison.goals
        ] + self.other_figures

    def results(self) -> Iterator[tuple[Measurement, Contender, Result]]:
        for measurement in self.measurements:
            for contender, result in measurement.results.items():
                yield measurement, contender, result

    def versions(self) -> dict[str, str]:
        return {
            TITLES[contender.engine]: result.version
            for _, contender, result in self.results()
            if result.version
        }

    def is_sound(self) -> bool:
        """Whether something was measured and Tenon's outputs were right. Speed is not judged."""
        measured = bool(self.measurements or self.other_figures)
        return (
            measured
            and all(result.matches() for _, each, result in self.results() if each.engine == TENON)
            and all(figure.met() for figure in self.other_figures)
        )


def _target_cells(figure: Figure) -> list[str]:
    def shown(value: float) -> str:
        return f"{value:.1%}" if figure.percent else f"{value:.2f}"

    side = "at most" if figure.at_most else "at least"
    wrong = f"wrong or failed: {', '.join(figure.wrong_models)}" if figure.wrong_models else ""
    return [
        figure.title,
        "; ".join(filter(None, (figure.basis, wrong))),
        "" if figure.value is None else f"**{shown(figure.value)}**",
        "" if figure.target is None else f"{side} {shown(figure.target)}",
        {True: "yes", False: "**no**", None: ""}[figure.met()],
    ]


def _ratio_cell(score: Score) -> str:
    if score.ratio is None:
        return ""
    return f"{score.ratio:.2f}" if score.in_means else f"({score.ratio:.2f})"


def _error_cell(result: Result) -> str:
    if result.failure is not None:
        return "**failed**"
    return f"{result.error:.1e}" if result.matches() else f"**{result.error:.1e}, no match**"


def _table(report: Report, comparisons: Sequence[Comparison]) -> list[str]:
    """The comparisons differ only in their rivals."""
    first = comparisons[0]
    contenders = [first.subject, *(each.rival for each in comparisons)]
    header = [
        "Model",
        "Group",
        *(f"{each.title()} ({UNITS[first.quantity]})" for each in contenders),
        *(each.ratio_title() for each in comparisons),
        "Error",
    ]
    rows = []
    for measurement in (each for each in report.measurements if each.serves(first)):
        entry, results = measurement.entry, measurement.results
        values = [
            "" if results[each].failure else markdown.number(first.value(results[each]))
            for each in contenders
        ]
        ratios = [_ratio_cell(each.score(entry, results)) for each in comparisons]
        name = entry.name if entry.family == entry.name else f"{entry.name} (with {entry.family})"
        rows.append([name, entry.group, *values, *ratios, _error_cell(results[first.subject])])
    means = [scores.mean(report.scores(each)) for each in comparisons]
    if any(means):
        cells = ["" if mean is None else f"**{mean:.2f}**" for mean in means]
        rows.append(["Geometric mean", "", *[""] * len(contenders), *cells, ""])
    return markdown.table(header, rows, text_columns=2) if rows else []


def _shortened(reason: str) -> str:
    """Keeps the end, where engines put the cause."""
    return reason if len(reason) <= LONGEST_REASON else f"...{reason[-LONGEST_REASON:]}"


def _notes(report: Report) -> Iterator[str]:
    for name, reason in report.skipped.items():
        yield f"- Skipped {name}: {reason}"
    noted = set()
    for measurement, contender, result in report.results():
        subject = f"{contender.title()} on {measurement.entry.name}"
        if result.matches() or subject in noted:
            continue
        noted.add(subject)
        where = f"{subject} ({measurement.variant}, {on_threads(contender.threads)})"
        if result.failure is not None:
            yield f"- {where} failed: `{_shortened(result.failure)}`"
        else:
            yield f"- {where} has an error of {result.error:.1e}, over {result.bound:.0e}"


def _method(timing: Timing) -> list[str]:
    fewest = min(FEWEST_ROUNDS, timing.rounds)
    return [
        "- Each engine has its own process, and they take turns. A time is the median over "
        f"{timing.rounds} turns ({fewest} for the slowest models) of the median in "
        f"{timing.seconds:g} s of runs.",
        "- Means are geometric. A model marked as with another counts once together with it. A "
        f"ratio in brackets is outside the means: ONNX Runtime takes under "
        f"{scores.SHORTEST_COUNTED_MS} ms.",
        "- The error is Tenon's largest difference from ONNX Runtime's fp32, over that output's "
        "largest magnitude. A model that does not match has no ratio and fails its targets.",
        "- OpenVINO is given the input's shape where that does not change. The others get only "
        "the file.",
        "- The time to the first result is one measurement, with the engine imported and the file "
        "in the page cache.",
    ]


def as_markdown(report: Report) -> str:
    header = ["What", "Over", "Measured", "Target", "Met"]
    lines = ["## Targets", "", *markdown.table(header, map(_target_cells, report.figures()), 2), ""]
    lines += [*markdown.items(report.machine | report.versions()), *_method(report.timing)]
    for heading in dict.fromkeys(each.heading for each in report.comparisons):
        if table := _table(report, [c for c in report.comparisons if c.heading == heading]):
            lines += ["", f"## {heading}", "", *table]
    if notes := list(_notes(report)):
        lines += ["", "## Notes", "", *notes]
    return "\n".join(lines)


def record(contender: Contender, result: Result) -> dict[str, Any]:
    """For JSON, which has neither infinity nor NaN."""
    fields = asdict(contender) | asdict(result) | {"matches": result.matches()}
    fields["median_ms"] = result.median_ms if result.round_ms else None
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in fields.items()
    }


def as_json(report: Report) -> str:
    document = {
        "machine": report.machine,
        "timing": asdict(report.timing),
        "figures": [asdict(figure) | {"met": figure.met()} for figure in report.figures()],
        "comparisons": [
            {
                "part": each.part,
                "heading": each.heading,
                "ratio": each.ratio_title(),
                "scores": [asdict(score) for score in report.scores(each)],
            }
            for each in report.comparisons
        ],
        "results": [
            {"model": each.entry.name, "variant": each.variant} | record(contender, result)
            for each, contender, result in report.results()
        ],
        "skipped": report.skipped,
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"
