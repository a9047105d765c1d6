"""What a Python shape rule computes with."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from numpy.typing import DTypeLike

# The library's number for a size, or (left, operation, right). None is an unknown size.
Expression: TypeAlias = "int | tuple[Expression, int, Expression] | None"

# As in tn_size_operation.
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = range(4)


@dataclass(frozen=True)
class Size:
    """A size that is not yet a number, such as a batch's. It has +, -, * and //."""

    _expression: Expression

    def __add__(self, other: Size | int) -> Size:
        return _combine(self, _ADD, other)

    def __sub__(self, other: Size | int) -> Size:
        return _combine(self, _SUBTRACT, other)

    def __rsub__(self, other: int) -> Size:
        return _combine(other, _SUBTRACT, self)

    def __mul__(self, other: Size | int) -> Size:
        return _combine(self, _MULTIPLY, other)

    def __floordiv__(self, other: Size | int) -> Size:
        return _combine(self, _DIVIDE, other)

    def __rfloordiv__(self, other: int) -> Size:
        return _combine(other, _DIVIDE, self)

    __radd__ = __add__
    __rmul__ = __mul__


def _combine(left: Size | int, operation: int, right: Size | int) -> Size:
    return Size((expression_of(left), operation, expression_of(right)))


def expression_of(size: Size | int | None) -> Expression:
    if isinstance(size, Size):
        return size._expression
    return None if size is None else operator.index(size)


def size_from(number: int) -> Size | int:
    """The library's handles to expressions are negative, as no real size is."""
    return number if number >= 0 else Size(number)


@dataclass(frozen=True)
class TensorType:
    """An input or output, without its elements. A size that depends on them is None."""

    dtype: DTypeLike
    shape: Sequence[Size | int | None]
