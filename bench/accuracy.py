"""What it means for one engine's outputs to match another's."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bench.samples import Array

FLOAT32_BOUND = 1e-4
FLOAT16_BOUND = 1e-2
BFLOAT16_BOUND = 5e-2


def ill_conditioned_bound(oracle_miss: float) -> float:
    """For a model on which the oracle misses FLOAT32_BOUND against itself."""
    return 4 * oracle_miss


def as_arrays(outputs: Iterable[Any]) -> list[Array]:
    """Copies of the outputs. ZipMap's rows become a table of keys and one of values."""
    arrays = []
    for output in outputs:
        if isinstance(output, list):
            arrays.append(np.array([list(row) for row in output]))
            arrays.append(np.array([list(row.values()) for row in output], np.float32))
        else:
            arrays.append(np.array(output))
    return arrays


def relative_error(actual: Array, expected: Array) -> float:
    """The largest error over the expected output's largest magnitude.

    Infinite, and so over any bound, if the shapes or types differ or a value is not finite.
    """
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return math.inf
    reference = expected.astype(np.float64)
    error = float(np.abs(actual.astype(np.float64) - reference).max(initial=0))
    if error == 0:
        return 0.0
    magnitude = float(np.abs(reference).max())
    return error / magnitude if magnitude else math.inf


def worst_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest relative_error, each output being judged against its own magnitude."""
    if len(actual) != len(expected):
        return math.inf
    return max(map(relative_error, actual, expected), default=math.inf)
