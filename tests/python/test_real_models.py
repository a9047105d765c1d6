"""The catalogues' models against ONNX Runtime."""

import numpy as np
import pytest
from PIL import Image

import tenon
from bench import accuracy, agreement, contest, large_models, models, suite
from bench.engines import TENON, Contender
from command_line import reports
from oracle import reference_session
from shared_models import FEEDS

CATALOGUE = {**models.CATALOGUE, **large_models.CATALOGUE}
# Small, and made without a download.
QUICK = ["ultraface_rfb320", "netspresso_yolox_0.7", "magika_v3_3", "mnist_cntk"]
MARKS = {name: [pytest.mark.full, pytest.mark.heavy] for name in CATALOGUE}
MARKS |= {name: [pytest.mark.full] for name in ("resnet18", "resnet50", "mobilenet_v2", "minilm")}
MARKS |= {name: [] for name in QUICK}
# The suite's test covers the other models with one case, and test_shared_models.py those in FEEDS.
TESTED_BY_CASE = [
    name
    for name, model in CATALOGUE.items()
    if name in QUICK or (len(model.cases) > 1 and name not in FEEDS)
]


def path_of(model):
    try:
        return model.path_with_logits()
    except models.UnavailableError as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize("name", [pytest.param(name, marks=MARKS[name]) for name in TESTED_BY_CASE])
def test_every_case_matches_in_one_session(name):
    model = CATALOGUE[name]
    path = path_of(model)
    ours, theirs = tenon.InferenceSession(path), reference_session(path, optimize=True)
    for case in model.cases:
        feeds = model.feeds(case)
        found, expected = (model.judged_parts(s.run(None, feeds)) for s in (ours, theirs))
        assert accuracy.worst_error(found, expected) <= model.bound, case


@pytest.mark.full
@pytest.mark.heavy
@pytest.mark.parametrize("name", suite.SUITE)
def test_every_model_of_the_suite_matches(name):
    entry, ours = suite.SUITE[name], Contender(TENON, threads=2)
    path_of(entry.model)
    once = contest.Timing(rounds=1, seconds=0)
    result = contest.hold_in_new_processes(
        [ours], entry.workload(), once, entry.model.judged_parts, entry.model.bound
    )[ours]
    assert result.failure is None
    assert result.error <= entry.model.bound


@pytest.mark.full
@pytest.mark.heavy
@pytest.mark.usefixtures("test_data")
@pytest.mark.parametrize("name", agreement.MODELS)
def test_bf16_names_photographs_as_fp32_does(name):
    path_of(suite.SUITE[name].model)
    figure = agreement.measure(name, threads=2)
    assert figure.met(), figure


@pytest.mark.full
@pytest.mark.heavy
def test_resnet50_names_photographs_as_onnxruntime_does(test_data):
    path, folder = path_of(models.CATALOGUE["resnet50"]), test_data / "images" / "evaluation"
    mean, deviation = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    flags = ["--mean", ",".join(map(str, mean)), "--std", ",".join(map(str, deviation)), "--top", 1]
    theirs = reference_session(path, optimize=True)
    pictures = sorted(folder.glob("*.jpg"))
    ours_right = theirs_right = 0
    for picture, report in zip(pictures, reports("run", path, "-i", folder, *flags), strict=True):
        pixels = (
            np.asarray(Image.open(picture).convert("RGB"), np.float32) / 255 - mean
        ) / deviation
        (logits,) = theirs.run(None, {"input": pixels.transpose(2, 0, 1)[None]})
        theirs_right += logits.argmax() == int(picture.stem)
        ours_right += report["outputs"][0]["top"][0][0]["class"] == int(picture.stem)
    print(f"of {len(pictures)}: Tenon {ours_right}, ONNX Runtime {theirs_right}")
    assert ours_right == theirs_right > 0.7 * len(pictures)
