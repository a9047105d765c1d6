"""Judges the folders of `tenon store` with onnx's checker and with ONNX Runtime."""

import re

import numpy as np
import onnx
from onnx import numpy_helper

from oracle import assert_same, reference_session

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    "map_type": (onnx.MapProto, numpy_helper.to_dict),
}


def folders_in(out):
    return sorted(out.iterdir(), key=lambda path: int(re.match(r"test_node_(\d+)_", path.name)[1]))


def as_runtime_gives(value):
    if isinstance(value, dict):
        return {
            key.decode() if isinstance(key, bytes) else key: item.item()
            for key, item in value.items()
        }
    return [as_runtime_gives(item) for item in value] if isinstance(value, list) else value


def read_values(folder, side, ports):
    data = folder / "test_data_set_0"
    assert len(list(data.glob(f"{side}_*.pb"))) == len(ports)
    values = {}
    for position, port in enumerate(ports):
        message, convert = READERS[port.type.WhichOneof("value")]
        proto = message.FromString((data / f"{side}_{position}.pb").read_bytes())
        assert proto.name == port.name
        values[port.name] = as_runtime_gives(convert(proto))
    return values


def read_test(folder):
    model = onnx.load(folder / "model.onnx")
    inputs = read_values(folder, "input", model.graph.input)
    return model, inputs, read_values(folder, "output", model.graph.output)


def assert_passes(folder):
    model, inputs, outputs = read_test(folder)
    onnx.checker.check_model(model, full_check=True)
    found = reference_session(model.SerializeToString()).run(None, inputs)
    for actual, wanted in zip(found, outputs.values(), strict=True):
        if isinstance(wanted, np.ndarray) and wanted.dtype == np.float16:
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-2 * np.abs(wanted).max())
        else:
            assert_same(actual, wanted)


def assert_all_pass(out):
    folders = folders_in(out)
    assert folders
    for folder in folders:
        try:
            assert_passes(folder)
        except Exception as error:
            error.add_note(folder.name)
            raise
    return [folder.name for folder in folders]
