"""`convert --shape`: each sample of a batch must get what the original model gives it alone."""

import numpy as np
import onnx
import pytest

import command_line
import tenon
from oracle import assert_close
from surgery import dims, model_of, noise, results, saved


@pytest.fixture
def reshaped(tmp_path):
    """The converted model or, with a `code`, the message."""

    def convert(model, *shapes, code=0):
        path, output = saved(model, tmp_path / "in.onnx"), tmp_path / "out.onnx"
        flags = [word for shape in shapes for word in ("--shape", shape)]
        done = command_line.tenon("convert", path, "-o", output, *flags, code=code)
        return done.stderr if code else onnx.load(output)

    return convert


def baked(body, x, opset=19, functions="", **weights):
    """A model from `x` to `y` that declares the fixed shape of every value."""
    imports = ', "own" : 1' if functions else ""
    text = f"g (float{list(x)} x) => (y) {{ {body} }} {functions}"
    return onnx.shape_inference.infer_shapes(model_of(text, opset, 8, imports, **weights))


def by_parts(model, x, size, axis=0):
    parts = np.split(x, x.shape[0] // size)
    return [np.concatenate([results(model, x=part)[0] for part in parts], axis)]


LSTM = {"w": noise(1, 8, 4), "r": noise(1, 8, 2)}
ONE_SAMPLE = {
    "flatten": baked("y = Reshape(x, s)", (1, 16, 1, 1), s=[1, 16]),
    "open axis": baked("y = Reshape(x, s)", (1, 4, 3), s=[1, -1]),
    "allowzero": baked("y = Reshape<allowzero = 1>(x, s)", (1, 4, 3), s=[1, 12]),
    "shared target": baked(
        "a = Reshape(x, s) b = Reshape(w, s) y = Add(a, b)", (1, 2, 3), s=[1, 6], w=noise(6)
    ),
    "constant node": baked("s = Constant<value_ints = [1, 3, 2]>() y = Reshape(x, s)", (1, 6)),
    "computed target": baked(
        "d = Shape<start = 2>(x) s = Concat<axis = 0>(h, d) y = Reshape(x, s)",
        (1, 4, 3), h=[1, 2, 2]
    ),
    "rows": baked(
        "a = Reshape(x, s) b = MatMul(a, w) y = Reshape(b, t)",
        (1, 5, 4), s=[5, 4], w=noise(4, 3), t=[1, 5, 3],
    ),
    "heads": baked(
        """a = Transpose<perm = [1, 0, 2]>(x) b = Reshape(a, s) q = Transpose<perm = [1, 0, 2]>(b)
        k = Transpose<perm = [1, 2, 0]>(b) m = MatMul(q, k) p = Softmax(m) o = MatMul(p, q)
        c = Transpose<perm = [1, 0, 2]>(o) d = Reshape(c, t) e = Gemm(d, w) f = Reshape(e, u)
        y = Transpose<perm = [1, 0, 2]>(f)""",
        (1, 5, 6), s=[5, 2, 3], t=[5, 6], w=noise(6, 6), u=[5, 1, 6],
    ),
    "hidden transposes": baked(
        """a = Reshape(x, s) all = LSTM<hidden_size = 2>(a, w, r) b = Reshape(all, t)
        c = Softmax<axis = 0>(b) y = Reshape(c, u)""",
        (1, 3, 4), s=[3, 1, 4], t=[2, 3, 1], u=[1, 6], **LSTM,
    ),
    "scatter": baked("y = ScatterND(x, i, u)", (1, 4), i=[[0, 1]], u=noise(1)),
    "scatter into a constant": baked(
        "y = ScatterND(w, i, x)", (1, 2), w=noise(1, 4), i=[[[0, 3], [0, 1]]]
    ),
    "gather": baked("y = GatherND(x, i)", (1, 4, 2), i=[[[0, 3], [0, 1], [0, 1]]]),
    "flat gather": baked("a = Reshape(x, s) y = Gather(a, i)", (1, 4, 2), s=[4, 2], i=[[3, 0, 0]]),
    "class token": baked("y = Concat<axis = 1>(token, x)", (1, 5, 4), token=noise(1, 1, 4)),
    "filled": baked("z = ConstantOfShape(s) y = Concat<axis = 1>(x, z)", (1, 4), s=[1, 2]),
    "resize": baked('y = Resize<mode = "linear">(x, , , s)', (1, 2, 3, 3), s=[1, 2, 5, 7]),
    "slice": baked("y = Slice(x, a, b)", (1, 6), a=[0, 1], b=[1, 4]),
    "old slice": baked("y = Slice<starts = [0, 1], ends = [1, 4]>(x)", (1, 6), 9),
    "lstm": baked(
        """a = Transpose<perm = [1, 0, 2]>(x) all, h = LSTM<hidden_size = 2>(a, w, r, , n, h0, h0)
        y = Reshape(h, s)""",
        (1, 3, 4), n=np.int32([3]), h0=noise(1, 1, 2), s=[1, 2], **LSTM,
    ),
    "lstm step": baked(
        "a = Reshape(x, t) all, h = LSTM<hidden_size = 2>(a, w, r) y = Reshape(h, s)",
        (1, 4), t=[1, 1, 4], s=[1, 2], **LSTM,
    ),
    "branch": baked(
        """y = If(c) <then_branch = a () => (float[1, 6] p) { p = Reshape(x, s) },
        else_branch = b () => (float[1, 6] q) { q = Flatten(x) }>""",
        (1, 2, 3), c=True, s=[1, 6],
    ),
    "scan": baked(
        """a = Transpose<perm = [1, 0, 2]>(x) y = Scan<num_scan_inputs = 1, body = b
        (float[1, 4] sum, float[1, 4] row) => (float[1, 4] next) { next = Add(sum, row) }>(z, a)""",
        (1, 3, 4), z=noise(1, 4),
    ),
    "function": baked(
        "y = own.Flat(x)", (1, 2, 3),
        functions="""<domain: "own", opset_import: ["" : 19]>
        Flat (p) => (q) { s = Constant<value_ints = [1, 6]>() q = Reshape(p, s) }""",
    ),
}  # fmt: skip
FOUR_SAMPLES = {
    "rows": baked("a = Reshape(x, s) y = Reshape(a, t)", (4, 4, 6), s=[16, 6], t=[4, 24]),
    "expand": baked("y = Expand(x, s)", (4, 1, 3), s=[4, 5, 3]),
    "expanded token": baked(
        "e = Expand(t, s) y = Concat<axis = 1>(e, x)", (4, 2, 3), t=noise(1, 1, 3), s=[4, 1, 3]
    ),
    "repeated bias": baked("y = Add(x, b)", (4, 3), b=np.tile(noise(1, 3), (4, 1))),
    "lstm": baked(
        """a = Transpose<perm = [1, 0, 2]>(x) z = ConstantOfShape(zs)
        all, h = LSTM<hidden_size = 2>(a, w, r, , , z, z) y = Squeeze(h)""",
        (4, 3, 4), zs=[1, 4, 2], **LSTM,
    ),
}  # fmt: skip


@pytest.mark.parametrize("batch", ["N", 8])
@pytest.mark.parametrize(
    "model", [*ONE_SAMPLE.values(), *FOUR_SAMPLES.values()], ids=[*ONE_SAMPLE, *FOUR_SAMPLES]
)
def test_a_baked_batch_is_set_free(reshaped, model, batch):
    old, *others = dims(model.graph.input[0])
    changed = reshaped(model, ",".join([f"x={batch}", *"_" * len(others)]))
    assert dims(changed.graph.output[0])[0] == batch
    x = noise(8, *others)
    assert_close(results(changed, x=x), by_parts(model, x, old))


@pytest.mark.parametrize(
    "model",
    [
        baked("[culprit] y = Squeeze(x, a)", (1, 4), a=[0]),
        baked("[culprit] y = Squeeze(x)", (1, 4)),
        baked("[culprit] y = Gather(x, i)", (1, 4), i=0),
        baked("[culprit] m = ReduceMax(x) y = Div(x, m)", (1, 4)),
        baked("a = Reshape(x, s) [culprit] y = Softmax(a)", (1, 4), s=[4]),
        baked("a = Reshape(x, s) [culprit] y = Slice(a, b, e)", (1, 4), s=[2, 2], b=[0], e=[1]),
        baked("[culprit] y = Concat<axis = 0>(x, w)", (1, 4), w=noise(1, 4)),
        baked("[culprit] y = ScatterND(x, i, u)", (1, 4), i=[[0, 1], [0, 2]], u=noise(2)),
        baked("a = Transpose(x) [culprit] y = MatMul(x, a)", (1, 4)),
        baked("[culprit] y = Add(x, w)", (3, 4), w=noise(3, 4)),
        baked("[culprit] y = Reshape(x, s)", (6, 4), s=[2, 3, 4]),
        baked("[culprit] y, z = Split(x, s)", (3, 4), s=[1, 2]),
    ],
    ids=lambda model: next(node.op_type for node in model.graph.node if node.name),
)
def test_what_cannot_follow_is_named(reshaped, model, tmp_path):
    assert "node 'culprit'" in reshaped(model, "x=N,4", code=1)
    assert not (tmp_path / "out.onnx").exists()


def image_model(batch, height, width):
    body = """small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        large = Resize(small, , , sizes) sum = Add(x, large) flat = Reshape(sum, rows)
        soft = Softmax(flat) tokens = Transpose<perm = [0, 2, 1]>(soft) y = Reshape(tokens, grid)"""
    shape = (batch, 2, height, width)
    return baked(body, shape, sizes=shape, rows=[batch, 2, -1], grid=[batch, height, width, 2])


@pytest.mark.parametrize("shape", ["x=N,2,H,W", "x=3,2,7,10"])
@pytest.mark.parametrize("old", [(1, 4, 4), (2, 5, 6)])
def test_the_result_is_what_an_export_at_the_new_size_would_be(reshaped, old, shape):
    changed, x = reshaped(image_model(*old), shape), noise(3, 2, 7, 10)
    assert_close(results(changed, x=x), results(image_model(3, 7, 10), x=x))
    if "N" not in shape:
        assert len(changed.graph.node) == len(image_model(*old).graph.node)


def test_a_fixed_batch_beside_a_free_length(reshaped):
    text = """g (float[1, T, 4] x) => (float[1, T, 2, 2] y) {
        length = Shape<start = 1, end = 2>(x)
        rows = Reshape(x, open) target = Concat<axis = 0>(one, length, heads)
        y = Reshape(rows, target)
    }"""
    changed = reshaped(model_of(text, open=[-1, 4], one=[1], heads=[2, 2]), "x=batch,_,_")
    assert dims(changed.graph.output[0]) == ["batch", "T", 2, 2]
    assert_close(results(changed, x=noise(3, 5, 4)), [noise(3, 5, 4).reshape(3, 5, 2, 2)])


def test_sizes_that_are_only_set_free_get_names_of_their_own(reshaped):
    changed = reshaped(image_model(1, 4, 4), "x=-1,2,?,-1")
    assert dims(changed.graph.output[0]) == ["x_0", "x_2", "x_3", 2]


def test_a_batch_that_is_only_called_free(reshaped):
    model = model_of("g (float[N, 2, 3] x) => (float[1, 6] y) { y = Reshape(x, s) }", s=[1, 6])
    assert_close(results(reshaped(model, "N=5"), x=noise(5, 2, 3)), [noise(5, 2, 3).reshape(5, 6)])


@pytest.mark.parametrize("size", [8, 9, 10])
def test_the_output_shape_of_a_transposed_convolution_follows(reshaped, size):
    def upsampling(width, wanted):
        body = f"y = ConvTranspose<strides = [2], output_shape = [{wanted}]>(x, w)"
        return baked(body, (1, 2, width), w=noise(2, 2, 3))

    changed, x = reshaped(upsampling(4, size), "x=1,2,W"), noise(1, 2, 7)
    assert_close(results(changed, x=x), results(upsampling(7, size + 6), x=x))


def test_a_branch_that_cannot_take_the_size_must_be_ruled_out(reshaped):
    text = """g (float[K] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] p) { p = MatMul(x, short) },
            else_branch = b () => (float[2] q) { q = MatMul(x, long) }>
    }"""
    model = model_of(text, short=noise(3, 2), long=noise(6, 2))
    assert "freeze" in reshaped(model, "x=6", code=1)
    changed = tenon.convert(model, shape={"x": [6]}, set={"c": False})
    assert_close(results(changed, x=noise(6)), [noise(6) @ noise(6, 2)])


def sum_of_two():
    text = "g (float[N, K] a, float[N, K] b) => (float[N, K] y) { t = Add(a, b) y = Relu(t) }"
    return onnx.shape_inference.infer_shapes(model_of(text))


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [(["N=2"], [2, "K"]), (["N=rows", "K=3"], ["rows", 3]), (["y=2,3"], [2, 3])],
)
def test_a_named_size_changes_everywhere(reshaped, shapes, expected):
    graph = reshaped(sum_of_two(), *shapes).graph
    assert [dims(port) for port in [*graph.input, *graph.value_info, *graph.output]] == [
        expected
    ] * 4


@pytest.mark.parametrize(
    ("shapes", "code", "message"),
    [
        (["aa=2,3"], 2, "nearest names are 'a'"),
        (["a=2"], 2, "takes 2 sizes"),
        (["a=2,-3"], 2, "not '-3'"),
        (["a=2,3", "N=4"], 2, "two sizes"),
        (["a=2,3", "b=4,3"], 1, "(Add)"),
    ],
)
def test_bad_requests(reshaped, shapes, code, message):
    assert message in reshaped(sum_of_two(), *shapes, code=code)


def test_an_output_cannot_contradict_the_graph(reshaped):
    assert "follows from the inputs" in reshaped(ONE_SAMPLE["flatten"], "y=2,16", code=2)
    assert dims(reshaped(ONE_SAMPLE["flatten"], "y=N,16").graph.output[0]) == ["N", 16]
