"""The arithmetic and the weights that a graph's products need, however an engine computes them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import onnx
from onnx import GraphProto, ModelProto, NodeProto

import tenon
from bench.samples import Feeds

Shape = Sequence[int]

RECURRENT = ("LSTM", "GRU", "RNN")
PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", *RECURRENT)
FLOAT32_BYTES = 4


@dataclass(frozen=True)
class Work:
    # A multiplication and an addition are two, and a convolution is counted as a direct one.
    operations: int
    weight_bytes: int


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def number_the_nodes(model: ModelProto) -> None:
    """A step names its nodes, and a file's own names may be missing or repeated."""
    nodes = (node for graph in _graphs(model.graph) for node in graph.node)
    for number, node in enumerate(nodes):
        node.name = f"node{number}"


def _products(node: NodeProto, inputs: Sequence[Shape], output: Shape) -> int:
    if node.op_type == "Conv":
        return math.prod(output) * math.prod(inputs[1][1:])
    if node.op_type == "ConvTranspose":
        return math.prod(inputs[0]) * math.prod(inputs[1][1:])
    if node.op_type == "Gemm":
        return math.prod(inputs[0]) * output[1]
    if node.op_type == "MatMul":
        return math.prod(output) * inputs[0][-1]
    return math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]))


def _shapes(model: ModelProto, feeds: Feeds) -> dict[str, Shape]:
    """Leaves out those that depend on data."""
    fixed = ModelProto()
    fixed.CopyFrom(model)
    for port in (port for port in fixed.graph.input if port.name in feeds):
        element_type = port.type.tensor_type.elem_type
        port.type.CopyFrom(onnx.helper.make_tensor_type_proto(element_type, feeds[port.name].shape))
    shapes: dict[str, Shape] = {
        weight.name: weight.dims for graph in _graphs(model.graph) for weight in graph.initializer
    }
    for name, value in tenon.infer_shapes(fixed.SerializeToString()).items():
        sizes = [size for size in value.dims or () if isinstance(size, int)]
        if value.dims is not None and len(sizes) == len(value.dims):
            shapes[name] = sizes
    return shapes


def by_node(model: ModelProto, feeds: Feeds) -> dict[str, Work]:
    """By name, for the products whose shapes follow from those of the inputs."""
    shapes, varying, work = _shapes(model, feeds), set(feeds), {}
    for node in (node for graph in _graphs(model.graph) for node in graph.node):
        if varying.intersection(node.input):
            varying.update(node.output)
        if node.op_type not in PRODUCTS:
            continue
        operands = node.input[: 3 if node.op_type in RECURRENT else 2]
        output = next(filter(None, node.output))
        if all(name in shapes for name in (*operands, output)):
            weights = sum(math.prod(shapes[name]) for name in operands if name not in varying)
            products = _products(node, [shapes[name] for name in operands], shapes[output])
            work[node.name] = Work(2 * products, FLOAT32_BYTES * weights)
    return work
