"""What a command that rewrites a model found when it ran the result against the original."""

from typing import Literal, NamedTuple


class SelfCheck(NamedTuple):
    verdict: Literal["skipped", "matched", "impossible"]
    """Results that differ are no verdict, but a `ModelError`."""
    error: float
    """Of a match: the largest error in any output, as a share of its largest magnitude."""
    summary: str
