"""`check` finds each fault once, with its node, and agrees with onnx.checker."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tenon
from backend_cases import ONNX_TEST_DATA, node_cases
from broken_models import broken
from command_line import DEMO, reports
from command_line import tenon as command

IMPORTS = 'opset_import: ["" : 19, "local" : 1]'
FUNCTION = f'<domain: "local", {IMPORTS}>'


def parse(text):
    return onnx.parser.parse_model(f"<ir_version: 9, {IMPORTS}> {text}")


def lines(findings):
    return [
        f"{finding.graph}|{finding.node.name if finding.node else ''}|{finding.message}"
        + f" +{finding.repeats}" * bool(finding.repeats)
        for finding in findings
    ]


def assert_lines(findings, patterns):
    found = lines(findings)
    assert len(found) == len(patterns), found
    for line, pattern in zip(found, patterns, strict=True):
        assert re.fullmatch(".*".join(map(re.escape, pattern.split("..."))), line), found


def assert_faults(model, *patterns, notes=()):
    """Each pattern is "graph|node|message", where "..." is any text and " +N" counts repeats."""
    result = tenon.check(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model)
    assert_lines(result.faults, patterns)
    assert_lines(result.notes, notes)


def onnx_complaint(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        return str(error)
    return None


def body(nodes, declared=""):
    return parse(f"g (float[2,3] x, bool c) => (float[2,3] y) {declared} {{ {nodes} }}")


def branches(then_nodes, else_nodes="u = Neg (x)"):
    return f"""If (c) <
        then_branch = a () => (t) {{ {then_nodes} }}, else_branch = b () => (u) {{ {else_nodes} }}
    >"""


@pytest.mark.parametrize(
    ("nodes", "fault"),
    [
        (
            "a = Relu (z) b = Neg (z) y = Add (a, b)",
            "|Relu_0|...reads 'z', which nothing defines +1",
        ),
        ("a = Relu (x)", "||nothing produces the output 'y'"),
        (
            "a = Shape (x) a = Neg (x) y = Add (a, x)",
            "|Neg_1|...defines 'a', which is already defined",
        ),
        ("y = Neg (b) b = Neg (a) a = Neg (x)", "|Neg_0|...the nodes must be sorted +1"),
        ("a = Add (x, b) b = Neg (a) y = Neg (b)", "|Add_0|...from node 'Neg_1'...has a cycle"),
        ("y = Add (x, y)", "|Add_0|...has a cycle"),
        ("a = other.Op (x) y = other.Op (a)", "|Op_0|...no opset for its domain, other +1"),
        ("a = Rellu (x) y = Neg (a)", "|Rellu_0|...ai.onnx has no such operator"),
        ("y = Gelu (x)", "|Gelu_0|...newer than opset 19 of ai.onnx"),
        ("y = Upsample (x, x)", "|Upsample_0|...removed from ONNX in opset 10"),
        ("y = Add (x)", "|Add_0|...its input 1 ('B') is missing"),
        ("y = Relu <alpha = 1.0> (x)", "|Relu_0|...attribute 'alpha'...does not take"),
        ("y = Elu <alpha = 1.0, alpha = 2.0> (x)", "|Elu_0|...two attributes named 'alpha'"),
        ('y = Pad <mode = "mirror"> (x, x)', "|Pad_0|...'mode' is 'mirror'..."),
        ("a = Add (x, c) s = Shape (a) y = Reshape (a, s)", "|Add_0|...its input 'B' is bool..."),
        ("a = MatMul (x, x) y = MatMul (a, a)", "|MatMul_0|...cannot be multiplied"),
        (
            "s = Shape (x) a = ConstantOfShape <value = bfloat16[1] {1}> (s) y = Neg (x)",
            "|ConstantOfShape_1|...is bfloat16...",
        ),
        (
            "y = Transpose (x)",
            "|Transpose_0|...'y' is float32 [3, 2], but is declared as float32 [2, 3]",
        ),
        ("y = " + branches("t = MatMul (x, x)"), "If_0/then_branch|MatMul_0|...be multiplied"),
        ("y = " + branches("t = Neg (y)"), "|If_0|...has a cycle"),
        ("y = " + branches("t = Shape (x)"), "|If_0|...output 0 of its branches..."),
        (
            "t = Shape (x) y = " + branches("t = Neg (t)"),
            "If_1/then_branch|Neg_0|...outer graph already does",
        ),
    ],
)
def test_one_mistake_is_one_fault(nodes, fault):
    assert_faults(body(nodes), fault)


def test_every_fault_comes_in_one_run():
    assert_faults(
        body("y = Sum (a, b, d, e) a = MatMul (x, x) b = Relu (z) d = Nope (x) e = Not (x)"),
        "|Sum_0|...must be sorted +3",
        "|MatMul_1|...cannot be multiplied",
        "|Relu_2|...nothing defines",
        "|Nope_3|...no such operator",
        "|Not_4|...expected bool",
    )


def test_a_cycle_hides_neither_disorder_nor_faults_beside_it():
    assert_faults(
        body("a = Add (x, b) b = Neg (a) y = Add (b, d) d = Not (x)"),
        "|Add_0|...has a cycle",
        "|Add_2|...must be sorted",
        "|Not_3|...expected bool",
    )


def test_a_chain_of_stale_declarations_is_one_fault():
    declared = "<float[1,3] a, float[1,3] b, int32[2,3] d>"
    assert_faults(
        body("a = Neg (x) b = Neg (a) d = Neg (b) y = Neg (d)", declared),
        "|Neg_0|...'a' is float32 [2, 3], but is declared as float32 [1, 3] +1",
        "|Neg_2|...declared as int32 [2, 3]",
    )


def test_an_unknown_operator_is_a_note_and_its_declared_result_counts():
    assert_faults(
        body("a = local.Op (x) b = local.Op (x) y = Add (a, x)", "<float[4] a>"),
        "|Add_2|...do not broadcast",
        notes=["|Op_0|...does not know this operator of local... +1"],
    )


def loop(nodes):
    graph = f"b (int64 i, bool go, state) => (on, next) {{ on = Identity (go) {nodes} }}"
    return body(f"grown = Loop (, c, x) <body = {graph}> y = Neg (x)")


def test_a_loop_body_is_inferred_again_but_reported_once():
    assert_faults(
        loop("next = Concat <axis = 0> (state, x) bad = MatMul (x, x) first = MatMul (state, x)"),
        "Loop_0/body|MatMul_2|...cannot be multiplied",
        "Loop_0/body|MatMul_3|...cannot be multiplied",
    )


def test_a_branch_in_a_loop_may_suit_later_iterations_only():
    later = branches("t = MatMul (x, state)", "u = Neg (state)")
    assert_faults(loop(f"next = Concat <axis = 0> (state, x) result = {later}"))


def test_a_branch_that_shapes_rule_out_is_a_note():
    choice = branches("t = MatMul (x, x)").replace("(c)", "(is_one)")
    assert_faults(
        body(
            f"n = Size (x) one = Constant <value_int = 1> () is_one = Equal (n, one) y = {choice}"
        ),
        notes=["If_3/then_branch|MatMul_0|...this branch is never taken"],
    )


@pytest.mark.parametrize(
    ("functions", "fault"),
    [
        (["F (a) => (b) { b = Neg (z) }"], "function local:F|Neg_0|...nothing defines"),
        (["F (a) => (b) { b = MatMul (a, a) }"], "|F_0/MatMul_0|...cannot be multiplied"),
        (["F () => (b) { b = Constant <value_int = 1> () }"], "|F_0|...its definition has 0 and 1"),
        (["F (a) => (b) { b = Elu <alpha: float = @k> (a) }"], "function local:F|Elu_0|...'k'..."),
        (
            ["F <k> (a) => (b) { b = Elu <alpha: int = @k> (a) }"],
            "function local:F|Elu_0|...expected float",
        ),
        (["F (a) => (b) { b = Neg (a) }"] * 2, "function local:F||the function is defined twice"),
        (
            ["F (a) => (b) { b = local.G (a) }", "G (a) => (b) { b = local.F (a) }"],
            "function local:G|F_0|...the function calls itself",
        ),
        (
            ["F (a) => (b) { b = Neg (a) }", "Unused (a) => (b) { b = Add (a) }"],
            "function local:Unused|Add_0|...is missing",
        ),
    ],
)
def test_faults_in_functions(functions, fault):
    model = body("y = local.F (x)")
    model.functions.extend(onnx.parser.parse_function(FUNCTION + text) for text in functions)
    assert_faults(model, fault)


def with_weights(model, **shapes):
    arrays = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model


def test_mxnets_prelu_slope_is_diagnosed_with_its_repair():
    text = "g (float[1,64,112,112] x) => (float[1,64,112,112] y) { y = PRelu (x, slope) }"
    assert_faults(
        with_weights(parse(text), slope=[64]),
        "|PRelu_0|...[64], which does not broadcast...reshape it to [64, 1, 1]",
    )
    assert_faults(with_weights(parse(text), slope=[64, 1, 1]))


def test_a_short_weight_is_one_fault_however_many_read_it():
    model = with_weights(body("a = Add (x, w) y = Mul (a, w)"), w=[3])
    model.graph.initializer[0].raw_data = bytes(8)
    assert_faults(model, "||weight 'w': it holds 8 bytes, but float32 [3] needs 12")


def test_missing_external_data_is_one_fault_and_shapes_are_still_checked(tmp_path):
    model = with_weights(body("a = Add (x, v) y = Mul (a, w)"), v=[3], w=[500])
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    mismatch = "|Mul_1|...do not broadcast"
    assert_faults(path, mismatch)
    (tmp_path / "data").write_bytes(bytes(100))
    assert_faults(path, "||weight 'w': its data file 'data' is truncated...", mismatch)
    (tmp_path / "data").unlink()
    assert_faults(path, "||weight 'v': cannot open its external data file... +1", mismatch)


def test_large_tensors_are_not_loaded(tmp_path):
    """Unpacking either would take a terabyte of memory."""
    tensor = onnx.TensorProto(name="w", data_type=onnx.TensorProto.INT4, dims=[1 << 40])
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="data")
    with (tmp_path / "data").open("wb") as file:
        file.truncate(1 << 39)
    model = body("y = Neg (x) a = Identity (w)")
    model.ir_version, model.opset_import[0].version = 10, 21
    model.graph.initializer.append(tensor)
    model.graph.node.append(onnx.helper.make_node("Constant", [], ["k"], value=tensor))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert_faults(tmp_path / "model.onnx")


def test_a_later_opset_is_a_note():
    model = body("a = Future (x) y = Neg (a)")
    model.opset_import[0].version = 1000
    assert_faults(model, notes=["|Future_0|...not 1000 +1"])


def test_every_backend_model_is_sound():
    models = {case.name: case.model.SerializeToString() for case in node_cases()}
    models |= {str(path): path for path in ONNX_TEST_DATA.rglob("*.onnx")}
    assert len(models) > len(node_cases())
    faults = {name: lines(tenon.check(model).faults) for name, model in models.items()}
    assert {name: found for name, found in faults.items() if found} == {}


def test_other_peoples_models_are_sound(test_data):
    paths = sorted((test_data / "models" / "onnx").glob("*.onnx"))
    assert paths
    assert [line for path in paths for line in lines(tenon.check(path).faults)] == []


# docs/command-line.md gives the reasons.
LET_BE = re.compile(
    r"SequenceMap.*existing shape differ|Momentum.*existing shape differ"
    r"|present_key and present_value must be requested together",
    re.DOTALL,
)


def test_what_onnx_checker_catches_is_caught():
    cases, caught, missed = node_cases(), 0, {}
    for seed in range(3 * len(cases)):
        case = cases[seed % len(cases)]
        if not (outcome := broken(case.model, seed)):
            continue
        model, change = outcome
        complaint, result = onnx_complaint(model), tenon.check(model.SerializeToString())
        caught += bool(complaint and result.faults)
        if complaint and not result.faults and not LET_BE.search(complaint):
            missed[seed, case.name, change] = complaint
    assert missed == {}
    assert caught > 4000


def test_the_command_prints_faults_as_text_and_as_json(tmp_path):
    assert command("check", DEMO / "fashion.onnx").stdout == "No faults.\n"
    model = body("a = local.Op (x) y = " + branches("t = Neg (z)"))
    model.graph.node[1].name = "\x1b[2J"
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    done = command("check", path, code=1)
    note, fault = done.stdout.splitlines()
    message = "node 'Neg_0' (Neg) reads 'z', which nothing defines"
    assert note.startswith("note: node 'Op_0' (Op): ")
    assert fault == rf"fault: in \x1b[2J/then_branch: {message}"
    assert done.stderr == f"tenon: {path} has 1 fault\n"
    (report,) = reports("check", path, code=1)
    node = {"name": "Neg_0", "op_type": "Neg"}
    assert report["faults"] == [
        {"message": message, "node": node, "graph": "\x1b[2J/then_branch", "repeats": 0}
    ]
    assert len(report["notes"]) == 1
