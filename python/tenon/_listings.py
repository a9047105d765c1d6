"""The commands that list what a model holds: display, print and stat."""

from __future__ import annotations

import builtins
import codecs
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TextIO

from tenon import _arguments, _native
from tenon._model import Model, ModelLike, own_handle


class DisplayRow(NamedTuple):
    """The columns of the saved table. A text that does not apply, or is not known, is empty."""

    level: int
    name: str
    kind: str
    type: str
    elem_type: str
    shape: str
    domain: str
    inputs: str
    outputs: str
    input_types: str
    output_types: str


@dataclass(frozen=True)
class DisplayResult:
    """`str` of it is what the command prints."""

    text: str = field(repr=False)
    rows: list[DisplayRow] = field(repr=False)
    parameters: int
    bytes: int
    multiply_adds: int | str
    """A formula, if they depend on sizes that are not fixed."""
    uncounted_products: int
    loops_counted_once: int
    uninferred_nodes: int

    def __str__(self) -> str:
        return self.text


def display(
    model: ModelLike, save: _arguments.Path | None = None, tab: int | None = None
) -> DisplayResult:
    """Every value's type and symbolic shape, and the model's size and cost. Prints nothing.

    `save` is a .csv or .xlsx file. `tab` gives the text columns of that fixed width.
    """
    text = bytearray()
    rows, *totals = _native.display(
        own_handle(model), _arguments.optional_path(save), tab is not None, tab or 0, text.extend
    )
    return DisplayResult(
        text.decode().removesuffix("\n"), list(map(DisplayRow._make, rows)), *totals
    )


def display_intermediate_results(
    model: ModelLike,
    save: _arguments.Path | None = None,
    tab: int = 12,
    external: bool = True,
    fprint: Callable[[str], object] = builtins.print,
) -> None:
    """onnx-extended's function: hands `fprint` each row. `external` has no effect."""
    result = display(model, save, tab)
    for line in result.text.split("\n") if result.rows else []:
        fprint(line)


def print(
    message: ModelLike,
    format: Literal["raw", "nodes", "opsets", "text"] | str = "raw",
    *,
    external: bool = True,
    type: str | None = None,
    file: TextIO | None = None,
) -> None:
    """Streams a model, or any other ONNX message, to `file` or to `sys.stdout`.

    `external=False` shows where external weights are in place of their elements. `type` says what a
    .pb file or a run of bytes holds, such as "optional", where the content cannot tell.
    """
    stream = sys.stdout if file is None else file
    decoder = codecs.getincrementaldecoder("utf-8")()
    if type is None and isinstance(message, _arguments.Proto):
        type = message.__class__.__name__
    _native.print(
        own_handle(message) if isinstance(message, Model) else _arguments.model_source(message),
        (format, external, type),
        lambda chunk: stream.write(decoder.decode(chunk)),
    )


def print_proto(proto: ModelLike, fmt: str = "raw", external: bool = True) -> None:
    """onnx-extended's function: `print` under its name and with its arguments."""
    if isinstance(proto, str | os.PathLike):
        os.stat(proto)  # Its callers catch FileNotFoundError.
    print(proto, fmt, external=external)


@dataclass(frozen=True)
class TensorStatistics:
    joined_name: str
    size: int
    shape: tuple[int, ...]
    dtype: str
    min: float
    max: float
    mean: float
    median: float
    n_distinct: int
    hist_y: tuple[int, ...]
    """The counts of 20 bins, or none for a single element."""
    hist_x: tuple[float, ...]
    """Their edges."""
    sparse: bool


@dataclass(frozen=True)
class TreeStatistics:
    joined_name: str
    kind: str
    n_trees: int
    n_outputs: int
    max_featureid: int
    """-1 if there is no branch."""
    n_features: int
    hist_rules: dict[str, int]


def _tree_statistics(name: str, fields: tuple[Any, ...]) -> TreeStatistics:
    kind, trees, outputs, max_feature, features, rules = fields
    return TreeStatistics(name, kind, trees, outputs, max_feature, features, dict(rules))


def stat(
    model: ModelLike, output: _arguments.Path | None = None
) -> list[TensorStatistics | TreeStatistics]:
    """Statistics of each constant and tree ensemble. `output` is a CSV or .xlsx file."""
    return [
        TensorStatistics(name, *fields) if is_tensor else _tree_statistics(name, fields)
        for name, is_tensor, fields in _native.stat(
            own_handle(model), _arguments.optional_path(output)
        )
    ]
