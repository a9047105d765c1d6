"""The commands that draw: charts of profiles, and a page that shows a model."""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from tenon import _arguments, _native
from tenon._context import context
from tenon._model import ModelLike, own_handle

PlotKind: TypeAlias = Literal["profile_op", "profile_node"]


class PlotRow(NamedTuple):
    """The calls of an operator or a node in the first run, or in all later runs together."""

    node_index: int | None
    op_type: str
    provider: str
    input_shapes: str
    """Such as "F[1x3]+I64[2]"; empty without `with_shape`."""
    is_first_run: bool
    microseconds: float
    calls: int
    ratio: float


@dataclass(frozen=True)
class PlotResult:
    """Printing it draws the bars."""

    rows: list[PlotRow]
    run_count: int
    csv: str = field(repr=False)
    bars: str = field(repr=False)

    def __str__(self) -> str:
        return self.bars


def _encoded(title: str | None) -> bytes | None:
    return None if title is None else title.encode(errors="surrogateescape")


def plot(
    profile: _arguments.Path,
    kind: PlotKind = "profile_op",
    *,
    output: _arguments.Path | None = None,
    table: _arguments.Path | None = None,
    title: str | None = None,
    with_shape: bool = False,
) -> PlotResult:
    """Sums a profile of ONNX Runtime's or Tenon's by operator or by node.

    `output` is a .png, .svg or .pdf file for the chart, and `table` a CSV file for the rows.
    """
    rows, run_count, csv, bars = _native.plot(
        context(),
        os.fsencode(profile),
        kind,
        with_shape,
        _encoded(title),
        _arguments.optional_path(table),
        _arguments.optional_path(output),
    )
    return PlotResult(list(map(PlotRow._make, rows)), run_count, csv, bars)


def cmd_plot(
    filename: _arguments.Path,
    kind: PlotKind,
    out_csv: _arguments.Path | None = None,
    out_png: _arguments.Path | None = None,
    title: str | None = None,
    with_shape: bool = False,
    verbose: int = 0,
) -> None:
    """onnx-extended's function for `plot`. With no file to write, it prints the bars."""
    if not os.path.exists(filename):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(filename))
    if verbose:
        print(f"[plot_profile] load {os.fspath(filename)!r}")
    result = plot(
        filename,
        kind,
        output=out_png or None,
        table=out_csv or None,
        title=title,
        with_shape=with_shape,
    )
    saved = [os.fspath(path) for path in (out_csv, out_png) if path]
    if verbose:
        print(result.csv, *(f"[plot_profile] save {path!r}" for path in saved), sep="\n")
    if not saved:
        print(result, end="")


class ViewSummary(NamedTuple):
    node_count: int
    """On the page, which shows a function's body once for each call."""
    step_count: int
    unplaced_step_count: int
    """The profile's steps that name no node, such as a runtime's own fusions."""


def view(
    model: ModelLike,
    output: _arguments.Path,
    *,
    profile: _arguments.Path | None = None,
    title: str | None = None,
) -> ViewSummary:
    """Writes one HTML page that shows the graph and, given a profile, the time of each node."""
    return ViewSummary._make(
        _native.view(
            own_handle(model),
            os.fsencode(output),
            _arguments.optional_path(profile),
            _encoded(title),
        )
    )
