"""Strings, sequences, optionals and maps in and out of InferenceSession.run."""

import numpy as np
import pytest
from onnx import TensorProto

import tenon
from oracle import assert_same, reference_session
from python_models import mapping, optional, passthrough_of, sequence, tensor

STRINGS = tensor(TensorProto.STRING)
SCORES = mapping(TensorProto.STRING, TensorProto.FLOAT)
ROW = np.arange(3, dtype=np.float32)


@pytest.mark.parametrize(
    ("value_type", "value"),
    [
        (STRINGS, np.array([["a", ""], ["grüß", "日本語"]], object)),
        (STRINGS, np.array([["a", ""], ["grüß", "日本語"]], object).T),
        (STRINGS, np.array(["one", "three"])),
        # onnxruntime reads past the end of bytes that fill their width.
        (STRINGS, np.array([b"one", b"three"], "S8")),
        (STRINGS, np.array("scalar", object)),
        (STRINGS, np.array([1, 2.5], object)),
        (STRINGS, np.empty((2, 0), object)),
        (STRINGS, ["a", "list"]),
        (sequence(tensor()), [ROW, ROW[:1], ROW[::-1]]),
        (sequence(tensor()), []),
        (sequence(STRINGS), [np.array(["a"], object), np.array(["b", "c"])]),
        (optional(tensor(shape=["N"])), ROW),
        (optional(tensor()), None),
        (optional(sequence(tensor())), [ROW]),
        (optional(sequence(tensor())), None),
        (SCORES, {"b": 0.5, "a": 2.0}),
    ],
)
def test_values_and_types_are_those_of_onnxruntime(value_type, value):
    model = passthrough_of(value_type)
    ours, theirs = tenon.InferenceSession(model), reference_session(model)
    assert_same(ours.run(None, {"x": value}), theirs.run(None, {"x": value}))
    for mine, other in zip(
        ours.get_inputs() + ours.get_outputs(),
        theirs.get_inputs() + theirs.get_outputs(),
        strict=True,
    ):
        assert (mine.type, mine.shape) == (other.type, other.shape)


@pytest.mark.parametrize(
    ("value_type", "name", "value"),
    [
        (mapping(TensorProto.INT64, TensorProto.STRING), "map(int64,tensor(string))", {7: "é"}),
        (sequence(SCORES), "seq(map(string,tensor(float)))", [{"a": 1.0}, {}, {"b": 2.0}]),
    ],
)
def test_maps_that_onnxruntime_cannot_pass_through(value_type, name, value):
    session = tenon.InferenceSession(passthrough_of(value_type))
    assert session.run(None, {"x": value}) == [value]
    assert session.get_inputs()[0].type == name


def test_an_optional_input_may_be_left_out():
    assert tenon.InferenceSession(passthrough_of(optional(tensor()))).run(None, {}) == [None]


def test_any_bytes_survive_a_round_trip():
    session = tenon.InferenceSession(passthrough_of(STRINGS))
    [once] = session.run(None, {"x": np.array([b"\xff\0a"], object)})
    [twice] = session.run(None, {"x": once})
    assert twice[0].encode("utf-8", "surrogateescape") == b"\xff\0a"


def test_the_items_of_an_output_are_its_own():
    [[first, second]] = tenon.InferenceSession(passthrough_of(sequence(tensor()))).run(
        None, {"x": [ROW, ROW]}
    )
    first[0] = 9
    assert (second[0], ROW[0]) == (0, 0)


@pytest.mark.parametrize(
    ("value_type", "value", "message"),
    [
        (STRINGS, ROW, "is float32"),
        (STRINGS, [["a"], ["b", "c"]], "different lengths"),
        (STRINGS, ["\ud800"], "not valid Unicode"),
        (tensor(), np.array(["a"]), "is string"),
        (sequence(tensor()), ROW, "type ndarray; expected a list"),
        (sequence(tensor()), [ROW, ROW.astype(int)], "sequence of int64"),
        (sequence(tensor()), [None], "is None"),
        (optional(tensor(shape=[2])), ROW, r"expected optional of float32 \[2\]"),
        (SCORES, [1.0], "type list; expected a dict"),
        (SCORES, {1: 1.0}, "the key 1"),
        (SCORES, {"a": "b"}, "cannot be made an array of float32"),
        (SCORES, {"a": [1.0, 2.0]}, "map"),
    ],
)
def test_a_value_of_another_kind_is_refused(value_type, value, message):
    with pytest.raises((tenon.InputError, tenon.ArgumentError), match=message):
        tenon.InferenceSession(passthrough_of(value_type)).run(None, {"x": value})
