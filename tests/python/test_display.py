"""`display`: its rows against real results, its layouts, and its files."""

import copy
import os
import pty
import re
import resource
import signal
import subprocess
import termios
import unicodedata

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import tenon as library
from backend_cases import node_cases
from broken_models import broken
from command_line import TENON, classifier_model, failure, reports, tenon, value
from listed_models import (
    HOSTILE_NAMES,
    control_flow_model,
    hostile_model,
    model_of,
    read_csv,
    read_xlsx,
    saved,
    sparse_tensor,
)

COLUMNS = "level,name,kind,type,elem_type,shape,domain,inputs,outputs,input_types,output_types"


def values_of(model, kind="result"):
    rows = library.display(model).rows
    return {row.name: (row.type, row.elem_type, row.shape) for row in rows if row.kind == kind}


def test_the_fixed_layout_is_onnx_extendeds(tmp_path):
    model = model_of(
        [helper.make_node("Add", ["X", "a_long_weight"], ["Z"], "add")],
        [value("X", shape=["n", 6])],
        [value("Z", shape=[None, 6])],
        {"a_long_weight": np.ones(6, np.float32)},
    )
    rows = [
        "input       tensor      X           FLOAT       nx6",
        "initializer tensor      a_long_weig FLOAT       6",
        f"Op          Add         add{'':33}FLOAT,FLOAT FLOAT       X,a_long_we Z",
        "result      tensor      Z           FLOAT       nx6",
        "output      tensor      Z           FLOAT       nx6",
    ]
    expected = [row.ljust(9 * 12) for row in rows]
    path = saved(tmp_path, model)
    assert tenon("display", "-m", path, "-t", 12, "-e", 0).stdout.splitlines() == expected
    lines = []
    assert library.display_intermediate_results(str(path), fprint=lines.append) is None
    assert lines == expected


def test_subgraphs_are_typed_and_indented(tmp_path):
    lines = tenon("display", saved(tmp_path, control_flow_model()), "-t", 10).stdout.splitlines()
    start = next(i for i, line in enumerate(lines) if "pick" in line)
    assert [line[:60].rstrip() for line in lines[start + 1 : start + 5]] == [
        "          attribute           then_bran",
        "          Op        MatMul",
        "          result    tensor    t         FLOAT     nx3",
        "          output    tensor    t         FLOAT     nx3",
    ]
    values = values_of(control_flow_model())
    assert values["d"] == ("tensor", "FLOAT", "nx4")
    assert values["all"] == ("tensor", "FLOAT", "5xnx3")
    assert values_of(control_flow_model(), "input")["i"] == ("tensor", "INT64", "")


def test_each_kind_of_value_looks_like_itself():
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
    mapping = helper.make_map_type_proto(TensorProto.STRING, floats)
    inputs = [
        value("empty", shape=[0, 3]),
        value("scalar", shape=[]),
        value("any_rank"),
        value("any_length", shape=[None]),
        value("minus_one", shape=[-1, 2]),
        helper.make_value_info("list", helper.make_sequence_type_proto(floats)),
        helper.make_value_info("maps", helper.make_sequence_type_proto(mapping)),
        helper.make_value_info("maybe", helper.make_optional_type_proto(floats)),
    ]
    nodes = [helper.make_node("Identity", [port.name], [f"{port.name}2"]) for port in inputs[:5]]
    nodes.append(helper.make_node("SequenceLength", ["list"], ["length"]))
    nodes.append(helper.make_node("Neg", ["huge"], ["huge2"]))
    huge = sparse_tensor("huge", np.ones(1, np.float32), [7], [1 << 20, 1 << 20])
    model = model_of(nodes, inputs, sparse_initializer=[huge])
    shapes = {
        "empty": "0x3",
        "scalar": "",
        "any_rank": "...",
        "any_length": "?",
        "minus_one": "?x2",
    }
    assert values_of(model, "input") == {
        **{name: ("tensor", "FLOAT", shape) for name, shape in shapes.items()},
        "list": ("sequence", "FLOAT", "2"),
        "maps": ("sequence", "map(STRING:FLOAT)", ""),
        "maybe": ("optional", "FLOAT", "2"),
    }
    results = values_of(model)
    assert {name: results[f"{name}2"][2] for name in shapes} == shapes
    assert results["huge2"] == ("tensor", "FLOAT", "1048576x1048576")
    assert values_of(model, "sparse_initializer")["huge"][0] == "sparse_tensor"
    assert "sequence(FLOAT)" in [row.input_types for row in library.display(model).rows]


def test_shape_arithmetic_gives_a_resize_its_sizes():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[1, 3, 8, 8] x, float[n] v) => (y, joined)
          <int64[1] zero = {0}, int64[1] two = {2}, int64[2] area = {20, 30}> {
          shape = Shape (x)
          lead = Slice (shape, zero, two)
          sizes = Concat <axis = 0> (lead, area)
          y = Resize (x, "", "", sizes)
          joined = Concat <axis = 0> (v, v)
        }""")
    assert values_of(model, "output") == {
        "y": ("tensor", "FLOAT", "1x3x20x30"),
        "joined": ("tensor", "FLOAT", "(2*n)"),
    }


def test_inference_goes_on_past_unknown_and_faulty_nodes():
    nodes = [
        helper.make_node("Mystery", ["x"], ["a"], domain="custom"),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Transpose", ["b"], ["c"]),
        helper.make_node("Add", ["x", "c"], ["clash"]),
        helper.make_node("Relu", ["nowhere"], ["lost"]),
    ]
    model = model_of(nodes, [value("x", shape=[2, 3])], value_info=[value("b", shape=[4, 5])])
    assert values_of(model) == {
        "a": ("", "", "..."),
        "b": ("tensor", "FLOAT", "4x5"),
        "c": ("tensor", "FLOAT", "5x4"),
        "clash": ("tensor", "FLOAT", "..."),
        "lost": ("", "", "..."),
    }
    assert library.display(model).uninferred_nodes == 2


def test_any_broken_model_is_listed(tmp_path):
    originals = [control_flow_model(), onnx.load(classifier_model(tmp_path))]
    for model, change in filter(None, (broken(originals[seed % 2], seed) for seed in range(300))):
        rows = library.display(model).rows
        listed = [row.type for row in rows if row.kind == "Op" and not row.level]
        assert listed == [node.op_type for node in model.graph.node], change


def test_faulty_branches_deep_inside_one_another():
    node = helper.make_node("Relu", ["x"], ["r0"])
    clashing = helper.make_graph([], "no", [], [value("c", "bool")])
    for i in range(30):
        inner = helper.make_graph([node], "yes", [], [value(f"r{i}")])
        node = helper.make_node("If", ["c"], [f"r{i + 1}"], then_branch=inner, else_branch=clashing)
    model = model_of([node], [value("x", shape=[2]), value("c", "bool", [])])
    assert values_of(model)["r0"] == ("tensor", "FLOAT", "2")


def test_a_missing_data_file_costs_no_shape(tmp_path):
    model = onnx.load(classifier_model(tmp_path))
    whole = library.display(model).rows
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=True, location="d", size_threshold=0
    )
    (tmp_path / "d").unlink()
    assert library.display(tmp_path / "m.onnx").rows == whole


@pytest.mark.full
def test_inferred_rows_fit_the_results_of_the_backend_cases():
    known = 0
    for case in node_cases():
        model = copy.deepcopy(case.model)
        for output in model.graph.output:
            output.ClearField("type")
        rows = library.display(model).rows[-len(model.graph.output) :]
        for row, port, result in zip(
            rows, case.model.graph.output, case.data_sets[0][1], strict=True
        ):
            if row.type != "tensor":
                continue
            element_type = TensorProto.DataType.Name(port.type.tensor_type.elem_type)
            assert row.elem_type in ("", element_type), case.name
            if re.fullmatch(r"[\dx]*", row.shape):
                dims = result.dims if isinstance(result, TensorProto) else np.shape(result)
                assert row.shape == "x".join(map(str, dims)), case.name
                known += 1
    assert known > 1500


def test_every_value_of_a_real_model_is_as_onnx_runtime_computes_it(test_data):
    model = onnx.load(test_data / "models/onnx/ultraface_rfb320.onnx")
    values = values_of(model)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in values)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    results = session.run(list(values), {"input": np.zeros((1, 3, 240, 320), np.float32)})
    assert [shape for *_, shape in values.values()] == [
        "x".join(map(str, r.shape)) for r in results
    ]


def test_without_a_tab_nothing_is_cut_and_the_totals_follow(tmp_path):
    path = classifier_model(tmp_path)
    text = tenon("display", path).stdout
    assert text == f"{library.display(path)}\n"
    header, first, *_ = lines = text.splitlines()
    assert header.split() == ["kind", "type", "name", "elem_type", "shape", "inputs"]
    assert first[header.index("shape") :] == "batchx3xheightxwidth"
    assert lines[-3:] == [
        "parameters:    256",
        "bytes:         1024 (1.02 kB)",
        "multiply-adds: 216*batch*height*width+40*batch",
    ]


@pytest.mark.parametrize("width", [50, 80, 130])
def test_the_columns_fit_the_terminal(tmp_path, width):
    names = ["start/" + "long/" * 30 + "end", "幅" * 70]
    model = model_of([helper.make_node("Relu", names[:1], names[1:])], [value(names[0], shape=[2])])
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, width))
    tenon("display", saved(tmp_path, model), stdout=terminal)
    lines = os.read(screen, 1 << 16).decode().splitlines()
    os.close(screen)
    os.close(terminal)
    columns = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in lines]
    assert width - 2 <= max(columns) <= width
    assert " start/" in lines[1] and "/end " in lines[1] and ".." in lines[1]


def test_the_files_and_json_hold_the_same_rows(tmp_path):
    path = saved(tmp_path, control_flow_model())
    rows = [row._asdict() for row in library.display(path, tmp_path / "t.xlsx").rows]
    tenon("display", path, "-s", tmp_path / "t.csv", "-t", 3)
    assert (tmp_path / "t.csv").read_text().splitlines()[0] == COLUMNS
    assert read_csv(tmp_path / "t.csv") == [{**row, "level": str(row["level"])} for row in rows]
    header, *cells = read_xlsx(tmp_path / "t.xlsx")
    assert ",".join(header.values()) == COLUMNS
    assert [{name: row.get(letter, "") for letter, name in header.items()} for row in cells] == rows
    (report,) = reports("display", path)
    assert (report["rows"], report["parameters"]) == (rows, 25)


def test_names_stay_text(tmp_path):
    path = saved(tmp_path, hostile_model())
    for arguments in (["-s", tmp_path / "t.csv"], ["-s", tmp_path / "t.xlsx", "-t", 20]):
        assert tenon("display", path, *arguments).stdout.replace("\n", "").isprintable()
    escaped = [
        name.replace("\x1b", r"\x1b").replace("\u202e", r"\xe2\x80\xae") for name in HOSTILE_NAMES
    ]
    assert [row["B"] for row in read_xlsx(tmp_path / "t.xlsx")[1:]] == escaped
    quoted = ["'" + name if name[0] in "=+-@" else name for name in escaped]
    assert [row["name"] for row in read_csv(tmp_path / "t.csv")] == quoted
    assert [row["name"] for row in reports("display", path)[0]["rows"]] == HOSTILE_NAMES


def test_bad_usage(tmp_path):
    path = saved(tmp_path, hostile_model())
    assert ".csv or .xlsx" in failure("display", path, "-s", tmp_path / "t.txt", code=2)
    assert "--external" in failure("display", path, "-e", "true", code=2)
    assert "--tab" in failure("display", path, "-t", 0, code=2)
    os.link(path, tmp_path / "link.csv")
    assert "overwrite" in failure("display", path, "-s", tmp_path / "link.csv", code=2)
    assert onnx.load(path) == hostile_model()


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_a_full_disk_leaves_the_old_table(tmp_path, name):
    nodes = [helper.make_node("Relu", [f"v{i}"], [f"v{i + 1}"]) for i in range(500)]
    path = saved(tmp_path, model_of(nodes, [value("v0", shape=[2])]))
    table = tmp_path / name
    outcomes = set()
    # The sheet is far larger before it is compressed, so some limits stop only temporary files.
    for limit in (0, 2 << 10, 20 << 10, 100 << 10, 200 << 10, 1 << 20):

        def limit_files(limit=limit):
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        table.write_text("old")
        command = [TENON, "display", path, "-s", table]
        done = subprocess.run(command, capture_output=True, preexec_fn=limit_files, check=False)
        outcomes.add(done.returncode)
        assert sorted(os.listdir(tmp_path)) == ["model.onnx", name]
        if done.returncode:
            assert (table.read_text(), b"File too large" in done.stderr) == ("old", True)
        else:
            assert len(read_csv(table) if name.endswith("csv") else read_xlsx(table)[1:]) == 1001
    assert outcomes == {0, 1}
