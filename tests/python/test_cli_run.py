"""`tenon run` on one sample: its reports, its files and its profile."""

import os
import subprocess

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from PIL import Image

from command_line import (
    DEMO,
    assert_matches,
    assert_same,
    classifier_model,
    echo_model,
    failure,
    parse_json,
    reports,
    run,
    save_array,
    save_model,
    tenon,
    value,
)

IMAGE = np.random.default_rng(1).standard_normal((2, 3, 9, 7), np.float32)
LABELS = ["tench", "great white shark", "café", "鸟"]


def renaming_model(folder, names):
    """Output number i is the input plus i."""
    nodes = [helper.make_node("Add", ["x", f"w{i}"], [name]) for i, name in enumerate(names)]
    weights = {f"w{i}": np.array(i, np.float32) for i in range(len(names))}
    outputs = [value(name, shape=[1]) for name in names]
    return save_model(folder, nodes, [value("x", shape=[1])], outputs, **weights)


@pytest.mark.parametrize("threads", [1, 2])
def test_matches_onnxruntime(tmp_path, threads):
    model = classifier_model(tmp_path)
    outputs = run(model, "-i", save_array(tmp_path / "x.npy", IMAGE), "--threads", threads)
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"image": IMAGE})
    assert_matches(outputs["logits"], expected)


def test_outputs_names_values_inside_the_graph(tmp_path):
    model = classifier_model(tmp_path)
    outputs = run(model, "-i", save_array(tmp_path / "x.npy", IMAGE), "--outputs=active,features")
    assert list(outputs) == ["active", "features"]
    assert outputs["features"].min() < 0
    assert_matches(outputs["active"], np.maximum(outputs["features"], 0))
    assert "'activ'" in failure("run", model, "--outputs=activ", code=2)


def test_summary_as_text_and_json(tmp_path):
    arguments = ["run", echo_model(tmp_path, x=("float32", ["n"])), "-i", "[1,nan,-2,inf,2.5]"]
    assert tenon(*arguments).stdout == (
        "x_out  float32 [5]  min -2  max 2.5  mean 0.5  2 not finite\n"
        "  values 1, nan, -2, inf, 2.5\n"
    )
    output = {"name": "x_out", "type": "float32", "shape": [5], "min": -2, "max": 2.5, "mean": 0.5}
    output |= {"non_finite": 2, "first_values": [1, None, -2, None, 2.5]}
    assert reports(*arguments) == [{"outputs": [output]}]


def test_summary_of_a_large_an_empty_and_an_integer_output(tmp_path):
    model = echo_model(tmp_path, a=("float32", ["n"]), b=("float32", ["m"]), c=("int64", []))
    array = np.random.default_rng(0).standard_normal(5000, np.float32)
    path = save_array(tmp_path / "a.npy", array)
    (report,) = reports("run", model, "-i", path, "-i", "[]", "-i", 2**62 + 1)
    large, empty, integer = report["outputs"]
    expected = [array.min(), array.max(), array.mean(dtype=np.float64)]
    assert [large["min"], large["max"], large["mean"]] == pytest.approx(expected)
    assert_same(np.float32(large["first_values"]), array[:10])
    assert (empty["mean"], empty["first_values"]) == (None, [])
    assert integer["first_values"] == [2**62 + 1]


@pytest.mark.parametrize("shape", [[3, 50], [3, 50, 1, 1]])
@pytest.mark.parametrize("top", [1, 7, 99])
def test_top_is_a_stable_sort_of_each_row(tmp_path, shape, top):
    scores = np.random.default_rng(0).integers(0, 20, (3, 50)).astype(np.float32)
    scores[1, 0] = np.nan
    path = save_array(tmp_path / "x.npy", scores.reshape(shape))
    (report,) = reports("run", echo_model(tmp_path, x=("float32", shape)), "-i", path, "--top", top)
    rows = [[entry["class"] for entry in row] for row in report["outputs"][0]["top"]]
    assert rows == np.argsort(-scores, kind="stable")[:, :top].tolist()


def run_with_labels(tmp_path, content, code=0):
    (tmp_path / "labels.txt").write_bytes(content)
    model = echo_model(tmp_path, boxes=("float32", [2]), scores=("float32", [4]))
    inputs = ["-i", "[0,0]", "-i", "[4,3,2,1]"]
    return tenon("run", model, *inputs, "--labels", tmp_path / "labels.txt", "--json", code=code)


@pytest.mark.parametrize(
    ("encoding", "newline", "end"),
    [
        ("utf-8", "\n", ""),
        ("utf-8", " \t\n", "\n\n \n"),
        ("utf-8-sig", "\r\n", "\r\n\r\n"),
        ("utf-8", "\r", "\r"),
        ("utf-8", "\r\r\n", "\r\r\n"),
        ("utf-16", "\r\n", "\r\n"),
    ],
)
def test_label_files_as_people_save_them(tmp_path, encoding, newline, end):
    done = run_with_labels(tmp_path, (newline.join(LABELS) + end).encode(encoding))
    boxes, scores = parse_json(done.stdout)["outputs"]
    assert "top" not in boxes
    assert [entry["label"] for entry in scores["top"][0]] == LABELS


def test_a_blank_label_keeps_its_place(tmp_path):
    scores = parse_json(run_with_labels(tmp_path, b"\na\n\nb\n").stdout)["outputs"][1]
    assert [entry["label"] for entry in scores["top"][0]] == ["", "a", "", "b"]


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        (b"a\nb\nc\n", ["has 3 labels", "'scores_out' [4] has 4 classes"]),
        (b"a\nb\ncaf\xe9\nd\n", ["line 3", "save the file as UTF-8"]),
        ("a\nb\nc\nd\n".encode("utf-16-le"), ["line 1", "save the file as UTF-8"]),
        (b"", ["has no labels"]),
    ],
)
def test_labels_that_do_not_fit(tmp_path, content, parts):
    error = run_with_labels(tmp_path, content, code=1).stderr
    assert all(part in error for part in parts), error


def test_saved_file_has_the_bytes_that_numpy_writes(tmp_path):
    path = save_array(tmp_path / "x.npy", IMAGE)
    model = echo_model(tmp_path, x=("float32", list(IMAGE.shape)))
    tenon("run", model, "-i", path, "-o", tmp_path / "new" / "folder")
    assert (tmp_path / "new" / "folder" / "x_out.npy").read_bytes() == path.read_bytes()


def test_a_type_that_numpy_lacks_is_saved_wider(tmp_path):
    cast = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.BFLOAT16)
    model = save_model(tmp_path, [cast], [value("x", shape=[1])], [value("y", ml_dtypes.bfloat16)])
    assert_same(run(model, "-i", "1.7")["y"], np.array([1.7], ml_dtypes.bfloat16).astype("f4"))


def test_output_names_cannot_leave_the_folder_or_collide(tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "a/b", "a_b", "A_B", "a:b", "..", "-", "n" * 300]
    model = renaming_model(tmp_path, names)
    (report,) = reports("run", model, "-i", "0", "-o", tmp_path / "out")
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", "out"]
    files = os.listdir(tmp_path / "out")
    assert len({name.lower() for name in files if name[0] not in ".-"}) == len(names)
    assert [np.load(output["saved_as"])[0] for output in report["outputs"]] == list(range(9))
    assert report["outputs"][3]["saved_as"] == str(tmp_path / "out" / "a_b.npy")


def test_names_stay_text(tmp_path):
    model = renaming_model(tmp_path, ['\x1b[2J\x9b\u202e"é\n@@'])
    model.write_bytes(model.read_bytes().replace(b"@@", b"\xff\xc3"))
    printable = r'\x1b[2J\xc2\x9b\xe2\x80\xae"é\x0a\xff\xc3'
    assert tenon("run", model).stdout.startswith(printable + "  float32")
    assert printable in failure("run", model, "--state", "none=x", code=2)
    line = tenon("run", model, "--json").stdout
    assert line.isascii()
    assert parse_json(line)["outputs"][0]["name"] == '\x1b[2J\x9b\u202e"é\n\\xff\\xc3'


def test_profile_has_the_structure_of_onnxruntimes(tmp_path):
    model = classifier_model(tmp_path)
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "reference")
    session = onnxruntime.InferenceSession(model, options)
    session.run(None, {"image": IMAGE})
    with open(session.end_profiling()) as file:
        reference = parse_json(file.read())
    example = next(event for event in reference if event["name"].endswith("_kernel_time"))

    path = tmp_path / "profile.json"
    tenon("run", model, "-i", save_array(tmp_path / "x.npy", IMAGE), "--profile", path)
    start, *steps, execute, whole = events = parse_json(path.read_text())
    assert {e["name"] for e in [start, execute, whole]} <= {e["name"] for e in reference}
    for event in events:
        assert {k: type(v) for k, v in event.items()} == {k: type(v) for k, v in example.items()}
    for step in steps:
        assert (step["cat"], step["name"][-12:]) == ("Node", "_kernel_time")
        assert whole["ts"] <= step["ts"] <= step["ts"] + step["dur"] <= whole["ts"] + whole["dur"]
        for key in step["args"].keys() - {"kernel", "nodes"}:
            assert type(step["args"][key]) is type(example["args"][key])
    covered = {node["name"] for step in steps for node in step["args"]["nodes"]}
    assert covered >= {"conv", "relu", "pool", "dense"}
    assert steps[-1]["args"]["output_type_shape"] == [{"float": [2, 5]}]
    assert steps[-1]["args"]["output_size"] == "40"


def test_a_failed_run_leaves_the_old_profile(tmp_path):
    model = classifier_model(tmp_path)
    (tmp_path / "profile.json").write_text("old")
    failure("run", model, "-i", "float32(1,4,2,2)", "--profile", tmp_path / "profile.json")
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", "profile.json"]
    assert (tmp_path / "profile.json").read_text() == "old"


def test_demo_by_command_and_by_example(build_dir):
    model, picture, labels = DEMO / "fashion.onnx", DEMO / "sample.png", DEMO / "labels.txt"
    pixels = np.float32(Image.open(picture).convert("L").resize((28, 28), Image.BILINEAR)) / 255
    (scores,) = onnxruntime.InferenceSession(model).run(None, {"image": pixels[None, None]})
    label = labels.read_text().splitlines()[scores.argmax()]

    lines = tenon("run", model, "-i", picture, "--labels", labels).stdout.splitlines()
    assert lines[1].split() == ["class", "score", "label"]
    assert len(lines) == 2 + 5
    assert lines[2].endswith(f"  {label}")
    answer = subprocess.check_output([build_dir / "classify", model, picture, labels], text=True)
    assert answer.startswith(f"{label} (class {scores.argmax()},")
