"""Each kind of bad model or input gets one message with what was found and what was expected."""

import numpy as np
import onnx
import pytest

import tenon
from conftest import ROOT
from oracle import parse
from random_graphs import RandomGraph

DEMO = (ROOT / "examples" / "demo" / "fashion.onnx").read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "found an empty file"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
            "Git LFS pointer",
        ),
        (b"\n\n\n<!DOCTYPE html>\n<html lang='en'></html>", "an HTML page"),
        (b"\xef\xbb\xbf<html><body>404</body></html>", "an HTML page"),
        (b'{"nodes": []}', "JSON"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (b"Entry not found", '15 bytes that start with "Entry not found"'),
        (DEMO[:1000], r"truncated: it has 1000 bytes and needs at least \d{6}"),
        (DEMO[:2], "no graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_not_models(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(tenon.ModelError, match=rf"model\.onnx: .*{message}"):
        tenon.InferenceSession(tmp_path / "model.onnx")


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(tenon.FileError, match=r"absent\.onnx.*No such file"):
        tenon.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(tenon.FileError, match="a folder"):
        tenon.InferenceSession(tmp_path)


def test_all_unknown_operators_are_listed_at_once():
    names = [f"Mystery{i}" for i in range(40)]
    body = "".join(f"v{i + 1} = acme.{name}(v{i})\n" for i, name in enumerate(names))
    model = parse(
        f"g (float v0) => (float y) {{ {body} dead = Reluu(v0) again = Reluu(v0) y = Relu(v40) }}"
    )
    with pytest.raises(tenon.UnsupportedError, match="41 operators") as caught:
        tenon.InferenceSession(model)
    assert all(f"acme:{name} " in str(caught.value) for name in names)
    assert "Reluu (opset 19, node 'Reluu_40' and 1 more)" in str(caught.value)


def test_values_before_an_unknown_operator_can_be_run():
    model = parse("g (float x) => (float y) { t = Neg(x) y = acme.Mystery(t) }")
    assert tenon.InferenceSession(model, outputs=["t"]).run(
        None, {"x": np.array(2, np.float32)}
    ) == [-2]


def test_a_future_opset_is_refused():
    with pytest.raises(tenon.UnsupportedError, match="opset 99"):
        tenon.InferenceSession(parse("g (float x) => (float y) { y = Neg(x) }", opset=99))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, ghost)", r"'Add_0' \(Add\) reads 'ghost', which nothing defines"),
        ("t = Neg(x)", "nothing produces the output 'y'"),
        ("y = Neg(x) y = Abs(x)", "'y', which is already defined"),
        ("t = Add(x, y) y = Neg(t)", "cycle"),
        ("y = Add(x)", r"input 1 \('B'\) is missing"),
        ("y = Neg(x, x)", "2 inputs; at most 1"),
        ("y = Relu<slope = 1.0>(x)", "attribute 'slope'"),
        ("y = Softmax<axis = 1.0>(x)", "'axis' is of type float; expected int"),
        ("y = Concat(x, x)", "'axis' is missing"),
        ("y = Softmax<axis = 2>(x)", "axis 2 is out of range for rank 2"),
        ("i = Cast<to = 7>(x) y = Add(x, i)", "'B' is int64; expected float32"),
        ("y = MatMul(x, x)", r"\[2, 3\] and \[2, 3\] cannot be multiplied"),
        (
            "s = Constant<value_ints = [4, -1]>() y = Reshape(x, s)",
            r"\[2, 3\] cannot become \[4, -1\]",
        ),
    ],
)
def test_broken_graphs_load_but_do_not_run(body, message):
    model = parse(f"g (float[2, 3] x) => (float[2, 3] y) {{ {body} }}")
    tenon.load(model)
    with pytest.raises(tenon.ModelError, match=message):
        tenon.InferenceSession(model)


def test_a_weight_with_too_few_bytes():
    model = onnx.load_from_string(DEMO)
    weight = max(model.graph.initializer, key=lambda weight: len(weight.raw_data))
    weight.raw_data = weight.raw_data[:40]
    with pytest.raises(
        tenon.ModelError, match=rf"'{weight.name}': it holds 40 bytes, but float32 \["
    ):
        tenon.InferenceSession(model.SerializeToString())


def test_inputs_that_do_not_suit_the_model():
    session = tenon.InferenceSession(
        parse(
            "g (float[n, 3] x, float[n, 3] z, int64[1] i) => (float[1, 3] y) "
            "{ t = Add(x, z) y = Gather(t, i) }"
        )
    )
    good = {"x": np.ones((2, 3), np.float32), "z": np.ones((2, 3), np.float32), "i": np.int64([1])}
    for change, message in [
        ({"x": np.ones((2, 3))}, r"'x' is float64 \[2, 3\]; expected float32 \[n, 3\]"),
        ({"x": np.ones((2, 4), np.float32)}, r"'x' is float32 \[2, 4\]; expected float32 \[n, 3\]"),
        ({"z": np.ones((5, 3), np.float32)}, r"'z' \[5, 3\].*'Add_0'.*do not broadcast"),
        ({"i": np.int64([2])}, "index 2 is out of range for a size of 2"),
        ({"X": good["x"]}, "no input named 'X'; its inputs are 'x', 'z', 'i'"),
    ]:
        with pytest.raises(tenon.InputError, match=message):
            session.run(None, good | change)
    assert session.run(None, good)[0].tolist() == [[2, 2, 2]]


def test_an_enormous_result_is_refused():
    session = tenon.InferenceSession(
        parse("g (int64[2] s) => (float[?, ?] y) { y = ConstantOfShape(s) }")
    )
    for size in (2**24, 2**40):
        with pytest.raises(tenon.LimitError):
            session.run(None, {"s": np.int64([size, size])})


def damage(model, numbers):
    """Changes one integer: in an attribute, a weight's shape or a small integer weight."""
    lists = [a.ints for node in model.graph.node for a in node.attribute if a.ints]
    lists += [weight.dims for weight in model.graph.initializer if weight.dims]
    scalars = [a for node in model.graph.node for a in node.attribute if a.type == a.INT]
    weights = [w for w in model.graph.initializer if w.data_type == w.INT64]
    value = int(numbers.choice([0, -1, 1, 2, 5, -7, 33, 2**62, -(2**63), 2**63 - 1]))
    targets = lists + scalars + weights
    target = targets[numbers.integers(len(targets))] if targets else []
    if isinstance(target, onnx.AttributeProto):
        target.i = value
    elif isinstance(target, onnx.TensorProto):
        values = np.frombuffer(target.raw_data, np.int64).copy()
        values[numbers.integers(len(values))] = value
        target.raw_data = values.tobytes()
    elif target:
        target[numbers.integers(len(target))] = value


def test_damaged_graphs_run_or_fail_cleanly():
    refused = 0
    for seed in range(1500):
        graph = RandomGraph(seed)
        model = graph.model()
        damage(model, graph.numbers)
        try:
            tenon.InferenceSession(model.SerializeToString()).run(None, graph.feeds)
        except tenon.Error:
            refused += 1
    assert 300 < refused < 1400
