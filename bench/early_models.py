"""Repairs a file from before ONNX had opsets, so that other engines will open it."""

from pathlib import Path

import numpy as np
import onnx


def move_to_opset_7(path: Path) -> None:
    """Rewrites the file. Knows only the old forms of a bias's Add and of Reshape."""
    model = onnx.load(path)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for index, node in enumerate(graph.node):
        for attribute in node.attribute:
            attribute.type = attribute.INTS if attribute.ints else attribute.INT
        if node.op_type == "Add":
            del node.attribute[:]
            weights[node.input[1]].dims.extend([1, 1])
        elif node.op_type == "Reshape":
            shape = np.array(node.attribute.pop().ints, np.int64)
            node.input.append(f"shape{index}")
            graph.initializer.append(onnx.numpy_helper.from_array(shape, node.input[1]))
    for port in [port for port in graph.input if port.name in weights]:
        graph.input.remove(port)
    model.ir_version = 4
    model.opset_import.add(version=7)
    onnx.save(model, path)
