"""Models and helpers for the tests of `display`, `print` and `stat`."""

import csv
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import onnx
from onnx import helper, numpy_helper

HOSTILE_NAMES = [
    "=1+1",
    "+SUM(A1)",
    "-2",
    "@x",
    'a,"b";c',
    "\x1b[2Jwipe",
    "<r><t>rich</t></r>",
    "名前\u202e",
]

CONTROL_FLOW = """
<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
flow (float[n, 4] x, bool c, seq(float[k]) s) => (float[n, 3] y, float[5, n, 3] all)
  <float[4, 3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, int64 five = {5}>
{
  [pick] y = If (c) <
    then_branch = yes () => (t) { t = MatMul (x, w) },
    else_branch = no () => (e) <float[2] two = {2, 3}> {
      d = local.Twice (x)
      half = MatMul (d, w)
      e = MatMul (half, last)
    }>
  last = Constant <value = float[3, 3] {1, 0, 0, 0, 1, 0, 0, 0, 1}> ()
  all = Loop (five, "") <body = turn (i, go) => (more, row) {
    more = Identity (go)
    row = MatMul (x, w)
  }>
}
<domain: "local", opset_import: ["" : 18]>
Twice (a) => (b) {
  factor = Constant <value_float = 2.0> ()
  b = Mul (a, factor)
}
"""


def control_flow_model():
    """Its nodes are not sorted."""
    return onnx.parser.parse_model(CONTROL_FLOW)


def model_of(nodes, inputs=(), outputs=(), weights=None, opset=21, **graph_fields):
    initializers = [numpy_helper.from_array(a, name) for name, a in (weights or {}).items()]
    graph = helper.make_graph(nodes, "g", inputs, outputs, initializers, **graph_fields)
    versions = {"": opset, "ai.onnx.ml": 5, "com.microsoft": 1, "custom": 1}
    opsets = [helper.make_opsetid(*entry) for entry in versions.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def sparse_tensor(name, values, positions, dims):
    return helper.make_sparse_tensor(
        numpy_helper.from_array(values, name), numpy_helper.from_array(np.array(positions)), dims
    )


def hostile_model():
    return model_of([], weights={name: np.ones(2, np.float32) for name in HOSTILE_NAMES})


def saved(folder, model, name="model.onnx"):
    (folder / name).write_bytes(model.SerializeToString())
    return folder / name


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_xlsx(path):
    """The first sheet's rows, as cells by column letter. No cell may hold a formula."""
    with zipfile.ZipFile(path) as book:
        sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    assert not sheet.findall(".//{*}f")

    def content(cell):
        text = "".join(cell.itertext())
        return text if cell.get("t") == "inlineStr" else float(text)

    return [
        {re.sub(r"\d", "", cell.get("r")): content(cell) for cell in row}
        for row in sheet.iterfind(".//{*}row")
    ]
