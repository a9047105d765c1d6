"""Tables and numbers as the reports print them."""

import math
from collections.abc import Iterable, Sequence


def row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> list[str]:
    """The columns after the first `text_columns` are aligned as numbers."""
    rule = ["---" if column < text_columns else "---:" for column in range(len(header))]
    return [row(cells) for cells in (header, rule, *rows)]


def number(value: float) -> str:
    """At least three significant digits, and no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def items(facts: dict[str, str]) -> list[str]:
    return [f"- {key}: {value}" for key, value in facts.items()]
