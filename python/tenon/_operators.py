"""Users' own operators: ONNX text, plug-ins and Python functions."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tenon import _arrays, _native
from tenon._arguments import Path
from tenon._context import Registration
from tenon._errors import FileError
from tenon._sizes import Expression, TensorType, expression_of, size_from

Attributes: TypeAlias = tuple[tuple[str, Any], ...]
ShapeRule: TypeAlias = Callable[..., TensorType | Sequence[TensorType]]


def _type_from(name: str, dims: tuple[int, ...]) -> TensorType:
    dtype = np.dtype(object) if name == "string" else _arrays.dtype(name)
    return TensorType(dtype, tuple(map(size_from, dims)))


def _type_for_library(given: TensorType) -> tuple[str, tuple[Expression, ...]]:
    dtype = np.dtype(given.dtype)
    return "string" if dtype.kind in "OUST" else dtype.name, tuple(map(expression_of, given.shape))


@dataclass(frozen=True)
class PythonOperator:
    """native/operators.c calls `run` and `infer`, which give a tuple with an item per output."""

    name: str
    function: Callable[..., Any]
    shape_rule: ShapeRule | None

    def _call(
        self, function: Callable[..., Any], inputs: Sequence[Any], attributes: Attributes
    ) -> tuple[Any, ...]:
        try:
            results = function(*inputs, **dict(attributes))
        except Exception as error:
            error.add_note(f"in the operator {self.name}")
            raise
        if results is None:
            raise TypeError(f"{function!r} returned nothing for the operator {self.name}")
        return tuple(results) if isinstance(results, tuple | list) else (results,)

    def run(self, inputs: Sequence[Any], attributes: Attributes) -> tuple[Any, ...]:
        return self._call(self.function, inputs, attributes)

    def infer(self, inputs: Sequence[Any], attributes: Attributes) -> tuple[Any, ...]:
        assert self.shape_rule is not None
        types = [given and _type_from(*given) for given in inputs]
        return tuple(map(_type_for_library, self._call(self.shape_rule, types, attributes)))


def register_operator(
    name: str,
    function: Callable[..., Any],
    *,
    shape_rule: ShapeRule | None = None,
    signature: str | None = None,
    pure: bool = True,
) -> Registration:
    """Defines the operator "domain:Name" as `function(*inputs, **attributes)`, on NumPy arrays.

    The function returns an array, or a tuple of them. `shape_rule` takes and returns a TensorType
    in place of each array. A `pure` function is run only once on constant inputs.
    """
    if not callable(function) or not (shape_rule is None or callable(shape_rule)):
        raise TypeError(f"the function and the shape rule of {name} must be callable")
    domain, _, op_type = name.rpartition(":")
    definition = PythonOperator(name, function, shape_rule)
    return Registration(
        lambda context: _native.register_operator(
            context, definition, domain, op_type, signature, shape_rule is not None, pure
        )
    )


def register_functions(path: Path | None = None, *, text: str | None = None) -> Registration:
    """Defines operators by functions in ONNX's text syntax, from a file or from `text`."""
    if path is not None and text is None:
        try:
            data, source = pathlib.Path(path).read_bytes(), os.fsencode(os.path.abspath(path))
        except OSError as error:
            raise FileError(f"cannot read {os.fspath(path)!r}: {error.strerror}") from error
    elif path is None and text is not None:
        data, source = text.encode(), None
    else:
        raise TypeError("register_functions takes either a path or text=")
    return Registration(lambda context: _native.register_functions(context, data, source))


def register_plugin(path: Path) -> Registration:
    """Loads a shared library of operators, which runs its code."""
    absolute = os.fsencode(os.path.abspath(path))
    return Registration(lambda context: _native.register_plugin(context, absolute))


def get_include() -> str:
    """The folder to give a C compiler's -I when building a plug-in."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")
