"""Small graphs written as Python expressions, with free input sizes."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tenon


class Builder:
    def __init__(self, opset=20):
        self.opset, self.nodes, self.weights, self.feeds = opset, [], [], {}

    def input(self, array):
        name = f"input{len(self.feeds)}"
        self.feeds[name] = np.asarray(array)
        return name

    def constant(self, value):
        name = f"constant{len(self.weights)}"
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.weights.append(numpy_helper.from_array(array, name))
        return name

    def __call__(self, op, *inputs, outputs=1, **attributes):
        """Inputs that are not names become constants."""
        domain, _, op_type = op.rpartition(".")
        inputs = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        names = [f"value{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, names, domain=domain, **attributes))
        return names if outputs > 1 else names[0]

    def model(self, *outputs):
        ports = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
            )
            for name, array in self.feeds.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", ports, results, self.weights)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def kernels(self, folder, *outputs):
        """The kernel of each step, for the inputs that were given."""
        (folder / "model.onnx").write_bytes(self.model(*outputs))
        np.savez(folder / "inputs.npz", **self.feeds)
        report = tenon.bench(folder / "model.onnx", folder / "inputs.npz", runs=1, steps=999)
        return sorted(step.kernel for step in report.steps)
