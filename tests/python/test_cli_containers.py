"""Strings, sequences, optionals and maps on the command line."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import tenon as package
from backend_cases import ONNX_TEST_DATA
from command_line import echo_model, failure, reports, run, run_samples, save_array, tenon
from python_models import mapping, optional, passthrough_of, sequence, tensor

ROW = np.arange(3, dtype=np.float32)
SCORES = mapping(TensorProto.STRING, TensorProto.FLOAT)


@pytest.fixture
def passing(tmp_path):
    def save(value_type):
        (tmp_path / "model.onnx").write_bytes(passthrough_of(value_type))
        return tmp_path / "model.onnx"

    return save


def texts(array):
    return np.char.decode(array, "utf-8").tolist()


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("x=two words, ü", [["two words, ü"]]),
        ("x=", [[""]]),
        ("12", [["12"]]),
        ("rnd", [["rnd"]]),
        ('"[a=b]"', [["[a=b]"]]),
        (r'[["a", "b,]"], ["\"\\\n", ""]]', [["a", "b,]"], ['"\\\n', ""]]),
    ],
)
def test_string_literals(tmp_path, literal, expected):
    model = echo_model(tmp_path, x=(object, ["a", "b"]))
    assert texts(run(model, "-i", literal)["x_out"]) == expected


@pytest.mark.parametrize(
    ("value_type", "literal", "message"),
    [
        (tensor(TensorProto.STRING), '["a', "a closing quote"),
        (tensor(TensorProto.STRING), '["a\\', "an escape"),
        (tensor(TensorProto.STRING), "[a]", "a string in double quotes"),
        (sequence(tensor()), "1", "a list of the sequence's items"),
        (sequence(tensor()), "[1 2]", "',' or ']'"),
        (SCORES, '{"a" 1}', "':'"),
        (SCORES, '{"a": 1', "',' or '}'"),
        (SCORES, "[1]", "'{'"),
        (tensor(), "{}", "a number"),
    ],
)
def test_bad_literals(passing, value_type, literal, message):
    assert f"where {message}" in failure("run", passing(value_type), "-i", literal, code=2)


def test_a_mistyped_file_is_not_taken_for_a_string(passing):
    assert "cannot open" in failure("run", passing(tensor(TensorProto.STRING)), "-i", "none.npy")


@pytest.mark.parametrize("dtype", ["<U3", ">U3", "S9"])
@pytest.mark.parametrize("order", "CF")
def test_strings_in_npy_files(tmp_path, dtype, order):
    words = np.array([["", "a\0b", "é"], ["日本語", "😀", "abc"]])
    stored = np.char.encode(words, "utf-8") if dtype[0] == "S" else words
    path = save_array(tmp_path / "x.npy", stored.astype(dtype, order))
    model = echo_model(tmp_path, x=(object, [2, 3]))
    assert texts(run(model, "-i", path)["x_out"]) == words.tolist()


def test_batches_of_strings(tmp_path):
    for word in ["one", "three", "two"]:
        save_array(tmp_path / "words" / f"{word}.npy", np.array([word]))
    model = echo_model(tmp_path, x=(object, ["batch"]))
    results = run_samples(model, "-i", tmp_path / "words", "--batch", 2)
    assert [texts(result["x_out"]) for result in results] == [["one"], ["three"], ["two"]]


@pytest.mark.parametrize(
    ("value_type", "literal", "lines"),
    [
        (
            sequence(tensor()),
            "[[1, 2], 5]",
            [
                "x  sequence [2]",
                "  item 0  float32 [2]  min 1  max 2  mean 1.5",
                "    values 1, 2",
                "  item 1  float32 []  min 5  max 5  mean 5",
                "    values 5",
            ],
        ),
        (SCORES, '{"a": 0.5, "b": 2, "c": 1}', ["x  map [3]", "  entries a: 0.5, b: 2, c: 1"]),
        (
            optional(sequence(mapping(TensorProto.INT64, TensorProto.STRING))),
            '[{-1: "é"}, {}]',
            [
                "x  optional [1]",
                "  item 0  sequence [2]",
                "    item 0  map [1]",
                "      entries -1: é",
                "    item 1  map [0]",
            ],
        ),
    ],
)
def test_containers_are_shown_saved_and_read_back(passing, tmp_path, value_type, literal, lines):
    model = passing(value_type)
    assert tenon("run", model, "-i", literal, "-o", tmp_path).stdout.splitlines()[:-1] == lines
    assert tenon("run", model, "-i", tmp_path / "x.pb").stdout.splitlines() == lines


def test_json(passing):
    [report] = reports("run", passing(sequence(SCORES)), "-i", "[" + '{"a": 0.5},' * 11 + "]")
    item = {"type": "map", "shape": [1], "first_keys": ["a"], "first_values": [0.5]}
    assert report["outputs"] == [
        {"name": "x", "type": "sequence", "shape": [11], "first_items": [item] * 10}
    ]


@pytest.mark.parametrize(
    ("value_type", "proto", "to_python"),
    [
        (sequence(tensor()), numpy_helper.from_list([ROW, ROW[:0]]), numpy_helper.to_list),
        (sequence(tensor()), numpy_helper.from_list([]), numpy_helper.to_list),
        (optional(tensor()), numpy_helper.from_optional(ROW), numpy_helper.to_optional),
        (optional(tensor()), numpy_helper.from_optional(None), numpy_helper.to_optional),
        (optional(sequence(tensor())), numpy_helper.from_optional([ROW]), numpy_helper.to_optional),
        (SCORES, numpy_helper.from_dict({"a": np.array(1, np.float32)}), numpy_helper.to_dict),
    ],
)
def test_protobuf_files_are_those_of_onnx(passing, tmp_path, value_type, proto, to_python):
    (tmp_path / "in.pb").write_bytes(proto.SerializeToString())
    tenon("run", passing(value_type), "-i", tmp_path / "in.pb", "-o", tmp_path)
    saved = type(proto).FromString((tmp_path / "x.pb").read_bytes())
    np.testing.assert_equal(to_python(saved), to_python(proto))


@pytest.mark.parametrize("value_type", [sequence(tensor()), optional(tensor()), SCORES])
def test_a_protobuf_file_of_another_kind_is_refused(passing, tmp_path, value_type):
    onnx.save_tensor(numpy_helper.from_array(ROW), tmp_path / "in.pb")
    assert "is not an ONNX" in failure("run", passing(value_type), "-i", tmp_path / "in.pb")


def test_a_tensor_is_the_one_item_of_a_container(passing, tmp_path):
    model = passing(optional(sequence(tensor(shape=[3]))))
    for arguments in (["-i", save_array(tmp_path / "x.npy", ROW)], []):
        [report] = reports("run", model, *arguments)
        [items] = report["outputs"][0]["first_items"]
        assert [item["shape"] for item in items["first_items"]] == [[3]]
    assert reports("bench", model, "--runs", 1)[0]["inputs"][0]["type"] == "optional"


def test_an_optional_input_may_be_left_out(tmp_path):
    (tmp_path / "model.onnxtxt").write_text("""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float x, optional(float) o) => (float x, bool has) { has = OptionalHasElement(o) }""")
    assert not run(tmp_path / "model.onnxtxt", "-i", "x=1")["has"]
    assert run(tmp_path / "model.onnxtxt", "-i", "x=1", "-i", "o=2")["has"]


def test_random_data(passing):
    [report] = reports("run", passing(tensor(TensorProto.STRING, [9])))
    assert set(report["outputs"][0]["first_values"]) == {"0", "1"}
    assert "cannot make up values of type map" in failure("run", passing(SCORES))


def test_a_batch_of_maps_is_split_by_sample(tmp_path):
    (tmp_path / "model.onnxtxt").write_text("""
        <ir_version: 10, opset_import: ["ai.onnx.ml" : 1]>
        g (float[N, 3] x) => (seq(map(int64, float)) y) {
            y = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 8, 9]> (x)
        }""")
    for i in range(2):
        save_array(tmp_path / "rows" / f"{i}.npy", ROW[None] + i)
    results = package.run(tmp_path / "model.onnxtxt", tmp_path / "rows", batch=2)
    found = [result.outputs["y"].array for result in results]
    assert found == [[{7: 0, 8: 1, 9: 2}], [{7: 1, 8: 2, 9: 3}]]


def test_strings_from_a_callback(passing):
    samples = ({"x": np.array([word])} for word in ["a", "bc"])
    results = package.run(passing(tensor(TensorProto.STRING)), samples=samples, batch=2)
    assert [result.outputs["x"].array.tolist() for result in results] == [["a"], ["bc"]]


def test_a_backend_folder_of_strings():
    folder = ONNX_TEST_DATA / "simple" / "test_strnorm_model_monday_casesensintive_upper"
    [found] = run(folder / "model.onnx", "-i", folder / "test_data_set_0").values()
    assert texts(found) == ["TUESDAY", "WEDNESDAY", "THURSDAY"]
