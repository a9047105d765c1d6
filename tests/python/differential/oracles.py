"""The two implementations that Tenon is compared with. Each returns a model's outputs or raises."""

import copy
import ctypes
import re
import warnings

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from differential.elements import STRING, dtype_named, is_native, onnx_type
from oracle import reference_session

onnxruntime.set_default_logger_severity(4)


def with_weights(model, arrays):
    """A copy of the model in which these inputs are constants."""
    model = copy.deepcopy(model)
    kept = [port for port in model.graph.input if port.name not in arrays]
    del model.graph.input[:]
    model.graph.input.extend(kept)
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model


def tensor_type(port):
    match = re.fullmatch(r"tensor\((\w+)\)", port.type)
    return dtype_named(match[1].lower()) if match else None


def array_from(value, dtype):
    if is_native(dtype):
        return value.numpy()
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    tensor = onnx.TensorProto(data_type=onnx_type(dtype), dims=value.shape(), raw_data=raw)
    return numpy_helper.to_array(tensor)


def run_onnxruntime(model, feeds):
    # Its Python front has no arrays of the narrow types, so those go in as weights and come out as
    # bytes.
    arrays = {name: a for name, a in feeds.items() if isinstance(a, np.ndarray)}
    narrow = {name: a for name, a in arrays.items() if not is_native(a.dtype)}
    session = reference_session(with_weights(model, narrow).SerializeToString())
    types = [tensor_type(port) for port in session.get_outputs()]
    if all(dtype is None or is_native(dtype) for dtype in types):
        return session.run(None, {name: a for name, a in feeds.items() if name not in narrow})
    session = reference_session(with_weights(model, arrays).SerializeToString())
    return list(map(array_from, session.run_with_ort_values(None, {}), types))


def as_specified(result, port):
    """NumPy's promotions leak out of onnx.reference, so ONNX's inference says what the type is."""
    if not isinstance(result, np.ndarray | np.generic):
        return result
    result, element = np.asarray(result), port.type.tensor_type.elem_type
    if result.dtype.kind == "U":
        return result.astype(STRING)
    return result.astype(helper.tensor_dtype_to_np_dtype(element)) if element else result


def run_reference(model, feeds):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        # Some of its operators write to their inputs.
        results = ReferenceEvaluator(model).run(None, copy.deepcopy(feeds))
        ports = onnx.shape_inference.infer_shapes(model).graph.output
        return [as_specified(result, port) for result, port in zip(results, ports, strict=True)]


ORACLES = {"onnxruntime": run_onnxruntime, "reference": run_reference}
