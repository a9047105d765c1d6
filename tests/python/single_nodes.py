"""Sessions of one node, for tests of single operators."""

import numpy as np
import onnx
from onnx import helper

import tenon


def node_model(op, inputs, outputs=1, opset=29, **attributes):
    """`inputs` has an array for each input, or None. Their sizes are left free."""
    names = [f"x{index}" if array is not None else "" for index, array in enumerate(inputs)]
    ports = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
        )
        for name, array in zip(names, inputs, strict=True)
        if name
    ]
    results = [onnx.ValueInfoProto(name=f"y{index}") for index in range(outputs)]
    node = helper.make_node(op, names, [result.name for result in results], **attributes)
    graph = helper.make_graph([node], op, ports, results)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def node_runner(op, *inputs, threads=1, **options):
    """A function that runs one session on these inputs, and returns its output or their list."""
    inputs = [None if value is None else np.asarray(value) for value in inputs]
    model = node_model(op, inputs, **options).SerializeToString()
    session = tenon.InferenceSession(model, threads=threads)
    feeds = {f"x{index}": array for index, array in enumerate(inputs) if array is not None}

    def run():
        results = session.run(None, feeds)
        return results[0] if len(results) == 1 else results

    return run


def run_node(op, *inputs, **options):
    return node_runner(op, *inputs, **options)()
