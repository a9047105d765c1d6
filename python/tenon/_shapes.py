"""The types and symbolic shapes of a model's values."""

from __future__ import annotations

from dataclasses import dataclass

from tenon import _arguments, _native


@dataclass(frozen=True)
class ValueShape:
    type: str
    """NumPy's name for the element type, or "sequence", "optional" or "map"."""
    dims: tuple[int | str | None, ...] | None
    """None if the rank is unknown. A size is a number or an expression such as "past+seq"."""


def infer_shapes(path_or_bytes: _arguments.PathOrBytes) -> dict[str, ValueShape]:
    """Every input and computed value by name, those of subgraphs and functions too.

    Expressions use the inputs' size names, +, -, *, floor(a/b), min, max and broadcast(a,b), which
    is a unless that is 1. A size that depends on data is "unknown<number>".
    """
    model = _native.load_model(_arguments.model_source(path_or_bytes))
    return {name: ValueShape(type, dims) for name, type, dims in _native.infer_shapes(model)}
