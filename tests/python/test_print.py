"""`print`, against Python's protobuf and onnx.parser."""

import io
import itertools
import random
import struct
import subprocess

import numpy as np
import onnx
import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from onnx import TensorProto, helper, numpy_helper

import tenon as library
from backend_cases import node_cases
from command_line import TENON, classifier_model, failure, reports, tenon, value
from listed_models import control_flow_model, hostile_model, model_of, saved, sparse_tensor


def printed(message, *arguments, **options):
    text = io.StringIO()
    library.print(message, *arguments, **options, file=text)
    return text.getvalue()


def as_python_prints(message):
    return f"Type: {type(message)}\n{message}\n"


def random_item(field, rng):
    if field.type == Field.TYPE_ENUM:
        return rng.choice(field.enum_type.values).number
    if field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
        form = "f" if field.type == Field.TYPE_FLOAT else "d"
        any_bits = struct.unpack(form, rng.randbytes(struct.calcsize(form)))[0]
        return rng.choice([any_bits, any_bits, 0.0, -0.0, 0.1, 1e6, -np.inf, np.nan, 1e-45])
    if field.type == Field.TYPE_STRING:
        return "".join(rng.choices("ab \"'\\\n\t\x01\x7fé名😀", k=rng.randrange(4)))
    if field.type == Field.TYPE_BYTES:
        return rng.randbytes(rng.choice([0, 1, 2, 3, 40]))
    bits = 32 if field.type == Field.TYPE_INT32 else 64
    lowest = 0 if field.type == Field.TYPE_UINT64 else -(1 << bits - 1)
    return rng.choice([0, 1, lowest, lowest + (1 << bits) - 1])


def fill(message, rng, filled, depth=0):
    """Sets fields at random, from protobuf's own description of the message."""
    message.SetInParent()
    for field in message.DESCRIPTOR.fields:
        if rng.random() > (0.7**depth if field.message_type else 0.6):
            continue
        filled.add(field.full_name)
        member = getattr(message, field.name)
        for _ in range(rng.randint(1, 2) if field.is_repeated else 1):
            if field.message_type:
                fill(member.add() if field.is_repeated else member, rng, filled, depth + 1)
            elif field.is_repeated:
                member.append(random_item(field, rng))
            else:
                setattr(message, field.name, random_item(field, rng))
    return message


def all_fields(descriptor, found):
    for field in descriptor.fields:
        if field.full_name not in found:
            found.add(field.full_name)
            if field.message_type:
                all_fields(field.message_type, found)
    return found


def test_raw_gives_every_field_of_every_message_as_protobuf_does(tmp_path):
    kinds = [onnx.ModelProto, onnx.NodeProto, onnx.TypeProto, onnx.OptionalProto]
    filled = set()
    for seed, kind in itertools.product(range(12), kinds):
        message = fill(kind(), random.Random(seed), filled)
        assert printed(message) == as_python_prints(message), (seed, kind)
        if kind is onnx.ModelProto:
            path = saved(tmp_path, message)
            assert printed(path, external=False) == as_python_prints(message), seed
        if seed < 3:
            path = saved(tmp_path, message, "m.pb")
            (report,) = reports("print", path, "--type", kind.__name__, "-e", 0)
            assert str(json_format.ParseDict(report["message"], kind())) == str(message)
    assert filled == set().union(*(all_fields(kind.DESCRIPTOR, set()) for kind in kinds))


def test_pieces_are_merged_and_unknown_fields_left_out():
    first = helper.make_value_info("a", helper.make_tensor_type_proto(1, [2]))
    second = helper.make_value_info("b", helper.make_tensor_type_proto(7, [3]))
    encoded = first.SerializeToString() + b"\xf8\x06\x05" + second.SerializeToString()
    merged = onnx.ValueInfoProto.FromString(encoded)
    assert printed(encoded, type="value_info") == as_python_prints(merged)


def test_long_text_is_not_cut_inside_a_character():
    node = onnx.NodeProto(doc_string="a" + "😀\n名" * 9000)
    assert printed(node) == as_python_prints(node)


def tensors():
    for dtype, dims, name, raw in itertools.product(
        [1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 13], [[], [0], [2], [2, 3]], ["", "t"], [False, True]
    ):
        items = [b"\x10\x01" if dtype == TensorProto.STRING else 16] * int(np.prod(dims))
        tensor = helper.make_tensor(name, dtype, dims, items)
        if not name:
            tensor.ClearField("name")
        yield numpy_helper.from_array(numpy_helper.to_array(tensor), name) if raw else tensor


def other_messages():
    model, arrays = control_flow_model(), [np.ones(2, np.float32), np.zeros((), np.float32)]
    yield from (model, model.graph, model.functions[0], model.graph.node[0])
    yield model_of([], weights={"alone": arrays[0]}).graph
    yield sparse_tensor("s", arrays[0], [0, 3], [5])
    for name in (None, "x"):
        for items in ([], arrays[:1], arrays, [arrays], [{1: arrays[0]}]):
            yield numpy_helper.from_list(items, name)
        yield numpy_helper.from_dict({1: arrays[0], 2: arrays[0]}, name)
        yield numpy_helper.from_dict({"key": arrays[1]}, name)


def test_messages_are_told_apart(tmp_path):
    for message in (*tensors(), *other_messages()):
        assert printed(saved(tmp_path, message, "m.pb")) == as_python_prints(message)


def test_an_optional_is_a_sequence_unless_said(tmp_path):
    optional = numpy_helper.from_optional(np.ones(2, np.float32), "o")
    path = saved(tmp_path, optional, "o.proto")
    assert tenon("print", "-i", path, "--type", "optional").stdout == as_python_prints(optional)
    twin = onnx.SequenceProto.FromString(path.read_bytes())
    assert tenon("print", "-i", path).stdout == as_python_prints(twin)


@pytest.mark.full
def test_every_backend_model_and_input_is_recognized_and_printed():
    for case in node_cases():
        arrays = [a for a in case.data_sets[0][0] if isinstance(a, np.ndarray) and a.size < 1000]
        for message in (case.model, case.model.graph, *map(numpy_helper.from_array, arrays)):
            assert printed(message.SerializeToString()) == as_python_prints(message), case.name


def test_damaged_bytes_are_refused_or_read_as_protobuf_reads_them():
    rng = random.Random(0)
    originals = [message.SerializeToString() for message in other_messages()]
    outcomes = set()
    for _ in range(400):
        damaged = bytearray(rng.choice(originals))
        damaged[rng.randrange(len(damaged))] = rng.randrange(128)
        try:
            heading, text = printed(damaged).split("\n", 1)
        except library.ModelError:
            outcomes.add("error")
            continue
        outcomes.add("text")
        kind = getattr(onnx, heading.split(".")[-1].removesuffix("'>"))
        assert text == f"{kind.FromString(bytes(damaged))}\n"
    assert outcomes == {"error", "text"}


def test_external_weights_are_loaded_unless_that_is_turned_off(tmp_path, capsys):
    path = tmp_path / "m.onnx"
    model = onnx.load(classifier_model(tmp_path))
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=200)
    assert tenon("print", "-i", path).stdout == as_python_prints(onnx.load(path))
    assert "location" not in tenon("print", path, "-f", "text").stdout
    (tmp_path / "data").unlink()
    assert "data file" in failure("print", path)
    assert '"location"' in tenon("print", path, "-f", "text", "-e", 0).stdout
    assert "<Conv>" in tenon("print", path, "-f", "nodes").stdout
    library.print_proto(str(path), external=False)
    assert capsys.readouterr().out == as_python_prints(onnx.load(path, load_external_data=False))


def test_an_edited_model_is_printed_as_it_would_be_saved(tmp_path):
    model = library.load(classifier_model(tmp_path))
    model.graph.add_weight("more", np.arange(3))
    model.graph.add_weight("words", np.array(["a", "é"]))
    assert printed(model) == as_python_prints(onnx.load_from_string(model.to_bytes()))


def test_nodes_and_opsets(tmp_path):
    model = control_flow_model()
    model.graph.input.append(value("z", shape=[0, None]))
    model.graph.sparse_initializer.append(sparse_tensor("thin", np.ones(1), [0], [9]))
    path = saved(tmp_path, model)
    assert tenon("print", "-i", path, "-f", "nodes").stdout.splitlines() == [
        "Type: <class 'onnx.onnx_ml_pb2.ModelProto'>",
        "Node(0, kind=NodeKind.INPUT) [1:('n', 4)] -> [x]",
        "Node(1, kind=NodeKind.INPUT) [9:()] -> [c]",
        "Node(2, kind=NodeKind.INPUT) [sequence(1:('k',))] -> [s]",
        "Node(3, kind=NodeKind.INPUT) [1:(0, '')] -> [z]",
        "Node(4, kind=NodeKind.INITIALIZER) [1:(4, 3)] -> [w]",
        "Node(5, kind=NodeKind.INITIALIZER) [7:()] -> [five]",
        "Node(6, kind=NodeKind.SPARSE_INITIALIZER) [11:(9,)] -> [thin]",
        "Node(7, <If>) [c] -> [y]",
        "Node(8, <Constant>) [1:(3, 3)] -> [last]",
        "Node(9, <Loop>) [five,] -> [all]",
        "Node(10, kind=NodeKind.OUTPUT) [1:('n', 3)] -> [y]",
        "Node(11, kind=NodeKind.OUTPUT) [1:(5, 'n', 3)] -> [all]",
    ]
    function = ["Function: Twice", "  ai.onnx: 18"]
    opsets = ["IR_VERSION=10", "ai.onnx: 21", "local: 1", *function]
    assert tenon("print", path, "-f", "opsets").stdout.splitlines()[1:] == opsets
    assert printed(model.functions[0], "opsets").splitlines()[1:] == function
    assert "Node(2, <Mul>) [a,factor] -> [b]\n" in printed(model.functions[0], "nodes")
    assert printed(model.graph, "nodes").split("\n")[1:] == printed(path, "nodes").split("\n")[1:]
    nodes = reports("print", path, "-f", "nodes")[0]["nodes"]
    assert nodes[3] == {"kind": "INPUT", "name": "z", "elem_type": 1, "shape": [0, None]}
    assert (nodes[9]["op_type"], nodes[9]["inputs"]) == ("Loop", ["five", ""])
    (function,) = reports("print", path, "-f", "opsets")[0]["functions"]
    assert function["opsets"] == [{"domain": "ai.onnx", "version": 18}]


def test_text_is_what_onnx_parses(tmp_path):
    model = control_flow_model()
    text = tenon("print", saved(tmp_path, model), "-f", "text").stdout
    assert onnx.parser.parse_model(text) == model
    assert onnx.parser.parse_graph(printed(model.graph, "text")) == model.graph
    assert onnx.parser.parse_function(printed(model.functions[0], "text")) == model.functions[0]
    assert printed(numpy_helper.from_array(np.arange(2), "t"), "text") == "int64[2] t = {0, 1}\n"


@pytest.mark.parametrize("form", ["raw", "nodes", "opsets", "text"])
def test_names_cannot_steer_a_terminal(tmp_path, form):
    model = hostile_model()
    model.opset_import.append(helper.make_opsetid("\x9b\x1b名前", 1))
    text = tenon("print", saved(tmp_path, model), "-f", form).stdout
    assert "名前" in text and text.replace("\n", "").isprintable()


def test_failures(tmp_path):
    path = saved(tmp_path, control_flow_model())
    assert "nodes" in failure("print", path, "-f", "dot", code=2)
    assert "sequence" in failure("print", path, "--type", "list", code=2)
    assert "JSON" in failure("print", path, "-f", "text", "--json", code=2)
    assert ".proto" in failure("print", saved(tmp_path, control_flow_model(), "model.bin"))
    tensor = saved(tmp_path, numpy_helper.from_array(np.ones(2)), "t.pb")
    assert "TensorProto" in failure("print", tensor, "-f", "nodes")
    for content in (b"", b'syntax = "proto3";', path.read_bytes()[:100]):
        tensor.write_bytes(content)
        assert "t.pb: it is" in failure("print", tensor)
    with pytest.raises(FileNotFoundError):
        library.print_proto(str(tmp_path / "none.onnx"))
    with pytest.raises(ValueError, match="dot"):
        library.print_proto(path, "dot")


@pytest.mark.parametrize("form", ["raw", "text"])
def test_printing_stops_when_its_reader_does(tmp_path, form):
    path = saved(tmp_path, model_of([], weights={"w": np.zeros(1 << 18, np.float32)}))
    with open("/dev/full", "w") as full:
        assert "No space left" in tenon("print", path, "-f", form, stdout=full, code=1).stderr
    command = [TENON, "print", path, "-f", form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""

    class Refusing(io.StringIO):
        def write(self, text):
            raise KeyError("enough")

    with pytest.raises(KeyError, match="enough"):
        library.print(path, form, file=Refusing())
