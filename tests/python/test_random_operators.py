"""Random operators: their distributions, and what a seed promises."""

import math
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import tenon
from oracle import parse
from single_nodes import node_runner, run_node

COUNT = 100_000


def assert_distributed(samples, cumulative):
    """Kolmogorov and Smirnov's test at a level of 0.001, and no correlation between neighbours."""
    shares = np.sort(cumulative(samples.astype(float)))
    assert np.abs(shares - (np.arange(COUNT) + 0.5) / COUNT).max() < 1.95 / math.sqrt(COUNT)
    assert abs(np.corrcoef(samples[1:], samples[:-1])[0, 1]) < 4 / math.sqrt(COUNT)


def assert_frequent(events, chance):
    """Within four standard deviations, along the last axis."""
    deviation = np.sqrt(chance * (1 - chance) / events.shape[-1])
    assert np.all(np.abs(events.mean(-1) - chance) <= 4 * deviation)


def draw(op, **attributes):
    if op.endswith("Like"):
        return run_node(op, np.zeros(COUNT, np.float32), seed=1.0, **attributes)
    return run_node(op, shape=[COUNT], seed=2.0, **attributes)


@pytest.mark.parametrize("op", ["RandomNormal", "RandomNormalLike"])
def test_normal(op):
    erf = np.vectorize(math.erf)
    assert_distributed(draw(op, mean=3.0, scale=2.0), lambda x: (1 + erf((x - 3) / 8**0.5)) / 2)


@pytest.mark.parametrize("op", ["RandomUniform", "RandomUniformLike"])
def test_uniform(op):
    assert_distributed(draw(op, low=-2.0, high=6.0), lambda x: (x + 2) / 8)


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_rounding_never_gives_the_upper_bound(dtype):
    samples = draw("RandomUniform", dtype=dtype).astype(float)
    assert 0 <= samples.min() < 0.01
    assert 0.99 < samples.max() < 1


def test_bernoulli():
    chances = np.array([0, 0.01, 0.5, 0.8, 1])
    events = run_node("Bernoulli", np.repeat(chances[:, None], COUNT, 1), seed=3.0)
    assert set(np.unique(events)) == {0, 1}
    assert_frequent(events, chances)


def test_multinomial():
    chances = np.array([[0, 0.1, 0.6, 0.3, 0], [0.5, 0, 0, 0.25, 0.25]])
    with np.errstate(divide="ignore"):
        logits = np.log(chances) + 1000
    classes = run_node("Multinomial", logits, sample_size=COUNT, seed=4.0)
    assert classes.dtype == np.int32
    assert_frequent(classes[:, None] == np.arange(5)[:, None], chances)


@pytest.mark.parametrize("row", [[0, np.nan], [-np.inf, -np.inf]])
def test_multinomial_needs_a_distribution(row):
    with pytest.raises(tenon.Error, match="holds NaN, or gives every class no chance"):
        run_node("Multinomial", [row])


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_dropout_in_training(dtype):
    y, mask = run_node("Dropout", np.full(COUNT, 1.5, dtype), 0.75, True, outputs=2, seed=5)
    assert_frequent(mask, 0.25)
    np.testing.assert_array_equal(y.astype(float), mask * 6)


def test_old_dropout_trains_only_when_told():
    x = np.ones(COUNT, np.float32)
    assert_frequent(run_node("Dropout", x, opset=6, is_test=0, ratio=0.5) == 2, 0.5)
    np.testing.assert_array_equal(run_node("Dropout", x, opset=6, ratio=0.5), x)


def test_dropout_checks_its_ratio_only_in_training():
    assert run_node("Dropout", [3.0], 1.0, False) == 3
    with pytest.raises(tenon.Error, match="its ratio is 1;"):
        run_node("Dropout", [3.0], 1.0, True)


def test_a_seed_gives_each_session_the_same_stream_whatever_its_threads():
    one, two = (node_runner("RandomNormal", shape=[COUNT], seed=7.0, threads=n) for n in (1, 2))
    first, second = one(), one()
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / math.sqrt(COUNT)
    np.testing.assert_array_equal([two(), two()], [first, second])
    assert not np.array_equal(run_node("RandomNormal", shape=[COUNT], seed=7.5), first)


def test_sessions_without_a_seed_differ():
    assert not np.array_equal(*(run_node("RandomUniform", shape=[8]) for _ in range(2)))


def test_concurrent_runs_share_out_the_stream():
    alone, shared = (node_runner("RandomUniform", shape=[500], seed=8.0) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        found = sorted(pool.map(lambda _: shared().tobytes(), range(200)))
    assert found == sorted(alone().tobytes() for _ in range(200))


@pytest.mark.parametrize("node_by_node", [False, True])
def test_draws_from_constants_and_shapes_are_not_folded(node_by_node):
    model = parse(
        """g (float[n] x) => (float[4] a, float[n] b, float[4] c) <float[4] w = {1, 2, 3, 4}> {
            a = RandomNormalLike(w)
            size = Shape(x)
            zeros = ConstantOfShape(size)
            b = RandomUniformLike(zeros)
            noise = RandomUniform <shape = [4]> ()
            c = Add(noise, w)
        }"""
    )
    session = tenon.InferenceSession(model, node_by_node=node_by_node)
    first, second = (session.run(None, {"x": np.zeros(5, np.float32)}) for _ in range(2))
    assert not any(map(np.array_equal, first, second))
