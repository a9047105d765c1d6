"""`tenon run` on folders: order, batches, states, failures and progress."""

import contextlib
import os
import pty
import signal
import subprocess

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from command_line import (
    TENON,
    assert_matches,
    assert_same,
    classifier_model,
    echo_model,
    failure,
    parse_json,
    reports,
    run_samples,
    save_array,
    save_model,
    tenon,
    value,
)


def save_folder(folder, arrays):
    for index, array in enumerate(arrays):
        save_array(folder / f"{index}.npy", array)
    return folder


def rows(count):
    return [np.full((1, 2), index, np.float32) for index in range(count)]


def one_node_model(folder, node, output_shape=None, **weights):
    inputs = [value("x", shape=["batch", 2])]
    return save_model(folder, [node], inputs, [value("y", shape=output_shape)], **weights)


@pytest.fixture
def row_model(tmp_path):
    return echo_model(tmp_path, x=("float32", ["batch", 2]))


def test_order_nesting_and_what_is_left_out(tmp_path, row_model):
    folder = tmp_path / "in"
    names = ["cats/1.npy", "frame2.npy", "frame10.npy"]
    for name in [*names, ".hidden.npy", ".cache/1.npy"]:
        save_array(folder / name, rows(1)[0])
    (folder / "notes.txt").write_text("not a sample")
    (folder / "cats" / "loop").symlink_to(folder)
    done = tenon("run", row_model, "-i", f"{folder}/", "-o", tmp_path / "out")
    lines = [parse_json(line) for line in done.stdout.splitlines()]
    assert [line["sample"] for line in lines] == names
    assert [line["file"] for line in lines] == [str(folder / name) for name in names]
    assert all((tmp_path / "out" / name / "x_out.npy").is_file() for name in names)
    assert "left out 1 file" in done.stderr
    assert "notes.txt" in done.stderr


def test_an_empty_folder(tmp_path, row_model):
    assert "has no .npy" in failure("run", row_model, "-i", tmp_path)


@pytest.mark.parametrize(("batch", "sizes"), [(1, [1] * 7), (3, [3, 1, 2, 1]), (100, [4, 2, 1])])
def test_only_equal_shapes_share_a_batch(tmp_path, batch, sizes):
    random = np.random.default_rng(0)
    images = [random.standard_normal((1, 3, 6, w), np.float32) for w in [5, 5, 5, 5, 8, 8, 5]]
    model, profile = classifier_model(tmp_path), tmp_path / "profile.json"
    folder = save_folder(tmp_path / "in", images)
    samples = run_samples(model, "-i", folder, "--batch", batch, "--profile", profile)
    session = onnxruntime.InferenceSession(model)
    for sample, image in zip(samples, images, strict=True):
        assert_matches(sample["logits"], session.run(None, {"image": image})[0])
    events = parse_json(profile.read_text())
    last_steps = [events[i - 2] for i, event in enumerate(events) if event["name"] == "model_run"]
    assert [step["args"]["output_type_shape"][0]["float"][0] for step in last_steps] == sizes


def test_constants_with_a_batch_axis_are_repeated(tmp_path):
    nodes = [
        helper.make_node("Concat", ["x", "mask"], ["both"], axis=1),
        helper.make_node("Mul", ["both", "gain"], ["y"]),
    ]
    shapes = {"x": ["batch", 2], "mask": ["batch", 1], "gain": []}
    inputs = [value(name, shape=shape) for name, shape in shapes.items()]
    model = save_model(tmp_path, nodes, inputs, [value("y", shape=["batch", 3])])
    folder = save_folder(tmp_path / "in", rows(3))
    samples = run_samples(model, "-i", folder, "-i", "mask=7", "-i", "gain=2", "--batch", 3)
    assert [sample["y"].tolist() for sample in samples] == [[[i, i, 14]] for i in [0, 2, 4]]


def test_folders_in_step_and_folders_of_archives(tmp_path):
    model = echo_model(tmp_path, a=("float32", ["n", 2]), b=("float32", ["n", 2]))
    a = save_folder(tmp_path / "a", rows(3))
    b = save_folder(tmp_path / "b", [-row for row in rows(3)])
    (tmp_path / "both").mkdir()
    for index, row in enumerate(rows(3)):
        np.savez(tmp_path / "both" / f"{index}.npz", b=-row, a=row)
    for inputs in [["-i", f"b={b}", "-i", a], ["-i", tmp_path / "both"]]:
        for sample, row in zip(run_samples(model, *inputs, "--batch", 2), rows(3), strict=True):
            assert_same(sample["a_out"], row)
            assert_same(sample["b_out"], -row)
    (b / "2.npy").unlink()
    assert "has 3 samples" in failure("run", model, "-i", a, "-i", b)


@pytest.mark.parametrize("batch", [1, 4])
def test_bad_files_are_reported_and_passed_over(tmp_path, row_model, batch):
    arrays = rows(7)
    arrays[3] = arrays[4] = np.zeros((1, 5), np.float32)
    folder = save_folder(tmp_path / "in", arrays)
    (folder / "1.npy").write_bytes(b"junk")
    (folder / "5.npy").unlink()
    (folder / "5.npy").symlink_to("nowhere")
    done = tenon("run", row_model, "-i", folder, "--batch", batch, code=1)
    lines = [parse_json(line) for line in done.stdout.splitlines()]
    assert [line["sample"] for line in lines] == [f"{index}.npy" for index in range(7)]
    assert [line["outputs"][0]["mean"] for line in lines if "error" not in line] == [0, 2, 6]
    assert "[1, 5]" in lines[3]["error"]
    *errors, last = done.stderr.splitlines()
    assert all(f"{i}.npy" in error for i, error in zip([1, 3, 4, 5], errors, strict=True))
    assert last == "tenon: 4 of 7 samples failed"


def test_file_names_stay_text(tmp_path, row_model):
    (tmp_path / os.fsdecode(b"\x1b[31m\xff.npy")).write_bytes(b"")
    done = tenon("run", row_model, "-i", tmp_path, code=1)
    assert parse_json(done.stdout)["sample"] == "\x1b[31m\\xff.npy"
    assert r"\x1b[31m\xff.npy" in done.stderr


def test_a_fixed_batch_size(tmp_path):
    model = echo_model(tmp_path, x=("float32", [1, 2]))
    folder = save_folder(tmp_path / "in", rows(2))
    error = failure("run", model, "-i", folder, "--batch", 2, code=2)
    assert "fixes the batch size of input 'x' at 1" in error


@pytest.mark.parametrize("count", [2, 3])
def test_an_output_without_a_batch_axis(tmp_path, count):
    mean = helper.make_node("ReduceMean", ["x", "axes"], ["y"], keepdims=0)
    model = one_node_model(tmp_path, mean, [2], axes=np.array([0]))
    folder = save_folder(tmp_path / "in", rows(count))
    assert "cannot split output 'y'" in failure("run", model, "-i", folder, "--batch=3", code=2)


def test_a_batch_size_baked_into_the_graph(tmp_path):
    reshape = helper.make_node("Reshape", ["x", "shape"], ["y"])
    model = one_node_model(tmp_path, reshape, shape=np.array([1, 2]))
    folder = save_folder(tmp_path / "in", rows(2))
    assert "but not a batch of 2" in tenon("run", model, "-i", folder, "--batch=2", code=1).stderr


def test_state_is_fed_back(tmp_path):
    nodes = [
        helper.make_node("Add", ["total", "x"], ["next"]),
        helper.make_node("Mul", ["next", "next"], ["square"]),
    ]
    ports = [value(name, shape=["batch", 2]) for name in ["total", "x", "square", "next"]]
    model = save_model(tmp_path, nodes, ports[:2], ports[2:])
    options = ["-i", save_folder(tmp_path / "in", rows(12)), "--state", "next=total"]
    totals = np.cumsum(range(12))
    assert [sample["next"][0, 0] for sample in run_samples(model, *options)] == list(totals)

    samples = run_samples(model, *options, "--outputs", "square", "-i", "total=[1,1]")
    assert list(samples[0]) == ["square"]
    assert [sample["square"][0, 0] for sample in samples] == list((totals + 1) ** 2)
    assert "with a state" in failure("run", model, *options, "--batch", 2, code=2)
    assert "OUTPUT=INPUT" in failure("run", model, "--state", "next", code=2)
    assert reports("run", model, "--state=next=total", "-i", "[3,4]")[0]["outputs"][1]["max"] == 4


def test_progress_bar_on_a_terminal(tmp_path, row_model):
    screen, terminal = pty.openpty()
    command = [TENON, "run", row_model, "-i", save_folder(tmp_path / "in", rows(3))]
    results = subprocess.check_output(command, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert len(results.splitlines()) == 3
    assert shown.startswith(b"run [##########....................] 1/3")
    assert shown.endswith(b" \r")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_an_interrupted_run_is_quiet_and_leaves_no_file(tmp_path, row_model, number):
    # The results overfill a pipe, so the command cannot finish while nobody reads them.
    folder = save_folder(tmp_path / "in", rows(1000))
    command = [TENON, "run", row_model, "-i", folder, "--profile", tmp_path / "profile.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        if number == signal.SIGPIPE:
            process.stdout.close()
        else:
            process.send_signal(number)
        assert process.stderr.read() == b""
        assert process.wait() == -number
    assert sorted(os.listdir(tmp_path)) == ["in", "model.onnx"]
