"""The sample reader on literals, specs and random data."""

import numpy as np
import pytest

from command_line import assert_same, echo_model, failure, run, tenon


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "expected"),
    [
        ("16000", "int64", [], 16000),
        ("16000", "int64", [1], [16000]),
        ("1e3", "int32", [], 1000),
        ("-0.5", "float16", [], -0.5),
        ("-inf", "float32", [], -np.inf),
        ("9007199254740993", "int64", [], 2**53 + 1),
        ("18446744073709551615", "uint64", [], 2**64 - 1),
        ("[true, False, 1]", "bool", [3], [True, False, True]),
        ("[101,7,102]", "int64", ["batch", "length"], [[101, 7, 102]]),
        ("[[1, 2], [3, 4.5],]", "float32", [2, 2], [[1, 2], [3, 4.5]]),
        ("[]", "float32", ["n"], []),
    ],
)
def test_literal_takes_the_type_and_rank_of_its_input(tmp_path, text, dtype, shape, expected):
    outputs = run(echo_model(tmp_path, x=(dtype, shape)), "-i", f"x={text}")
    assert_same(outputs["x_out"], np.array(expected, dtype))


@pytest.mark.parametrize(
    ("text", "dtype", "message"),
    [
        ("1.5", "int64", "1.5 is not a value of the input's type, int64"),
        ("256", "uint8", "256 is not a value"),
        ("-1", "uint64", "-1 is not a value"),
        ("nan", "int32", "nan is not a value"),
        ("9223372036854775808", "int64", "is not a value"),
        ("1e39", "float32", "1e39 is not a value"),
        ("2", "bool", "2 is not a value"),
        ("[[1],[2,3]]", "int64", "differ in length or depth"),
        ("[1,[2]]", "int64", "differ in length or depth"),
        ("[[],1]", "int64", "differ in length or depth"),
        ("[1 2]", "int64", "where ',' or ']' should be"),
        ("[1,", "int64", "it ends where a number should be"),
        ("[1]]", "int64", "where the end should be"),
        ("[" * 17, "int64", "nested more than 16 deep"),
        ("flot32(4,5)", "float32", "'flot32' is not a type"),
        ("float32(4,-5)", "float32", "expected a shape"),
        ("float32(4,5", "float32", "expected a shape"),
        ("float32(4x5)", "float32", "expected a shape"),
        ("float32(4):N01", "float32", "the laws are ':U10'"),
    ],
)
def test_bad_text_is_a_usage_error(tmp_path, text, dtype, message):
    model = echo_model(tmp_path, x=(dtype, ["n"]))
    assert message in failure("run", model, "-i", f"x={text}", code=2)


@pytest.mark.parametrize(
    ("spec", "shape"),
    [
        ("float32(4,5)", (4, 5)),
        ("float32( 4, 5 ):U10", (4, 5)),
        ("(batch,5)", (8, 5)),
        ("float32", (1, 5)),
        (":U10", (1, 5)),
        ("rnd", (1, 5)),
    ],
)
def test_spec(tmp_path, spec, shape):
    array = run(echo_model(tmp_path, x=("float32", ["n", 5])), "-i", spec)["x_out"]
    assert array.shape == shape
    assert len(np.unique(array)) == array.size
    assert ((array >= 0) & (array < 1)).all()


def test_constant_laws(tmp_path):
    model = echo_model(tmp_path, ids=("int64", [1, "n"]), mask=("int64", [1, "n"]))
    outputs = run(model, "-i", "(1,3):zeros", "-i", "int64(1,3):ones")
    assert_same(outputs["ids_out"], np.zeros((1, 3), np.int64))
    assert_same(outputs["mask_out"], np.ones((1, 3), np.int64))


def test_random_data_is_seeded_safe_and_announced(tmp_path):
    shape = ["batch", 2000]
    model = echo_model(
        tmp_path, a=("float32", shape), b=("float32", shape), i=("int64", shape), p=("uint8", shape)
    )
    first = run(model)
    assert first["a_out"].shape == (1, 2000)
    assert first["a_out"].mean() == pytest.approx(0.5, abs=0.03)
    assert set(first["i_out"].flat) == {0, 1}
    assert first["p_out"].max() > 200
    assert not np.array_equal(first["a_out"], first["b_out"])
    assert_same(run(model)["a_out"], first["a_out"])
    assert not np.array_equal(run(model, "--seed", 1)["a_out"], first["a_out"])
    assert "random data (seed 0) for 'a' float32 [1, 2000]" in tenon("run", model).stderr


def test_random_data_needs_a_rank(tmp_path):
    model = echo_model(tmp_path, x=("float32", None))
    assert "does not declare its shape" in failure("run", model, code=2)
