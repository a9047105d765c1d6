"""Symbolic shapes against the sizes that come out, and against ONNX Runtime's own inference."""

import logging
import math
import re

import onnx
import pytest
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

import tenon
from bench import large_models, models
from oracle import parse, reference_session
from shared_models import FEEDS, feeds_of

FUNCTIONS = {"floor": math.floor, "broadcast": lambda a, b: b if a == 1 else a}


def dims_of(text, opset=19):
    return {name: value.dims for name, value in tenon.infer_shapes(parse(text, opset)).items()}


def test_expressions_through_computed_shapes():
    dims = dims_of("""g (float[batch, seq, 8] x, float[batch, past, 8] cache) => (float[?, ?, ?] y)
        <int64[1] two = {2}, int64[1] four = {4}, int64[1] rest = {-1}> {
        joined = Concat<axis = 1>(cache, x)
        length = Shape<start = 1, end = 2>(x)
        doubled = Mul(length, two)
        target = Concat<axis = 0>(rest, doubled, four)
        y = Reshape(x, target)
        places = NonZero(x)
    }""")
    assert dims["joined"] == ("batch", "seq+past", 8)
    assert dims["y"] == ("batch", "2*seq", 4)
    assert dims["places"][0] == 3
    assert re.fullmatch(r"unknown\d+", dims["places"][1])


def test_a_resize_to_computed_sizes_is_static():
    dims = dims_of("""g (float[2, 3, 4, 5] x) => (float[?, ?, ?, ?] y)
        <int64[1] zero = {0}, int64[1] two = {2}, int64[2] size = {8, 10}> {
        shape = Shape(x)
        leading = Slice(shape, zero, two)
        sizes = Concat<axis = 0>(leading, size)
        y = Resize(x, "", "", sizes)
    }""")
    assert dims["y"] == (2, 3, 8, 10)


def test_expressions_through_branches_and_loops():
    dims = dims_of("""g (float[n, 4] x, bool c) => (float[?, ?] y) <int64 zero = {0}> {
        same, differs = If(c) <
            then_branch = a () => (float[?, ?] a0, float[?, ?] a1) { a0 = Neg(x) a1 = Abs(x) },
            else_branch = b () => (float[?, ?] b0, float[?, ?] b1) {
                b0 = Relu(x) b1 = Concat<axis = 0>(x, x)
            }>
        shape = Shape(x)
        n = Gather(shape, zero)
        y, grown, stack = Loop(n, "", x, x) <
            body = step (int64 i, bool go, float[?, ?] s, float[?, ?] t)
                => (bool on, float[?, ?] s1, float[?, ?] t1, float[?, ?] each) {
                on = Identity(go) s1 = Add(s, x) t1 = Concat<axis = 0>(t, x) each = Neg(s)
            }>
    }""")
    assert dims["same"] == dims["y"] == ("n", 4)
    assert dims["stack"] == ("n", "n", 4)
    for name in ("differs", "grown"):
        assert dims[name][0].startswith("unknown")
        assert dims[name][1] == 4


def name_free_sizes(model):
    """Names the inputs' free sizes so that Python can evaluate them. Equal names stay equal."""
    names = {}
    weights = {weight.name for weight in model.graph.initializer}
    places = {}
    for port in model.graph.input:
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            if dim.dim_value <= 0 and port.name not in weights:
                given = dim.dim_param if dim.dim_param not in ("", "None") else (port.name, axis)
                dim.dim_param = names.setdefault(given, f"size{len(names)}")
                places[dim.dim_param] = (port.name, axis)
    # The exporter's own annotations would hand ONNX Runtime the answers.
    del model.graph.value_info[:]
    for port in model.graph.output:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    return places


def sizes_known_to_onnxruntime(model, names):
    """The (value, axis) pairs for which it has a number or an expression over the inputs' sizes."""
    inference = SymbolicShapeInference(
        2**31 - 1, auto_merge=True, guess_output_rank=False, verbose=0
    )
    inference._preprocess(model)
    logging.disable()
    try:
        while inference.run_:
            inference._infer_impl()
    except Exception:
        pass  # What it found before it gave up still counts.
    finally:
        logging.disable(logging.NOTSET)
    allowed = {*names, "floor", "ceiling", "Min", "Max", "Mod"}
    return {
        (name, axis)
        for name, info in inference.known_vi_.items()
        for axis, dim in enumerate(info.type.tensor_type.shape.dim)
        if dim.HasField("dim_value")
        or (dim.dim_param and set(re.findall(r"[A-Za-z_]\w*", dim.dim_param)) <= allowed)
    }


def after_an_if(model):
    tainted = set()
    for node in model.graph.node:
        if node.op_type == "If" or tainted & set(node.input):
            tainted |= set(node.output)
    return tainted


def check_model(path, samples):
    model = onnx.load(path)
    places = name_free_sizes(model)
    inferred = tenon.infer_shapes(model.SerializeToString())
    values = [name for node in model.graph.node for name in node.output if name]
    values = [name for name in values if inferred[name].type not in ("sequence", "optional", "map")]
    assert {name for name in values if inferred[name].dims is None} <= after_an_if(model)
    expected = sizes_known_to_onnxruntime(model, places)

    del model.graph.output[:]
    if not any(opset.domain == "" for opset in model.opset_import):
        model.opset_import.add(version=9)
    for name in values:
        model.graph.node.add(op_type="Shape", input=[name], output=[f"{name}/shape"])
        model.graph.output.add(name=f"{name}/shape")
    session = reference_session(model.SerializeToString())
    wrong, missing, checked = set(), [], 0
    for feeds in samples:
        sizes = {name: feeds[port].shape[axis] for name, (port, axis) in places.items()}
        for name, shape in zip(values, session.run(None, feeds), strict=True):
            dims = inferred[name].dims
            for axis, (dim, size) in enumerate(
                zip(dims or [None] * len(shape), shape, strict=True)
            ):
                if dim is None or "unknown" in str(dim):
                    missing += [(name, axis, dim)] * ((name, axis) in expected)
                elif eval(str(dim), FUNCTIONS | sizes) == size:
                    checked += 1
                else:
                    wrong.add((name, axis, dim, size))
    assert not wrong
    assert not missing
    assert checked


DYNAMIC = [name for name, (_, sizes) in FEEDS.items() if len(sizes) > 1]


@pytest.mark.parametrize("name", DYNAMIC)
def test_shared_models(test_data, name):
    check_model(test_data / "models" / "onnx" / f"{name}.onnx", feeds_of(name))


CATALOGUE = {**models.CATALOGUE, **large_models.CATALOGUE}


@pytest.mark.full
@pytest.mark.heavy
@pytest.mark.parametrize(
    "name", [name for name, model in CATALOGUE.items() if len(model.cases) > 1]
)
def test_catalogued_models(name):
    model = CATALOGUE[name]
    try:
        path = model.path()
    except models.UnavailableError as reason:
        pytest.skip(str(reason))
    check_model(path, [model.feeds(case) for case in model.cases])
