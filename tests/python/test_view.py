"""What `view` writes into its page. test_view_browser.py tests what the page does with it."""

import os
import re
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon as library
from backend_cases import node_cases
from broken_models import broken
from command_line import classifier_model, failure, parse_json, save_model, tenon, value
from profiles import (
    CONTROL_FLOW,
    CONTROL_FLOW_FEED,
    FUNCTIONS,
    kernel_events,
    node_event,
    runtime_profile,
    save_events,
    save_text_model,
)

FIELDS = {
    "model": "fields",
    "value": "name type sizes elements storage",
    "operator": "name domain opset inputs outputs",
    "graph": "number role form inputs outputs",
    "node": "graph operator name inputs outputs multiply_adds attributes graphs",
    "step": "name op_type kernel time calls nodes",
}


class Page(HTMLParser):
    """A page's tags, and its records by kind."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.records = {kind: [] for kind in FIELDS}
        self.feed(path.read_text("utf-8"))
        self.values, self.nodes = self.records["value"], self.records["node"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.tags and self.tags[-1][1].get("id") == "data":
            for kind, *fields in parse_json(data):
                named = dict(zip(FIELDS[kind].split(), fields, strict=True))
                self.records[kind].append(SimpleNamespace(**named))

    def value(self, name):
        (found,) = (value for value in self.values if value.name == name)
        return found

    def times(self):
        """By the names of each step's nodes."""
        return {
            tuple(self.nodes[number].name for number in step.nodes): step
            for step in self.records["step"]
        }


def view(model, *options):
    tenon("view", model, "-o", model.parent / "page.html", *options)
    return Page(model.parent / "page.html")


def test_shapes_sizes_and_counts(tmp_path):
    page = view(classifier_model(tmp_path, batch=2))
    assert [node.name for node in page.nodes] == ["conv", "relu", "pool", "flatten", "dense"]
    assert page.value("features").sizes == [2, 8, "height", "width"]
    assert page.value("kernel").storage == [8 * 27, 4 * 8 * 27, ""]
    assert [node.multiply_adds for node in page.nodes] == ["432*height*width", 0, 0, 0, 80]
    assert page.nodes[0].attributes == [["pads", "[1, 1, 1, 1]"]]
    assert page.records["model"][0].fields["parameters"] == 8 * 27 + 40


def test_the_page_refers_to_nothing_outside(tmp_path):
    page = view(classifier_model(tmp_path))
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.tags)
    assert not re.search(r"https?:|url\(|@import", (tmp_path / "page.html").read_text())
    assert any("default-src 'none'" in attributes.get("content", "") for _, attributes in page.tags)


def test_shapes_agree_with_onnx(test_data, tmp_path):
    path = test_data / "models/onnx/ultraface_rfb320.onnx"
    library.view(path, tmp_path / "page.html")
    shown = {value.name: value.sizes for value in Page(tmp_path / "page.html").values}
    compared = 0
    for info in onnx.shape_inference.infer_shapes(onnx.load(path)).graph.value_info:
        sizes = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
        if sizes and all(sizes):
            assert shown[info.name] == sizes
            compared += 1
    assert compared > 100


@pytest.mark.parametrize("names", ["different", "equal"])
def test_each_call_of_a_function_has_its_own_shapes(tmp_path, names):
    text = FUNCTIONS if names == "different" else re.sub(r"\[[a-z]{4,}\]", "[same]", FUNCTIONS)
    page = view(save_text_model(tmp_path, text))
    graphs = [(graph.role, graph.form) for graph in page.records["graph"]]
    calls = [("Block", "call")] * 2 + [("Dense", "call")] * 2
    assert graphs == [("calls", "main"), *calls, ("Spare", "function")]
    assert [value.sizes for value in page.values if value.name == "p"] == [["n", 8], ["n", 2]]
    assert [node.multiply_adds for node in page.nodes if node.multiply_adds] == ["32*n", "16*n"]
    assert page.nodes[3].attributes == [["alpha", "@slope"]]


def test_a_function_that_calls_itself_is_shown_once(tmp_path):
    page = view(save_text_model(tmp_path, FUNCTIONS.replace("local.Dense(", "local.Block(")))
    assert [graph.role for graph in page.records["graph"]] == ["calls", "Block", "Dense", "Spare"]


@pytest.mark.parametrize("port", ["input", "output"])
def test_an_inner_port_may_lack_its_name(tmp_path, port):
    flow, calls = onnx.parser.parse_model(CONTROL_FLOW), onnx.parser.parse_model(FUNCTIONS)
    getattr(flow.graph.node[2].attribute[0].g, port)[0].ClearField("name")
    getattr(calls.functions[1], port)[0] = ""
    assert library.view(flow, tmp_path / "page.html").node_count == 10
    assert library.view(calls, tmp_path / "page.html").node_count >= 6


def test_every_kind_of_value_and_attribute(tmp_path):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32([1, 2]), "sparse"),
        numpy_helper.from_array(np.int64([0, 5])),
        [100, 100],
    )
    nodes = [
        helper.make_node("SequenceConstruct", ["x", "x"], ["list"]),
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node(
            "Mystery",
            ["words", "", "sparse", "nowhere"],
            ["y"],
            domain="private",
            large=2**62 + 1,
            many=list(range(1000)),
            real=0.1,
            table=numpy_helper.from_array(np.float16([[1, 2]])),
            text=["a", "b"],
        ),
    ]
    words = numpy_helper.from_array(np.array(["yes", "no"], object), "words")
    inputs, outputs = [value("x", shape=["n", 3])], [value("y", "int8", [7])]
    graph = helper.make_graph(nodes, "g", inputs, outputs, [words], sparse_initializer=[sparse])
    library.view(helper.make_model(graph), tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert page.value("list").type == "sequence<float32[n, 3]>"
    assert page.value("shape").elements == "[n, 3]"
    assert page.value("words").elements == '["yes", "no"]'
    assert (page.value("sparse").sizes, page.value("sparse").storage) == (
        [100, 100],
        [2, 24, "sparse"],
    )
    assert (page.value("y").type, page.value("y").sizes) == ("int8", [7])
    assert (page.value("nowhere").type, page.nodes[2].inputs[1]) == (None, None)
    attributes = dict(page.nodes[2].attributes)
    assert attributes.pop("many").endswith("62, 63, … 1000 in all]")
    assert attributes == {
        "large": str(2**62 + 1),
        "real": "0.1",
        "table": "float16[1, 2] [1.0, 2.0]",
        "text": '["a", "b"]',
    }


@pytest.mark.full
def test_every_backend_model_is_shown_whole_and_broken(tmp_path):
    for seed, case in enumerate(node_cases()):
        damaged, _ = broken(case.model, seed) or (case.model, None)
        for model in damaged, case.model:
            library.view(model, tmp_path / "page.html")
            page = Page(tmp_path / "page.html")
            shown = [page.records["operator"][n.operator].name for n in page.nodes if not n.graph]
            assert shown == [node.op_type for node in model.graph.node], case.name


def test_names_stay_text(tmp_path):
    plain = view(classifier_model(tmp_path)).tags
    name = "</script><!--<script>\"'&\u2028\\@@"
    node = helper.make_node(name, [name], ["y"], name, **{name: name})
    model = save_model(tmp_path, [node], [value(name, shape=[name])], [value("y")])
    model.write_bytes(model.read_bytes().replace(b"@@", b"\xff\xc0"))
    page = view(model, "--title", name)
    shown = name.replace("@@", "\\xff\\xc0")
    assert page.tags == plain
    assert (page.nodes[0].name, page.value(shown).sizes) == (shown, [shown])
    assert page.nodes[0].attributes == [[shown, f'"{shown}"']]


def external_model(folder, size):
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[size, size])
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="weights.html")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "g", [value("x", shape=[1, size])], [value("y")], [weight])
    (folder / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    return folder / "model.onnx"


def test_gigabytes_of_weights_are_not_needed(tmp_path):
    page = view(external_model(tmp_path, 30000))
    assert page.value("w").storage == [30000**2, 4 * 30000**2, "external"]
    assert (page.value("y").sizes, page.nodes[0].multiply_adds) == ([1, 30000], 30000**2)


def test_nothing_is_lost(tmp_path):
    model = external_model(tmp_path, 2)
    (tmp_path / "weights.html").write_bytes(bytes(16))
    profile = save_events(tmp_path, [node_event("n", "Add", 1)])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in before:
        assert "overwrite" in failure("view", model, "--profile", profile, "-o", path, code=2)
    assert "No space" in failure("view", model, "-o", "/dev/full")
    assert "not a profile" in failure("view", model, "--profile", model, "-o", tmp_path / "p.html")
    assert "-o PAGE.html" in failure("view", model, code=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_onnx_runtimes_times_reach_unnamed_and_inner_nodes(tmp_path):
    model = save_text_model(tmp_path, CONTROL_FLOW)
    profile = runtime_profile(model, [CONTROL_FLOW_FEED] * 3)
    times = view(model, "--profile", profile).times()
    # ONNX Runtime does not count the Constant.
    assert {nodes: step.name for nodes, step in times.items() if nodes != (step.name,)} == {
        ("Relu_1",): "Relu_0",
        ("Sigmoid_4",): "Sigmoid_3",
        ("Sigmoid_5",): "Sigmoid_4",
    }
    later = [event for event in kernel_events(profile) if event["run"]]
    wave = sum(event["dur"] for event in later if event["name"] == "wave_kernel_time")
    assert (times["wave",].time, times["wave",].calls) == (wave / 2, 3)
    outermost = [e["dur"] for e in later if not e["name"].startswith(("wave", "keep", "inner"))]
    # Times are whole microseconds, so a body may seem to outlast its owner by that much.
    assert sum(step.time for step in times.values()) == pytest.approx(sum(outermost) / 2, abs=7)


@pytest.mark.parametrize(
    ("name", "op_type", "nodes"),
    [
        ("conv", "FusedConv", ("conv",)),
        ("active_nchwc", "Conv", ("conv", "relu")),
        ("pooled_nchwc_token_3", "GlobalAveragePool", ("pool",)),
        ("dense/MatMulScaleFusion/", "FusedMatMul", ("dense",)),
        ("conv_2", "Conv", ()),
    ],
)
def test_the_names_of_onnx_runtimes_fusions(tmp_path, name, op_type, nodes):
    profile = save_events(tmp_path, [node_event(name, op_type, 5)])
    summary = library.view(classifier_model(tmp_path), tmp_path / "page.html", profile=profile)
    assert list(Page(tmp_path / "page.html").times()) == [nodes]
    assert summary == (5, 1, 0 if nodes else 1)


def test_an_ambiguous_name_is_not_guessed(tmp_path):
    model = save_text_model(tmp_path, CONTROL_FLOW.replace("[other] q = Cos", "[inner] q = Sin"))
    profile = save_events(tmp_path, [node_event("inner", "Sin", 5)])
    done = tenon("view", model, "--profile", profile, "-o", tmp_path / "page.html")
    assert "1 of the profile's 1 steps name no node" in done.stderr


def test_tenons_times_reach_fused_nodes_inside_calls(tmp_path):
    model = save_text_model(tmp_path, FUNCTIONS)
    tenon("bench", model, "--runs", 3, "--profile", tmp_path / "profile.json")
    page = view(model, "--profile", tmp_path / "profile.json")
    steps = [[page.nodes[number] for number in step.nodes] for step in page.records["step"]]
    products = [nodes for nodes in steps if nodes[0].multiply_adds]
    fused = [nodes for nodes in products if "activate" in [node.name for node in nodes]]
    assert [nodes[0].multiply_adds for nodes in fused] == ["32*n", "16*n"]


def test_python_takes_every_form_of_model(tmp_path):
    path = classifier_model(tmp_path)
    tenon("view", path, "-o", tmp_path / "page.html", "--title", "T")
    for model in path, path.read_bytes(), onnx.load(path), library.load(path):
        assert library.view(model, tmp_path / "own.html", title="T").node_count == 5
        assert (tmp_path / "own.html").read_bytes() == (tmp_path / "page.html").read_bytes()
    with pytest.raises(library.ArgumentError, match="overwrite"):
        library.view(library.load(path), path)
    assert len(os.listdir(tmp_path)) == 3
