"""ONNX's node tests, for the operators that Tenon has."""

import re

import numpy as np

import tenon
from backend_cases import as_array, node_cases

DISAGREEMENTS = re.compile(
    # These expect the spelled-out LogSoftmax to be as exact as the operator, but in the graph's own
    # type the sum 1 + 3e-8 is 1.
    r"test_logsoftmax_small_log_probability_.*_expanded.*"
    # This expects the part of a window that overhangs the padding to count in the average.
    # ONNX Runtime and PyTorch leave it out.
    r"|test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
)


def check_case(case):
    session = tenon.InferenceSession(case.model.SerializeToString())
    for inputs, outputs in case.data_sets:
        feeds = {
            port.name: as_array(x) for port, x in zip(session.get_inputs(), inputs, strict=True)
        }
        for found, wanted in zip(session.run(None, feeds), map(as_array, outputs), strict=True):
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind in "biu":
                np.testing.assert_array_equal(found, wanted)
                continue
            # ONNX's own runner allows bfloat16 two units in the last place.
            rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(found.astype(float), wanted.astype(float), rtol, case.atol)


def test_each_case_passes_or_is_refused_as_unsupported():
    cases = node_cases()
    assert len(cases) == 2228
    passed, failed = 0, {}
    for case in cases:
        try:
            check_case(case)
            passed += 1
        except tenon.UnsupportedError:
            pass
        except (AssertionError, tenon.Error) as error:
            if not DISAGREEMENTS.fullmatch(case.name):
                failed[case.name] = str(error)
    assert failed == {}
    assert passed >= 1357
