"""ONNX's own test cases, through its loader."""

import functools
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

ONNX_TEST_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


@functools.cache
def node_cases():
    with warnings.catch_warnings():
        # Building the cases overflows and divides by zero on purpose.
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def as_array(value):
    return (
        onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.asarray(value)
    )
