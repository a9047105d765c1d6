"""The parts of tenon.backend that ONNX's runner does not use."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import tenon
from python_models import ARITHMETIC
from tenon import backend

MODEL = onnx.load_from_string(ARITHMETIC)
ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_inputs_and_outputs_go_by_position_or_by_name():
    prepared = backend.prepare(MODEL, "CPU:0", threads=1)
    by_position, by_name = prepared.run([ROWS, ROWS + 1]), prepared.run({"b": ROWS + 1, "a": ROWS})
    np.testing.assert_array_equal(by_position[0], 2 * ROWS + 1)
    np.testing.assert_array_equal(by_name["product"], ROWS * (ROWS + 1))
    with pytest.raises(tenon.InputError, match="3 inputs were given"):
        prepared.run([ROWS] * 3)
    with pytest.raises(tenon.InputError, match="'b' is missing"):
        prepared.run(ROWS)


def test_run_node():
    clip = helper.make_node("Clip", ["x", "", "high"], ["y"])
    np.testing.assert_array_equal(backend.run_node(clip, [ROWS, np.float32(2)]).y, ROWS.clip(0, 2))
    old = helper.make_node("Clip", ["x"], ["y"], max=1.0)
    assert backend.run_node(old, [ROWS], opset_version=6).y.max() == 1
    length = helper.make_node("SequenceLength", ["items"], ["count"])
    assert backend.run_node(length, [[ROWS, ROWS[0]]], node_by_node=True) == (2,)
    labels = helper.make_node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml")
    labels.attribute.extend(
        [helper.make_attribute("keys_strings", ["a"]), helper.make_attribute("values_int64s", [7])]
    )
    assert backend.run_node(labels, [np.array(["a", "b"])]).y.tolist() == [7, -1]


def test_what_it_cannot_run():
    unknown = onnx.load_from_string(ARITHMETIC)
    unknown.graph.node[0].op_type = "Unheard"
    assert backend.is_compatible(MODEL)
    assert not backend.is_compatible(unknown)
    assert not backend.supports_device("CUDA")
    with pytest.raises(tenon.UnsupportedError, match="CUDA"):
        backend.prepare(MODEL, "CUDA")


def test_the_package_itself_does_not_import_onnx():
    program = "import sys, tenon; sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
