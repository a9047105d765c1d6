"""Reading and changing graphs, with onnx and ONNX Runtime as the judges of what is saved."""

import gc

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon
from oracle import assert_close, parse, reference_session

NETWORK = """g (float[n, 3] x) => (float[n, 2] y)
<float[3, 2] w = {1, -2, 3, -4, 5, -6}, float[n, 2] product> {
    product = MatMul(x, w)
    [act] y = LeakyRelu<alpha = 0.25>(product)
}"""
BRANCHING = """g (bool c, float[2] x) => (float[2] y) {
    doubled = Add(x, x)
    y = If(c) <then_branch = t () => (float[2] a) { a = Neg(doubled) },
               else_branch = e () => (float[2] b) { b = Abs(doubled) }>
}"""
X = np.array([[1, 2, 3], [-1, 0, 2]], np.float32)
W = np.array([[1, -2], [3, -4], [5, -6]], np.float32)


def leaky(x, alpha=0.25):
    return np.where(x < 0, x * np.float32(alpha), x)


def results(model, **feeds):
    saved = model.to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    expected = reference_session(saved).run(None, feeds)
    assert_close(tenon.InferenceSession(model).run(None, feeds), expected)
    return expected


@pytest.fixture
def network():
    return tenon.load(parse(NETWORK))


def test_reading(network):
    graph = network.graph
    product, activation = graph.nodes
    assert [(node.name, node.op_type, node.opset) for node in graph.nodes] == [
        ("MatMul_0", "MatMul", 19),
        ("act", "LeakyRelu", 19),
    ]
    assert product.inputs == (*graph.inputs, *graph.weights)
    assert activation.outputs == graph.outputs
    assert activation.attributes == {"alpha": 0.25}
    middle = graph.value("product")
    assert (middle.producer, middle.readers) == (product, [activation])
    assert (middle.type, middle.shape) == ("float32", ("n", 2))
    assert not (middle.is_input or middle.is_output or middle.is_weight)
    np.testing.assert_array_equal(graph.value("w").read(), W)
    with pytest.raises(tenon.ArgumentError, match="'product'"):
        graph.value("prodcut")
    with pytest.raises(tenon.ArgumentError, match="neither a weight nor a constant"):
        middle.read()


def test_a_node_keeps_its_model_alive():
    node = tenon.load(parse(NETWORK)).graph.nodes[1]
    gc.collect()
    assert node.inputs[0].producer.op_type == "MatMul"


def test_attributes_of_every_kind_reach_the_file(network):
    given = {
        "zero": 0,
        "real": 0.5,
        "text": "größe",
        "ints": (1, -2),
        "reals": (1.5, 2.0),
        "texts": ("a", ""),
    }
    table = np.arange(4).astype(ml_dtypes.bfloat16)
    node = network.graph.add_node("Own", ["x"], domain="own", opset=2, table=table, **given)
    read = node.attributes
    np.testing.assert_array_equal(read.pop("table"), table)
    assert read == given
    saved = onnx.load_from_string(network.to_bytes())
    assert saved.opset_import[-1] == helper.make_opsetid("own", 2)
    expected = helper.make_node("Own", [], [], table=numpy_helper.from_array(table), **given)
    assert sorted(saved.graph.node[-1].attribute, key=lambda a: a.name) == list(expected.attribute)


@pytest.mark.parametrize("name", ["x", "product", "y"])
def test_a_node_goes_after_any_value(network, name):
    graph = network.graph
    value = graph.value(name)
    square = graph.add_node("Mul", [value, value]).outputs[0]
    value.replace_with(graph.add_node("Add", [square, value]).outputs[0])

    def changed(label, x):
        return x * x + x if label == name else x

    expected = changed("y", leaky(changed("product", changed("x", X) @ W)))
    np.testing.assert_array_equal(results(network, x=X)[0], expected)
    assert [value.name for value in graph.inputs + graph.outputs] == ["x", "y"]


def test_bypassing_the_last_node_keeps_the_outputs_name(network):
    last = network.graph.nodes[1]
    last.outputs[0].replace_with(last.inputs[0])
    last.remove()
    np.testing.assert_array_equal(results(network, x=X)[0], X @ W)
    assert network.graph.outputs[0].name == "y"


def test_an_output_can_become_an_input(network):
    network.graph.value("y").replace_with(network.graph.value("x"))
    np.testing.assert_array_equal(results(network, x=X)[0], X)


def test_a_new_node_takes_a_removed_ones_result(network):
    graph = network.graph
    graph.nodes[0].remove()
    with pytest.raises(tenon.ModelError, match="'product', which nothing defines"):
        network.to_bytes()
    bias = graph.add_input("bias", np.float32, [2])
    graph.add_node("Gemm", ["x", "w", bias], "product", alpha=2.0)
    graph.value("y").producer.set_attribute("alpha", None)
    assert_close(results(network, x=X, bias=W[0]), [leaky(2 * X @ W + W[0], 0.01)])


def test_declared_shapes_follow_a_new_weight(network):
    wider = np.arange(15, dtype=np.float32).reshape(3, 5)
    assert network.graph.value("y").shape == ("n", 2)
    network.graph.value("w").write(wider)
    expected = leaky(X @ wider)
    wider[:] = 0
    assert network.graph.value("y").shape == ("n", 5)
    np.testing.assert_array_equal(results(network, x=X)[0], expected)


def test_a_weight_becomes_an_input_and_a_result_a_weight(network):
    graph = network.graph
    graph.remove_weight("w")
    graph.add_input("w", "float32", [3, "m"])
    graph.set_outputs(["y", "product"])
    assert results(network, x=X, w=X.T.copy())[1].shape == (2, 2)
    graph.value("product").write(W)
    for name in "xw":
        graph.remove_input(name)
    np.testing.assert_array_equal(results(network)[0], leaky(W))


def test_an_old_model_takes_a_weight_that_is_no_input():
    old = onnx.load_from_string(parse("g (float[3, 2] x) => (float[3, 2] y) { y = Relu(x) }", 8))
    old.ir_version = 3
    model = tenon.load(old)
    graph = model.graph
    graph.nodes[0].set_input(0, graph.add_node("Add", ["x", graph.add_weight("w", W)]).outputs[0])
    np.testing.assert_array_equal(results(model, x=W)[0], np.maximum(2 * W, 0))


def test_external_weights_stay_outside(tmp_path):
    model = onnx.load_from_string(parse("g (float[600] x) => (float[600] y) { y = Add(x, w) }"))
    model.graph.initializer.append(numpy_helper.from_array(np.ones(600, np.float32), "w"))
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="m.onnx.data")
    loaded = tenon.load(path)
    loaded.graph.value("w").write(loaded.graph.value("w").read() * 3)
    loaded.save(path)
    assert path.stat().st_size < 600
    assert (numpy_helper.to_array(onnx.load(path).graph.initializer[0]) == 3).all()


def test_subgraphs():
    model = tenon.load(parse(BRANCHING))
    graph = model.graph
    branch = graph.nodes[1].attributes["then_branch"]
    doubled = branch.value("doubled")
    assert {node.op_type for node in doubled.readers} == {"Neg", "Abs"}
    doubled.replace_with(graph.add_node("Mul", [doubled, "x"]).outputs[0])
    branch.value("a").replace_with(branch.add_node("Exp", ["a"]).outputs[0])
    x = np.array([0.5, -1], np.float32)
    assert_close(results(model, c=np.array(True), x=x), [np.exp(-2 * x * x)])
    with pytest.raises(tenon.ArgumentError, match="another subgraph"):
        graph.add_node("Neg", [branch.outputs[0]])
    with pytest.raises(tenon.ArgumentError, match="'b' is taken"):
        graph.value("x").rename("b")


def test_refused_changes_leave_the_model_as_it_was(network):
    graph = network.graph
    before = network.to_bytes()
    stranger = tenon.load(parse(NETWORK)).graph.value("x")
    for message, change in [
        ("is taken", lambda: graph.value("x").rename("w")),
        ("is taken", lambda: graph.add_weight("y", W)),
        ("two outputs", lambda: graph.add_node("Split", ["x"], ["a", "a"])),
        ("another model", lambda: graph.nodes[0].set_input(0, stranger)),
        ("give its opset", lambda: graph.add_node("Own", ["x"], domain="own")),
        ("element type", lambda: graph.add_input("z", "real", [])),
        ("not a weight", lambda: graph.remove_weight("x")),
    ]:
        with pytest.raises(tenon.ArgumentError, match=message):
            change()
    with pytest.raises(TypeError, match="'axes'"):
        graph.add_node("Relu", ["x"], axes={1})
    assert network.to_bytes() == before


def test_a_cycle_is_refused_when_saving(network, tmp_path):
    network.graph.nodes[0].set_input(0, network.graph.value("y"))
    with pytest.raises(tenon.ModelError, match="cycle"):
        network.save(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(20))
def test_random_insertions_and_bypasses(seed):
    random = np.random.default_rng(seed)
    functions = {"Neg": np.negative, "Abs": np.abs, "Floor": np.floor, "Sign": np.sign}
    model = tenon.load(parse("g (float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }"))
    graph = model.graph
    chain = list(graph.nodes)
    for _ in range(30):
        at = int(random.integers(len(chain)))
        if len(chain) > 1 and random.random() < 0.4:
            node = chain.pop(at)
            node.outputs[0].replace_with(node.inputs[0])
            node.remove()
        else:
            value = chain[at].outputs[0]
            chain.insert(at + 1, graph.add_node(random.choice(list(functions)), [value]))
            value.replace_with(chain[at + 1].outputs[0])
    expected = X / 2
    for node in chain:
        expected = functions[node.op_type](expected)
    np.testing.assert_array_equal(results(model, x=X / 2)[0], expected)
    assert list(graph.nodes) == chain


def test_sizes_that_inference_no_longer_confirms_are_not_declared():
    text = "g (float[2, 3] x) => (int64[2] s) <float[2, 3] a> { a = Relu(x) s = Shape(a) }"
    model = tenon.load(parse(text))
    model.graph.remove_input("x")
    model.graph.add_input("x", "float32", [None, 3])
    [shape] = reference_session(model.to_bytes(), optimize=True).run(None, {"x": W.T[[0, 1, 1]]})
    assert list(shape) == [3, 3]


def test_an_outputs_named_sizes_follow():
    model = tenon.load(parse("g (float[a, b] x) => (float[a, b] y) { y = Relu(x) }"))
    y = model.graph.value("y")
    y.replace_with(model.graph.add_node("Transpose", [y]).outputs[0])
    assert reference_session(model.to_bytes()).get_outputs()[0].shape == ["b", "a"]


def test_subgraphs_refuse_what_would_break_the_model():
    model = tenon.load(parse(BRANCHING.replace("b = Abs", "a = Abs").replace("] b)", "] a)")))
    graph = model.graph
    branches = graph.nodes[1].attributes
    branches["else_branch"].value("a").rename("b")
    with pytest.raises(tenon.ArgumentError, match="'a' is taken"):
        graph.value("x").rename("a")
    with pytest.raises(tenon.ArgumentError, match="outer value 'x'"):
        branches["then_branch"].set_outputs(["x"])
    graph.nodes[1].remove()
    with pytest.raises(tenon.ArgumentError, match="was removed"):
        branches["then_branch"].add_node("Abs", ["x"])
    graph.set_outputs(["doubled"])
    np.testing.assert_array_equal(results(model, c=np.array(True), x=W[0])[0], 2 * W[0])


def test_an_old_models_weight_keeps_its_description_and_leaves_no_input():
    text = "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    old = onnx.load_from_string(parse(text, 8))
    old.ir_version = 3
    old.graph.initializer[0].doc_string = "kept"
    model = tenon.load(old)
    model.graph.value("w").write(W[1])
    assert onnx.load_from_string(model.to_bytes()).graph.initializer[0].doc_string == "kept"
    np.testing.assert_array_equal(results(model, x=W[0])[0], W[0] + W[1])
    with pytest.raises(tenon.ArgumentError, match="another model"):
        model.graph.remove_weight(model.copy().graph.value("w"))
    model.graph.nodes[0].set_input(1, model.graph.value("x"))
    model.graph.remove_weight("w")
    np.testing.assert_array_equal(results(model, x=W[0])[0], 2 * W[0])
