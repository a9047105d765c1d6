"""Reading and writing ONNX files: nothing is lost, and every way of storing a tensor is read."""

import os
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from backend_cases import ONNX_TEST_DATA, node_cases


def saved_again(source, folder):
    tenon.load(source).save(folder / "again.onnx")
    return onnx.load(folder / "again.onnx")


def check_files(paths, folder):
    for path in paths:
        assert saved_again(path, folder) == onnx.load(path), path


def test_onnx_test_files_survive(tmp_path):
    paths = sorted(ONNX_TEST_DATA.rglob("*.onnx"))
    assert len(paths) >= 32
    check_files(paths, tmp_path)


def test_onnx_node_cases_survive(tmp_path):
    for case in node_cases():
        assert saved_again(case.model.SerializeToString(), tmp_path) == case.model, case.name


def test_real_models_survive(test_data, tmp_path):
    paths = sorted((test_data / "models" / "onnx").glob("*.onnx"))
    assert len(paths) >= 16
    check_files(paths, tmp_path)


def fill(message, numbers, depth):
    """Sets fields at random, from protobuf's own description of the format."""
    for field in message.DESCRIPTOR.fields:
        if field.name == "data_location" or (field.message_type and depth == 0):
            continue
        for _ in range(numbers.integers(0, 3 if field.is_repeated else 2)):
            member = getattr(message, field.name)
            if field.message_type:
                child = member.add() if field.is_repeated else member
                child.SetInParent()
                fill(child, numbers, depth - 1)
                continue
            choices = {
                field.TYPE_STRING: ["", "a", "b", "é"],
                field.TYPE_BYTES: [b"", b"\0\xff"],
                field.TYPE_FLOAT: [0.0, -0.0, 1.5],
                field.TYPE_INT64: [0, -1, 2**62],
                field.TYPE_INT32: [0, -1, 7],
            }.get(field.type, [0, 1, 4])
            value = choices[numbers.integers(len(choices))]
            member.append(value) if field.is_repeated else setattr(message, field.name, value)


def test_any_message_survives_with_unknown_fields(tmp_path):
    """Such models break every rule: names clash or are missing, and zeros are spelled out."""
    for seed in range(300):
        model = onnx.ModelProto(graph={})
        fill(model, np.random.default_rng(seed), depth=7)
        for part in (model, model.graph, *model.graph.node, *model.graph.initializer):
            part.MergeFromString(b"\xf8\x3e\x07\x82\x3f\x02hi")
        tenon.load(model.SerializeToString()).save(tmp_path / "again.onnx")
        assert onnx.load(tmp_path / "again.onnx", load_external_data=False) == model, seed


def constant_model(*weights, sparse=()):
    names = [weight.name for weight in weights] + [weight.values.name for weight in sparse]
    outputs = [onnx.ValueInfoProto(name=name) for name in names]
    graph = helper.make_graph([], "constants", [], outputs, weights, sparse_initializer=sparse)
    return helper.make_model(graph)


def outputs_of(source):
    return tenon.InferenceSession(source).run(None, {})


ELEMENT_TYPES = [
    n for n in TensorProto.DataType.values() if n not in (TensorProto.UNDEFINED, TensorProto.STRING)
]


@pytest.mark.parametrize("element", ELEMENT_TYPES, ids=TensorProto.DataType.Name)
def test_every_element_type_raw_and_typed(element):
    dtype = helper.tensor_dtype_to_np_dtype(element)
    values = (
        np.array([1, 0, -2, 3, 1, -1, 100, 0.5, 2])
        .astype(np.int64 if "int" in dtype.name else float)
        .astype(dtype)
    )
    weights = [
        numpy_helper.from_array(values, "raw"),
        helper.make_tensor("typed", element, [9], values),
    ]
    for found, weight in zip(
        outputs_of(constant_model(*weights).SerializeToString()), weights, strict=True
    ):
        expected = numpy_helper.to_array(weight)
        assert (found.dtype, found.tobytes()) == (expected.dtype, expected.tobytes())


def test_numbers_that_are_not_packed():
    floats = TensorProto(name="f", data_type=TensorProto.FLOAT, dims=[2]).SerializeToString()
    floats += b"".join(b"\x25" + np.float32(x).tobytes() for x in (1.5, -2))
    longs = (
        TensorProto(name="i", data_type=TensorProto.INT64, dims=[2]).SerializeToString()
        + b"\x38\x05\x38\x06"
    )
    graph = onnx.GraphProto(output=[{"name": "f"}, {"name": "i"}]).SerializeToString()
    graph += b"".join(b"\x2a" + bytes([len(weight)]) + weight for weight in (floats, longs))
    found = outputs_of(b"\x08\x08\x3a" + bytes([len(graph)]) + graph)
    assert [array.tolist() for array in found] == [[1.5, -2], [5, 6]]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights(indices):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32([7, 8]), "s"),
        numpy_helper.from_array(np.int64(indices)),
        [2, 3],
    )
    assert outputs_of(constant_model(sparse=[sparse]).SerializeToString())[0].tolist() == [
        [0, 7, 0],
        [0, 0, 8],
    ]


VALUES = [np.arange(n, dtype=np.float32) for n in (3, 5000, 1100)]


@pytest.fixture
def external(tmp_path):
    (tmp_path / "source").mkdir()
    path = tmp_path / "source" / "model.onnx"
    model = constant_model(*(numpy_helper.from_array(x, f"w{i}") for i, x in enumerate(VALUES)))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=100)
    return path


def assert_has_values(path):
    for found, wanted in zip(outputs_of(path), VALUES, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_external_data_moves_with_the_model(external, tmp_path):
    assert_has_values(external)
    assert saved_again(external, tmp_path) == onnx.load(external)
    shutil.rmtree(external.parent)
    assert_has_values(tmp_path / "again.onnx")


def test_saving_over_the_source_neither_grows_nor_harms_it(external):
    sizes = set()
    for _ in range(3):
        tenon.load(external).save(external)
        sizes.add(external.with_suffix(".onnx.data").stat().st_size)
    assert len(sizes) == 1
    assert_has_values(external)


def test_a_loaded_model_keeps_its_data_when_the_file_is_replaced(external, tmp_path):
    loaded = tenon.load(external)
    other = external.with_name("other.bin")
    other.write_bytes(bytes(30_000))
    other.replace(external.with_name("weights.bin"))
    loaded.save(tmp_path / "again.onnx")
    assert_has_values(tmp_path / "again.onnx")


def test_a_session_does_not_need_its_files(external):
    session = tenon.InferenceSession(external)
    for path in external.parent.iterdir():
        path.write_bytes(b"")
    np.testing.assert_array_equal(session.run(None, {})[1], VALUES[1])


def test_missing_or_short_data_is_named_and_harms_no_output(external, tmp_path):
    data = external.with_name("weights.bin")
    os.truncate(data, 999)
    with pytest.raises(
        tenon.ModelError, match=r"'w1'.*'weights\.bin' is truncated: it has 999 bytes.* 20000"
    ):
        tenon.InferenceSession(external)
    data.unlink()
    with pytest.raises(tenon.FileError, match=r"'w1'.*weights\.bin.*No such file"):
        tenon.InferenceSession(external)
    with pytest.raises(tenon.ModelError, match="given as bytes"):
        tenon.InferenceSession(external.read_bytes())
    output = tmp_path / "out.onnx"
    output.write_bytes(b"old")
    with pytest.raises(tenon.FileError, match=r"weights\.bin"):
        tenon.load(external).save(output)
    assert output.read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.onnx", "source"]


def test_data_outside_the_folder_is_refused(external, tmp_path):
    data, outside = external.with_name("weights.bin"), tmp_path / "weights.bin"
    data.rename(outside)
    data.symlink_to(outside)
    with pytest.raises(tenon.ModelError, match="link that leaves"):
        tenon.InferenceSession(external)
    for location in ("../weights.bin", str(outside)):
        model = onnx.load(external, load_external_data=False)
        model.graph.initializer[1].external_data[0].value = location
        external.write_bytes(model.SerializeToString())
        with pytest.raises(tenon.ModelError, match="not a path inside"):
            tenon.InferenceSession(external)


@pytest.mark.parametrize("places", [("blobs/1", "blobs/2"), ("blobs/ab/1", "blobs/cd/2")])
def test_a_hugging_face_cache_of_links(external, tmp_path, places):
    for link, place in zip((external, external.with_name("weights.bin")), places, strict=True):
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        link.rename(tmp_path / place)
        link.symlink_to(tmp_path / place)
    assert_has_values(external)


@pytest.mark.full
def test_a_model_over_two_gigabytes_gets_a_data_file(tmp_path):
    def field(number, size):
        length = [size >> shift & 0x7F | 0x80 for shift in range(0, 28, 7)] + [size >> 28]
        return bytes([number << 3 | 2, *length])

    size = 2**31 + 4096
    weight = TensorProto(
        name="w", data_type=TensorProto.UINT8, dims=[size]
    ).SerializeToString() + field(9, size)
    graph = field(5, len(weight) + size) + weight
    with open(tmp_path / "large.onnx", "wb") as file:
        file.write(b"\x08\x08" + field(7, len(graph) + size) + graph)
        file.seek(size - 1, os.SEEK_CUR)
        file.write(b"\x07")
    tenon.load(tmp_path / "large.onnx").save(tmp_path / "again.onnx")
    (saved,) = onnx.load(tmp_path / "again.onnx", load_external_data=False).graph.initializer
    assert [entry.value for entry in saved.external_data] == ["again.onnx.data", "0", str(size)]
    data = np.memmap(tmp_path / "again.onnx.data")
    assert (data.size, data[-1]) == (size, 7)
    shutil.rmtree(tmp_path)
