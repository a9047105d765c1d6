"""Changing a model's opset, sizes, names and inputs."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from tenon import _arguments, _native
from tenon._model import ModelLike, give_back, own_handle
from tenon._self_check import SelfCheck

Sizes: TypeAlias = int | str | Iterable[int | str | None]


def _sizes_text(sizes: Sizes) -> str:
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        return str(sizes)
    return ",".join("_" if size is None else str(size) for size in sizes)


def _value_text(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    return json.dumps(value, ensure_ascii=False, default=lambda part: part.tolist())


def _settings(given: Mapping[str, Any] | None, spell: Callable[[Any], str]) -> tuple[bytes, ...]:
    return _arguments.names(f"{name}={spell(value)}" for name, value in (given or {}).items())


def convert(
    model: ModelLike,
    output: _arguments.Path | None = None,
    *,
    opset: int | None = None,
    ml_opset: int | None = None,
    shape: Mapping[str, Sizes] | None = None,
    rename: Mapping[str, str] | None = None,
    set: Mapping[str, Any] | None = None,
    check: bool = True,
    report: Callable[[SelfCheck], object] | None = None,
) -> Any:
    """The changed model, in the form that `model` has; a path gives a `Model`.

    Names are those of the model as it is given. In a shape, None keeps a size. `set` freezes inputs
    at arrays, at numbers and lists, which take the input's type, or at what `tenon run -i` takes.
    With `check`, both models are run on generated inputs, and other results raise `ModelError`.
    `report` is called with the outcome; without it, a check that could not run is a warning.
    """
    if 0 in (opset, ml_opset):
        raise ValueError("opsets count from 1")
    values = set or {}
    arrays = {
        name: np.asarray(value)
        for name, value in values.items()
        if isinstance(value, np.ndarray | np.generic)
    }
    handle, fields = _native.convert(
        own_handle(model),
        opset or 0,
        ml_opset or 0,
        _settings(shape, _sizes_text),
        _settings(rename, str),
        _settings({name: values[name] for name in values if name not in arrays}, _value_text),
        _arguments.names(arrays),
        tuple(arrays.values()),
        check,
    )
    converted = give_back(handle, model, output)
    outcome = SelfCheck(*fields)
    if report is not None:
        report(outcome)
    elif outcome.verdict == "impossible":
        warnings.warn(outcome.summary, stacklevel=2)
    return converted
