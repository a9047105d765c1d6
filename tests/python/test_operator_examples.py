"""The three definitions of QONNX's Quant in examples/operators."""

import itertools
import runpy
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import command_line
import tenon
from conftest import BUILD, ROOT
from oracle import reference_session

EXAMPLES = ROOT / "examples" / "operators"
FLAGS = [("--functions", EXAMPLES / "quant.onnxtxt"), ("--plugin", BUILD / "quant.so")]
WAYS = {
    "text": lambda: tenon.register_functions(EXAMPLES / "quant.onnxtxt"),
    "plugin": lambda: tenon.register_plugin(BUILD / "quant.so"),
    "python": lambda: runpy.run_path(EXAMPLES / "quant.py")["register"](),
}


@pytest.fixture(params=WAYS)
def quant(request):
    with WAYS[request.param]():
        yield


def limits(bits, signed, narrow):
    if signed:
        return -(2 ** (bits - 1)) + narrow, 2 ** (bits - 1) - 1
    return 0, 2**bits - 1 - narrow


def defined_quant(x, scale, zero_point, bits, signed=1, narrow=0, rounding_mode="ROUND"):
    levels = np.clip(x / scale + zero_point, *limits(bits, signed, narrow))
    below, above = np.floor(levels), np.ceil(levels)
    inward, outward = np.where(levels < 0, above, below), np.where(levels < 0, below, above)
    past = np.abs(levels - inward)
    rounded = {
        "ROUND": np.round(levels),
        "CEIL": above,
        "FLOOR": below,
        "UP": outward,
        "DOWN": inward,
        "HALF_UP": np.where(past >= 0.5, outward, inward),
        "HALF_DOWN": np.where(past > 0.5, outward, inward),
    }[rounding_mode.upper()]
    return (rounded - zero_point) * scale


SCALE = np.float32([[0.25], [0.5], [0.3]])
X = np.broadcast_to(np.arange(-80, 81, dtype=np.float32) / 16, (2, 3, 161))


def quant_model(bits_type="float", **attributes):
    """It does not import Quant's domain, as some exporters do not."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        g (float[batch, 3, n] x) => (y) <float zero_point = {{2}}, {bits_type} bits = {{4}}> {{
          y = onnx.brevitas.Quant(x, scale, zero_point, bits)
        }}""")
    model.graph.initializer.append(numpy_helper.from_array(SCALE, "scale"))
    model.graph.node[0].attribute.extend(
        itertools.starmap(helper.make_attribute, attributes.items())
    )
    return model.SerializeToString()


@pytest.mark.parametrize("node_by_node", [False, True])
def test_every_attribute(quant, node_by_node):
    modes = ["ROUND", "CEIL", "floor", "UP", "DOWN", "HALF_UP", "half_down"]
    for signed, narrow, mode in itertools.product([0, 1], [0, 1], modes):
        attributes = {"signed": signed, "narrow": narrow, "rounding_mode": mode}
        session = tenon.InferenceSession(quant_model(**attributes), node_by_node=node_by_node)
        expected = defined_quant(X, SCALE, 2, 4, **attributes)
        np.testing.assert_array_equal(session.run(None, {"x": X})[0], expected, strict=True)


def test_defaults_an_integer_width_and_the_shape(quant):
    session = tenon.InferenceSession(quant_model("int32"))
    assert session.get_outputs()[0].shape == ["batch", 3, "n"]
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], defined_quant(X, SCALE, 2, 4))


@pytest.mark.parametrize("attribute", [{"rounding_mode": "SIDEWAYS"}, {"rounding": "UP"}])
def test_what_the_definition_lacks_is_refused(quant, attribute):
    with pytest.raises((ValueError, TypeError), match="rounding"):
        tenon.InferenceSession(quant_model(**attribute)).run(None, {"x": X})


@pytest.fixture
def model_file(tmp_path):
    (tmp_path / "quant.onnx").write_bytes(quant_model())
    return tmp_path / "quant.onnx"


def test_other_python_functions(quant, model_file):
    (result,) = tenon.run(model_file, {"x": X})
    np.testing.assert_array_equal(result.outputs["y"].array, defined_quant(X, SCALE, 2, 4))
    assert tenon.bench(model_file, {"x": X}, runs=1).runs == 1
    assert tenon.ops(model_file).obstacle is None
    assert "Quant" in [operator.name for operator in tenon.ops()]


@pytest.mark.parametrize("flag", FLAGS, ids=["text", "plugin"])
def test_every_command(flag, model_file, tmp_path):
    np.save(tmp_path / "x.npy", X)
    (outputs,) = command_line.run_samples(model_file, "-i", tmp_path / "x.npy", *flag)
    np.testing.assert_array_equal(outputs["y"], defined_quant(X, SCALE, 2, 4))
    assert command_line.tenon("bench", model_file, "--runs=1", *flag).stdout
    assert "Quant" in command_line.tenon("ops", model_file, *flag).stdout
    model_file.write_bytes(checkable_model(onnx.TensorProto.FLOAT))
    assert command_line.tenon("check", model_file, *flag).stdout == "No faults.\n"


def checkable_model(output_type):
    model = onnx.load_from_string(quant_model())
    model.opset_import.append(helper.make_opsetid("onnx.brevitas", 1))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", output_type, [None, 3, None]))
    return model.SerializeToString()


def test_check_knows_the_result(quant):
    sound = tenon.check(checkable_model(onnx.TensorProto.FLOAT))
    assert sound.faults == sound.notes == []
    (fault,) = tenon.check(checkable_model(onnx.TensorProto.INT8)).faults
    assert "'y' is float32 [batch, 3, n]" in fault.message


def test_the_script(model_file):
    command = [sys.executable, EXAMPLES / "quant.py", model_file]
    assert subprocess.run(command, capture_output=True, check=True).stdout.startswith(b"y (")


def test_the_error_names_the_three_ways(model_file):
    message = command_line.failure("run", model_file)
    for part in ["onnx.brevitas:Quant", "--functions", "--plugin", "tenon.register_operator"]:
        assert part in message


def spelled_out(model):
    """A copy with standard operators in place of each Quant."""
    constants = {weight.name: numpy_helper.to_array(weight) for weight in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        if node.op_type != "Quant":
            nodes.append(node)
            continue
        given = {
            attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute
        }
        assert given["rounding_mode"] == b"ROUND"
        (value, scale, zero_point, bits), (result,) = node.input, node.output
        bounds = [f"{result}/low", f"{result}/high"]
        numbers = limits(int(constants[bits]), given["signed"], given["narrow"])
        for name, number in zip(bounds, numbers, strict=True):
            model.graph.initializer.append(numpy_helper.from_array(np.float32(number), name))
        steps = {"Div": [scale], "Add": [zero_point], "Clip": bounds, "Round": []}
        for op_type, others in (steps | {"Sub": [zero_point], "Mul": [scale]}).items():
            output = result if op_type == "Mul" else f"{result}/{op_type}"
            nodes.append(helper.make_node(op_type, [value, *others], [output]))
            value = output
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
    return model.SerializeToString()


@pytest.mark.heavy
def test_espcn(quant, test_data):
    path = test_data / "models" / "onnx" / "espcn_quant.onnx"
    feed = {"x.7": np.random.default_rng(0).random((1, 3, 128, 128), np.float32)}
    (expected,) = reference_session(spelled_out(onnx.load(path))).run(None, feed)
    (found,) = tenon.InferenceSession(path).run(None, feed)
    step = np.diff(np.unique(expected)).min()
    # The bound for quantized models: a sum that differs in its last bit may round the other way.
    np.testing.assert_allclose(found, expected, rtol=0, atol=2 * step)
