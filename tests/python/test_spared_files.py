"""No command writes over a file that one of its inputs needs."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from command_line import failure, tenon
from oracle import parse

WEIGHT = np.arange(600, dtype=np.float32)
PLAIN = parse("g (float[600] x) => (float[600] y) { y = Neg(x) }")


@pytest.fixture
def model(tmp_path):
    proto = onnx.load_from_string(parse("g (float[600] x) => (float[600] y) { y = Add(x, w) }"))
    proto.graph.initializer.append(numpy_helper.from_array(WEIGHT, "w"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    return tmp_path / "m.onnx"


def assert_whole(path):
    np.testing.assert_array_equal(
        numpy_helper.to_array(onnx.load(path).graph.initializer[0]), WEIGHT
    )


def test_a_table_does_not_replace_the_weights(model):
    assert "m.onnx.data" in failure("stat", model, "-o", f"{model}.data", code=2)
    assert_whole(model)


def test_saving_in_place_keeps_to_the_models_own_data_file(model):
    old = model.rename(model.with_name("old.onnx"))
    data = model.with_name("m.onnx.data").stat().st_ino
    tenon("external", old, "-s", model)
    tenon("external", model, "-s", model)
    assert model.with_name("m.onnx.data").stat().st_ino == data
    assert_whole(old)
    assert_whole(model)


def test_merging_spares_a_second_model_named_as_the_data(model):
    second = model.with_name("k.onnx.data")
    second.write_bytes(PLAIN)
    tenon("merge", model, second, "-m", "y,x", "-o", model.with_name("k.onnx"))
    assert second.read_bytes() == PLAIN
    assert_whole(model.with_name("k.onnx"))
