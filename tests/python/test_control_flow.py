"""Subgraphs and functions inside the engine. The differential tests cover their results."""

import threading
import time

import numpy as np
import onnx
import pytest

import tenon
from oracle import assert_matches, parse

RECURRENCE = """g (float[n, 2] x, int64 count) => (float[?, ?] y, float[?, ?, ?] all)
    <float[2, 2] w = {0.5, -1, 0.25, 1}> {
    y, all = Loop(count, "", x) <body = step (int64 i, bool go, float[?, ?] h)
        => (bool on, float[?, ?] next, float[?, ?] each) {
        on = Identity(go) product = MatMul(h, w) sum = Add(product, x) next = Tanh(sum)
        each = Neg(next)
    }>
}"""


def test_a_loop_body_gets_fused_steps(tmp_path):
    model = parse(RECURRENCE)
    x = np.random.default_rng(0).standard_normal((3, 2), np.float32)
    assert_matches(
        model, *({"x": x[:n], "count": np.array(count)} for n, count in [(3, 5), (1, 1)])
    )
    (tmp_path / "loop.onnx").write_bytes(model)
    steps = tenon.bench(tmp_path / "loop.onnx", ["x=float32(3,2)", "count=4"], runs=1).steps
    covered = {step.kernel: [node.op_type for node in step.nodes] for step in steps}
    assert covered["gemm"] == ["MatMul", "Add", "Tanh"]
    assert covered["elementwise"] == ["Neg"]


@pytest.mark.parametrize("node_by_node", [False, True])
def test_an_endless_loop_can_be_stopped(node_by_node):
    model = parse("""g (float x) => (float y) {
        y = Loop("", "", x) <body = step (int64 i, bool go, float h) => (bool go, float h) { }>
    }""")
    session, options = tenon.InferenceSession(model, node_by_node=node_by_node), tenon.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(tenon.CancelledError):
        session.run(None, {"x": np.array(1, np.float32)}, options)


@pytest.mark.parametrize("node_by_node", [False, True])
def test_a_branch_for_other_shapes_fails_only_when_taken(node_by_node):
    model = parse("""g (float[2, 3] x, bool c) => (float[?, ?] y) <int64[1] first = {0}> {
        y = If(c) <then_branch = a () => (float[?] a0) { a0 = Squeeze(x, first) },
                   else_branch = b () => (float[?, ?] b0) { b0 = Neg(x) }>
    }""")
    session, x = (
        tenon.InferenceSession(model, node_by_node=node_by_node),
        np.ones((2, 3), np.float32),
    )
    np.testing.assert_array_equal(session.run(None, {"x": x, "c": np.array(False)})[0], -x)
    with pytest.raises(tenon.InputError, match=r"Squeeze.*not of size 1"):
        session.run(None, {"x": x, "c": np.array(True)})


@pytest.mark.parametrize("node_by_node", [False, True])
@pytest.mark.parametrize("size", [2, 100])  # Inference computes the first, and folding the second.
def test_an_index_out_of_range_fails_only_when_its_branch_is_taken(node_by_node, size):
    model = parse(f"""g (float x, bool c) => (float y)
        <int64[1] n = {{{size}}}, int64 i = {{200}}> {{
        y = If(c) <then_branch = a () => (float a0) {{ z = ConstantOfShape(n) a0 = Gather(z, i) }},
                   else_branch = b () => (float b0) {{ b0 = Neg(x) }}>
    }}""")
    session = tenon.InferenceSession(model, node_by_node=node_by_node)
    x = np.ones((), np.float32)
    assert session.run(None, {"x": x, "c": np.array(False)}) == [-1]
    with pytest.raises(tenon.InputError, match=r"Gather.*out of range"):
        session.run(None, {"x": x, "c": np.array(True)})


@pytest.mark.parametrize(
    ("before", "after", "inside"),
    [
        ("d = Mul(x, k)", "s = Mul(d, k)", "gate = Sigmoid(s) a0 = Mul(x, gate)"),
        (
            "mean = ReduceMean<axes = [-1]>(x) d = Sub(x, mean)",
            "s = Mul(d, d) v = ReduceMean<axes = [-1]>(s) p = Add(v, k) w = Sqrt(p) u = Div(d, w)",
            "scaled = Mul(u, k) a0 = Add(scaled, k)",
        ),
    ],
)
def test_a_pattern_that_starts_outside_a_branch(before, after, inside):
    text = f"""g (float[3, 4] t) => (float[?, ?] y) <float k = {{1.5}}> {{
        x = Transpose(t) {before} found = NonZero(t) n = Size(found) c = Cast<to = 9>(n) {after}
        y = If(c) <then_branch = a () => (float[?, ?] a0) {{ {inside} }},
                   else_branch = b () => (float[?, ?] b0) {{ b0 = Neg(t) }}>
    }}"""
    assert_matches(parse(text, 13), {"t": np.arange(12, dtype=np.float32).reshape(3, 4)})


def test_many_branches_that_read_one_value_compile_quickly():
    count = 10_000
    nodes = " ".join(
        f"""v{i + 1} = If(c) <then_branch = a () => (float a0) {{ a0 = Add(v{i}, v0) }},
                              else_branch = b () => (float b0) {{ b0 = Neg(v0) }}>"""
        for i in range(count)
    )
    model = parse(f"g (float v0, bool c) => (float v{count}) {{ {nodes} }}")
    start = time.thread_time()
    session = tenon.InferenceSession(model)
    assert time.thread_time() - start < 5
    assert session.run(None, {"v0": np.ones((), np.float32), "c": np.array(True)}) == [count + 1]


def with_functions(*bodies):
    header = '<domain: "own", opset_import: ["" : 19, "own" : 1]>'
    functions = "".join(f"{header} f{i} (a) => (b) {{ {body} }}" for i, body in enumerate(bodies))
    return parse("g (float x) => (float y) { y = own.f0(x) }" + functions)


def test_functions_that_never_end_or_multiply_are_refused():
    with pytest.raises(tenon.LimitError, match="calls itself"):
        tenon.InferenceSession(with_functions("b = own.f1(a)", "b = own.f0(a)"))
    doubling = [f"t = own.f{i + 1}(a) b = own.f{i + 1}(t)" for i in range(40)]
    with pytest.raises(tenon.LimitError, match=r"expand to more than"):
        tenon.InferenceSession(with_functions(*doubling, "b = Neg(a)"))


def test_a_fault_inside_a_function_names_the_call():
    with pytest.raises(tenon.ModelError, match=r"'f0_0/Add_0' \(Add\) reads 'ghost'"):
        tenon.InferenceSession(with_functions("b = Add(a, ghost)"))


def test_shapes_of_a_model_over_two_gigabytes_need_no_weights(tmp_path):
    size = 20_000
    chain = " ".join(f"v{i + 1} = MatMul(v{i}, w{i})" for i in range(3))
    model = onnx.load_from_string(
        parse(f"g (float[n, {size}] v0) => (float[?, ?] v3) {{ {chain} }}")
    )
    for i in range(3):
        weight = model.graph.initializer.add(
            name=f"w{i}", data_type=1, dims=[size, size], data_location=1
        )
        weight.external_data.add(key="location", value="never-opened.bin")
    (tmp_path / "large.onnx").write_bytes(model.SerializeToString())
    assert tenon.infer_shapes(tmp_path / "large.onnx")["v3"].dims == ("n", size)


@pytest.mark.parametrize(("count", "expected"), [("n", 5), ('""', 2)])
def test_a_loop_without_a_condition(count, expected):
    model = parse(f"""g (float x, int64 n) => (float y) {{
        y = Loop({count}, "", x) <body = f (int64 i, bool go, float h) => (bool on, float next) {{
            on = Not(go)
            next = Add(h, x)
        }}>
    }}""")
    feeds = {"x": np.array(1, np.float32), "n": np.array(4)}
    assert tenon.InferenceSession(model).run(None, feeds) == [expected]
