"""Cutting and joining models, and moving their weights."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from tenon import _arguments, _native
from tenon._model import Model, ModelLike, give_back, own_handle


def _tell(messages: list[tuple[bool, str]], verbose: bool = False) -> None:
    for is_note, text in messages:
        if is_note:
            warnings.warn(text, stacklevel=3)
        elif verbose:
            print(text, file=sys.stderr)


def select(
    model: ModelLike,
    inputs: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] | None = None,
    *,
    output: _arguments.Path | None = None,
) -> Any:
    """The part that computes `outputs` from `inputs`. A list left out keeps the model's own."""
    handle = own_handle(model)
    messages: list[tuple[bool, str]] = []
    _native.select(handle, _arguments.names(inputs), _arguments.names(outputs), messages)
    _tell(messages)
    return give_back(handle, model, output)


def _listed(names: str | Iterable[str] | None) -> tuple[bytes, ...]:
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    return _arguments.names(names)


def cmd_select(
    model: ModelLike,
    save: _arguments.Path | None = None,
    inputs: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] | None = None,
    verbose: int = 0,
) -> None:
    """onnx-extended's form of `select`. A string holds names separated by commas."""
    handle = own_handle(model)
    messages: list[tuple[bool, str]] = []
    _native.select(handle, _listed(inputs), _listed(outputs), messages)
    _tell(messages, verbose > 0)
    if save is not None:
        Model(handle).save(save)


def external(model: ModelLike, output: _arguments.Path, *, embed: bool = False) -> Model:
    """Saves the model with its large tensors in a file beside it or, with `embed`, inside it.

    Returns the saved model, whatever form it was given in: bytes could not reach the data.
    """
    _native.external(own_handle(model), os.fsencode(output), embed)
    return Model(own_handle(output))


def merge(
    first: ModelLike,
    second: ModelLike,
    io_map: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    *,
    output: _arguments.Path | None = None,
) -> Any:
    """Feeds `first` into `second`. `io_map` pairs outputs of the one with inputs of the other."""
    pairs = io_map.items() if isinstance(io_map, Mapping) else io_map
    names = _arguments.names([name for given, taken in pairs for name in (given, taken)])
    messages: list[tuple[bool, str]] = []
    handle = _native.merge(own_handle(first), own_handle(second), names, messages)
    _tell(messages)
    return give_back(handle, first, output)
