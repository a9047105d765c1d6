"""Makes whole classifiers of the onnx package's light models, whose weights are placeholders."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, numpy_helper

from bench.samples import Array

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
LOGITS = "logits"
# LRN does next to nothing to activations near 1. Those of the trained networks are this large.
MAGNITUDE_FOR_LRN = 30.0

Constants = dict[str, Array]


def _take_constants(graph: GraphProto) -> Constants:
    """Removes the initializers, and the nodes that only make or reshape a weight."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in list(graph.node):
        if node.input[0] not in constants:
            continue
        first, *rest = (constants[name] for name in node.input)
        if node.op_type == "ConstantOfShape":
            value = np.broadcast_to(np.float32(0), first)
        elif node.op_type == "Reshape":
            value = first.reshape(rest[0])
        else:
            value = np.expand_dims(first, tuple(onnx.helper.get_node_attr_value(node, "axes")))
        constants[node.output[0]] = value
        graph.node.remove(node)
    # ONNX Runtime keeps its fastest convolutions for weights that are not also inputs.
    for port in [port for port in graph.input if port.name in constants]:
        graph.input.remove(port)
    del graph.initializer[:]
    return constants


def _pool_before_lrn(graph: GraphProto, constants: Constants) -> None:
    """All that tells CaffeNet from AlexNet."""
    for node, following in zip(graph.node, graph.node[1:], strict=False):
        if (node.op_type, following.op_type) == ("LRN", "MaxPool"):
            for field in ("input", "output"):
                ours, theirs = getattr(node, field), getattr(following, field)
                ours[0], theirs[0] = theirs[0], ours[0]
            lrn = NodeProto()
            lrn.CopyFrom(node)
            node.CopyFrom(following)
            following.CopyFrom(lrn)


def _detection_scores(graph: GraphProto, constants: Constants) -> None:
    """R-CNN's head: a score for each of 200 classes, and no softmax."""
    classes = 200
    graph.output[0].name = graph.node.pop().input[0]
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = classes
    for name in graph.node[-1].input[1:]:
        constants[name] = constants[name][:classes]


EDITS = {"pool_before_lrn": _pool_before_lrn, "detection_scores": _detection_scores}


def _free_the_batch(graph: GraphProto, constants: Constants) -> None:
    for port in (*graph.input, *graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    for node in graph.node:
        if node.op_type == "Reshape":
            constants[node.input[1]] = np.array([0, *constants[node.input[1]][1:]], np.int64)


def _name_the_ends(graph: GraphProto) -> None:
    names = {graph.input[0].name: "input"}
    graph.input[0].name = "input"
    if graph.node[-1].op_type == "Softmax":
        names[graph.node[-1].input[0]] = LOGITS
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]


def _gain(layer: NodeProto, readers: dict[str, NodeProto]) -> float:
    """The factor on a layer's weights that makes up for what follows it."""
    reader = readers.get(layer.output[0])
    while reader is not None and reader.op_type in ("BatchNormalization", "Mul", "Add"):
        reader = readers.get(reader.output[0])
    # A rectifier halves the power, and a residual sum would double it in every block.
    return {"Relu": math.sqrt(2), "Sum": 0.5}.get(reader.op_type if reader else "", 1.0)


def _seed_weights(graph: GraphProto, constants: Constants) -> None:
    rng = np.random.default_rng(0)

    def fill(name: str, centre: float, spread: float) -> None:
        values = rng.random(constants[name].shape, np.float32)
        values *= 2 * spread
        values += centre - spread
        constants[name] = values

    readers = {name: node for node in graph.node for name in node.input}
    layers = [node for node in graph.node if node.op_type in ("Conv", "Gemm")]
    magnitude = MAGNITUDE_FOR_LRN if any(node.op_type == "LRN" for node in graph.node) else 1.0
    for layer in layers:
        scale_in = 1.0 if layer is layers[0] else magnitude
        scale_out = 1.0 if layer is layers[-1] else magnitude
        deviation = _gain(layer, readers) / math.sqrt(constants[layer.input[1]][0].size)
        fill(layer.input[1], 0, math.sqrt(3) * deviation * scale_out / scale_in)
        for bias in layer.input[2:]:
            fill(bias, 0, 0.1 * scale_out)
    centres = {"BatchNormalization": (1, 0, 0, 1), "Mul": (1,), "Add": (0,)}
    for node in graph.node:
        for name, centre in zip(node.input[1:], centres.get(node.op_type, ()), strict=False):
            fill(name, centre, 0.2)


def write(name: str, edits: Sequence[str], destination: Path) -> None:
    model = onnx.load(FOLDER / f"light_{name}.onnx")
    graph = model.graph
    constants = _take_constants(graph)
    for edit in edits:
        EDITS[edit](graph, constants)
    _free_the_batch(graph, constants)
    _name_the_ends(graph)
    _seed_weights(graph, constants)
    used = dict.fromkeys(name for node in graph.node for name in node.input if name in constants)
    graph.initializer.extend(numpy_helper.from_array(constants[name], name) for name in used)
    # The first version in which an initializer need not be an input.
    model.ir_version = 4
    onnx.save(model, destination)
