"""The sample reader on .npy, .npz and .pb files, against NumPy and onnx."""

import io

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from command_line import assert_same, echo_model, failure, run, run_samples, save_array

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.array([7, 8], np.int64)


@pytest.fixture
def pair_model(tmp_path):
    return echo_model(tmp_path, a=("float32", [2, 3]), b=("int64", [2]))


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + data


@pytest.mark.parametrize("code", TYPES)
def test_every_type_in_both_byte_orders_and_layouts(tmp_path, code):
    numbers = np.random.default_rng(0).uniform(0, 100, (2, 2, 3, 4))
    array = (numbers[0] + 1j * numbers[1] if code[0] == "c" else numbers[0] // 30).astype(code)
    forms = [
        np.asarray(array, array.dtype.newbyteorder(endian), order=order)
        for endian in "<>"
        for order in "CF"
    ]
    for index, form in enumerate(forms):
        save_array(tmp_path / "in" / f"{index}.npy", form)
    samples = run_samples(echo_model(tmp_path, x=(code, [2, 3, 4])), "-i", tmp_path / "in")
    assert len(samples) == len(forms)
    for sample in samples:
        assert_same(sample["x_out"], array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (0, 3), (1, 2, 1, 2, 1, 2)])
def test_versions_and_ranks(tmp_path, version, shape):
    array = np.random.default_rng(0).random(shape, np.float32)
    (tmp_path / "x.npy").write_bytes(npy_bytes(array, version))
    model = echo_model(tmp_path, x=("float32", list(shape)))
    assert_same(run(model, "-i", tmp_path / "x.npy")["x_out"], array)


def test_header_from_another_writer(tmp_path):
    header = b'{"shape":(2L,3L),"fortran_order":False,"descr":"<f4"}\n'
    (tmp_path / "x.npy").write_bytes(with_header(header, A.tobytes()))
    model = echo_model(tmp_path, x=("float32", [2, 3]))
    assert_same(run(model, "-i", tmp_path / "x.npy")["x_out"], A)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"<!DOCTYPE html>", 'begins with "<!DOCTYPE html>"'),
        (npy_bytes(A)[:6], "cut short inside its .npy header"),
        (npy_bytes(A)[:40], "cut short inside its .npy header"),
        (npy_bytes(A)[:-1], "takes 24 bytes, and 23 are there"),
        (b"\x93NUMPY\4\0" + npy_bytes(A)[8:], "version is 4"),
        (npy_bytes(np.array([None])), "pickled objects"),
        (npy_bytes(np.array([1], "m8[s]")), "'<m8[s]'"),
        (npy_bytes(np.zeros(1, [("x", "f4")])), "records"),
        (npy_bytes(A).replace(b"(2, 3)", b"(2,-3)"), "where a size should be"),
        (npy_bytes(np.zeros([1] * 17, "f4")), "over the limit of 16"),
        (with_header(b"{'descr': '<f4', 'shape': ()}"), "lacks one of"),
        (with_header(b"{'descr': '<f4"), "where a string should be"),
        (with_header(b"{'descr':'<f4','fortran_order':False,'shape':(%d,4)}" % 2**62), "too large"),
    ],
    ids=lambda parameter: parameter if isinstance(parameter, str) else "",
)
def test_bad_npy_names_file_and_cause(tmp_path, content, message):
    (tmp_path / "x.npy").write_bytes(content)
    error = failure("run", echo_model(tmp_path, x=("float32", [2, 3])), "-i", tmp_path / "x.npy")
    assert message in error
    assert "x.npy" in error


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_is_keyed_by_input_name(tmp_path, pair_model, save):
    save(tmp_path / "in.npz", b=B, a=np.asfortranarray(A))
    outputs = run(pair_model, "-i", tmp_path / "in.npz")
    assert_same(outputs["a_out"], A)
    assert_same(outputs["b_out"], B)


def test_named_npz_gives_that_array_or_its_only_one(tmp_path, pair_model):
    np.savez(tmp_path / "many.npz", label=B, a=A)
    np.savez(tmp_path / "one.npz", B)
    outputs = run(pair_model, "-i", f"a={tmp_path}/many.npz", "-i", f"b={tmp_path}/one.npz")
    assert_same(outputs["a_out"], A)
    assert_same(outputs["b_out"], B)
    assert "it has 'label', 'a'" in failure("run", pair_model, "-i", f"b={tmp_path}/many.npz")


def test_npz_with_a_wrong_key_lists_the_inputs(tmp_path, pair_model):
    np.savez(tmp_path / "in.npz", a=A, c=B)
    error = failure("run", pair_model, "-i", tmp_path / "in.npz")
    assert all(part in error for part in ["in.npz", "'c'", "'a', 'b'"])


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-30], lambda data: data.replace(A.tobytes(), (A + 1).tobytes())],
    ids=["cut", "checksum"],
)
def test_damaged_npz(tmp_path, pair_model, damage):
    path = tmp_path / "in.npz"
    np.savez(path, a=A, b=B)
    path.write_bytes(damage(path.read_bytes()))
    assert "damaged or cut short" in failure("run", pair_model, "-i", path)


def test_pb_goes_by_its_name_or_else_by_position(tmp_path, pair_model):
    onnx.save_tensor(numpy_helper.from_array(B, "b"), tmp_path / "b.pb")
    onnx.save_tensor(numpy_helper.from_array(A), tmp_path / "a.pb")
    outputs = run(pair_model, "-i", tmp_path / "b.pb", "-i", tmp_path / "a.pb")
    assert_same(outputs["a_out"], A)
    assert_same(outputs["b_out"], B)


def test_backend_test_data_sets_are_samples(tmp_path, pair_model):
    for index in range(2):
        folder = tmp_path / f"test_data_set_{index}"
        folder.mkdir()
        for name, array in [("input_0", A + index), ("input_1", B), ("output_0", A)]:
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"{name}.pb")
    assert_same(run(pair_model, "-i", tmp_path / "test_data_set_1")["a_out"], A + 1)
    samples = run_samples(pair_model, "-i", tmp_path)
    assert [sample["a_out"][0, 0] for sample in samples] == [0, 1]


@pytest.mark.parametrize(
    ("array", "found", "expected"),
    [(A.astype(np.float64), "float64", "float32"), (A.T, "[3, 2]", "[2, 3]")],
)
def test_files_are_never_converted(tmp_path, array, found, expected):
    model = echo_model(tmp_path, x=("float32", [2, 3]))
    error = failure("run", model, "-i", save_array(tmp_path / "x.npy", array))
    assert found in error
    assert expected in error


def test_names_positions_and_paths_with_equals_signs(tmp_path, pair_model):
    b = save_array(tmp_path / "day=1" / "b.npy", B)
    outputs = run(pair_model, "-i", b, "-i", f"a={save_array(tmp_path / 'a.npy', A)}")
    assert_same(outputs["a_out"], A)
    assert_same(outputs["b_out"], B)


@pytest.mark.parametrize(
    ("inputs", "code", "message"),
    [
        (["c=1"], 1, "'a', 'b'"),
        (["a=rnd"], 1, "also needs a value for 'b'"),
        (["a=rnd", "a=rnd"], 2, "'a' is given twice"),
        (["rnd", "rnd", "rnd"], 2, "the model has 2 inputs"),
        (["./missing.npy"], 1, "cannot open './missing.npy'"),
    ],
)
def test_inputs_that_do_not_add_up(pair_model, inputs, code, message):
    assert message in failure("run", pair_model, *[f"--input={x}" for x in inputs], code=code)
