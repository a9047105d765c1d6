"""Reading and changing a model's nodes, values and weights."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tenon import _native
from tenon._context import context
from tenon._errors import ArgumentError

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class _Role(IntEnum):
    INPUT = 0
    OUTPUT = 1
    WEIGHT = 2


class _Kind(IntEnum):
    """As tn_attribute_kind."""

    NONE = 0
    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    GRAPHS = 10


def _encode(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


def _classify(name: str, value: object) -> tuple[_Kind, tuple[Any, ...]]:
    if value is None:
        return _Kind.NONE, ()
    if isinstance(value, np.ndarray):
        return _Kind.TENSOR, (value,)
    is_list = isinstance(value, list | tuple | range)
    items: tuple[Any, ...] = tuple(value) if isinstance(value, list | tuple | range) else (value,)
    if all(isinstance(item, int | np.integer | np.bool_) for item in items):
        return _Kind.INTS if is_list else _Kind.INT, tuple(int(item) for item in items)
    if all(isinstance(item, int | float | np.integer | np.floating) for item in items):
        return _Kind.FLOATS if is_list else _Kind.FLOAT, items
    if all(isinstance(item, str | bytes) for item in items):
        return _Kind.STRINGS if is_list else _Kind.STRING, tuple(map(_encode, items))
    raise TypeError(f"the attribute {name!r} takes numbers, strings or an array, not {value!r}")


@dataclass(frozen=True)
class _Part:
    """An address inside a model, which it keeps alive."""

    _address: int
    _model: _native.Model = field(compare=False)
    _lock: threading.RLock = field(compare=False)

    def _call(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        with self._lock:
            return function(*arguments)

    def _node(self, address: int) -> Node:
        return Node(address, self._model, self._lock)

    def _value(self, address: int) -> Value:
        return Value(address, self._model, self._lock)

    def _address_of(self, value: Value) -> int:
        if not isinstance(value, Value):
            raise TypeError(f"expected a Value, such as graph.value(name), not {value!r}")
        if value._model is not self._model:
            raise ArgumentError(f"{value.name!r} belongs to another model")
        return value._address


class Value(_Part):
    """An input, a weight or a node's result."""

    def __repr__(self) -> str:
        return f"Value({self.name!r})"

    @property
    def name(self) -> str:
        return self._call(_native.describe_value, self._address)[0]

    @property
    def producer(self) -> Node | None:
        address = self._call(_native.describe_value, self._address)[1]
        return None if address is None else self._node(address)

    @property
    def readers(self) -> list[Node]:
        """Those in subgraphs too, each once."""
        addresses = self._call(_native.value_readers, self._address)
        return [self._node(address) for address in dict.fromkeys(addresses)]

    @property
    def is_input(self) -> bool:
        return self._call(_native.describe_value, self._address)[2]

    @property
    def is_output(self) -> bool:
        return self._call(_native.describe_value, self._address)[3]

    @property
    def is_weight(self) -> bool:
        return self._call(_native.describe_value, self._address)[4]

    @property
    def type(self) -> str | None:
        """NumPy's name for the element type, or "sequence", "optional" or "map"."""
        return self._call(_native.value_shape, self._address)[0]

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """As in `infer_shapes`. The first use after a change infers the whole model."""
        return self._call(_native.value_shape, self._address)[1]

    def read(self) -> NDArray[Any]:
        """A copy of the elements of a weight, or of a Constant node's result."""
        array: NDArray[Any] = self._call(_native.read_value, context(), self._address)
        return array

    def write(self, array: ArrayLike) -> None:
        """Gives a weight other elements, of any type and shape. A node's result becomes one."""
        self._call(_native.store_weight, context(), self._address, None, array)

    def rename(self, name: str) -> None:
        self._call(_native.rename_value, self._address, _encode(name))

    def replace_with(self, replacement: Value) -> None:
        """Redirects every reader, except the nodes that `replacement` is computed from.

        An output keeps its name, and this value gets another.
        """
        self._call(_native.replace_value, self._address, self._address_of(replacement))


class Node(_Part):
    def __repr__(self) -> str:
        return f"Node({self.name!r}, {self.op_type!r})"

    @property
    def name(self) -> str:
        """For a node without one, "<op_type>_<position>"."""
        return self._call(_native.describe_node, self._address)[0]

    @property
    def op_type(self) -> str:
        return self._call(_native.describe_node, self._address)[1]

    @property
    def domain(self) -> str:
        return self._call(_native.describe_node, self._address)[2]

    @property
    def opset(self) -> int:
        return self._call(_native.describe_node, self._address)[3]

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """None where an optional one is left out."""
        addresses = self._call(_native.describe_node, self._address)[4]
        return tuple(None if each is None else self._value(each) for each in addresses)

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        addresses = self._call(_native.describe_node, self._address)[5]
        return tuple(None if each is None else self._value(each) for each in addresses)

    @property
    def attributes(self) -> dict[str, Any]:
        """A copy, except that a subgraph is a `Graph`. Types and sparse tensors are None."""
        found = {}
        for name, kind, value in self._call(_native.node_attributes, context(), self._address):
            found[name] = value
            if kind in (_Kind.GRAPH, _Kind.GRAPHS):
                graphs = tuple(Graph(each, self._model, self._lock) for each in value)
                found[name] = graphs if kind == _Kind.GRAPHS else next(iter(graphs), None)
        return found

    def set_attribute(self, name: str, value: object) -> None:
        """Takes a number, a string, a list of those or an array. None removes it."""
        kind, items = _classify(name, value)
        self._call(_native.set_attribute, context(), self._address, _encode(name), kind, items)

    def set_input(self, index: int, value: Value | None) -> None:
        if index < 0:
            index = range(len(self.inputs))[index]
        address = None if value is None else self._address_of(value)
        self._call(_native.set_input, self._address, index, address)

    def remove(self) -> None:
        """Its results stay, undefined, for as long as anything reads them."""
        self._call(_native.remove_node, self._address)


class Graph(_Part):
    """Saving or running the model sorts the nodes and brings the declared types up to date."""

    def __repr__(self) -> str:
        return f"Graph({len(self.nodes)} nodes)"

    def _values(self, role: _Role) -> tuple[Value, ...]:
        addresses = self._call(_native.graph_values, self._address, role)
        return tuple(self._value(each) for each in addresses if each is not None)

    def _find(self, value: Value | str) -> int:
        return self._address_of(self.value(value) if isinstance(value, str) else value)

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(map(self._node, self._call(_native.graph_nodes, self._address)))

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self._values(_Role.INPUT)

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._values(_Role.OUTPUT)

    @property
    def weights(self) -> tuple[Value, ...]:
        return self._values(_Role.WEIGHT)

    def value(self, name: str) -> Value:
        """Also looks in the graphs around this one."""
        return self._value(self._call(_native.value_named, self._address, _encode(name)))

    def add_node(
        self,
        op_type: str,
        inputs: Iterable[Value | str | None] = (),
        outputs: int | str | Sequence[str] = 1,
        *,
        name: str | None = None,
        domain: str | None = None,
        opset: int = 0,
        **attributes: object,
    ) -> Node:
        """`outputs` is their number or names. A removed node's result is taken over by its name.

        `opset` is needed only for a domain that the model does not import yet.
        """
        if isinstance(inputs, str | Value):
            inputs = [inputs]
        if isinstance(outputs, str):
            outputs = [outputs]
        names = (None,) * outputs if isinstance(outputs, int) else tuple(map(_encode, outputs))
        address = self._call(
            _native.add_node,
            self._address,
            _encode(op_type),
            None if name is None else _encode(name),
            None if domain is None else _encode(domain),
            opset,
            tuple(self._find(each) if each else None for each in inputs),
            names,
        )
        node = self._node(address)
        try:
            for key, value in attributes.items():
                node.set_attribute(key, value)
        except BaseException:
            node.remove()
            raise
        return node

    def add_weight(self, name: str, array: ArrayLike) -> Value:
        address = self._call(_native.store_weight, context(), self._address, _encode(name), array)
        return self._value(address)

    def remove_weight(self, value: Value | str) -> None:
        self._call(_native.remove_weight, self._find(value))

    def add_input(self, name: str, dtype: DTypeLike, shape: Iterable[int | str | None]) -> Value:
        """A size is a number, a name, or None."""
        sizes = tuple(
            (-1, _encode(size)) if isinstance(size, str) else (-1 if size is None else size, None)
            for size in shape
        )
        type_name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        address = self._call(_native.add_input, self._address, _encode(name), type_name, sizes)
        return self._value(address)

    def remove_input(self, value: Value | str) -> None:
        self._call(_native.remove_input, self._find(value))

    def set_outputs(self, values: Iterable[Value | str]) -> None:
        self._call(_native.set_outputs, self._address, tuple(map(self._find, values)))
