"""Models that are large in one way only: in their weights, or in their number of nodes."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench import cache

WIDTH, HEAVY_LAYERS = 4096, 48


def _model(nodes: list[onnx.NodeProto], weights: list[TensorProto], width: int) -> onnx.ModelProto:
    """From `v0` to the last node's result."""
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
        for name in ("v0", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "generated", [first], [last], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def heavy() -> Path:
    """A perceptron with 3 GB of external weights."""
    size = WIDTH * WIDTH * 4

    def write_weights(path: Path) -> None:
        rng = np.random.default_rng(0)
        with path.open("wb") as file:
            for _ in range(HEAVY_LAYERS):
                ((rng.random((WIDTH, WIDTH), np.float32) - 0.5) * (12 / WIDTH) ** 0.5).tofile(file)

    data = cache.file("models/heavy.onnx.data", write_weights)
    nodes, weights = [], []
    for i in range(HEAVY_LAYERS):
        weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])
        weight.data_location = TensorProto.EXTERNAL
        for key, value in {"location": data.name, "offset": i * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
        weights.append(weight)
        nodes.append(helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"p{i}"]))
        nodes.append(helper.make_node("Tanh", [f"p{i}"], [f"v{i + 1}"]))
    model = _model(nodes, weights, WIDTH)
    return cache.model_file("heavy", lambda path: path.write_bytes(model.SerializeToString()))


def long(node_count: int) -> Path:
    """Blocks of five nodes, each with a weight, a node to remove and a reader of the input."""

    def write(path: Path) -> None:
        rng = np.random.default_rng(0)
        nodes, weights = [], []
        for i in range(node_count // 5):
            weights.append(numpy_helper.from_array(rng.random((4, 4), np.float32) / 4, f"w{i}"))
            nodes += [
                helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"p{i}"]),
                helper.make_node("Identity", [f"p{i}"], [f"q{i}"]),
                helper.make_node("Add", [f"q{i}", "v0"], [f"r{i}"]),
                helper.make_node("Tanh", [f"r{i}"], [f"s{i}"]),
                helper.make_node("Softmax", [f"s{i}"], [f"v{i + 1}"]),
            ]
        path.write_bytes(_model(nodes, weights, 4).SerializeToString())

    return cache.model_file(f"long_{node_count}", write)
