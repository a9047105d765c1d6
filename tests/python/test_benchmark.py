"""The arithmetic of bench/'s reports, on made-up times, and its checks of outputs."""

import json
from dataclasses import replace

import onnx
import pytest

from bench import comparisons, contest, limits, node_work, operators, profile, report, suite
from bench.contest import Result, Timing
from bench.engines import ONNXRUNTIME, OPENVINO, TENON, Contender
from bench.single_node import Node, fed, weight

OURS, THEIRS = Contender(TENON, 2), Contender(ONNXRUNTIME, 2)
ONCE = Timing(rounds=1, seconds=0)


def taking(time_ms, **fields):
    """The slow round must not move the median."""
    return Result(round_ms=[time_ms, 50 * time_ms, time_ms], **({"error": 0.0} | fields))


def report_of(part, rows, rivals=(ONNXRUNTIME,), contenders=(OURS, THEIRS)):
    measurements = [
        report.Measurement(suite.SUITE[name], suite.USUAL, dict(zip(contenders, row, strict=True)))
        for name, row in rows.items()
    ]
    return report.Report(comparisons.select([part], rivals, [2]), ONCE, {}, measurements)


def values_and_verdicts(results):
    return [(pytest.approx(figure.value), figure.met()) for figure in results.figures()]


def test_a_family_counts_once_and_a_tiny_model_only_as_the_worst():
    results = report_of(
        "fp32",
        {
            "vgg16": (taking(10), taking(20)),
            "vgg19": (taking(10), taking(80)),
            "resnet18": (taking(10), taking(10)),
            "mobilenet_v2": (taking(1), taking(16)),
            "mnist_cntk": (taking(0.38), taking(0.19)),
            "minilm_16": (taking(4), taking(1)),
        },
    )
    whole, classic, small, transformers, worst = values_and_verdicts(results)
    assert whole[0] == (4 * 1 * 16 * 0.25) ** (1 / 4)
    assert (classic[0], small, transformers, worst) == (2, (16, True), (0.25, False), (0.25, False))
    assert results.is_sound()
    lines = report.as_markdown(results).splitlines()
    assert "| mnist_cntk | mobile and small | 0.380 | 0.190 | (0.50) | 0.0e+00 |" in lines
    assert "| The same, transformers | 1 of 1 models | **0.25** | at least 1.40 | **no** |" in lines
    del results.measurements[-1]
    assert values_and_verdicts(results)[-2:] == [(None, None), (0.5, False)]


@pytest.mark.parametrize("wrong", [taking(1, error=2e-4), Result(failure="ended by signal 11")])
def test_a_wrong_answer_earns_no_speed_and_fails_the_target(wrong):
    results = report_of("fp32", {"resnet18": (taking(1), taking(3)), "vgg16": (wrong, taking(99))})
    assert values_and_verdicts(results)[0] == (3, False)
    assert not results.is_sound()
    assert "wrong or failed: vgg16" in report.as_markdown(results)
    assert json.loads(report.as_json(results))["figures"][0]["wrong_models"] == ["vgg16"]


def test_a_model_that_a_rival_refuses_is_left_out_of_that_mean_only():
    rows = {
        "resnet18": (taking(1), taking(2), taking(3)),
        "vgg16": (taking(1), taking(8), Result(failure="no such operator")),
    }
    results = report_of("fp32", rows, comparisons.RIVALS, (OURS, THEIRS, Contender(OPENVINO, 2)))
    figures = values_and_verdicts(results)
    assert (figures[0], figures[-1]) == ((4, True), (3, True))
    assert results.is_sound()


def test_less_memory_is_better():
    rows = {
        "resnet18": (taking(1, peak_megabytes=50), taking(1, peak_megabytes=400)),
        "vgg16": (taking(1, peak_megabytes=800), taking(1, peak_megabytes=400)),
    }
    assert values_and_verdicts(report_of("memory", rows)) == [(0.5, True), (2, False)]


def test_avx2_is_a_share_of_tenons_own_speed():
    rows = {"resnet18": (taking(2), taking(99), taking(5))}
    results = report_of("avx2", rows, contenders=(OURS, THEIRS, replace(OURS, isa="avx2")))
    assert values_and_verdicts(results) == [(0.4, False)]


def test_each_step_is_held_to_its_slower_limit():
    machine = limits.Limits(100, {0: 1000, 500: 10})
    steps = [
        profile.Step("gemm", {"a": "Conv"}, 150, 50, 1, 30, operations=2000, weight_bytes=100),
        profile.Step("gemm", {"b": "Conv"}, 600, 100, 1, 70, operations=100, weight_bytes=500),
        profile.Step("copy", {"a": "Conv"}, 100, 100, turns=5, seconds=4),
    ]
    assert list(profile.costs(steps, machine).items()) == [
        ("gemm (Conv)", profile.Cost(2, 100, 20, pytest.approx(500 / 10 + 200 / 1000))),
        ("copy", profile.Cost(1, 4, 0, 1)),
    ]


@pytest.mark.parametrize(
    ("node", "products", "weights"),
    [
        (Node("Conv", fed(2, 6, 9, 9), weight(4, 3, 3, 3), group=2), 2 * 4 * 49 * 27, 108),
        (Node("ConvTranspose", fed(1, 2, 5), weight(2, 3, 4), strides=[2]), 10 * 12, 24),
        (Node("Gemm", fed(5, 3), weight(7, 5), transA=1, transB=1), 3 * 5 * 7, 35),
        (Node("MatMul", fed(2, 3, 5), fed(5, 7)), 2 * 3 * 5 * 7, 0),
        (Node("GRU", fed(5, 2, 3), weight(1, 12, 3), weight(1, 12, 4), hidden_size=4), 840, 84),
    ],
)
def test_the_work_of_a_node(tmp_path, node, products, weights):
    workload = node.write(tmp_path / "model.onnx")
    found = node_work.by_node(onnx.load(workload.model), workload.calls[0])
    assert list(found.values()) == [node_work.Work(2 * products, 4 * weights)]


def test_no_size_repeats_in_a_changing_workload(test_data):
    calls = suite.SUITE["byte_bidi_lstm"].variant(suite.CHANGING).calls
    assert len({feeds["input"].shape for feeds in calls}) == suite.CHANGING_SIZE_COUNT


@pytest.mark.heavy
def test_a_contest_tells_right_outputs_from_wrong_ones_and_from_failures():
    """Two engines draw different random numbers."""
    nodes = [Node("NoSuchOperator", fed(4)), Node("RandomUniformLike", fed(99), opset=19)]
    nodes.append(Node("Relu", fed(4)))
    unknown, random, right = operators.measure([("small", node) for node in nodes], 1, ONCE)
    assert "NoSuchOperator" in unknown.fault()
    assert random.fault().startswith("an error of")
    assert right.fault() is None


@pytest.mark.heavy
def test_a_contender_gets_its_instruction_set(tmp_path):
    workload = Node("Relu", fed(4)).write(tmp_path / "model.onnx")
    odd = replace(OURS, isa="no_such_set")
    results = contest.hold_in_new_processes([odd], workload, ONCE)
    assert "TENON_ISA is 'no_such_set'" in results[odd].failure
    assert results[THEIRS].matches()
