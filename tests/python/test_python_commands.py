"""tenon.load, tenon.run and tenon.bench."""

import json
import logging
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

import tenon
from python_models import ARITHMETIC, DEMO, parse

A = np.array([[1, 3, 2]], np.float32)


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(ARITHMETIC)
    return path


@pytest.mark.parametrize("source", [str, lambda path: path, lambda path: path.read_bytes()])
def test_load_and_save(model, source):
    loaded = tenon.load(source(model))
    assert (loaded.metadata.graph_name, loaded.metadata.ir_version) == ("arithmetic", 10)
    loaded.save(model)
    assert onnx.load(model) == onnx.load_from_string(ARITHMETIC)
    with pytest.raises(tenon.FileError, match="absent"):
        loaded.save(model.parent / "absent" / "model.onnx")


def test_run_classifies_a_picture(caplog):
    with caplog.at_level(logging.INFO, "tenon"):
        [result] = tenon.run(
            DEMO / "fashion.onnx", DEMO / "sample.png", top=3, labels=DEMO / "labels.txt"
        )
    assert caplog.messages, "the reader says how it prepared the picture"
    [output] = result.outputs.values()
    scores, labels = output.array[0], (DEMO / "labels.txt").read_text().splitlines()
    assert output.classes == [[(i, scores[i], labels[i]) for i in np.argsort(-scores)[:3]]]


def test_run_takes_arrays_and_text_together(model, tmp_path):
    [result] = tenon.run(
        model,
        {"a": A, "b": "[[1,1,-2]]"},
        outputs="inner",
        output_folder=tmp_path / "out",
        profile=tmp_path / "profile.json",
    )
    inner = result.outputs["inner"]
    assert inner.array.tolist() == np.load(inner.file).tolist() == [[1, 3, -4]]
    assert (inner.minimum, inner.maximum, inner.mean, inner.non_finite_count) == (-4, 3, 0, 0)
    assert json.loads((tmp_path / "profile.json").read_text())


def test_seed_chooses_the_random_data(model):
    sums = [tenon.run(model, seed=seed)[0].outputs["sum"].array.tolist() for seed in (1, 1, 2)]
    assert sums[0] == sums[1] != sums[2]


def test_image_options(tmp_path):
    path = tmp_path / "pixels.onnx"
    path.write_bytes(parse("g (float[1, 3, H, W] x) => (float[1, 3, H, W] y) { y = Identity(x) }"))
    Image.new("RGB", (2, 2), (255, 0, 0)).save(tmp_path / "red.png")
    [result] = tenon.run(
        path,
        [tmp_path / "red.png"],
        size=(6, 2),
        resize="letterbox",
        fill=1,
        bgr=True,
        mean=[0, 1, 0.5],
        std=0.5,
    )
    pixels = result.outputs["y"].array[0]
    assert pixels.shape == (3, 2, 6)
    np.testing.assert_allclose(pixels[:, 0, [0, 2]].T, [[2, 0, 1], [0, -2, 1]], atol=1e-6)


@pytest.mark.parametrize("batch", [1, 2])
def test_samples_from_an_iterator_that_reuses_its_array(model, batch):
    def samples():
        array = A.copy()
        for _ in range(3):
            yield {"a": array}
            array += 1

    results = tenon.run(model, {"b": A}, samples=samples(), batch=batch)
    assert [(result.name, result.outputs["sum"].array.tolist()) for result in results] == [
        (str(i), (2 * A + i).tolist()) for i in range(3)
    ]


def test_state_is_fed_back(model):
    results = tenon.run(model, samples=[{"a": A}] * 3, state={"sum": "b"})
    np.testing.assert_array_equal([r.outputs["sum"].array for r in results], [A, 2 * A, 3 * A])


def test_unreadable_file_is_reported_and_passed_over(tmp_path):
    (tmp_path / "a.png").write_text("not a picture")
    shutil.copy(DEMO / "sample.png", tmp_path / "b.png")
    results = []
    with pytest.raises(tenon.InputError):
        tenon.run(DEMO / "fashion.onnx", tmp_path, on_result=results.append)
    assert [(r.name, r.path, bool(r.error), len(r.outputs)) for r in results] == [
        ("a.png", str(tmp_path / "a.png"), True, 0),
        ("b.png", str(tmp_path / "b.png"), False, 1),
    ]


def test_exceptions_of_callbacks_come_through(model):
    def samples():
        yield {"a": A, "b": A}
        raise KeyError("from the iterator")

    with pytest.raises(KeyError, match="from the iterator"):
        tenon.run(model, samples=samples(), batch=4)
    with pytest.raises(ZeroDivisionError):
        tenon.run(model, on_result=lambda result: 1 / 0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"thread": 1}, TypeError, "'thread'"),
        ({"batch": -1}, tenon.ArgumentError, "-1"),
        ({"resize": "squash"}, tenon.ArgumentError, "squash"),
        ({"mean": [0] * 5}, tenon.ArgumentError, "not 5"),
        ({"precision": "f8"}, tenon.Error, "f8"),
        ({"samples": [{}]}, tenon.InputError, "sample 0"),
        ({"samples": [A]}, TypeError, "sample 0"),
    ],
)
def test_bad_options(model, options, error, message):
    with pytest.raises(error, match=message):
        tenon.run(model, **options)


def test_bench(model):
    result = tenon.bench(model, {"a": A, "b": A}, runs=7, threads=1)
    assert (result.runs, result.threads, result.isa) == (7, 1, tenon.get_isa())
    assert result.inputs == {"a": ("float32", (1, 3)), "b": ("float32", (1, 3))}
    assert 0 < result.minimum_ms <= result.median_ms <= result.p90_ms <= result.maximum_ms
    assert len(result.steps) == result.total_step_count
    assert sum(step.share for step in result.steps) == pytest.approx(1)
    assert {node.op_type for step in result.steps for node in step.nodes} == {"Add", "Mul", "Relu"}
    assert {step.output for step in result.steps} == {("float32", (1, 3))}
