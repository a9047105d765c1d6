"""The options that the benchmark's commands share."""

import argparse
import importlib.util
import math
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from bench.contest import Timing


def names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    """Reads a list such as a,b."""

    def read(text: str) -> list[str]:
        names = list(dict.fromkeys(text.split(",")))
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(
                f"unknown: {', '.join(unknown)}; choose from {', '.join(known)}"
            )
        return names

    return read


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, found '{text}'")
    return int(text)


def _counts(text: str) -> list[int]:
    return sorted({count(part) for part in text.split(",")})


def _seconds(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a finite number from 0 up, found '{text}'")


def _new_file(text: str) -> Path:
    """A bad path is better found now than after minutes of timing."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"expected a file in an existing folder, found '{text}'")
    return path


def add_contest_options(parser: argparse.ArgumentParser, usual: Timing) -> None:
    add = parser.add_argument
    add("--threads", type=_counts, default="1,2", help="thread counts (default: %(default)s)")
    add("--rounds", type=count, default=usual.rounds, help="turns (default: %(default)s)")
    add("--seconds", type=_seconds, default=usual.seconds, help="per turn (default: %(default)s)")
    add("--json", type=_new_file, metavar="FILE", help="also write the results here")


def require_modules(names: Iterable[str]) -> None:
    if missing := sorted(name for name in names if importlib.util.find_spec(name) is None):
        sys.exit(f"bench: {sys.executable} cannot import {', '.join(missing)}")
