"""ONNX Runtime as the judge of Tenon's results."""

import numpy as np
import onnx
import onnxruntime

import tenon


def reference_session(model, optimize=False):
    """Unoptimized by default, so that the oracle's own fusions are not on trial."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def parse(text, opset=19):
    """A serialized model from a graph in ONNX's text syntax."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    return onnx.parser.parse_model(header + text).SerializeToString()


def passes_checker(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def assert_close(actual, expected, floor=0.0, bound=1e-4):
    """Within `bound` of each output's largest magnitude, or of `floor` if that is larger."""
    for found, wanted in zip(actual, expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(found, wanted)
            continue
        magnitude = np.abs(wanted[np.isfinite(wanted)]).max(initial=floor)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=bound * float(magnitude))


def assert_matches(model, *samples):
    """Runs each set of inputs through one session of each engine."""
    ours, theirs = tenon.InferenceSession(model), reference_session(model)
    for feeds in samples:
        assert_close(ours.run(None, feeds), theirs.run(None, feeds))
    return ours


def assert_same(found, wanted):
    """Like assert_close, through lists, dicts and None."""
    assert type(found) is type(wanted)
    if isinstance(wanted, dict):
        assert list(found) == list(wanted)
        assert_close([np.array(list(found.values()))], [np.array(list(wanted.values()))])
    elif isinstance(wanted, list):
        for item, counterpart in zip(found, wanted, strict=True):
            assert_same(item, counterpart)
    elif wanted is not None:
        assert_close([found], [wanted])
