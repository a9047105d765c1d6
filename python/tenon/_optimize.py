"""Simplifying and repairing a model."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tenon import _arguments, _native
from tenon._model import ModelLike, give_back, own_handle
from tenon._self_check import SelfCheck


class Change(NamedTuple):
    before: int
    after: int


@dataclass(frozen=True)
class OptimizeReport:
    operators: dict[str, Change]
    """Nodes by operator, in subgraphs too. Another domain's names start with "domain:"."""
    size: Change
    """In bytes, with external data."""
    repairs: dict[str, int]
    """The kinds of repair that were made, and in how many places."""
    check: SelfCheck

    @property
    def nodes(self) -> Change:
        counts = self.operators.values()
        return Change(sum(c.before for c in counts), sum(c.after for c in counts))


def optimize(
    model: ModelLike,
    output: _arguments.Path | None = None,
    *,
    max_growth: float = 1.0,
    check: bool = True,
    report: Callable[[OptimizeReport], object] | None = None,
) -> Any:
    """A simpler model with the same results, in the form that `model` has; a path gives a `Model`.

    `max_growth` is in percent, and may be `math.inf`. With `check`, both models are run on
    generated inputs, and other results raise `ModelError`. `report` is called with what was done;
    without it, a check that could not run is a warning.
    """
    handle, operators, size, repairs, outcome = _native.optimize(
        own_handle(model), max_growth, check
    )
    optimized = give_back(handle, model, output)
    done = OptimizeReport(
        {name: Change(before, after) for name, before, after in operators},
        Change(*size),
        {name: count for name, count in repairs if count},
        SelfCheck(*outcome),
    )
    if report is not None:
        report(done)
    elif done.check.verdict == "impossible":
        warnings.warn(done.check.summary, stacklevel=2)
    return optimized
