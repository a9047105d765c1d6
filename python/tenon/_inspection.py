"""The commands that look at a model without running it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, overload

from tenon import _arguments, _native
from tenon._commands import NodeLabel
from tenon._context import context


@dataclass(frozen=True)
class Finding:
    message: str
    node: NodeLabel | None
    graph: str
    """Empty for the main graph; otherwise a path such as "If_3/then_branch"."""
    repeats: int
    """How many more places have the same cause."""


@dataclass(frozen=True)
class CheckResult:
    faults: list[Finding]
    notes: list[Finding]
    """What breaks no rule, or could not be checked, such as an unknown operator."""


def check(path_or_bytes: _arguments.PathOrBytes) -> CheckResult:
    """Every fault in a model's structure, types and shapes. Raises only if it cannot be loaded."""
    model = _native.load_model(_arguments.model_source(path_or_bytes))
    result = CheckResult([], [])
    for is_note, message, name, op_type, graph, repeats in _native.check(model):
        node = None if name is None or op_type is None else NodeLabel(name, op_type)
        (result.notes if is_note else result.faults).append(Finding(message, node, graph, repeats))
    return result


class OpsetRange(NamedTuple):
    """Both ends are included."""

    first: int
    last: int | None
    """None is the newest."""


@dataclass(frozen=True)
class Operator:
    domain: str
    """The default one is "ai.onnx"."""
    name: str
    opsets: tuple[OpsetRange, ...]
    """Those at which Tenon runs it."""

    def covers(self, opset: int) -> bool:
        return any(first <= opset <= (last or opset) for first, last in self.opsets)


@dataclass(frozen=True)
class OperatorUse(Operator):
    opset: int
    """The version of the domain that the nodes use; 0 if it is not imported."""
    count: int
    """Nodes in the file: those in a function count once, however often it is called."""
    is_function: bool
    runs: bool


@dataclass(frozen=True)
class ModelOperators:
    operators: list[OperatorUse]
    obstacle: str | None
    """Why Tenon cannot run the model, as far as its operators, types and shapes tell."""

    @property
    def runs(self) -> bool:
        return self.obstacle is None


@overload
def ops() -> list[Operator]: ...
@overload
def ops(path_or_bytes: _arguments.PathOrBytes) -> ModelOperators: ...
def ops(path_or_bytes: _arguments.PathOrBytes | None = None) -> list[Operator] | ModelOperators:
    """The operators that Tenon runs, or those that a model uses, by domain and name."""
    model = None
    if path_or_bytes is not None:
        model = _native.load_model(_arguments.model_source(path_or_bytes))
    rows, obstacle = _native.ops(context(), model)
    uses = [
        OperatorUse(row[0], row[1], tuple(map(OpsetRange._make, row[2])), *row[3:]) for row in rows
    ]
    if model is None:
        return [Operator(use.domain, use.name, use.opsets) for use in uses]
    return ModelOperators(uses, obstacle)
