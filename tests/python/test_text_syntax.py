"""ONNX's text syntax, with onnx.parser and onnx.printer as the judges."""

import locale
import math
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from backend_cases import node_cases

HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'
NO_SYNTAX = {"doc_string", "metadata_props", "denotation", "quantization_annotation"}


def essence(message, owner=None):
    """What the syntax holds of a message, whichever way its tensors and defaults are stored."""
    if isinstance(message, TensorProto):
        array = numpy_helper.to_array(message)
        elements = array.tolist() if array.dtype == object else array.tobytes()
        name = "" if isinstance(owner, onnx.AttributeProto) else message.name
        return name, message.data_type, tuple(message.dims), elements
    has_header = isinstance(message, onnx.ModelProto | onnx.FunctionProto)
    fields = {}
    for field, value in message.ListFields():
        if field.name in NO_SYNTAX and not has_header:
            continue
        if field.name == "type" and value == onnx.TypeProto():  # It says as much as no type.
            continue
        items = list(value) if field.is_repeated else [value]
        if field.message_type:
            fields[field.name] = [essence(item, message) for item in items]
        elif field.type == field.TYPE_FLOAT:
            fields[field.name] = np.float32(items).tobytes()
        elif field.is_repeated or value or field.containing_oneof:
            fields[field.name] = items
    if isinstance(message, onnx.AttributeProto) and not (message.type or message.ref_attr_name):
        # IR version 1 leaves the kind to be seen from the value.
        (value,) = (value for field, value in message.ListFields() if field.name != "name")
        fields["type"] = [helper.make_attribute("", value).type]
    if isinstance(message, onnx.GraphProto) and isinstance(owner, onnx.AttributeProto):
        fields["name"] = re.sub(r"\W", "_", message.name).lstrip("_")
    return fields


@pytest.fixture
def to_text(tmp_path):
    def convert(model):
        tenon.load(model.SerializeToString()).save(tmp_path / "written.onnxtxt")
        return (tmp_path / "written.onnxtxt").read_bytes().decode()

    return convert


@pytest.fixture
def from_text(tmp_path):
    def convert(text):
        (tmp_path / "read.onnxtxt").write_bytes(text.encode() if isinstance(text, str) else text)
        tenon.load(tmp_path / "read.onnxtxt").save(tmp_path / "read.onnx")
        return onnx.load(tmp_path / "read.onnx")

    return convert


@pytest.fixture
def agrees(to_text, from_text):
    """Checks both directions, and tells whether onnx could read its own printing."""

    def check(model):
        ours = to_text(model)
        assert essence(onnx.parser.parse_model(ours)) == essence(model)
        assert essence(from_text(ours)) == essence(model)
        theirs = onnx.printer.to_text(model)
        try:
            expected = onnx.parser.parse_model(theirs)
        except onnx.parser.ParseError:
            return False
        assert essence(from_text(theirs)) == essence(expected)
        return True

    return check


@pytest.mark.heavy
def test_backend_cases(agrees):
    compared = [agrees(case.model) for case in node_cases()]
    assert sum(compared) > 0.95 * len(compared) > 1500


@pytest.mark.heavy
def test_real_models(agrees, test_data):
    paths = sorted((test_data / "models" / "onnx").glob("*.onnx"))
    assert sum(agrees(onnx.load(path)) for path in paths) >= 12


EVERYTHING = r"""
# A comment.
<ir_version: 10, opset_import: ["" : 21, "my.ops" : 1], producer_name: "a \"quoted\" \\ name",
 producer_version: "1", domain: "org.example", model_version: -3, doc_string: "two
lines # and no comment", metadata_props: ["clé": "é", "": ""]>
"main graph" (float[N, ?, 3, "a+b", -1] x, int64 scalar = {7}, float[] any_rank, untyped,
  seq(map(string, optional(float16[2]))) nested, sparse_tensor(int8[4, 4]) sparse, seq() empty,
  opaque(a.b, c.d) o1, opaque(c) o2, opaque() o3, undefined[1] u, float "float") => (bool y, "")
  <string[2] words = {"a", ""}, float[0] none = {}, float[2] annotated, double d = {1e-320},
   uint64[2] large = {0, 18446744073709551615}, int64 small = {-9223372036854775808}>
{
  [first] a, , "b c" = my.ops.Op:overload <i = -1, f = 1.5e3, g: float = 2, s = "", n = -inf,
     is = [1, 2], fs = [1., 2, NaN], ss = ["x"], no: ints = [], t = float[1] named {1},
     u = int32 {1}, type = seq(float[1]), "odd name" = 0> (, x, "",)
  [] = "no-words"."Op 2" ()
  y = If (x) <then_branch = yes () => (z) { z = Not (x) }, else_branch: graph = no => (x) {}>
}
<domain: "my.ops", overload: "overload", opset_import: ["" : 18], doc_string: "Does it.">
Op <alpha, beta: float = 0.5, mode = "a"> (float[N] in, seq) => (out) <int64 inner> {
  out = Elu <alpha: float = @alpha, other = @"beta"> (in)
}
"""


def test_every_construct(agrees, from_text):
    expected = onnx.parser.parse_model(EVERYTHING)
    assert essence(from_text(EVERYTHING)) == essence(expected)
    agrees(expected)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: text + b"# A last comment",
        lambda text: text.replace(b"\n  ", "\n\N{NO-BREAK SPACE}\t".encode()),
    ],
    ids=["bom", "crlf", "no last newline", "last comment", "pasted"],
)
def test_files_as_people_save_them(from_text, save):
    assert from_text(save(EVERYTHING.encode())) == from_text(EVERYTHING)


def model_of(weights=(), **attributes):
    node = helper.make_node("Op", [], ["y"], **attributes)
    return helper.make_model(helper.make_graph([node], "g", [], [], list(weights)))


@pytest.mark.parametrize("element", sorted(set(TensorProto.DataType.values()) - {0, 8}))
def test_every_element_type(agrees, element):
    dtype = helper.tensor_dtype_to_np_dtype(element)
    values = np.array([0, 1, -1, 2, -2, 3, 100]).astype(dtype)
    agrees(model_of([numpy_helper.from_array(values, "w")]))


def test_strings_keep_every_byte(to_text, from_text, tmp_path):
    model = model_of(text=bytes(range(256)) + b"\r\n")
    tenon.load(model.SerializeToString()).save(tmp_path / "bytes.onnxtxt")
    assert essence(from_text((tmp_path / "bytes.onnxtxt").read_bytes())) == essence(model)


def floats_model():
    random = np.random.default_rng(0)
    weights = []
    for dtype in (np.float32, np.float64):
        info = np.finfo(dtype)
        drawn = np.frombuffer(random.bytes(5000 * info.dtype.itemsize), dtype)
        edges = np.array([0, info.max, info.tiny, info.smallest_subnormal, np.inf, np.nan], dtype)
        values = np.concatenate([drawn[~np.isnan(drawn)], edges, -edges])
        weights.append(numpy_helper.from_array(values, info.dtype.name))
    return model_of(weights, whole=2.0, zero=-0.0, tenth=0.1, list=[1.0, -math.inf])


def test_floats_are_exact_and_short(agrees, to_text):
    assert agrees(floats_model())
    assert "tenth = 0.1, whole = 2.0, zero = -0.0>" in to_text(floats_model())


def test_floats_ignore_the_locale(to_text, from_text, tmp_path, monkeypatch):
    definition = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    (tmp_path / "comma.txt").write_text(definition)
    (tmp_path / "charmap").write_text(
        "CHARMAP\n" + "".join(f"<U{c:04X}> \\x{c:02x}\n" for c in range(128)) + "END CHARMAP\n"
    )
    # It complains of the categories that are left out, and writes the locale all the same.
    command = ["localedef", "-c", "-f", "./charmap", "-i", "./comma.txt", "./comma"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    expected = to_text(floats_model())
    before = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "comma")
    try:
        assert locale.localeconv()["decimal_point"] == ","
        assert to_text(floats_model()) == expected
        assert essence(from_text(expected)) == essence(floats_model())
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


@pytest.mark.parametrize("name", ["torch-jit-export1", "", "float", "inf", "NaN_branch", "1st"])
def test_subgraph_names_that_onnx_would_misread(agrees, name):
    value = helper.make_tensor("a/b", TensorProto.FLOAT, [], [1])
    agrees(model_of(body=helper.make_graph([], name, [], []), value=value))


def test_lists_that_onnx_parser_drops(to_text, from_text):
    tensor = helper.make_tensor("t", TensorProto.INT8, [1], [-1])
    model = model_of(
        tensors=[tensor, tensor],
        graphs=[helper.make_graph([], "inner", [], [])] * 2,
        types=[helper.make_tensor_type_proto(TensorProto.BOOL, None)] * 2,
    )
    assert essence(from_text(to_text(model))) == essence(model)


def test_external_weights_stay_external(tmp_path):
    weights = np.arange(300, dtype=np.float32)
    model = onnx.parser.parse_model(HEADER + "g (float[300] x) => (float[300] y) {y = Add(x, w)}")
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "a.onnx", save_as_external_data=True)
    path = tmp_path / "elsewhere" / "b.onnxtxt"
    path.parent.mkdir()
    tenon.load(tmp_path / "a.onnx").save(path)
    assert '"location": "b.onnxtxt.data"' in path.read_text()
    (result,) = tenon.InferenceSession(path).run(None, {"x": weights})
    np.testing.assert_array_equal(result, 2 * weights)
    parsed = onnx.parser.parse_model(path.read_text()).graph.initializer[0]
    np.testing.assert_array_equal(numpy_helper.to_array(parsed, str(path.parent)), weights)


def test_what_the_syntax_cannot_hold_is_refused(to_text, tmp_path):
    values = helper.make_tensor("s", TensorProto.FLOAT, [1], [1])
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0])), [2])
    with_weight, with_training = model_of(), model_of()
    with_weight.graph.sparse_initializer.append(sparse)
    with_training.training_info.add()
    for model, message in [
        (model_of(value=sparse), r"node 'Op_0' \(Op\): attribute 'value': .* sparse tensors"),
        (with_weight, "cannot hold sparse weights"),
        (with_training, "cannot hold training graphs"),
    ]:
        with pytest.raises(tenon.UnsupportedError, match=message):
            to_text(model)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: expected the name of a graph, found the end of the text"),
        ("g () => () {\r\n y = Relu(x\r\n}", "line 3, column 1: expected a value's name or ')'"),
        ("g (float32[1] x) => () {}", "column 4: expected a type, such as float or int64, found"),
        ('"é" (float[1.5] x)', "column 12: expected a size, a name or '?', found '1.5'"),
        ("g () => () <float[3] w = {1, 2}> {}", "column 26: expected 3 values in braces, found 2"),
        ("g () => () <float[N] w = {1}> {}", "expected a constant size, found 'N'"),
        ("g () => () <float w = {1e39}> {}", "expected a number that fits in a float"),
        ("g () => () <float w = {-infinite}> {}", "expected a number, found '-infinite'"),
        ("g () => () <float16 w = {1.5}> {}", "narrow floats are written by their bits"),
        ("g () => () { y = A <a = 9223372036854775808> () }", "expected a 64-bit integer"),
        ("g () => () { y = A <a = []> () }", "an empty list needs its type"),
        ("g () => () { y = A <mode = edge> () }", "a string in double quotes"),
        ('g () => () { y = A <a = "b> () }', "column 25: expected a number, a string"),
        ("<opset: 1> g () => () {}", "expected one of 'ir_version', 'opset_import'"),
        ("g () => () {}}", "expected the name of a function, found '}'"),
        ("g () => () {}".encode("utf-16"), "save it as UTF-8"),
        (model_of().SerializeToString(), "looks like a binary .onnx file"),
    ],
)
def test_errors(from_text, text, message):
    with pytest.raises(tenon.ModelError, match=r"read\.onnxtxt: .*" + re.escape(message)):
        from_text(text)


@pytest.mark.parametrize(
    "text", ["g () => () { y = If () <a = " * 10000, "g (" + "seq(" * 10000], ids=["graph", "type"]
)
def test_nesting_is_bounded(from_text, text):
    with pytest.raises(tenon.LimitError, match=r"line 1, column \d+: .* more than 64 deep"):
        from_text(text)


def test_the_deepest_text_loads(tmp_path):
    text = "g () => () { y = If () <a = " * 62 + "g (float[1] x) => () {}" + "> }" * 62
    (tmp_path / "deep.onnxtxt").write_text(text)
    assert tenon.load(tmp_path / "deep.onnxtxt").metadata.graph_name == "g"


def test_text_cut_anywhere_is_read_or_refused(tmp_path):
    text = EVERYTHING.encode().rstrip()
    loaded = 0
    for size in range(len(text)):
        (tmp_path / "cut.onnxtxt").write_bytes(text[:size])
        try:
            tenon.load(tmp_path / "cut.onnxtxt")
            loaded += 1
        except tenon.ModelError as error:
            assert re.search(r"line \d+, column \d+: expected .*, found ", str(error))
    assert loaded == 2  # After the graph, with and without its newline.
