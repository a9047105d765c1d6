"""`ops` lists what Tenon runs and what a model uses."""

import onnx

import tenon
from command_line import DEMO, reports
from command_line import tenon as command

IMPORTS = 'opset_import: ["" : 19, "local" : 1]'
MODEL = f"""<ir_version: 9, {IMPORTS}>
g (float[2,3] x, bool c) => (float[2,3] y) {{
    a = local.Twice (x)
    b = local.Twice (a)
    y = If (c) <
        then_branch = yes () => (t) {{ t = Neg (b) }},
        else_branch = no () => (u) {{ u = LAST }}
    >
}}
<domain: "local", {IMPORTS}> Twice (a) => (c) {{ b = Neg (a) c = Neg (b) }}
<domain: "local", {IMPORTS}> Unused (a) => (b) {{ b = local.Unknown (a) }}
"""


def model_with(last):
    return onnx.parser.parse_model(MODEL.replace("LAST", last))


def test_every_standard_operator_is_covered_at_every_opset():
    table = {(operator.domain, operator.name): operator for operator in tenon.ops()}
    newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
    gaps = {}
    for name, domain in {(s.name, s.domain) for s in onnx.defs.get_all_schemas_with_history()}:
        operator = table.get((domain or "ai.onnx", name))
        for opset in range(1, newest.get(domain, 0) + 1):
            if onnx.defs.has(name, opset, domain) and not (operator and operator.covers(opset)):
                gaps.setdefault(name, []).append(opset)
    assert gaps == {}


def test_the_table_is_sorted_and_joins_an_operators_descriptors():
    table = tenon.ops()
    keys = [(operator.domain, operator.name) for operator in table]
    assert keys == sorted(set(keys))
    assert tenon.Operator("ai.onnx", "Add", ((1, None),)) in table
    acos = table[keys.index(("ai.onnx", "Acos"))]
    assert (acos.covers(6), acos.covers(7)) == (False, True)


def test_a_models_subgraphs_and_called_functions_count():
    report = tenon.ops(model_with("Abs (b)").SerializeToString())
    assert (report.runs, report.obstacle) == (True, None)
    assert [(u.domain, u.name, u.opset, u.count, u.is_function) for u in report.operators] == [
        ("ai.onnx", "Abs", 19, 1, False),
        ("ai.onnx", "If", 19, 1, False),
        ("ai.onnx", "Neg", 19, 3, False),
        ("local", "Twice", 1, 2, True),
    ]


def test_the_verdict_rests_on_operators_and_on_shapes():
    report = tenon.ops(model_with("local.Unused (b)").SerializeToString())
    assert [use.name for use in report.operators if not use.runs] == ["Unknown"]
    assert "local:Unknown" in report.obstacle
    report = tenon.ops(model_with("Shape (b)").SerializeToString())
    assert all(use.runs for use in report.operators)
    assert "output 0 of its branches" in report.obstacle


def test_the_command_prints_the_support_table():
    rows = [line.split() for line in command("ops").stdout.splitlines()]
    assert rows[:2] == [["domain", "operator", "opsets"], ["ai.onnx", "Abs", "1+"]]
    (report,) = reports("ops")
    assert report["operators"][0] == {"domain": "ai.onnx", "name": "Abs", "opsets": [[1, None]]}
    assert len(rows) - 1 == len(report["operators"]) == len(tenon.ops())


def test_the_command_says_whether_a_model_runs(tmp_path):
    assert command("ops", DEMO / "fashion.onnx").stdout.endswith("\nTenon can run this model.\n")
    model, path = model_with("Gelu (b)"), tmp_path / "model.onnx"
    model.graph.node[0].op_type = "\x1b[2J"
    onnx.save(model, path)
    done = command("ops", path, code=1)
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "ai.onnx Gelu 19 1 no, only at opset 20+" in rows
    assert r"local \x1b[2J 1 1 no" in rows
    assert "local Twice 1 1 function" in rows
    assert "Gelu (opset 19" in done.stderr
    (report,) = reports("ops", path, code=1)
    assert (report["runs"], report["operators"][0]["runs"]) == (False, False)
    assert report["obstacle"] == tenon.ops(path).obstacle
