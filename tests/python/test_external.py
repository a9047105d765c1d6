"""Moving weights out of a model and back, and what saving must never destroy."""

import resource
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import command_line
import tenon
from command_line import failure
from oracle import assert_close
from surgery import contents, model_of, noise, results, saved

X = noise(600)


def weighty():
    text = """g (float[600] x, bool c) => (float[600] y) {
        held = Constant<value = float[1] {0}>()
        counted = Cast<to = 1>(varints)
        inner = If(c) <
            then_branch = a () => (float[600] p) { p = Identity(branch) },
            else_branch = b () => (float[600] q) { q = Identity(x) }>
        called = own.Shift(x)
        y = Sum(x, raw, small, typed, held, counted, inner, called)
    }
    <domain: "own", opset_import: ["" : 19]>
    Shift (p) => (q) { k = Constant<value = float[1] {0}>() q = Add(p, k) }"""
    model = model_of(text, imports=', "own" : 1', raw=noise(600, seed=1), small=noise(1))
    graph = model.graph
    graph.initializer.append(helper.make_tensor("typed", TensorProto.FLOAT, [600], X))
    graph.initializer.append(helper.make_tensor("varints", TensorProto.INT64, [600], range(600)))
    for node in (graph.node[0], model.functions[0].node[0]):
        node.attribute[0].t.CopyFrom(numpy_helper.from_array(noise(600, seed=2)))
    graph.node[2].attribute[0].g.initializer.append(numpy_helper.from_array(X, "branch"))
    return model


def assert_is_weighty(path):
    feeds = {"x": X, "c": np.array(True)}
    expected = results(weighty(), **feeds)
    assert_close(results(path, **feeds), expected)
    assert_close(results(onnx.load(path), **feeds), expected)


@pytest.fixture
def path(tmp_path):
    return saved(weighty(), tmp_path / "model.onnx")


def test_every_large_tensor_moves_out_and_back(path, tmp_path):
    split, whole = tmp_path / "split.onnx", tmp_path / "whole.onnx"
    done = command_line.tenon("external", "-m", path, "-s", split, "-v")
    assert done.stdout.splitlines() == [
        f"Load model '{path}', size is {path.stat().st_size / 1024:.3f} kb",
        "convert_model_to_external_data",
        f"Saved model '{split}', size is {split.stat().st_size / 1024:.3f} kb",
    ]
    assert split.stat().st_size < 1024
    assert_is_weighty(split)
    for weight in onnx.load(split, load_external_data=False).graph.initializer:
        entries = {entry.key: entry.value for entry in weight.external_data}
        assert bool(entries) == (weight.name != "small")
        if entries:
            assert entries["location"] == "split.onnx.data"
            assert int(entries["offset"]) % (4096 if int(entries["length"]) >= 4096 else 64) == 0
    command_line.tenon("external", split, "-s", whole, "--embed")
    (tmp_path / "split.onnx.data").unlink()
    assert_is_weighty(whole)


def test_saving_again_and_in_place_changes_nothing(path, tmp_path):
    tenon.external(path, path)
    first = contents(tmp_path)
    assert sorted(first) == ["model.onnx", "model.onnx.data"]
    tenon.external(path, path)
    assert contents(tmp_path) == first
    tenon.external(weighty(), path)
    assert contents(tmp_path) == first
    tenon.external(path, path, embed=True)
    (tmp_path / "model.onnx.data").unlink()
    assert_is_weighty(path)


@pytest.mark.parametrize("keep", [shutil.copy, lambda path, backup: backup.hardlink_to(path)])
def test_the_inputs_data_file_is_never_overwritten(path, tmp_path, keep):
    tenon.external(path, path)
    backup = tmp_path / "backup.onnx"
    keep(path, backup)
    for _ in range(2):
        command_line.tenon("select", backup, "-s", path, "-o", "counted")
    assert_is_weighty(backup)
    assert_close(results(path, x=X, c=np.array(True)), [np.arange(600, dtype=np.float32)])
    assert len(contents(tmp_path)) == 4
    data = tmp_path / "model.onnx.data"
    assert "holds the weights" in failure("external", backup, "-s", data, code=2)


@pytest.mark.parametrize("command", ["external", "select"])
def test_a_full_disk_loses_nothing(path, tmp_path, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    for _ in range(2):
        before = contents(tmp_path)
        done = command_line.tenon(command, path, "-s", path, code=1, preexec_fn=limit)
        assert "File too large" in done.stderr
        assert contents(tmp_path) == before
        tenon.external(path, path)


def test_a_descriptor_takes_a_model_but_no_data_file(path, tmp_path):
    with (tmp_path / "piped.onnx").open("wb") as stream:
        command_line.tenon("select", path, "-s", "/dev/fd/1", stdout=stream)
    assert_is_weighty(tmp_path / "piped.onnx")
    assert "pipe or device" in failure("external", path, "-s", "/dev/fd/1")


def test_what_other_readers_need_inside_stays_there(tmp_path):
    parts = ", ".join(f"p{i}" for i in range(200))
    text = f"""g (float[200] x, int64[1] k) => (float[1] p7, float[1] label) {{
        {parts} = Split(x, sizes)
        label = ai.onnx.ml.LabelEncoder(k)
    }}"""
    model = model_of(text, imports=', "ai.onnx.ml" : 4', sizes=np.ones(200, np.int64))
    for name, array in {"keys": np.arange(600), "values": X, "default": noise(1)}.items():
        attribute = helper.make_attribute(f"{name}_tensor", numpy_helper.from_array(array))
        model.graph.node[1].attribute.append(attribute)
    strings = helper.make_tensor("words", TensorProto.STRING, [600], [b"word"] * 600)
    model.graph.initializer.append(strings)
    tenon.external(model, tmp_path / "split.onnx")
    found = results(tmp_path / "split.onnx", x=X[:200], k=np.int64([3]))
    assert_close(found, [X[7:8], X[3:4]])


def test_packed_elements_move_as_they_are(tmp_path):
    model = model_of("g () => (int4[4097] w) {}", 21, 10)
    elements = np.arange(4097) % 16 - 8
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, [4097], elements))
    tenon.external(model, tmp_path / "split.onnx")
    assert (tmp_path / "split.onnx.data").stat().st_size == 2049
    (weight,) = onnx.load(tmp_path / "split.onnx").graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(weight).astype(int), elements)
