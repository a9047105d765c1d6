"""The arithmetic of the report: ratios, their means, and whether each meets its target."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# ONNX Runtime's time below which a model measures the call more than the engine.
SHORTEST_COUNTED_MS = 0.2


@dataclass(frozen=True)
class Score:
    """One model in one comparison."""

    model: str
    group: str
    # Near-identical graphs share a family, which counts once in a mean.
    family: str
    # Whether Tenon's outputs are right. A wrong answer earns no ratio.
    matches: bool
    # None also where the rival cannot run the model.
    ratio: float | None
    in_means: bool


@dataclass(frozen=True)
class Figure:
    """A row of the table of targets."""

    title: str
    value: float | None
    target: float | None
    at_most: bool = False
    # What the value covers.
    basis: str = ""
    wrong_models: Sequence[str] = ()
    percent: bool = False

    def met(self) -> bool | None:
        """None if there is nothing to judge."""
        if self.wrong_models:
            return False
        if self.value is None or self.target is None:
            return None
        return self.value <= self.target if self.at_most else self.value >= self.target


def mean(scores: Sequence[Score]) -> float | None:
    """The geometric mean over families of each family's geometric mean."""
    families = defaultdict(list)
    for score in scores:
        if score.in_means and score.ratio is not None:
            families[score.family].append(score.ratio)
    if not families:
        return None
    return statistics.geometric_mean(map(statistics.geometric_mean, families.values()))


@dataclass(frozen=True)
class Goal:
    title: str
    target: float | None
    # The worst is taken over every model, also those outside the means.
    statistic: Literal["mean", "worst"] = "mean"
    group: str | None = None
    at_most: bool = False
    percent: bool = False

    def figure(self, scores: Sequence[Score]) -> Figure:
        scores = [score for score in scores if self.group in (None, score.group)]
        rated = [(score.ratio, score) for score in scores if score.ratio is not None]
        value, basis = None, ""
        if self.statistic == "mean":
            value = mean(scores)
            basis = f"{sum(score.in_means for _, score in rated)} of {len(scores)} models"
        elif rated:
            value, worst = (max if self.at_most else min)(rated, key=lambda pair: pair[0])
            basis = worst.model
        wrong = [score.model for score in scores if not score.matches]
        return Figure(self.title, value, self.target, self.at_most, basis, wrong, self.percent)
