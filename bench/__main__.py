"""Times Tenon against other engines and checks its outputs. Exits 1 if any fails to match."""

import argparse
import importlib.util
import math
import sys
from pathlib import Path

from bench import comparison, engines, machine, models, report


def _model_names(text: str) -> list[str]:
    names = list(dict.fromkeys(text.split(",")))
    if unknown := [name for name in names if name not in models.CATALOGUE]:
        raise argparse.ArgumentTypeError(
            f"unknown: {', '.join(unknown)}; the models are {', '.join(models.CATALOGUE)}"
        )
    return names


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, found '{text}'")
    return int(text)


def _counts(text: str) -> list[int]:
    return sorted({_count(part) for part in text.split(",")})


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--models", type=_model_names, default=list(models.CATALOGUE), help="a,b (default: all)")
    add("--threads", type=_counts, default="1,2", help="thread counts (default: %(default)s)")
    add("--rounds", type=_count, default=5, help="processes per figure (default: %(default)s)")
    add("--seconds", type=float, default=0.7, help="timed in each round (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    if not 0 <= arguments.seconds < math.inf:
        parser.error(f"--seconds must be finite and not negative, found {arguments.seconds}")
    # Better found now than after minutes of timing.
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json must name a file in an existing folder, found {arguments.json}")
    return arguments


def _fetch(names: list[str]) -> dict[str, str]:
    """Fills the cache before any timing starts. Returns why each unavailable model is so."""
    skipped = {}
    for name in names:
        try:
            models.CATALOGUE[name].path()
            models.CATALOGUE[name].path_with_logits()
        except models.UnavailableError as error:
            skipped[name] = str(error)
    return skipped


def main() -> int:
    arguments = _parse_arguments()
    if missing := [name for name in engines.ENGINES if importlib.util.find_spec(name) is None]:
        sys.exit(f"bench: {sys.executable} cannot import {', '.join(missing)}")

    skipped = _fetch(arguments.models)
    rows = []
    for name in (name for name in arguments.models if name not in skipped):
        for threads in arguments.threads:
            print(f"timing {name}, threads: {threads}", file=sys.stderr)
            rows.append(comparison.compare(name, threads, arguments.rounds, arguments.seconds))

    results = report.Report(rows, skipped, machine.describe(), arguments.rounds, arguments.seconds)
    print(report.as_markdown(results))
    if arguments.json:
        arguments.json.write_text(report.as_json(results))
    return 0 if rows and all(row.passed() for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
