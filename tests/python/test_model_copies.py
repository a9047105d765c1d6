"""Copies of a model, and models as bytes."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tenon
from oracle import parse

BRANCHING = """g (bool c, float[n] x) => (float[n] y) <float[2] w = {1, 2}> {
    y = If(c) <then_branch = t () => (float[n] a) { a = Add(x, w) },
               else_branch = e () => (float[n] b) { b = LeakyRelu<alpha = 0.0>(x) }>
}"""


def test_a_copy_is_the_same_model():
    original = onnx.load_from_string(parse(BRANCHING))
    original.graph.node[0].doc_string = "kept"
    original.metadata_props.add(key="k", value="v")
    copy = tenon.load(original).copy()
    assert onnx.load_from_string(copy.to_bytes()) == original


def test_a_copy_outlives_its_model_and_the_files(tmp_path):
    model = onnx.load_from_string(parse("g (float[600] x) => (float[600] y) { y = Add(x, w) }"))
    weight = np.arange(600, dtype=np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    copy = tenon.load(tmp_path / "m.onnx").copy()
    for file in tmp_path.iterdir():
        file.unlink()
    embedded = onnx.load_from_string(copy.to_bytes())
    np.testing.assert_array_equal(numpy_helper.to_array(embedded.graph.initializer[0]), weight)


def test_other_objects_are_not_models():
    with pytest.raises(TypeError, match="path, bytes or a ModelProto"):
        tenon.load(3)
