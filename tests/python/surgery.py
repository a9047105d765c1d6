"""Small models as text, and the judges of what the commands that cut and join make of them."""

import numpy as np
import onnx
from onnx import numpy_helper

from oracle import reference_session


def model_of(text, opset=19, ir=9, imports="", **weights):
    header = f'<ir_version: {ir}, opset_import: ["" : {opset}{imports}]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()
    )
    return model


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def results(model, **feeds):
    """What ONNX Runtime gives for a ModelProto or a path, once onnx.checker has passed it."""
    onnx.checker.check_model(model, full_check=True)
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return reference_session(source).run(None, feeds)


def names(items):
    return [item.name for item in items]


def dims(port):
    return [dim.dim_param or dim.dim_value or None for dim in port.type.tensor_type.shape.dim]


def saved(model, path, data=None):
    """With `data`, the weights go to the file of that name."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=bool(data), location=data)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
