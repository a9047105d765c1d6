"""`tenon compare --layers`, held to NumPy."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization

import tenon as api
from command_line import classifier_model, reports, tenon, value
from oracle import parse
from random_graphs import RandomGraph

X = np.random.default_rng(0).standard_normal((3, 6)).astype(np.float32)


def model_of(nodes, weights, output):
    initializers = [numpy_helper.from_array(np.float32(w), name) for name, w in weights.items()]
    ports = [value("x", shape=X.shape)], [value(output, shape=X.shape)]
    graph = helper.make_graph(nodes, "g", *ports, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


def chain(op_type, weights):
    names = ["x", *(f"v{i}" for i in range(len(weights)))]
    nodes = [
        helper.make_node(op_type, [names[i], f"w{i}"], [names[i + 1]], f"layer{i}")
        for i in range(len(weights))
    ]
    return model_of(nodes, {f"w{i}": w for i, w in enumerate(weights)}, names[-1])


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def layers_of(first, second, **options):
    return api.compare(first, second, {"x": X}, layers=True, **options).layers


def test_the_three_errors_follow_their_definitions():
    random = np.random.default_rng(1)
    exact = list(random.standard_normal((3, 6, 6)))
    noisy = [
        w + size * random.standard_normal((6, 6))
        for w, size in zip(exact, [0.01, 0, 0.1], strict=True)
    ]
    layers = layers_of(chain("MatMul", exact), chain("MatMul", noisy))
    assert [layer.node for layer in layers] == ["layer2", "layer0", "layer1"]

    def through(weights):
        return np.linalg.multi_dot([X, *weights])

    for layer in layers:
        i = layer.position
        wanted = {
            "accumulated_error": error(through(noisy[: i + 1]), through(exact[: i + 1])),
            "own_error": error(through([*exact[:i], noisy[i]]), through(exact[: i + 1])),
            "effect": error(through([*exact[:i], noisy[i], *exact[i + 1 :]]), through(exact)),
        }
        for name, expected in wanted.items():
            assert getattr(layer, name) == pytest.approx(expected, rel=1e-3, abs=1e-6)


def with_dead_layers(count, dead_scale, live_scale):
    nodes = [helper.make_node("Mul", ["x", "live_scale"], ["live"], "live")]
    for i in range(count):
        nodes.append(helper.make_node("Mul", ["x", "dead_scale"], [f"dead{i}"], f"dead{i}"))
    nodes += [
        helper.make_node("Sum", [f"dead{i}" for i in range(count)], ["all"]),
        helper.make_node("Mul", ["all", "zero"], ["nothing"]),
        helper.make_node("Add", ["live", "nothing"], ["y"]),
    ]
    return model_of(nodes, {"dead_scale": dead_scale, "live_scale": live_scale, "zero": 0}, "y")


@pytest.mark.parametrize("count", [1, 3000])
def test_dead_layers_with_huge_errors_do_not_top_the_list(count):
    top, *rest = layers_of(
        with_dead_layers(count, 1e-6, 1), with_dead_layers(count, 1, 1.01), reruns=40
    )
    assert (top.node, top.is_estimated) == ("live", False)
    assert top.effect == pytest.approx(0.01, rel=1e-3)
    assert max(layer.own_error for layer in rest) > 1e5
    assert max(layer.effect for layer in rest) == 0


def test_a_culprit_is_measured_among_more_layers_than_reruns():
    noisy = 1 + np.random.default_rng(2).uniform(-1e-4, 1e-4, 500)
    noisy[321] = 1.02
    layers = layers_of(chain("Mul", np.ones(500)), chain("Mul", noisy), reruns=16)
    assert (layers[0].node, layers[0].is_estimated) == ("layer321", False)
    assert layers[0].effect == pytest.approx(0.02, rel=1e-3)
    assert sum(not layer.is_estimated and layer.effect > 0 for layer in layers) <= 16


def test_effects_are_measured_on_the_worst_sample():
    def model(high, low):
        return parse(f"""g (float[1] x) => (float[1] y)
            <float a = {{{high}}}, float b = {{{low}}}> {{ p = Min(x, a) y = Max(p, b) }}""")

    samples = [{"x": np.float32([x])} for x in (10, -10, 0)]
    found = api.compare(model(5, -5), model(4, -1), samples=samples, layers=True)
    assert [(layer.value, layer.effect) for layer in found.layers] == [("y", 0.8), ("p", 0)]
    assert found.layers[1].own_error > 0


@pytest.mark.parametrize("kept", ["product", "shifted"])
def test_a_fusion_may_keep_either_name(kept):
    ports = "g (float[3,6] x) => (float[3,6] y) <float a = {2}, float b = {3}, float c = {6}>"
    first = parse(f"{ports} {{ product = Mul(x, a) shifted = Mul(product, b) y = Sin(shifted) }}")
    second = parse(f"{ports} {{ {kept} = Mul(x, c) y = Sin({kept}) }}")
    layers = layers_of(first, second)
    assert {layer.value for layer in layers} == {"shifted", "y"}
    assert max(layer.own_error for layer in layers) < 1e-6


def test_a_name_that_means_something_else_is_left_out():
    ports = "g (float[3,6] x) => (float[3,6] y)"
    first = parse(f"{ports} {{ t = Neg(x) y = Neg(t) }}")
    second = parse(f"{ports} {{ t = Transpose(x) y = Transpose(t) }}")
    assert [(layer.value, layer.own_error) for layer in layers_of(first, second)] == [("y", 0)]


def test_a_model_quantized_by_onnxruntime(tmp_path):
    image = np.random.default_rng(3).uniform(-1, 1, (1, 3, 8, 8)).astype(np.float32)
    np.save(tmp_path / "image.npy", image)

    class Reader(quantization.CalibrationDataReader):
        samples = iter([{"image": image}])

        def get_next(self):
            return next(self.samples, None)

    models = classifier_model(tmp_path), tmp_path / "int8.onnx"
    quantization.quantize_static(*models, Reader())
    assert "Relu" not in [node.op_type for node in onnx.load(models[1]).graph.node]
    flags = ["compare", *models, "-i", tmp_path / "image.npy", "--layers", "--rtol", 0.1]
    layers = {layer["value"]: layer for layer in reports(*flags)[0]["layers"]}
    assert (layers["active"]["node"], layers["logits"]["node"]) == ("conv", "dense")
    assert all(0 < layers[name]["own_error"] < 0.03 for name in ["image", "active", "logits"])
    assert "accumulated_error" in tenon(*flags).stdout


def test_a_float16_overflow_is_traced_to_its_layer():
    def model(dtype, code):
        return parse(f"""g ({dtype}[3,6] x) => ({dtype}[3,6] y) <float k = {{6e4}}> {{
            big = Cast<to = {code}>(k) t = Abs(x) huge = Mul(t, big) y = Sqrt(huge) }}""")

    top = layers_of(model("float", 1), model("float16", 10))[0]
    assert (top.value, top.own_error) == ("huge", np.inf)


@pytest.mark.filterwarnings("ignore:the results could not be checked")
@pytest.mark.parametrize("seed", range(40))
def test_an_optimized_random_graph_has_no_layer_that_matters(seed):
    graph = RandomGraph(seed)
    model = graph.model().SerializeToString()
    found = api.compare(model, api.optimize(model), graph.feeds, layers=True)
    assert found.layers
    assert found.layers[0].effect < 1e-4
