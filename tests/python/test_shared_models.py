"""Other people's models against their oracles.

test_real_models.py has the four that shared_models.py leaves out, and the tests of users' own
operators have espcn_quant.
"""

import shutil

import numpy as np
import onnx
import pytest

import tenon
from bench import early_models
from bench.accuracy import as_arrays
from oracle import assert_close, reference_session
from shared_models import FEEDS, feeds_of

HEAVY = {"squeezenet_fp16", "style_candy"}


@pytest.fixture
def folder(test_data):
    return test_data / "models" / "onnx"


def with_logits(path):
    """Also returns what enters a final softmax, which would hide errors in unlikely classes."""
    model = onnx.load(path)
    outputs = {output.name for output in model.graph.output}
    for node in model.graph.node:
        if node.op_type == "Softmax" and node.output[0] in outputs:
            model.graph.output.add(name=node.input[0])
    return model.SerializeToString()


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.heavy] * (n in HEAVY)) for n in FEEDS]
)
def test_matches_onnxruntime(folder, name):
    model = with_logits(folder / f"{name}.onnx")
    ours, theirs = tenon.InferenceSession(model), reference_session(model)
    for feeds in feeds_of(name):
        found, expected = (as_arrays(s.run(None, feeds)) for s in (ours, theirs))
        assert_close(found, expected, bound=1e-2 if name == "squeezenet_fp16" else 1e-4)


@pytest.mark.parametrize(
    "name", ["byte_bidi_lstm", "lgbm_classifier", "qlstm_scan", "xgboost_classifier"]
)
def test_matches_its_authors_outputs(folder, name):
    session = tenon.InferenceSession(folder / f"{name}.onnx")
    recorded = np.load(folder / f"{name}.io.npz")
    feeds = {port.name: recorded[port.name] for port in session.get_inputs()}
    # Each file records the model's last output, though not always by its name.
    (expected,) = (recorded[name] for name in recorded if name not in feeds)
    assert_close(session.run(None, feeds)[-1:], [expected])


@pytest.mark.parametrize(
    ("name", "signal", "states"),
    [
        ("silero_vad", "input", ["state"]),
        ("gtcrn_stream", "mix", ["conv_cache", "tra_cache", "inter_cache"]),
    ],
)
def test_a_stream_with_its_state(folder, name, signal, states):
    """Each engine feeds back its own state, so errors may add up over the stream."""
    make, sizes = FEEDS[name]
    results = []
    for session in (
        tenon.InferenceSession(folder / f"{name}.onnx"),
        reference_session(folder / f"{name}.onnx"),
    ):
        rng, state, history = np.random.default_rng(0), {}, []
        for step in range(30):
            feeds = make(rng, *sizes[0]) | state
            feeds[signal] *= np.float32(0.02 if 10 <= step < 18 else 1)
            history.append(session.run(None, feeds))
            state = dict(zip(states, history[-1][1:], strict=True))
        results.append([np.stack(outputs) for outputs in zip(*history, strict=True)])
    assert_close(*results)


def test_a_file_without_an_opset(folder, tmp_path):
    """ONNX Runtime refuses super_resolution, so it runs a copy moved to opset 7."""
    repaired = shutil.copyfile(folder / "super_resolution.onnx", tmp_path / "repaired.onnx")
    early_models.move_to_opset_7(repaired)
    feeds = {"1": np.random.default_rng(0).random((1, 1, 224, 224), np.float32)}
    found = tenon.InferenceSession(folder / "super_resolution.onnx").run(None, feeds)
    assert_close(found, reference_session(repaired).run(None, feeds))
