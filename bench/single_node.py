"""A model of one node, with seeded operands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench import accuracy
from bench.samples import Array, Feeds
from bench.workload import Workload

OTHER_OPSETS = {"ai.onnx.ml": 3, "com.microsoft": 1}
IR_VERSION = 11


@dataclass(frozen=True)
class Random:
    """An operand with elements from `low` up to `high`."""

    shape: Sequence[int]
    low: float
    high: float
    dtype: type
    constant: bool

    def draw(self, rng: np.random.Generator) -> Array:
        return np.asarray(rng.uniform(self.low, self.high, self.shape)).astype(self.dtype)


@dataclass(frozen=True)
class Fed:
    """An input with given elements."""

    array: Array


def fed(*shape: int, low: float = -2, high: float = 2, dtype: type = np.float32) -> Random:
    return Random(shape, low, high, dtype, constant=False)


def weight(*shape: int, low: float = -0.1, high: float = 0.1, dtype: type = np.float32) -> Random:
    return Random(shape, low, high, dtype, constant=True)


class Node:
    """An operand is a Random, a Fed, None if it is absent, or else a constant's elements.

    `title` is the operator, with any domain before it and any description after a comma.
    """

    def __init__(
        self,
        title: str,
        *operands: Any,
        outputs: int = 1,
        opset: int = 23,
        bound: float = accuracy.FLOAT32_BOUND,
        **attributes: Any,
    ) -> None:
        self._domain, _, self.operator = title.partition(",")[0].rpartition(".")
        self.title = title.removeprefix(f"{self._domain}.")
        self.bound = bound
        self._opsets = {"": opset} | OTHER_OPSETS
        self._operands, self._attributes = operands, attributes
        self._outputs = [f"y{number}" for number in range(outputs)]

    def write(self, path: Path) -> Workload:
        rng = np.random.default_rng(0)
        names: list[str] = []
        feeds: Feeds = {}
        constants: Feeds = {}
        for number, operand in enumerate(self._operands):
            names.append("" if operand is None else f"x{number}")
            if isinstance(operand, Random):
                (constants if operand.constant else feeds)[names[-1]] = operand.draw(rng)
            elif isinstance(operand, Fed):
                feeds[names[-1]] = operand.array
            elif operand is not None:
                array = np.asarray(operand)
                constants[names[-1]] = array.astype(np.float32) if array.dtype == float else array
        node = helper.make_node(
            self.operator, names, self._outputs, domain=self._domain, **self._attributes
        )
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self._outputs]
        weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
        graph = helper.make_graph([node], self.operator, inputs, outputs, weights)
        opsets = [helper.make_opsetid(*pair) for pair in self._opsets.items()]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), path)
        return Workload(path, [feeds])
