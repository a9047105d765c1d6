"""`optimize` keeps the results of ONNX's test models, of random graphs and of real models."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import backend_cases
import shared_models
import tenon
from optimizing import compare_runs, optimized, real_inputs
from oracle import assert_close, assert_same, reference_session
from random_graphs import RandomGraph
from redundant_graphs import RedundantGraph

MORE = [pytest.mark.full, pytest.mark.heavy]


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 1500), marks=MORE)], ids=str)
def test_redundant_graphs_shrink_and_keep_their_results(seeds):
    before = after = idle = 0
    for seed in seeds:
        graph = RedundantGraph(seed)
        model = graph.model()
        result, report = optimized(model)
        assert not report.repairs, seed
        idle += not compare_runs(model, result, graph.samples())
        before, after = before + report.nodes.before, after + report.nodes.after
    assert after < before / 2
    # A few graphs are not valid at any size.
    assert idle <= len(seeds) / 100


@pytest.mark.parametrize("seeds", [range(50), pytest.param(range(50, 600), marks=MORE)], ids=str)
def test_random_graphs_keep_their_results(seeds):
    for seed in seeds:
        graph = RandomGraph(seed)
        model = graph.model()
        assert compare_runs(model, optimized(model)[0], [graph.feeds]), seed


def load_case(case):
    """The model, and its inputs if they are all tensors."""
    if case.model is not None:
        model, inputs = case.model, case.data_sets[0][0]
    else:
        model = onnx.load(Path(case.model_dir) / "model.onnx")
        files = sorted(Path(case.model_dir).glob("test_data_set_0/input_*.pb"))
        is_plain = all(port.type.HasField("tensor_type") for port in model.graph.input)
        inputs = [onnx.load_tensor(file) for file in files] if is_plain else []
    inputs = [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in inputs]
    inputs = [np.asarray(x) if isinstance(x, np.generic) else x for x in inputs]
    return model, dict(zip(real_inputs(model), inputs, strict=False))


def frozen(model, feeds):
    """With its inputs as weights, so that it is folded."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in feeds.items())
    return copy


def oracle_results(model, feeds):
    """None where ONNX Runtime lacks the opset, an operator or a type."""
    try:
        return reference_session(model.SerializeToString()).run(None, feeds)
    except Exception:
        return None


def check_case(case, freezes):
    """Returns whether ONNX Runtime could judge it. The self-check and onnx.checker judge all."""
    model, feeds = load_case(case)
    if freezes:
        if not all(isinstance(x, np.ndarray) for x in feeds.values()):
            return False
        model, feeds = frozen(model, feeds), {}
    result, _ = optimized(model, max_growth=np.inf if freezes else 1)
    expected = oracle_results(model, feeds)
    if expected is None:
        return False
    for found, wanted in zip(
        reference_session(result.SerializeToString()).run(None, feeds), expected, strict=True
    ):
        if isinstance(wanted, np.ndarray):
            assert_close([found], [wanted], 1e-2, 1e-2 if wanted.dtype == np.float16 else 1e-4)
        else:
            assert_same(found, wanted)
    return True


# ONNX Runtime departs from what these cases expect, and folding does not.
ORACLE_ERRS = re.compile(
    r"test_(averagepool_1d_dilations_same_.*|attention_4d_with_past_.*_matmul_bias_.d_mask_causal)"
)


@pytest.mark.parametrize("freezes", [False, True], ids=["as they are", "folded"])
@pytest.mark.parametrize("step", [10, pytest.param(1, marks=MORE)])
def test_backend_cases_keep_their_results(step, freezes):
    cases = [case for case in backend_cases.all_cases() if not backend_cases.is_network(case)]
    judged = 0
    for case in cases[::step]:
        try:
            judged += not (freezes and ORACLE_ERRS.fullmatch(case.name)) and check_case(
                case, freezes
            )
        except (AssertionError, tenon.Error) as error:
            error.add_note(case.name)
            raise
    assert judged > len(cases) / step / 2


@pytest.mark.full
@pytest.mark.heavy
def test_backend_networks_keep_their_results():
    paths = sorted((backend_cases.ONNX_TEST_DATA / "light").glob("*.onnx"))
    assert paths
    for path in paths:
        model = onnx.load(path)
        result, report = optimized(model)
        assert report.check.verdict == "matched", path.name
        (name,) = real_inputs(model)
        picture = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
        assert compare_runs(model, result, [{name: picture}]), path.name


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["byte_bidi_lstm", "gtcrn_stream", "ppocr_rec_en", "silero_vad"])
def test_real_models_shrink_and_keep_their_results(test_data, name):
    model = onnx.load(test_data / "models" / "onnx" / f"{name}.onnx")
    result, report = optimized(model)
    assert report.nodes.after < report.nodes.before / 2
    samples = shared_models.feeds_of(name)
    assert compare_runs(model, result, samples) == len(samples)
