"""Fused LSTM, GRU and RNN against the reference and ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon
from oracle import assert_close, reference_session

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(rng, op, hidden, width, optional=(), outputs=("Y", "Y_h"), **attributes):
    """`optional` names the inputs that are given. Weights are constants, and sizes are free."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    units = GATES[op] * hidden
    shapes = {"W": (units, width), "R": (units, hidden), "B": (2 * units,), "P": (3 * hidden,)}
    order = ["B", "lengths", "h", "c", "P"][: 5 if op == "LSTM" else 3]
    names = ["X", "W", "R"] + [name if name in optional else "" for name in order]
    weights = [
        numpy_helper.from_array(
            (rng.standard_normal((directions, *shape)) / np.sqrt(hidden)).astype(np.float32), name
        )
        for name, shape in shapes.items()
        if name in names
    ]
    ports = [
        helper.make_tensor_value_info(name, kind, [None] * rank)
        for name, kind, rank in [("X", 1, 3), ("lengths", 6, 1), ("h", 1, 3), ("c", 1, 3)]
        if name in names
    ]
    node = helper.make_node(op, names, outputs, "layer", hidden_size=hidden, **attributes)
    results = [onnx.ValueInfoProto(name=name) for name in outputs if name]
    graph = helper.make_graph([node], op, ports, results, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=9)

    def feeds(steps, batch):
        def normal(first, second, last):
            shape = (second, first, last) if attributes.get("layout") else (first, second, last)
            return rng.standard_normal(shape, np.float32)

        every = {
            "X": normal(steps, batch, width),
            "lengths": rng.integers(0, steps + 1, batch, np.int32),
            "h": normal(directions, batch, hidden),
            "c": normal(directions, batch, hidden),
        }
        return {port.name: every[port.name] for port in ports}

    return model.SerializeToString(), feeds


def random_layer(rng, op):
    attributes = {
        "direction": rng.choice(["forward", "reverse", "bidirectional"]),
        "layout": int(rng.random() < 0.3),
    }
    if rng.random() < 0.3:
        attributes["clip"] = 0.7
    if op == "GRU":
        attributes["linear_before_reset"] = int(rng.integers(2))
    elif op == "LSTM":
        attributes["input_forget"] = int(rng.random() < 0.2)
    elif rng.random() < 0.4:
        attributes["activations"] = ["Relu", "Relu"]
    optional = [name for name in ["B", "lengths", "h", "c", "P"] if rng.random() < 0.6]
    outputs = ["Y", "Y_h", "Y_c"][: 3 if op == "LSTM" else 2]
    if rng.random() < 0.5:
        outputs[rng.integers(len(outputs))] = ""
    hidden = int(rng.choice([1, 3, 4, 8, 15, 16, 17, 40, 65, 81, 130]))
    model, feeds = layer(rng, op, hidden, int(rng.integers(1, 20)), optional, outputs, **attributes)
    return model, feeds, attributes


@pytest.mark.parametrize("op", GATES)
def test_random_layers_match(op):
    rng = np.random.default_rng(GATES[op])
    for _ in range(60):
        model, make_feeds, attributes = random_layer(rng, op)
        fused = tenon.InferenceSession(model, threads=1)
        plain = tenon.InferenceSession(model, node_by_node=True)
        for steps, batch in [(5, 1), (2, 53), (1, 7), (0, 2), (3, 0)]:
            feeds = make_feeds(steps, batch)
            assert_close(fused.run(None, feeds), plain.run(None, feeds), floor=1)
        if not attributes["layout"]:
            feeds = make_feeds(4, 3)
            assert_close(fused.run(None, feeds), reference_session(model).run(None, feeds), floor=1)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
def test_threads_change_nothing(op, direction):
    rng = np.random.default_rng(0)
    model, make_feeds = layer(rng, op, 330, 5, ["B", "lengths", "h"], direction=direction)
    alone, *teams = (tenon.InferenceSession(model, threads=threads) for threads in (1, 2, 5))
    for batch in (1, 3, 9, 23):
        feeds = make_feeds(4, batch)
        for team in teams:
            assert_close(team.run(None, feeds), alone.run(None, feeds), bound=0)


@pytest.mark.parametrize("op", GATES)
def test_a_nan_stays_in_its_sample(op):
    model, make_feeds = layer(np.random.default_rng(0), op, 5, 3, direction="bidirectional")
    session = tenon.InferenceSession(model)
    feeds = make_feeds(4, 3)
    clean = session.run(None, feeds)[0]
    feeds["X"][1, 1, 0] = np.nan
    found = session.run(None, feeds)[0]
    assert np.isnan(found[1, :, 1]).all()
    np.testing.assert_array_equal(found[:, :, ::2], clean[:, :, ::2])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("lengths", np.array([1, 4], np.int32), "sequence length of 4"),
        ("h", np.zeros((1, 3, 5), np.float32), "expected"),
        ("X", np.zeros((3, 2, 4), np.float32), "4"),
    ],
)
def test_bad_inputs_name_the_node(name, value, message):
    model, make_feeds = layer(np.random.default_rng(0), "GRU", 5, 3, ["lengths", "h"])
    with pytest.raises(tenon.Error, match=f"'layer'.*{message}"):
        tenon.InferenceSession(model).run(None, make_feeds(3, 2) | {name: value})
