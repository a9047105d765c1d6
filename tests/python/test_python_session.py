"""What InferenceSession adds to onnxruntime's, and what it refuses."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest

import tenon
from python_models import ARITHMETIC, parse, passthrough

A = np.arange(6, dtype=np.float32).reshape(2, 3) - 2
NUMERIC_TYPES = sorted(onnx.helper.get_all_tensor_dtypes() - {onnx.TensorProto.STRING})


def test_threads():
    options = tenon.SessionOptions(intra_op_num_threads=3)
    assert tenon.InferenceSession(ARITHMETIC, options).threads == 3
    assert tenon.InferenceSession(ARITHMETIC, options, threads=1).threads == 1


def test_outputs_from_inside_the_graph():
    session = tenon.InferenceSession(ARITHMETIC, outputs=["inner"])
    assert [(port.name, port.type) for port in session.get_outputs()] == [
        ("inner", "tensor(float)")
    ]
    np.testing.assert_array_equal(session.run(None, {"a": A, "b": -A}), [-A * A])


def test_each_session_reads_the_forced_kernels(monkeypatch):
    monkeypatch.setenv("TENON_ISA", "plain")
    assert tenon.get_isa() == "plain"
    monkeypatch.setenv("TENON_ISA", "abacus")
    with pytest.raises(tenon.Error, match="abacus"):
        tenon.InferenceSession(ARITHMETIC)


def test_byte_swapped_input_gives_its_values():
    """onnxruntime takes these too, but reads them in the wrong order."""
    [total] = tenon.InferenceSession(ARITHMETIC).run(["sum"], {"a": A.astype(">f4"), "b": A})
    np.testing.assert_array_equal(total, A + A, strict=True)


@pytest.mark.parametrize("element_type", NUMERIC_TYPES, ids=onnx.TensorProto.DataType.Name)
@pytest.mark.parametrize("step", [1, -1], ids=["contiguous", "reversed"])
def test_every_element_type(element_type, step):
    x = np.array([1, 0.5, 1, 1]).astype(onnx.helper.tensor_dtype_to_np_dtype(element_type))[::step]
    [y] = tenon.InferenceSession(passthrough(element_type)).run(None, {"x": x})
    assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes())


def test_ml_dtypes_is_imported_only_for_a_narrow_type():
    model = parse("""g (float[1] x) => (float[1] y, bfloat16[1] narrow) {
        y = Relu(x)
        narrow = Cast<to = 16>(x)
    }""")
    program = """
import sys, tenon
session = tenon.InferenceSession(sys.stdin.buffer.read())
print(session.run(["y"], {"x": [2]})[0].dtype, "ml_dtypes" in sys.modules)
print(session.run(["narrow"], {"x": [2]})[0].dtype, "ml_dtypes" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], input=model)
    assert output.decode().splitlines() == ["float32 False", "bfloat16 True"]


@pytest.mark.parametrize(
    ("names", "feed", "error", "message"),
    [
        (None, {"a": A}, tenon.InputError, "'b'"),
        (None, {"a": A, "b": A, "c": A}, tenon.Error, "'c'"),
        (["total"], {"a": A, "b": A}, tenon.ArgumentError, "'total'.*sum"),
        (None, {"a": A, "b": A.astype(np.float64)}, tenon.InputError, "float64"),
        (None, {"a": A, "b": A.T}, tenon.InputError, r"\[3, 2\]"),
        (None, {"a": A, "b": None}, tenon.InputError, "None"),
        (None, {"a": A, "b": [[1], [2, 3]]}, tenon.InputError, "array of float32"),
        (None, {"a": A, "b": A.astype(object)}, tenon.InputError, "object"),
        (None, {"a": A, "b": np.zeros(3, "datetime64[s]")}, tenon.InputError, "datetime64"),
        (None, {"a": A, "b": np.zeros([1] * 17, np.float32)}, tenon.LimitError, "rank 17"),
        (None, {"a": A, 1: A}, TypeError, "must be a str"),
        (None, {"a": A, "b\0": A}, ValueError, "null character"),
    ],
)
def test_bad_call_leaves_the_session_usable(names, feed, error, message):
    session = tenon.InferenceSession(ARITHMETIC)
    with pytest.raises(error, match=message):
        session.run(names, feed)
    np.testing.assert_array_equal(session.run(["sum"], {"a": A, "b": A}), [A + A])


def test_bad_models(tmp_path):
    with pytest.raises(tenon.FileError, match=r"absent\.onnx"):
        tenon.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(tenon.ModelError) as caught:
        tenon.InferenceSession(ARITHMETIC[:-20])
    assert type(pickle.loads(pickle.dumps(caught.value))) is tenon.ModelError
    with pytest.raises(tenon.UnsupportedError, match="Imagined"):
        tenon.InferenceSession(parse("g (float x) => (float y) { y = Imagined(x) }"))


@pytest.mark.parametrize(
    "request_effect",
    [
        lambda options: setattr(options, "enable_profiling", True),
        lambda options: setattr(options, "optimized_model_filepath", "optimized.onnx"),
        lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"),
        lambda options: options.add_session_config_entry("session.intra_op_thread_affinities", "1"),
        lambda options: options.add_free_dimension_override_by_name("N", 1),
        lambda options: options.add_initializer("w", A),
        lambda options: options.register_custom_ops_library("libcustom.so"),
    ],
)
def test_effects_that_tenon_lacks_are_refused(request_effect):
    options = tenon.SessionOptions()
    with pytest.raises(tenon.UnsupportedError):
        request_effect(options)
        tenon.InferenceSession(ARITHMETIC, options)


def test_other_precisions_are_refused():
    with pytest.raises(tenon.Error, match="'f16'; expected f32 or bf16"):
        tenon.InferenceSession(ARITHMETIC, precision="f16")
