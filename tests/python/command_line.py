"""Runs the real `tenon` command on small models, for the tests of the command line."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conftest import BUILD, ROOT

TENON = BUILD / "tenon"
DEMO = ROOT / "examples" / "demo"


def tenon(*arguments, code=0, **options):
    """Runs the command and checks its exit code, and that no library or sanitizer spoke up."""
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(
        [TENON, *map(str, arguments)],
        stderr=subprocess.PIPE,
        encoding="utf-8",
        check=False,
        **options,
    )
    assert done.returncode == code, done.stderr
    assert all(line.startswith("tenon: ") for line in done.stderr.splitlines()), done.stderr
    return done


def failure(*arguments, code=1):
    """The message of a command that must fail without results."""
    done = tenon(*arguments, code=code)
    assert done.stdout == ""
    return done.stderr.splitlines()[-1]


def parse_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def reports(*arguments, code=0):
    return [parse_json(line) for line in tenon(*arguments, "--json", code=code).stdout.splitlines()]


def run_samples(model, *arguments):
    """Each sample's outputs by name, read back from the files that `run -o` wrote."""
    with tempfile.TemporaryDirectory() as folder:
        return [
            {output["name"]: np.load(output["saved_as"]) for output in report["outputs"]}
            for report in reports("run", model, *arguments, "-o", folder)
        ]


def run(model, *arguments):
    (outputs,) = run_samples(model, *arguments)
    return outputs


def value(name, dtype="float32", shape=None):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def save_model(folder: Path, nodes, inputs, outputs, **weights):
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    path = folder / "model.onnx"
    onnx.save(model, path)
    return path


def echo_model(folder: Path, **inputs):
    """Gives each input `x=(dtype, shape)` back as `x_out`, to show what the reader made."""
    return save_model(
        folder,
        [helper.make_node("Identity", [name], [f"{name}_out"]) for name in inputs],
        [value(name, *kind) for name, kind in inputs.items()],
        [value(f"{name}_out", *kind) for name, kind in inputs.items()],
    )


def classifier_model(folder: Path, batch="batch"):
    """A convolution and a dense layer, from [batch, 3, height, width] to five logits."""
    random = np.random.default_rng(0)
    nodes = [
        helper.make_node("Conv", ["image", "kernel"], ["features"], "conv", pads=[1, 1, 1, 1]),
        helper.make_node("Relu", ["features"], ["active"], "relu"),
        helper.make_node("GlobalAveragePool", ["active"], ["pooled"], "pool"),
        helper.make_node("Flatten", ["pooled"], ["flat"], "flatten"),
        helper.make_node("Gemm", ["flat", "weight"], ["logits"], "dense"),
    ]
    return save_model(
        folder,
        nodes,
        [value("image", shape=[batch, 3, "height", "width"])],
        [value("logits", shape=[batch, 5])],
        kernel=random.standard_normal((8, 3, 3, 3), np.float32),
        weight=random.standard_normal((8, 5), np.float32),
    )


def save_array(path: Path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)
    return path


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_matches(actual, expected):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max()
