"""The command convert: its options, its files and its errors."""

import numpy as np
import onnx
import pytest

import tenon as library
from command_line import classifier_model, failure, save_array, tenon
from oracle import assert_close, parse, reference_session

SCALED = "g (float[N, 3] x, float[3] k, int64 n) => (float[N, 3] y) {" + (
    " m = Cast<to = 1>(n) p = Mul(x, k) y = Add(p, m) }"
)
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_all_options_at_once(tmp_path):
    source, target = tmp_path / "a.onnx", tmp_path / "b.onnx"
    source.write_bytes(parse(SCALED))
    k = save_array(tmp_path / "k.npy", np.float32([1, 2, 3]))
    options = ["--opset", 11, "--shape", "x=2,3", "--rename", "x=y", "--rename", "y=x"]
    done = tenon("convert", source, "-o", target, *options, "--set", f"k={k}", "--set", "n=7")
    assert "match" in done.stderr
    model = onnx.load(target)
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, model.opset_import[0].version) == (6, 11)
    session = reference_session(target)
    assert [(port.name, port.shape) for port in session.get_inputs()] == [("y", [2, 3])]
    assert_close(session.run(["x"], {"y": X}), [X * np.float32([1, 2, 3]) + 7])


def test_the_format_goes_by_the_name_and_the_output_may_be_the_input(tmp_path):
    path = classifier_model(tmp_path)
    feeds = {"image": np.ones((1, 3, 4, 4), np.float32)}
    expected = reference_session(path).run(None, feeds)
    text = tmp_path / "model.onnxtxt"
    assert tenon("convert", path, "-o", text).stderr == ""
    assert onnx.parser.parse_model(text.read_text()).graph.node[0].op_type == "Conv"
    tenon("convert", text, "-o", path)
    assert tenon("convert", path, "-o", path, "--opset", 9, "--no-check").stderr == ""
    assert_close(reference_session(path).run(None, feeds), expected)


def test_one_error_names_every_node_and_nothing_is_written(tmp_path):
    source, target = tmp_path / "a.onnx", tmp_path / "b.onnx"
    graph = """g (string[2] s) => (string[2] t, bool[2] b) {
        ["first"] d = StringConcat(s, s) ["second"] t = StringConcat(d, s) ["third"] b = Equal(s, t)
    }"""
    source.write_bytes(parse(graph, 20))
    target.write_bytes(b"before")
    message = failure("convert", source, "-o", target, "--opset", 18)
    assert "'first' (StringConcat), node 'second' (StringConcat): the operator came in" in message
    assert "'third' (Equal): its input 'A' is string" in message
    assert target.read_bytes() == b"before"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--opset", 0], "--opset"),
        (["--opset", 99], "not 99"),
        (["--ml-opset", 9], "not 9"),
        (["--shape", "x"], "NAME=SIZES"),
        (["--rename", "=y"], "OLD=NEW"),
        (["--set", "missing=1"], "missing"),
    ],
)
def test_bad_usage(tmp_path, options, words):
    source = tmp_path / "a.onnx"
    source.write_bytes(parse(SCALED))
    assert words in failure("convert", source, "-o", tmp_path / "b.onnx", *options, code=2)
    assert list(tmp_path.iterdir()) == [source]


def test_python_gives_back_the_form_that_it_took():
    original = onnx.load_from_string(parse(SCALED))
    checks = []
    converted = library.convert(
        original,
        opset=13,
        shape={"x": ["batch", None]},
        rename={"y": "out"},
        set={"k": np.float32([1, 2, 3]), "n": 7},
        report=checks.append,
    )
    assert [check.verdict for check in checks] == ["matched"]
    assert len(original.graph.input) == 3
    session = reference_session(converted.SerializeToString())
    assert session.get_inputs()[0].shape == ["batch", 3]
    assert_close(session.run(["out"], {"x": X}), [X * np.float32([1, 2, 3]) + 7])


def test_a_constant_node_in_external_data_is_streamed(tmp_path):
    weight = onnx.TensorProto(data_type=1, dims=[256, 256], data_location=1)
    weight.external_data.add(key="location", value="weight.bin")
    np.ones((256, 256), np.float32).tofile(tmp_path / "weight.bin")
    model = onnx.load_from_string(
        parse("g (float[1, 256] x) => (float[1, 256] y) { w = Constant() y = MatMul(x, w) }", 11)
    )
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("value", weight))
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    tenon("convert", tmp_path / "a.onnx", "-o", tmp_path / "b.onnx", "--opset", 18)
    assert (tmp_path / "b.onnx").stat().st_size < 1000
    (y,) = reference_session(tmp_path / "b.onnx").run(None, {"x": np.ones((1, 256), np.float32)})
    assert (y == 256).all()
