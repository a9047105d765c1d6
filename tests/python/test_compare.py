"""`tenon compare`: the errors of outputs and samples, held to NumPy and ONNX Runtime."""

import math

import numpy as np
import onnx
import pytest
from onnx import helper

import tenon as api
from command_line import classifier_model, failure, reports, save_array, tenon, value
from oracle import parse, reference_session


def graph(body, inputs="float[4] x", outputs="float[4] y"):
    return parse(f"g ({inputs}) => ({outputs}) {{ {body} }}")


def scaled(factor):
    return graph(f"k = Constant<value_float = {factor:.9f}>() y = Mul(x, k)")


def saved(folder, *models):
    paths = [folder / f"{i}.onnx" for i in range(len(models))]
    for path, model in zip(paths, models, strict=True):
        path.write_bytes(model)
    return paths


def only_output(first, second, inputs=(), **options):
    (output,) = api.compare(first, second, inputs, **options).outputs
    return output


X = {"x": np.float32([1, -2, 3, 4])}


def test_errors_are_those_between_onnxruntime_runs(tmp_path):
    first = onnx.load(classifier_model(tmp_path))
    second = onnx.load(tmp_path / "model.onnx")
    second.graph.node[1].op_type = "LeakyRelu"
    feeds = {"image": np.random.default_rng(0).standard_normal((2, 3, 5, 6), np.float32)}
    a, b = (reference_session(m.SerializeToString()).run(None, feeds)[0] for m in (first, second))
    found = only_output(first, second, feeds)
    assert found.absolute_error == pytest.approx(np.abs(a - b).max(), rel=1e-3)
    assert found.relative_error == pytest.approx(np.abs(a - b).max() / np.abs(a).max(), rel=1e-3)
    assert found.norm_error == pytest.approx(np.linalg.norm(a - b) / np.linalg.norm(a), rel=1e-3)
    assert (found.element_count, found.matches) == (10, False)


@pytest.mark.parametrize(
    ("factor", "flags", "code"),
    [
        (1, [], 0),
        (1.00005, [], 0),
        (1.0002, [], 1),
        (1.00005, ["--atol", "1e-5"], 1),
        (1.01, ["--atol", "0.041"], 0),
        (1.01, ["--atol", "0.039"], 1),
        (1.01, ["--rtol", "0.011"], 0),
        (1.01, ["--rtol", "0.009"], 1),
        (1.01, ["--rtol", "0.006", "--atol", "0.02"], 0),
        (1, ["--atol", "0", "--rtol", "0"], 0),
    ],
)
def test_the_exit_code_follows_the_tolerances(tmp_path, factor, flags, code):
    models = saved(tmp_path, scaled(1), scaled(factor))
    done = tenon("compare", *models, "-i", "[1,-2,3,4]", *flags, code=code)
    assert done.stdout.endswith(f"The models {'differ' if code else 'match'} on 1 sample.\n")


def test_bad_usage(tmp_path):
    models = saved(tmp_path, scaled(1), graph("y = Add(a, b)", "float[4] a, float[4] b"))
    assert "no second model" in failure("compare", models[0], code=2)
    assert "at least 0" in failure("compare", *models, "--atol", "-1", code=2)
    assert "has the input 'a'" in failure("compare", *models)


def test_a_float16_copy_takes_the_same_inputs_and_a_looser_bound():
    half = graph("y = Exp(x)", "float16[4] x", "float16[4] y")
    found = only_output(graph("y = Exp(x)"), half, X)
    assert found.relative_error > 1e-4
    assert found.tolerance == pytest.approx(1e-2 * math.exp(4))
    assert (found.matches, found.mismatch) == (True, "float32 [4] against float16 [4]")


@pytest.mark.parametrize(("shift", "matches"), [(0.5, True), (0.75, False)])
def test_a_quantized_output_may_be_two_steps_off(shift, matches):
    def quantized(offset):
        return graph(f"""s = Constant<value_float = 0.25>() o = Constant<value_float = {offset}>()
            t = Add(x, o) q = QuantizeLinear(t, s) y = DequantizeLinear(q, s)""")

    assert only_output(quantized(0.0), quantized(shift), X).matches == matches


def test_nan_and_infinity_must_be_in_the_same_places(tmp_path):
    inputs = {"x": np.float32([1, -1, 0, 2])}
    assert only_output(graph("y = Log(x)"), graph("t = Log(x) y = Identity(t)"), inputs).matches
    models = graph("y = Log(x)"), graph("t = Abs(x) y = Log(t)")
    found = only_output(*models, inputs, atol=1e30)
    assert (found.absolute_error, found.matches) == (math.inf, False)
    assert found.mismatch == "NaN or infinity differs in 1 of 4 elements"
    (report,) = reports("compare", *saved(tmp_path, *models), "-i", "[1,-1,0,2]", code=1)
    assert (report["matches"], report["outputs"][0]["absolute_error"]) == (False, None)


@pytest.mark.parametrize(
    ("body", "outputs", "mismatch"),
    [
        ("y = Flatten<axis = 0>(x)", "float[1,4] y", "float32 [4] against float32 [1, 4]"),
        ("y = Cast<to = 7>(x)", "int64[4] y", "float32 [4] against int64 [4]"),
        ("y = Cast<to = 8>(x)", "string[4] y", "float32 [4] against string [4]"),
        ("y = SequenceConstruct(x)", "seq(float) y", "float32 [4] against sequence of 1"),
    ],
)
def test_forms_that_differ(body, outputs, mismatch):
    found = only_output(scaled(1), graph(body, outputs=outputs), X, atol=1e30)
    assert (found.matches, found.mismatch) == (False, mismatch)


def test_large_integers_are_compared_exactly():
    ports = "int64[1] x", "int64[1] y"
    second = graph("one = Constant<value_int = 1>() y = Add(x, one)", *ports)
    found = only_output(graph("y = Identity(x)", *ports), second, {"x": np.int64([2**62])})
    assert (found.absolute_error, found.unequal_count, found.matches) == (1, 1, False)


def test_strings_and_sequences():
    words = [
        graph(f"t = {op}(x) y = Cast<to = 8>(t)", outputs="string[4] y") for op in ("Abs", "Relu")
    ]
    assert only_output(words[0], words[0], X).matches
    assert only_output(*words, X).mismatch == "1 of 4 strings differ"
    lists = [
        graph(f"t = {op}(x) y = SequenceConstruct(x, t)", outputs="seq(float) y")
        for op in ("Abs", "Relu")
    ]
    found = only_output(*lists, X)
    assert (found.absolute_error, found.element_count) == (2, 8)


def test_maps():
    def zipped(labels):
        node = helper.make_node(
            "ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_int64s=labels
        )
        ports = [value("x", shape=[1, 2])], [onnx.ValueInfoProto(name="y")]
        opsets = [helper.make_opsetid("ai.onnx.ml", 1)]
        return helper.make_model(helper.make_graph([node], "g", *ports), opset_imports=opsets)

    assert only_output(zipped([1, 2]), zipped([1, 2])).matches
    assert only_output(zipped([1, 2]), zipped([1, 3])).mismatch == "the maps' keys differ"


def test_pairing_is_by_name_and_then_by_position():
    body = "d = Sub(a, b) s = Add(a, b)"
    first = graph(body, "float[2] a, float[2] b", "float[2] d, float[2] s")
    assert api.compare(first, graph(body, "float[2] b, float[2] a", "float[2] s, float[2] d"))
    renamed = graph(
        "u = Sub(p, q) v = Add(p, q)", "float[2] p, float[2] q", "float[2] u, float[2] v"
    )
    found = api.compare(first, renamed)
    assert (found.matches, [output.second_name for output in found.outputs]) == (True, ["u", "v"])
    found = api.compare(first, graph(body, "float[2] a, float[2] b", "float[2] s"))
    assert [(o.second_name, o.matches) for o in found.outputs] == [(None, False), ("s", True)]


def test_inner_values_can_be_compared_by_name():
    first, second = graph("t = Exp(x) y = Neg(t)"), graph("t = Exp(x) y = Abs(t)")
    assert not api.compare(first, second)
    assert api.compare(first, second, outputs=["t"])


def test_worst_samples_and_changed_classes(tmp_path):
    models = saved(tmp_path, scaled(1), graph("y = Abs(x)"))
    for name, first in [("a", 0), ("b", -1), ("c", -9), ("d", -2)]:
        save_array(tmp_path / "samples" / f"{name}.npy", np.float32([first, 1, 4, 2]))
    (tmp_path / "labels.txt").write_text("ant\nbee\ncat\ndog\n")
    flags = ["-i", tmp_path / "samples", "--worst", 2, "--labels", tmp_path / "labels.txt"]
    (report,) = reports("compare", *models, *flags, code=1)
    worst = [(sample["sample"], sample["absolute_error"]) for sample in report["worst_samples"]]
    assert worst == [("c.npy", 18), ("d.npy", 4)]
    assert [list(change.values()) for change in report["class_changes"]] == [
        ["c.npy", "y", 0, 2, 0, "cat", "ant"]
    ]
    assert (report["outputs"][0]["changed_row_count"], report["outputs"][0]["row_count"]) == (1, 4)
    text = tenon("compare", *models, *flags, code=1).stdout
    assert "1 of 4 top classes changed" in text
    assert "Worst samples:" in text


def test_a_sample_that_does_not_run_is_passed_over_and_fails_the_command(tmp_path):
    save_array(tmp_path / "samples" / "good.npy", np.ones(4, np.float32))
    save_array(tmp_path / "samples" / "short.npy", np.ones(3, np.float32))
    models = saved(tmp_path, scaled(1), scaled(1))
    done = tenon("compare", *models, "-i", tmp_path / "samples", code=1)
    assert "short.npy" in done.stderr
    assert done.stdout.endswith("match on 1 sample; 1 more could not be run.\n")


def test_each_model_keeps_its_own_state():
    def counter(step):
        body = f"k = Constant<value_float = {step}>() t = Mul(x, k) y = Add(s, t)"
        return graph(body, "float[4] x, float[4] s")

    found = api.compare(counter(1.0), counter(1.5), samples=[X] * 3, state={"y": "s"})
    assert (found.sample_count, found.outputs[0].absolute_error) == (3, 6)


def test_random_operators_draw_alike():
    body = "noise = RandomNormalLike(x) y = Add(x, noise)"
    assert only_output(graph(body), graph(body)).absolute_error == 0


def test_without_inputs_sizes_are_found_that_both_models_take():
    body = "y = MaxPool<kernel_shape = [9, 9]>(x)"
    free = graph(body, "float[n,3,h,w] x", "float[n,3,a,b] y")
    assert api.compare(free, free)
    fixed = graph(body, "float[5,3,10,9] x", "float[5,3,2,1] y")
    assert only_output(free, fixed).element_count == 30


def test_names_stay_text(tmp_path):
    model = onnx.load_from_string(graph("y = Neg(x)"))
    model.graph.node[0].output[0] = model.graph.output[0].name = "y\x1b[2J"
    paths = saved(tmp_path, *[model.SerializeToString()] * 2)
    assert "\x1b" not in tenon("compare", *paths, "--layers").stdout
