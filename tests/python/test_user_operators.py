"""Registering operators: as ONNX text, as plug-ins and as Python functions."""

import gc
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import tenon
from command_line import failure
from tenon import TensorType

X = np.float32([1, -2, 3])


def model_of(body, inputs="float[n] x", outputs="y", imports=""):
    text = f'<ir_version: 10, opset_import: ["" : 21{imports}]> g ({inputs}) => ({outputs}) {body}'
    return onnx.parser.parse_model(text).SerializeToString()


CALL = model_of("{ y = test.Op(x) }")


def run(model, **options):
    return tenon.InferenceSession(model, **options).run(None, {"x": X})[0]


# Functions in text.

LONG = ", ".join(map(str, range(100)))
ADD_TABLE = f"""
    test.Op (x) => (y) {{
      table = Constant <value = float[100] {{{LONG}}}> ()
      total = ReduceSum (table)
      y = Add (x, total)
    }}"""


def test_a_function_with_weights_serves_many_sessions_and_outlives_its_file(tmp_path):
    (tmp_path / "f.txt").write_text(ADD_TABLE)
    with tenon.register_functions(tmp_path / "f.txt"):
        (tmp_path / "f.txt").unlink()
        with ThreadPoolExecutor(4) as pool:
            sessions = list(pool.map(tenon.InferenceSession, [CALL] * 16))
    gc.collect()
    for session in sessions:
        assert_array_equal(session.run(None, {"x": X})[0], X + 4950)
    with pytest.raises(tenon.UnsupportedError, match="test:Op"):
        run(CALL)


def test_functions_call_other_users_operators_and_work_in_subgraphs():
    body = """<int64 three = {3}> { y = Loop(three, "", x) <body = b (int64 i, bool c, float[] v)
        => (bool d, float[] w) { d = Identity(c)  w = test.Op(v) }> }"""
    with (
        tenon.register_functions(text="test.Op (x) => (y) { y = test.Twice (x) }"),
        tenon.register_operator("test:Twice", lambda x: 2 * x),
    ):
        assert_array_equal(run(model_of(body)), 8 * X)


def test_a_graph_as_an_attributes_default():
    text = """test.Op <branch = b () => (v) { v = Constant <value_float = 7.0> () }> (x) => (y) {
        yes = Constant <value = bool {1}> ()
        y = If (yes) <then_branch: graph = @branch, else_branch: graph = @branch> }"""
    with tenon.register_functions(text=text):
        assert run(CALL) == 7


def test_the_models_own_function_comes_first_and_a_model_can_be_the_library(tmp_path):
    own = '<domain: "test", opset_import: ["" : 21]> Op (x) => (y) { y = Neg(x) }'
    with_function = model_of("{ y = test.Op(x) }" + own)
    with tenon.register_functions(text=ADD_TABLE):
        assert_array_equal(run(with_function), -X)
    for name in ("library.onnx", "library.onnxtxt"):
        tenon.load(with_function).save(tmp_path / name)
        with tenon.register_functions(tmp_path / name):
            assert_array_equal(run(CALL), -X)


def test_the_latest_definition_counts():
    with tenon.register_operator("test:Op", np.abs):
        with tenon.register_functions(text=ADD_TABLE):
            with tenon.register_operator("test:Op", np.sign):
                assert_array_equal(run(CALL), np.sign(X))
            assert_array_equal(run(CALL), X + 4950)
        assert_array_equal(run(CALL), np.abs(X))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "test.Op (x) => (y) { y = Neg (z) }",
            "function 'Op': .* reads 'z', which nothing defines",
        ),
        ("test.Op (x) => (y) {}", "function 'Op': nothing produces the output 'y'"),
        ("Relu (x) => (y) { y = Neg (x) }", "Relu is built in"),
        ("# Nothing", "line 1, column 10: expected the name of a function"),
        ("<ir_version: 10> g () => () {}", "it defines no function"),
    ],
)
def test_faulty_functions(text, message):
    with pytest.raises(tenon.ModelError, match=message):
        tenon.register_functions(text=text)
    assert_array_equal(run(model_of("{ y = Relu(x) }")), [1, 0, 3])


def test_a_function_that_calls_itself():
    with (
        tenon.register_functions(text="test.Op (x) => (y) { y = test.Op (x) }"),
        pytest.raises(tenon.LimitError, match="calls itself"),
    ):
        run(CALL)


# Plug-ins.


def build_plugin(folder, *flags):
    source = Path(__file__).with_name("lying_plugin.c")
    command = [os.getenv("CC", "cc"), "-shared", "-fPIC", "-I", tenon.get_include(), *flags]
    # The compiler is not to run under the sanitizers that this process may have loaded.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    subprocess.run([*command, source, "-o", folder / "plugin.so"], check=True, env=environment)
    return folder / "plugin.so"


@pytest.fixture(scope="module")
def plugin_file(tmp_path_factory):
    return build_plugin(tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def plugin(plugin_file):
    with tenon.register_plugin(plugin_file):
        yield


def test_a_plugin_computes_with_symbolic_sizes(plugin):
    session = tenon.InferenceSession(model_of("{ t = test.Liar(x)  y = Relu(t) }"))
    assert tenon.infer_shapes(model_of("{ y = test.Liar(x) }"))["y"].dims == ("2*n",)
    assert_array_equal(session.run(None, {"x": X})[0], [1, 0, 3, 1, 0, 3])


def test_a_plugins_opsets_and_sizes_that_depend_on_data(plugin):
    body = "{ t = test.Positive(x)  y = Neg(t) }"
    for imports in ("", ', "test" : 2', ', "test" : 3'):
        assert_array_equal(run(model_of(body, imports=imports)), [-1, -3])
    with pytest.raises(tenon.UnsupportedError, match=r"test:Positive \(opset 4"):
        run(model_of(body, imports=', "test" : 4'))


@pytest.mark.parametrize("node_by_node", [False, True])
@pytest.mark.parametrize(
    ("lie", "message"),
    [
        ("rank", "the rank 99"),
        ("negative", "the size -1 on axis 0"),
        ("handle", r"the size -\d+ on axis 0"),
        ("type", "no element type"),
        ("index", "the node has only 1"),
        ("operand", "was given no size"),
        ("early", "its shape rule called tn_call_allocate_output"),
        ("fickle", "int8"),
        ("silent", "it gave no output 0"),
        ("run_shape", r"the shape \[1006\]; its shape rule says \[6\]"),
        ("run_type", "the type float64; its signature or shape rule says float32"),
        ("late", "its run function called tn_call_set_output"),
    ],
)
def test_a_plugin_that_lies(plugin, lie, message, node_by_node):
    model = model_of(f'{{ t = test.Liar<lie = "{lie}">(x)  y = Relu(t) }}')
    with pytest.raises(tenon.Error, match=message):
        run(model, node_by_node=node_by_node)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-DABI=7", "built for version 7 of the plug-in ABI, but Tenon"),
        ("-DOTHER_FIELDS=1", "uses fields that Tenon"),
        ("-Dtn_plugin_entry=other_entry", "not a plug-in for Tenon"),
    ],
)
def test_plugins_that_do_not_fit(tmp_path, flag, message):
    assert message in failure("ops", "--plugin", build_plugin(tmp_path, flag))


def test_a_bare_name_is_a_file_here_and_not_a_system_library():
    assert "cannot load the plug-in: ./libm.so.6" in failure("ops", "--plugin", "libm.so.6")


def test_a_model_cannot_ask_for_a_plugin(plugin_file):
    model = onnx.load_from_string(model_of(f'{{ y = test.Liar<plugin = "{plugin_file}">(x) }}'))
    onnx.helper.set_model_props(model, {"plugin": str(plugin_file)})
    onnx.save(model, plugin_file.with_suffix(".onnx"))
    assert "cannot run: test:Liar" in failure("run", plugin_file.with_suffix(".onnx"))


# Python functions.


def test_attributes_left_out_inputs_strings_and_several_outputs():
    seen = {}

    def function(x, absent, words, **attributes):
        seen.update(attributes, absent=absent)
        return x.astype(np.int8), [word.upper() for word in words], "not asked for"

    body = """<string[2] w = {"é", ""}> { a, b = test.Op <i = 1, f = 0.5, s = "s", is = [1, 2],
        fs = [1.5], ss = ["a"], t = int8[1] {4}> (x, "", w) }"""
    signature = "(x: any, absent?: any, words: string) -> (y*: any) <given: float = 2, ...>"
    with tenon.register_operator("test:Op", function, signature=signature):
        a, b = tenon.InferenceSession(model_of(body, outputs="a, b")).run(None, {"x": X})
    assert_array_equal(a, np.int8(X), strict=True)
    assert b.tolist() == ["É", ""]
    assert_array_equal(seen.pop("t"), np.int8([4]), strict=True)
    lists = {"is": (1, 2), "fs": (1.5,), "ss": ("a",)}
    assert seen == {"i": 1, "f": 0.5, "s": "s", "given": 2.0, "absent": None, **lists}


def test_a_function_may_keep_and_change_its_inputs():
    kept = []

    def function(x):
        kept.append(x)
        x += 1
        return x[::-1]

    with tenon.register_operator("test:Op", function):
        assert_array_equal(run(model_of("{ t = test.Op(x)  y = Add(t, x) }")), (X + 1)[::-1] + X)
    assert_array_equal(kept[0], X + 1)


def test_a_shape_rule_computes_with_symbolic_sizes():
    def rule(x):
        (n,) = x.shape
        return TensorType(np.int64, [(2 * n + 2) // 2, 5 - n + n, None])

    def function(x):
        return np.ones((len(x) + 1, 5, 2), np.int64)

    with tenon.register_operator("test:Op", function, shape_rule=rule):
        assert tenon.infer_shapes(CALL)["y"].dims[:2] == ("n+1", 5)
        assert run(CALL).shape == (4, 5, 2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (np.float64, "the type float64; its signature or shape rule says float32"),
        (lambda x: x[:1], r"the shape \[1\]; its shape rule says \[3\]"),
        (lambda x: (), "it gave no output 0"),
    ],
)
def test_a_function_that_breaks_its_shape_rule(function, message):
    with (
        tenon.register_operator("test:Op", function, shape_rule=lambda x: x),
        pytest.raises(tenon.InputError, match=r"node 'Op_0' \(Op\): .*" + message),
    ):
        run(CALL)


IN_BRANCH = """{ s = ReduceSum<keepdims = 0>(x)  c = Cast<to = 9>(s)  y = If(c) <
    then_branch = a () => (t) { t = Identity(x) },
    else_branch = b () => (e) { e = test.Op(x) }> }"""


@pytest.mark.parametrize(
    ("body", "role"),
    [
        ("{ y = test.Op(x) }", "function"),
        ("<float c = {1}> { y = test.Op(c) }", "function"),
        ("{ y = test.Op(x) }", "shape_rule"),
        (IN_BRANCH, "shape_rule"),
    ],
)
def test_exceptions_reach_the_caller(body, role, tmp_path):
    error = KeyError("mine")

    def fail(x):
        raise error

    (tmp_path / "m.onnx").write_bytes(model_of(body))
    with tenon.register_operator("test:Op", **{"function": np.abs, role: fail}):
        for call in (run, lambda path: tenon.run(path, samples=[{"x": X}] * 2)):
            with pytest.raises(KeyError) as caught:
                call(tmp_path / "m.onnx")
            assert caught.value is error
    assert "in the operator test:Op" in error.__notes__


def test_threads_get_their_own_results_and_exceptions():
    inner = tenon.InferenceSession(model_of("{ y = Neg(x) }"))

    def function(x):
        if x[0] % 3 == 0:
            raise ValueError(int(x[0]))
        return inner.run(None, {"x": x})

    with tenon.register_operator("test:Op", function, shape_rule=lambda x: x):
        session = tenon.InferenceSession(CALL, threads=2)

    def attempt(number):
        try:
            return session.run(None, {"x": np.float32([number] * (1 + number % 5))})[0][0]
        except ValueError as error:
            return error.args

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(attempt, range(300))) == [-n if n % 3 else (n,) for n in range(300)]


@pytest.mark.parametrize(("pure", "results"), [(True, [0, 0]), (False, [0, 1])])
def test_only_pure_functions_are_folded(pure, results):
    counter = iter(np.arange(9))
    model = model_of("{ y = test.Op() }", inputs="")
    rule = {"shape_rule": lambda: TensorType(np.int64, ())}
    with tenon.register_operator("test:Op", lambda: next(counter), pure=pure, **rule):
        session = tenon.InferenceSession(model)
    assert [session.run(None, {})[0] for _ in results] == results


def test_what_cannot_be_registered_or_passed():
    with pytest.raises(tenon.ArgumentError, match="Conv is built in"):
        tenon.register_operator("ai.onnx:Conv", np.abs)
    with pytest.raises(tenon.ArgumentError, match="the operator 'Op': the signature"):
        tenon.register_operator("test:Op", np.abs, signature="(x) -> y")
    with (
        tenon.register_operator("test:Op", np.abs),
        pytest.raises(tenon.UnsupportedError, match="takes only tensors"),
    ):
        run(model_of("{ s = SequenceConstruct(x)  y = test.Op(s) }"))
