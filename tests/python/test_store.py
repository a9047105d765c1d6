"""`tenon store`, judged by onnx's checker and ONNX Runtime."""

import resource
import signal

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon as api
from command_line import classifier_model, echo_model, failure, save_model, tenon, value
from oracle import assert_close, parse, reference_session
from random_graphs import RandomGraph
from stored_tests import assert_all_pass, folders_in, read_test


def stored(tmp_path, text, *inputs, opset=19):
    (tmp_path / "model.onnx").write_bytes(parse(text, opset))
    flags = [part for given in inputs for part in ("-i", given)]
    tenon("store", "-m", tmp_path / "model.onnx", *flags, "-o", tmp_path / "out")
    assert_all_pass(tmp_path / "out")
    return [read_test(folder) for folder in folders_in(tmp_path / "out")]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_layout_is_that_of_onnx_extended(tmp_path):
    path = classifier_model(tmp_path)
    done = tenon("store", "-m", path, "-i", "float32(1,3,4,5)", "-v", "-o", tmp_path / "out")
    names = assert_all_pass(tmp_path / "out")
    operators = ["Conv", "Relu", "GlobalAveragePool", "Flatten", "Gemm"]
    assert names == [f"test_node_{i}_{operator}" for i, operator in enumerate(operators)]
    assert done.stderr.splitlines() == [f"tenon: {name}" for name in names]
    model, inputs, outputs = read_test(tmp_path / "out" / names[0])
    original = onnx.load(path)
    assert (model.graph.name, model.ir_version) == ("test_Conv", original.ir_version)
    assert model.opset_import == original.opset_import
    assert list(model.graph.node) == [original.graph.node[0]]
    assert list(inputs) == ["image", "kernel"]
    assert not model.graph.initializer
    assert model.graph.output[0] == value("features", shape=[1, 8, 4, 5])
    following = read_test(tmp_path / "out" / names[1])[1]
    np.testing.assert_array_equal(following["features"], outputs["features"])


def test_the_default_folder_is_the_current_one(tmp_path):
    tenon("store", echo_model(tmp_path, x=("float32", [2])), "-i", "rnd", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "model.onnx",
        "test_node_0_Identity",
    ]


@pytest.mark.parametrize(
    ("spec", "shape"),
    [
        ("rnd", (8, 8, 5)),
        (":U10", (8, 8, 5)),
        ("float32(4,3,5)", (4, 3, 5)),
        ("float32(4, n, 5):U10", (4, 8, 5)),
    ],
)
def test_specs(tmp_path, spec, shape):
    ((_, inputs, _),) = stored(
        tmp_path, "g (float[n,?,5] x) => (float[n,?,5] y) {y = Neg(x)}", spec
    )
    assert inputs["x"].shape == shape
    assert 0 <= inputs["x"].min() < inputs["x"].max() < 1


def test_integer_inputs_are_not_all_zero(tmp_path):
    ((_, inputs, _),) = stored(tmp_path, "g (int64[64] x) => (int64[64] y) {y = Neg(x)}", "rnd")
    assert inputs["x"].any()


@pytest.mark.parametrize("name", ["x.pb", "x.tensor"])
def test_a_path_is_a_tensor_proto(tmp_path, name):
    array = np.arange(3, dtype=np.float32)
    (tmp_path / name).write_bytes(numpy_helper.from_array(array).SerializeToString())
    tests = stored(tmp_path, "g (float[3] x) => (float[3] y) {y = Neg(x)}", tmp_path / name)
    np.testing.assert_array_equal(tests[0][2]["y"], -array)


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["-i", "float32(2,-1)"], 2, "expected a shape"),
        (["-i", "./missing.pb"], 1, "missing.pb"),
        (["-i", "rnd", "-i", "rnd"], 2, "no input is left"),
        (["-i", "float32(3)"], 1, "expected float32 [2]"),
        (["-r", "tvm"], 2, "'tvm'; the runtimes are 'CReferenceEvaluator', 'tenon'"),
        (["-p", "CPU,CUDA"], 2, "'CUDA'; the providers are 'CPU'"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, flags, code, words):
    model = echo_model(tmp_path, x=("float32", [2]))
    assert words in failure("store", model, *flags, "-o", tmp_path / "out", code=code)
    assert not (tmp_path / "out").exists()


def test_repeated_and_omitted_inputs(tmp_path):
    text = """g (float[4] x) => (float[4] y) <float top = {0.5}> {
        twice = Add(x, x)
        y = Clip(twice, , top)
    }"""
    added, clipped = stored(tmp_path, text, "rnd")
    assert (list(added[1]), list(clipped[1])) == (["x"], ["twice", "top"])


def test_subgraphs_get_outer_values_as_constants_and_sequences_as_inputs(tmp_path):
    text = """g (float[3] x, bool c) => (float[3] y) <int64 first = {0}> {
        e = Exp(x)
        s = SequenceConstruct(x, e)
        y = If(c) <
            then_branch = t () => (float[3] a) {item = SequenceAt(s, first) a = Add(item, e)},
            else_branch = f () => (float[3] b) {b = Neg(x)}>
    }"""
    model, inputs, _ = stored(tmp_path, text, "rnd", "true")[2]
    assert [node.op_type for node in model.graph.node] == ["Constant"] * 3 + ["If"]
    assert list(inputs) == ["c", "s"]


def test_sequences_optionals_and_strings(tmp_path):
    text = """g (float[4] x) => (int64 n, bool has, string[4] words) {
        none = SequenceEmpty<dtype = 7>()
        whole = Cast<to = 7>(x)
        one = SequenceInsert(none, whole)
        n = SequenceLength(one)
        maybe = Optional(x)
        has = OptionalHasElement(maybe)
        words = Cast<to = 8>(whole)
    }"""
    assert len(stored(tmp_path, text, "rnd")) == 7


def test_zipmap(tmp_path):
    node = helper.make_node(
        "ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_strings=["a", "b"]
    )
    graph = helper.make_graph(
        [node], "g", [value("x", shape=[3, 2])], [onnx.ValueInfoProto(name="y")]
    )
    opsets = [helper.make_opsetid("ai.onnx.ml", 1)]
    api.store(helper.make_model(graph, opset_imports=opsets, ir_version=8), "rnd", tmp_path)
    assert assert_all_pass(tmp_path) == ["test_node_0_ZipMap"]


def test_only_the_called_functions_are_copied(tmp_path):
    header = '<domain: "own", opset_import: ["" : 19, "own" : 1]>'
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 19, "own" : 1]>
        g (float[3] x) => (float[3] y) {{ t = own.Outer(x) y = Abs(t) }}
        {header} Inner (a) => (b) {{ b = Neg(a) }}
        {header} Outer (a) => (b) {{ b = own.Inner(a) }}
        {header} Idle (a) => (b) {{ b = Exp(a) }}""")
    api.store(model, "rnd", tmp_path)
    assert assert_all_pass(tmp_path) == ["test_node_0_Outer", "test_node_1_Abs"]
    functions = [read_test(folder)[0].functions for folder in folders_in(tmp_path)]
    assert [sorted(f.name for f in listed) for listed in functions] == [["Inner", "Outer"], []]


def test_unsorted_and_dead_nodes_keep_their_numbers(tmp_path):
    tests = stored(tmp_path, "g (float[2] x) => (float[2] y) {y = Neg(t) t = Exp(x) u = Abs(y)}")
    assert [model.graph.node[0].op_type for model, _, _ in tests] == ["Neg", "Exp", "Abs"]


def test_an_old_dropout_loses_the_mask_that_onnx_leaves_open(tmp_path):
    text = "g (float[2] x) => (float[2] y) {y, mask = Dropout(x)}"
    assert list(stored(tmp_path, text, opset=9)[0][2]) == ["y"]


def test_sparse_and_external_weights(tmp_path):
    nodes = [helper.make_node("Add", ["x", "w"], ["t"]), helper.make_node("Mul", ["t", "s"], ["y"])]
    ports = [value("x", shape=[4])], [value("y", shape=[4])]
    model = onnx.load(save_model(tmp_path, nodes, *ports, w=np.arange(4, dtype=np.float32)))
    parts = numpy_helper.from_array(np.float32([7]), "s"), numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [4]))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    outputs = api.store(tmp_path / "model.onnx", {"x": np.ones(4, np.float32)}, tmp_path / "out")
    assert outputs["y"].tolist() == [0, 0, 21, 0]
    assert_all_pass(tmp_path / "out")


def test_an_operator_type_stays_inside_the_folder(tmp_path):
    name = "x/../../../escaped"
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("own", 1)]
    body = [helper.make_node("Neg", ["a"], ["b"])]
    function = helper.make_function("own", name, ["a"], ["b"], body, opsets)
    call = helper.make_node(name, ["x"], ["y"], domain="own")
    graph = helper.make_graph([call], "g", [value("x", shape=[2])], [value("y", shape=[2])])
    model = helper.make_model(graph, opset_imports=opsets, functions=[function], ir_version=9)
    api.store(model, "rnd", tmp_path / "a" / "b")
    (saved,) = tmp_path.rglob("model.onnx")
    assert saved.parent.parent == tmp_path / "a" / "b"


def test_a_failing_node_leaves_nothing(tmp_path):
    text = "g (float[2] x, int64 i) => (float y) {t = Neg(x) y = Gather(t, i)}"
    (tmp_path / "model.onnx").write_bytes(parse(text))
    flags = ["store", tmp_path / "model.onnx", "-i", "rnd", "-i"]
    assert "test_node_1_Gather" in failure(*flags, "5", "-o", tmp_path / "new" / "deep")
    assert not (tmp_path / "new").exists()
    tenon(*flags, "1", "-o", tmp_path / "old")
    before = snapshot(tmp_path)
    failure(*flags, "5", "--seed", 1, "-o", tmp_path / "old")
    assert snapshot(tmp_path) == before


def test_a_full_disk_leaves_the_earlier_tests(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    flags = ["store", classifier_model(tmp_path), "-o", tmp_path / "out", "-i"]
    tenon(*flags, "float32(1,3,2,2)")
    before = snapshot(tmp_path)
    done = tenon(*flags, "float32(1,3,16,16)", code=1, preexec_fn=limit_files)
    assert "File too large" in done.stderr
    assert snapshot(tmp_path) == before


def test_storing_again_replaces_only_its_own_files(tmp_path):
    stored(tmp_path, "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {y = Sum(x, w)}")
    notes = tmp_path / "out" / "test_node_0_Sum" / "notes.txt"
    notes.write_text("mine")
    ((_, inputs, _),) = stored(tmp_path, "g (float[3] z) => (float[3] y) {y = Sum(z)}")
    assert (list(inputs), notes.read_text()) == (["z"], "mine")


def test_an_obstacle_undoes_what_was_put_in_place(tmp_path):
    flags = ["store", classifier_model(tmp_path), "-o", tmp_path / "out"]
    tenon(*flags)
    blocked = tmp_path / "out" / "test_node_2_GlobalAveragePool"
    blocked.symlink_to(blocked.rename(tmp_path / "elsewhere"))
    before = snapshot(tmp_path)
    assert "is in the way" in failure(*flags, "--seed", 1)
    assert snapshot(tmp_path) == before


def test_the_model_is_not_overwritten_by_its_own_test(tmp_path):
    (tmp_path / "test_node_0_Conv").mkdir()
    model = classifier_model(tmp_path / "test_node_0_Conv")
    before = snapshot(tmp_path)
    assert "would overwrite" in failure("store", model, "-o", tmp_path, code=2)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("runtime", ["CReferenceEvaluator", "ReferenceEvaluator"])
def test_store_intermediate_results(tmp_path, runtime):
    data = parse("g (float[2] a, float[2] b, float[2] c) => (float[2] y) {y = Sum(a, b, c)}")
    a, b = np.float32([1, 2]), np.float32([10, 20])
    given = [a, numpy_helper.from_array(b, "a"), "float32(2):ones"]
    model = onnx.load_from_string(data)
    outputs = api.store_intermediate_results(model, given, str(tmp_path), runtime, ["CPU"], 0)
    assert [output.tolist() for output in outputs] == [[12, 23]]
    assert assert_all_pass(tmp_path) == ["test_node_0_Sum"]
    with pytest.raises(api.ArgumentError, match="4 inputs"):
        api.store_intermediate_results(model, [*given, a], out=tmp_path)
    with pytest.raises(ValueError, match="the runtimes are"):
        api.store_intermediate_results(model, given, out=tmp_path, runtime="other")


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(tmp_path, seed):
    graph = RandomGraph(seed)
    model = graph.model().SerializeToString()
    outputs = api.store(model, graph.feeds, tmp_path)
    assert_close(outputs.values(), reference_session(model).run(None, graph.feeds), floor=0.1)
    assert len(assert_all_pass(tmp_path)) == len(graph.model().graph.node)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name",
    [
        "qlstm_scan",
        "silero_vad",
        "sklearn_lr_mnist",
        "xgboost_classifier",
        *(
            pytest.param(name, marks=pytest.mark.full)
            for name in ["byte_bidi_lstm", "gtcrn_stream", "ppocr_rec_en", "squeezenet_fp16"]
        ),
    ],
)
def test_real_models(tmp_path, test_data, name):
    tenon("store", test_data / "models" / "onnx" / f"{name}.onnx", "-o", tmp_path)
    assert_all_pass(tmp_path)


def test_tensor_files_are_bound_in_order_whatever_their_names(tmp_path):
    for name, number in ("b", 10), ("a", 1):
        onnx.save_tensor(
            numpy_helper.from_array(np.float32([number]), name), tmp_path / f"{name}.pb"
        )
    text = "g (float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }"
    stored(tmp_path, text, tmp_path / "b.pb", tmp_path / "a.pb")
    [result] = (tmp_path / "out").rglob("output_0.pb")
    assert numpy_helper.to_array(onnx.load_tensor(result)) == [9]
