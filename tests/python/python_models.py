"""Small models for the tests of the Python package."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

DEMO = Path(__file__).resolve().parents[2] / "examples" / "demo"


def parse(graph: str, header: str = "") -> bytes:
    text = f'<ir_version: 10, opset_import: ["": 21] {header}> {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


ARITHMETIC = parse("""
    arithmetic (float[N, 3] a, float[N, 3] b) => (float[N, 3] sum, float[N, 3] product) {
        sum = Add(a, b)
        inner = Mul(a, b)
        product = Relu(inner)
    }""")


sequence, optional = helper.make_sequence_type_proto, helper.make_optional_type_proto


def tensor(element_type=onnx.TensorProto.FLOAT, shape=None):
    return helper.make_tensor_type_proto(element_type, shape)


def mapping(key_type, value_type):
    return helper.make_map_type_proto(key_type, tensor(value_type, []))


def passthrough(element_type: int) -> bytes:
    return passthrough_of(tensor(element_type))


def passthrough_of(value_type: onnx.TypeProto) -> bytes:
    """It has no node, so it takes types that no operator does."""
    x = helper.make_value_info("x", value_type)
    graph = helper.make_graph([], "passthrough", [x], [x])
    opsets = [helper.make_opsetid("", 21)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString()


def endless() -> tuple[bytes, dict[str, np.ndarray]]:
    """A model and a feed that take many minutes, in steps of a fraction of a second."""
    length, width = 20_000, 256
    nodes = [helper.make_node("MatMul", [f"v{i}", "w"], [f"v{i + 1}"]) for i in range(length)]
    first, last = (
        helper.make_tensor_value_info(f"v{i}", onnx.TensorProto.FLOAT, ["N", width])
        for i in (0, length)
    )
    weight = numpy_helper.from_array(np.full((width, width), 1 / width, np.float32), "w")
    model = helper.make_model(helper.make_graph(nodes, "endless", [first], [last], [weight]))
    return model.SerializeToString(), {"v0": np.ones((16_384, width), np.float32)}
