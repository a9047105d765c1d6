"""ONNX's own test cases, through its loader and its runner."""

import functools
import os
import re
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import onnx
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests

import tenon.backend

ONNX_TEST_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


@functools.cache
def node_cases():
    with warnings.catch_warnings():
        # Building the cases overflows and divides by zero on purpose.
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


# These need NumPy's own stream of random numbers, or derivatives.
EXCLUDED = re.compile(r"test_(bernoulli.*|training_dropout(_default)?(_mask)?|gradient_of_add.*)")
# The expected spectra carry the rounding noise of another algorithm where they should be zero.
SPECTRA = re.compile(r"test_(dft|stft)(_.*)?")

DISAGREEMENTS = {
    r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?": (
        "They expect the spelled-out LogSoftmax to be as exact as the operator, but in the graph's "
        "own type the sum 1 + 3e-8 is 1. onnx.reference fails them too"
    ),
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "It expects the part of a window that overhangs the padding to count in the average. "
        "ONNX Runtime and PyTorch leave it out"
    ),
}


def disagreement_in(name):
    """Why Tenon is known not to give what the case expects, or None."""
    return next(
        (why for pattern, why in DISAGREEMENTS.items() if re.fullmatch(pattern, name)), None
    )


@functools.cache
def all_cases():
    kinds = sorted({folder.name for folder in ONNX_TEST_DATA.iterdir()} - {"light", "node"})
    return node_cases() + [case for kind in kinds for case in load_model_tests(kind=kind)]


@functools.cache
def suite():
    """Every case that onnx ships, by name, but for the excluded ones."""
    return {case.name: case for case in all_cases() if not EXCLUDED.fullmatch(case.name)}


def is_network(case):
    return case.kind == "real"


class Runner(BackendTest):
    @classmethod
    def download_model(cls, model_test, models_dir):
        raise AssertionError(f"{model_test.name} does not come with onnx")

    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, rtol, atol, model_dir=None):
        """ONNX's own comparison ignores a sequence's length, and fails on a scalar in one."""
        for wanted, found in zip(ref_outputs, outputs, strict=True):
            assert isinstance(found, list) == isinstance(wanted, list)
            if isinstance(wanted, list):
                cls.assert_similar_outputs(wanted, found, rtol, atol, model_dir)
            else:
                super().assert_similar_outputs([wanted], [found], rtol, atol, model_dir)


@functools.cache
def runner_tests(node_by_node):
    keywords = {
        name: {"node_by_node": node_by_node} | ({"atol": 1e-4} if SPECTRA.fullmatch(name) else {})
        for name in suite()
    }
    return Runner(tenon.backend, __name__, keywords).tests


@functools.cache
def failure_of(name, node_by_node):
    """What ONNX's runner raises for a case, or None."""
    # The runner writes a network's input and expected output to this folder.
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, ONNX_MODELS=folder):
        try:
            runner_tests(node_by_node)(f"{name}_cpu").debug()
        except (AssertionError, unittest.SkipTest, tenon.Error) as error:
            return f"{type(error).__name__}: {error}"
    return None
