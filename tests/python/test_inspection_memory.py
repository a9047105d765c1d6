"""Looking at a model takes little memory, however large its weights are."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from command_line import TENON, value
from listed_models import model_of, saved

pytestmark = pytest.mark.heavy

# A child starts with the peak of its parent, so a small one stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def assert_small(path, *more_commands):
    for command in ("check", "display", "print -f nodes", *more_commands):
        arguments = [sys.executable, "-S", "-c", MEASURE, TENON, *command.split(), path]
        assert int(subprocess.check_output(arguments)) < 30_000, command


def chain(weights, width, as_nodes=False):
    """A small constant that inference must read lies between each two large ones."""
    constants, nodes = [], []
    for i, weight in enumerate(weights):
        constants += [weight, numpy_helper.from_array(np.array([-1, width]), f"shape{i}")]
        nodes.append(helper.make_node("MatMul", [f"v{i}", weight.name], [f"product{i}"]))
        nodes.append(helper.make_node("Reshape", [f"product{i}", f"shape{i}"], [f"v{i + 1}"]))
    if as_nodes:
        nodes[:0] = [helper.make_node("Constant", [], [c.name], value=c) for c in constants]
    ports = [[value(f"v{i}", shape=["n", width])] for i in (0, len(weights))]
    model = model_of(nodes, *ports)
    model.graph.initializer.extend([] if as_nodes else constants)
    return model


@pytest.mark.parametrize("as_nodes", [False, True])
def test_embedded_weights(tmp_path, as_nodes):
    # The kernel maps at least 64 KB around each header that is read.
    weights = [numpy_helper.from_array(np.ones((128, 128), "f"), f"w{i}") for i in range(800)]
    assert_small(saved(tmp_path, chain(weights, 128, as_nodes)), "print", "stat")


def test_weights_stored_as_varints(tmp_path):
    million = TensorProto(int32_data=[-1] * 1_000_000).SerializeToString()
    weight = TensorProto.FromString(million * 5)
    weight.MergeFrom(TensorProto(name="w", data_type=TensorProto.INT8, dims=[5_000_000]))
    model = model_of([helper.make_node("Neg", ["w"], ["y"])], [], [value("y", "int8", [5_000_000])])
    model.graph.initializer.append(weight)
    assert_small(saved(tmp_path, model))


def test_three_gigabytes_of_external_weights(tmp_path):
    weights = []
    for i in range(12):
        weights.append(TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[8192, 8192]))
        weights[-1].data_location = TensorProto.EXTERNAL
        for key, entry in (("location", "data"), ("offset", i << 28), ("length", 1 << 28)):
            weights[-1].external_data.add(key=key, value=str(entry))
    with open(tmp_path / "data", "wb") as data:
        data.truncate(12 << 28)
    path = saved(tmp_path, chain(weights, 8192))
    assert_small(path, "print -e 0")
    assert f"multiply-adds: {12 << 26}*n" in subprocess.check_output(
        [TENON, "display", path], text=True
    )
