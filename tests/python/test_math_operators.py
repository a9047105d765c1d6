"""What the differential test does not reach: bad inputs, extreme values, long inputs and text."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import tenon
from conftest import ROOT
from oracle import assert_close
from single_nodes import run_node


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def codes(*shape):
    return ones(*shape, dtype=np.uint8)


def strings(*items):
    return np.array(items, object)


ONE = np.float32(1)

REFUSALS = [
    ("GatherElements", [ones(2, 3), [[3]]], {"axis": 1}, "index 3 is out of range for a size of 3"),
    ("GatherElements", [ones(2, 3), [[0]] * 3], {"axis": 1}, "reach past axis 0"),
    ("GatherND", [ones(2, 3), [[0, -4]]], {}, "index -4 is out of range"),
    ("GatherND", [ones(2, 3), [[0, 0, 0]]], {}, "too many coordinates"),
    ("GatherND", [ones(2, 3), [[0]]], {"batch_dims": 1}, "do not share 1 batch axes"),
    ("ScatterND", [ones(2, 3), [[2]], ones(1, 3)], {}, "index 2 is out of range"),
    ("ScatterND", [ones(2, 3), [[0]], ones(1, 2)], {}, r"\[1, 2\]; expected \[1, 3\]"),
    ("ScatterND", [[True], [[0]], [True]], {"reduction": "mean"}, "not defined for bool"),
    ("ScatterElements", [ones(2), [0], ones(1)], {"reduction": "max", "opset": 16}, "opset 18"),
    ("TensorScatter", [ones(1, 4, 2), ones(1, 2, 2), [3]], {}, "do not fit a cache of 4"),
    ("TensorScatter", [ones(1, 4, 2), ones(1, 5, 2)], {}, "longer than its cache"),
    ("OneHot", [[0], -1, ones(2)], {}, "input 1 is -1; expected at least 0"),
    ("TopK", [ones(3), [4]], {"outputs": 2}, "takes 4 elements from axis 0"),
    ("Compress", [ones(2), [True, False, True]], {}, "index 2 is out of range"),
    ("CumSum", [ones(2), 1], {}, "axis 1 is out of range for rank 1"),
    ("ReverseSequence", [ones(2, 1), [3]], {}, "length is 3; expected 0 to 2"),
    ("CenterCropPad", [ones(2, 2), [1]], {}, r"\[1\]; expected \[2\]"),
    ("NonMaxSuppression", [ones(1, 2, 4), ones(1, 1, 3)], {}, r"expected \[1, 3, 4\]"),
    ("Det", [ones(2, 3)], {}, "expected square matrices"),
    ("Einsum", [ones(2)], {"equation": "i,j"}, r"2 term\(s\) for 1 input"),
    ("Einsum", [ones(2)], {"equation": "i->j"}, "no input has the output's 'j'"),
    ("Einsum", [ones(2)], {"equation": "i->ii"}, "has 'i' twice"),
    ("Einsum", [ones(2)], {"equation": "...i..."}, r"'\.\.\.' is not expected"),
    ("Einsum", [ones(1, 3)], {"equation": "ii"}, "label of another size"),
    ("Einsum", [ones(2), ones(3)], {"equation": "i,i"}, "label of another size"),
    ("Cast", [ones(1)], {"to": TensorProto.INT4, "opset": 19}, "version 19 of Cast cannot give"),
    ("Cast", [ones(1)], {"to": "REAL", "opset": 1}, "'REAL', which is not an element type"),
    ("Cast", [strings("1,5")], {"to": TensorProto.FLOAT}, "'1,5' is not a number"),
    ("Cast", [strings("")], {"to": TensorProto.INT32}, "'' is not a number"),
    ("BitCast", [ones(1)], {"to": TensorProto.INT16}, "differ in their number of bits"),
    ("Pack", [codes(2) * 4], {"bits": 2}, "code 4 is out of range for radix 4"),
    ("Pack", [codes(2)], {"radix": 3, "group_size": 40}, "groups of 1 to 63 bits"),
    ("Unpack", [codes(1), 3], {"bits": 3}, r"\[1\]; expected \[2\]"),
    ("Unpack", [codes(1) * 243, 5], {"radix": 3, "group_size": 5}, "expected less than 243"),
    ("DequantizePacked", [codes(17)], {"format": "gguf:q4_0", "shape": [32]}, r"expected \[18\]"),
    ("QuantizeLinear", [ones(2, 3), ones(2)], {}, r"\[2\]; expected \[3\]"),
    ("QuantizeLinear", [ones(2, 3), ones(3), codes(1)], {}, r"\[1\]; expected \[3\]"),
    ("DequantizeLinear", [codes(2, 5), ones(2, 2)], {"block_size": 2}, r"expected \[2, 3\]"),
    ("MatMulInteger", [codes(2, 3), codes(3, 4), codes(3)], {}, "does not suit a factor"),
    ("ConvInteger", [codes(1, 1, 3), codes(2, 1, 1), None, codes(3)], {}, "does not suit a factor"),
    ("DFT", [ones(1, 4, 3)], {}, "last axis of size 1 or 2"),
    ("DFT", [ones(1, 4, 1), None, -1], {}, "real and imaginary parts"),
    ("STFT", [ones(1, 4, 1), 1, ones(5)], {}, "cannot take frames of 5"),
    ("STFT", [ones(1, 4, 1), 0], {}, "input 1 is 0; expected at least 1"),
    ("MelWeightMatrix", [2, 8, 0, ONE, ONE], {}, "sample rate of 0"),
]


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"), REFUSALS, ids=[row[0] for row in REFUSALS]
)
def test_refusals(op, inputs, options, message):
    with pytest.raises(tenon.Error, match=message):
        run_node(op, *inputs, **options)


@pytest.mark.parametrize("data", [np.uint8, np.int8])
@pytest.mark.parametrize("weights", [np.uint8, np.int8])
def test_conv_integer_takes_every_combination_of_signs(data, weights):
    """https://github.com/microsoft/onnxruntime/issues/3130"""
    x, w = np.array([255, 128, 7]).astype(data), np.array([128, 127]).astype(weights)
    y = run_node("ConvInteger", x[None, None], w[None, None], data(3), weights(1))
    assert y.dtype == np.int32
    assert y.tolist() == [[np.correlate(x.astype(int) - 3, w.astype(int) - 1).tolist()]]


@pytest.mark.parametrize(("reduction", "function"), [("add", np.add), ("mul", np.multiply)])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_scattering_complex_numbers(reduction, function, dtype):
    data, updates = np.array([[1 + 2j, 3], [4j, -1]], dtype), np.array([[2 - 1j, 1j]] * 2, dtype)
    found = run_node("ScatterND", data, [[1], [-1]], updates, reduction=reduction)
    function.at(data, [1, 1], updates)
    np.testing.assert_array_equal(found, data)


@pytest.mark.parametrize("large", [np.int64(-(2**63)), np.uint64(2**64 - 1), np.float64(1.5e308)])
def test_a_scattered_mean_does_not_overflow(large):
    assert run_node("ScatterElements", [large], [0], [large], reduction="mean") == large


def test_a_determinant_survives_pivots_of_very_different_sizes():
    assert run_node("Det", np.diag([2.0**800, 2.0**800, 2.0**-900, -(2.0**-700)])) == -1


def test_einsum_contracts_a_chain_without_an_outer_product():
    # In the order given, the first product would take 8 * 300**4 bytes.
    a, b, c = np.random.default_rng(0).normal(size=(3, 300, 300))
    assert_close([run_node("Einsum", a, c, b, equation="ij,kl,jk->il", threads=2)], [a @ b @ c])


@pytest.mark.parametrize("length", [1, 2**16, 100_003])
def test_long_fourier_transforms_keep_double_precision(length):
    signal = np.random.default_rng(0).normal(size=(2, length, 2))
    wanted = np.fft.fft(signal.view(complex), axis=1).view(float)
    assert_close([run_node("DFT", signal, threads=2)], [wanted], bound=1e-13)


def test_stft_takes_a_signal_without_its_last_axis():
    signal = np.random.default_rng(0).normal(size=(2, 40))
    found, wanted = (run_node("STFT", x, 3, None, 10) for x in (signal, signal[..., None]))
    np.testing.assert_array_equal(found, wanted)
    # No rounding noise where the phase of a real signal must be 0 or pi.
    assert not found[:, :, [0, -1], 1].any()


@pytest.mark.parametrize("op", ["BlackmanWindow", "HammingWindow", "HannWindow"])
def test_a_symmetric_window_of_one_element_is_one(op):
    assert run_node(op, 1, periodic=0).tolist() == [1]


def test_long_integers_are_rounded_once():
    # As doubles both are ties, which would then round down to the even float.
    for value in (np.int64(2**60 + 2**36 + 1), np.uint64(2**64 - 2**40 - 2**39 + 1)):
        assert float(run_node("Cast", value, to=TensorProto.FLOAT)) > int(value)


@pytest.mark.parametrize(
    ("options", "exponents"),
    [
        ({}, [-127, -127, 1, 1, 127, 127]),
        ({"round_mode": "down"}, [-127, -127, 0, 0, 127, 127]),
        ({"round_mode": "nearest", "saturate": 0}, [np.nan, np.nan, 0, 1, np.nan, np.nan]),
    ],
)
def test_casts_to_bare_exponents(options, exponents):
    values = np.array([0, 2.0**-130, 1.25, 1.5, 1.25 * 2.0**127, np.inf])
    found = run_node("Cast", values, to=TensorProto.FLOAT8E8M0, **options)
    assert found.dtype == ml_dtypes.float8_e8m0fnu
    np.testing.assert_array_equal(np.log2(found.astype(float)), exponents)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (np.float32([1, -0.0, 0.1, 314.15927]), ["1", "-0", "0.1", "314.15927"]),
        (np.float32([1e-7, 1.5e10]), ["0.0000001", "15000000000"]),
        (np.float32([np.nan, np.inf, -np.inf]), ["NaN", "INF", "-INF"]),
        (np.float64([0.1 + 0.2, 5e-324]), ["0.30000000000000004", f"0.{'0' * 323}5"]),
        (np.int64([-(2**63), 2**63 - 1]), [str(-(2**63)), str(2**63 - 1)]),
        (np.uint64([2**64 - 1]), [str(2**64 - 1)]),
    ],
)
def test_numbers_as_text(values, texts):
    assert run_node("Cast", values, to=TensorProto.STRING).tolist() == texts
    np.testing.assert_array_equal(run_node("CastLike", strings(*texts), values), values)


def test_other_spellings_of_numbers():
    found = run_node("Cast", strings("1E8", " 1e-5 ", "+inf", "nAn"), to=TensorProto.DOUBLE)
    np.testing.assert_array_equal(found, [1e8, 1e-5, np.inf, np.nan])
    assert run_node("Cast", strings("100.5", "-1e2"), to=TensorProto.INT8).tolist() == [100, -100]


COMMA_LOCALE = """LC_NUMERIC
decimal_point ","
thousands_sep ""
grouping -1
END LC_NUMERIC
"""

IN_COMMA_LOCALE = """
import locale, numpy as np
from single_nodes import run_node
locale.setlocale(locale.LC_NUMERIC, "comma")
text = run_node("Cast", np.float32([1.25]), to=8)
print(locale.str(1.25), *text, *run_node("Cast", text, to=1))
"""


def test_text_does_not_follow_the_locale(tmp_path, monkeypatch):
    (tmp_path / "source").write_text(COMMA_LOCALE)
    (tmp_path / "charmap").write_text(
        "<code_set_name> ASCII\nCHARMAP\n<U002C> \\x2c\nEND CHARMAP\n"
    )
    # Its exit status is not 0, because the other categories are missing.
    command = ["localedef", "-c", "-f", "./charmap", "-i", "./source", "./comma"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    command = [sys.executable, "-c", IN_COMMA_LOCALE]
    printed = subprocess.check_output(command, cwd=ROOT / "tests" / "python", text=True)
    assert printed.split() == ["1,25", "1.25", "1.25"]


def test_the_codebooks_are_current():
    script = "import generate_codebooks as g; assert g.generate() == g.TABLE.read_text()"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tools", check=True)
