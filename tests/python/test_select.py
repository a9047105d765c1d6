"""Cutting a part out of a model."""

import inspect

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import command_line
import tenon
from command_line import failure
from oracle import assert_close
from surgery import dims, model_of, names, noise, results, saved


def two_layers(ir=9):
    listed = ", float[4, 5] w1, float[5, 3] w2" if ir < 4 else ""
    text = f"""g (float[N, 4] x, float[N, 3] mask{listed}) => (float[N, 3] y) {{
        [first] product = MatMul(x, w1)
        hidden = Relu(product)
        logits = MatMul(hidden, w2)
        y = Mul(logits, mask)
    }}"""
    return model_of(text, 8 if ir < 4 else 19, ir, w1=noise(4, 5), w2=noise(5, 3))


@pytest.fixture
def path(tmp_path):
    return saved(two_layers(), tmp_path / "model.onnx")


@pytest.mark.parametrize("ir", [3, 9])
def test_two_halves_make_the_whole(ir):
    model = two_layers(ir)
    head = tenon.select(model, "x", "hidden")
    tail = tenon.select(model, ["hidden", "mask"])
    assert (names(head.graph.initializer), names(tail.graph.initializer)) == (["w1"], ["w2"])
    assert dims(head.graph.output[0]) == dims(tail.graph.input[0]) == ["N", 5]
    assert head.ir_version == ir
    x, mask = noise(2, 4), noise(2, 3)
    (hidden,) = results(head, x=x)
    assert_close(results(tail, hidden=hidden, mask=mask), results(model, x=x, mask=mask))


def test_onnx_extendeds_flags(path, tmp_path):
    part = tmp_path / "part.onnx"
    flags = ["-m", path, "-s", part, "-i", "", "-o", "hidden, logits", "-t", 2, "-v"]
    done = command_line.tenon("select", *flags)
    assert done.stdout == ""
    assert "kept 3 of 4 nodes" in done.stderr
    graph = onnx.load(part).graph
    assert (names(graph.input), names(graph.output)) == (["x", "mask"], ["hidden", "logits"])


def test_cmd_select(path, tmp_path):
    parameters = inspect.signature(tenon.cmd_select).parameters
    assert list(parameters) == ["model", "save", "inputs", "outputs", "verbose"]
    part = tmp_path / "part.onnx"
    for model, inputs in [(str(path), "hidden,mask"), (two_layers(), ["hidden", "mask"])]:
        tenon.cmd_select(model, save=str(part), inputs=inputs)
        assert names(onnx.load(part).graph.input) == ["hidden", "mask"]
        part.unlink()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-i", "hidden"], "lacks the input 'mask'"),
        (["-o", "hiden"], "nearest names are 'hidden'"),
        (["-i", "Logits,mask"], "nearest names are 'logits'"),
        (["-o", "first"], "its output is 'product'"),
    ],
)
def test_a_bad_cut_is_named_and_harms_nothing(path, flags, message):
    before = path.read_bytes()
    assert message in failure("select", path, "-s", path, *flags, code=2)
    assert path.read_bytes() == before


def test_what_a_branch_captures_is_kept():
    text = """g (bool c, float[3] x) => (float[3] y) {
        doubled = Add(w, w)
        unused = Mul(x, other)
        chosen = If(c) <
            then_branch = a () => (float[3] p) { p = Add(x, doubled) },
            else_branch = b () => (float[3] q) { q = Identity(w) }>
        y = Add(chosen, unused)
    }"""
    model = model_of(text, w=noise(3), other=noise(3))
    part = tenon.select(model, outputs="chosen")
    assert names(part.graph.initializer) == ["w"]
    assert_close(results(part, c=np.array(True), x=noise(3)), [3 * noise(3)])
    with pytest.raises(tenon.ArgumentError, match="lacks the input 'x'"):
        tenon.select(model, "c", "chosen")
    with pytest.raises(tenon.ArgumentError, match="inside node"):
        tenon.select(model, outputs="p")


def test_functions_metadata_and_sparse_weights_are_kept():
    text = """g (float[4] x) => (float[4] y) { a = own.Twice(x) b = Neg(a) y = Relu(b) }
        <domain: "own", opset_import: ["" : 19]> Twice (p) => (q) { q = Add(p, p) }"""
    model = model_of(text, imports=', "own" : 1')
    helper.set_model_props(model, {"licence": "MIT"})
    values = numpy_helper.from_array(np.float32([5]), "sparse")
    indices = numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4]))
    model.graph.node[1].CopyFrom(helper.make_node("Add", ["a", "sparse"], ["b"]))
    part = tenon.select(model, outputs=["a", "b"])
    assert (part.functions, part.metadata_props) == (model.functions, model.metadata_props)
    assert part.graph.sparse_initializer == model.graph.sparse_initializer
    assert [dims(port) for port in part.graph.output] == [[4], [4]]
    assert not tenon.select(model, outputs="a").graph.sparse_initializer


def test_one_output_of_a_node_becomes_an_input():
    text = "g (float[4] x) => (float[2] y) { a, b = Split<num_outputs = 2>(x) y = Sub(a, b) }"
    part = tenon.select(model_of(text), ["x", "b"])
    assert_close(results(part, x=noise(4), b=noise(2)), [noise(4)[:2] - noise(2)])


@pytest.mark.parametrize("ir", [3, 9])
def test_a_weight_becomes_an_input(ir):
    part = tenon.select(two_layers(ir), ["x", "w1"], "product")
    w1 = noise(4, 5, seed=1)
    assert_close(results(part, x=noise(2, 4), w1=w1), [noise(2, 4) @ w1])


def test_a_sequence_at_the_cut():
    text = """g (float[4] x) => (float[4] y) {
        parts = SplitToSequence(x)
        y = ConcatFromSequence<axis = 0>(parts)
    }"""
    (parts,) = results(tenon.select(model_of(text), outputs="parts"), x=noise(4))
    assert_close(results(tenon.select(model_of(text), "parts"), parts=parts), [noise(4)])


def test_an_unknown_operator_is_typed_as_the_file_declares():
    text = "g (float[4] x) => (float[4] y) { a = own.Odd(x) b = Neg(a) y = Relu(b) }"
    model = model_of(text, imports=', "own" : 1')
    with pytest.warns(UserWarning, match="type of 'a'"):
        tenon.select(model, outputs="a")
    model.graph.value_info.append(command_line.value("a", shape=["K", 2]))
    assert dims(tenon.select(model, "b", "b").graph.input[0]) == ["K", 2]


def test_a_long_unsorted_chain():
    count = 20_000
    nodes = [helper.make_node("Relu", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count))]
    ports = [[command_line.value(f"v{i}", shape=[1])] for i in (0, count)]
    part = tenon.select(helper.make_model(helper.make_graph(nodes, "g", *ports)), "v1")
    assert len(part.graph.node) == count - 1
    onnx.checker.check_model(part)
