"""The nodes that the second benchmark times: each family of operators, as real models use it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from bench.single_node import Fed, Node, Random, fed, weight

HEAD_SIZE = 32
# One step of 255, where a value lies on the border between two.
ROUNDING_BOUND = 1.01 / 127


@dataclass(frozen=True)
class Scale:
    """Pictures are 1 x channels x side x side, and sequences 1 x tokens x width."""

    channels: int
    side: int
    tokens: int
    width: int

    def picture(self, **elements: Any) -> Random:
        return fed(1, self.channels, self.side, self.side, **elements)

    def sequence(self, **elements: Any) -> Random:
        return fed(1, self.tokens, self.width, **elements)


SCALES = {"small": Scale(16, 8, 8, 64), "large": Scale(128, 56, 256, 768)}


def _elementwise(scale: Scale) -> Iterator[Node]:
    x, positive = scale.sequence(), scale.sequence(low=0.1)
    integers = scale.sequence(low=0, high=99, dtype=np.int64)
    truths = Fed(np.random.default_rng(0).random(x.shape) < 0.5)
    unary = "Relu LeakyRelu Elu Sigmoid HardSigmoid HardSwish Tanh Gelu Erf Exp Softplus Mish Sin"
    for operator in (*unary.split(), "Abs", "Neg", "Floor", "Round", "IsNaN"):
        yield Node(operator, x)
    for operator in ("Sqrt", "Log", "Reciprocal"):
        yield Node(operator, positive)
    for operator in ("Add", "Mul", "Div", "Max", "Pow", "Less", "Equal"):
        yield Node(operator, positive, positive)
    yield Node("Clip", x, 0.0, 1.0)
    yield Node("Pow, square", x, 2.0)
    yield Node("Add, of a row", x, weight(scale.width))
    yield Node("Mul, by channel", scale.picture(), fed(1, scale.channels, 1, 1))
    yield Node("PRelu", scale.picture(), weight(scale.channels, 1, 1))
    yield Node("Sum", x, x, x)
    yield Node("Add, int64", integers, integers)
    yield Node("Mod, int64", integers, 7)
    yield Node("And", truths, truths)
    yield Node("Not", truths)
    yield Node("Where", truths, x, x)
    yield Node("Cast, int64 to float", integers, to=TensorProto.FLOAT)
    yield Node(
        "Cast, uint8 to float", scale.picture(low=0, high=255, dtype=np.uint8), to=TensorProto.FLOAT
    )
    yield Node("Cast, float to float16", x, to=TensorProto.FLOAT16)
    yield Node("Cast, float16 to float", scale.sequence(dtype=np.float16), to=TensorProto.FLOAT)
    yield Node("com.microsoft.BiasGelu", x, weight(scale.width))


def _convolutions(scale: Scale) -> Iterator[Node]:
    x, c, side = scale.picture(), scale.channels, scale.side
    filters, same = weight(c, c, 3, 3), [1] * 4
    yield Node("Conv, 1x1", x, weight(c, c, 1, 1), weight(c))
    yield Node("Conv, 3x3", x, filters, weight(c), pads=same)
    yield Node("Conv, 3x3 stride 2", x, filters, pads=same, strides=[2, 2])
    yield Node("Conv, 3x3 dilated", x, filters, pads=[2] * 4, dilations=[2, 2])
    yield Node("Conv, 3x3 in groups of 4", x, weight(c, 4, 3, 3), pads=same, group=c // 4)
    yield Node("Conv, depthwise 3x3", x, weight(c, 1, 3, 3), pads=same, group=c)
    yield Node("Conv, depthwise 7x7", x, weight(c, 1, 7, 7), pads=[3] * 4, group=c)
    stem = fed(1, 3, 4 * side, 4 * side), weight(c // 2, 3, 7, 7)
    yield Node("Conv, 7x7 of 3 channels", *stem, pads=[3] * 4, strides=[2, 2])
    yield Node("Conv, 1-D", fed(1, c, side * side), weight(c, c, 5), pads=[2, 2])
    volume = fed(1, c // 4, 8, side // 2, side // 2), weight(c // 4, c // 4, 3, 3, 3)
    yield Node("Conv, 3-D", *volume, pads=[1] * 6)
    yield Node("com.microsoft.FusedConv", x, filters, weight(c), pads=same, activation="Relu")
    yield Node("ConvTranspose, 4x4", x, weight(c, c // 4, 4, 4), strides=[2, 2], pads=same)
    yield Node("ConvTranspose, 1-D", fed(1, c, 8 * side), weight(c, c // 2, 16), strides=[8])
    yield Node("DeformConv", x, weight(c // 4, c, 3, 3), fed(1, 18, side, side), pads=same)


def _pictures(scale: Scale) -> Iterator[Node]:
    x, side, by_channel = scale.picture(), scale.side, weight(scale.channels, low=0.5, high=1.5)
    yield Node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    yield Node("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4)
    yield Node("GlobalAveragePool", x)
    yield Node("GlobalMaxPool", x)
    yield Node("BatchNormalization", x, *[by_channel] * 4)
    yield Node("InstanceNormalization", x, by_channel, by_channel)
    yield Node("GroupNormalization", x, by_channel, by_channel, num_groups=8)
    yield Node("LRN", x, size=5)
    for mode in ("nearest", "linear", "cubic"):
        yield Node(f"Resize, {mode}", x, None, [1.0, 1.0, 2.0, 2.0], mode=mode)
    for mode in ("constant", "reflect"):
        yield Node(f"Pad, {mode}", x, [0, 0, 2, 2] * 2, mode=mode)
    yield Node("DepthToSpace", x, blocksize=2, mode="CRD")
    yield Node("SpaceToDepth", x, blocksize=2)
    yield Node("GridSample", x, fed(1, side, side, 2, low=-1, high=1))
    corners = np.random.default_rng(0).uniform(0, side / 2, (side * side, 2))
    boxes = np.hstack([corners, corners + side / 8]).astype(np.float32)
    regions = Fed(boxes[:side]), np.zeros(side, np.int64)
    yield Node("RoiAlign", x, *regions, opset=16, output_height=7, output_width=7, sampling_ratio=2)
    scores = fed(1, 4, len(boxes), low=0, high=1)
    yield Node("NonMaxSuppression", Fed(boxes[None]), scores, [100], [0.5], [0.5])


def _products(scale: Scale) -> Iterator[Node]:
    x, tokens, width = scale.sequence(), scale.tokens, scale.width
    heads, matrix = width // HEAD_SIZE, weight(width, width)
    by_head = fed(1, heads, tokens, HEAD_SIZE)
    yield Node("MatMul, by weights", x, matrix)
    yield Node("MatMul, one row", fed(1, width), weight(width, 4 * width))
    yield Node("MatMul, by heads", by_head, fed(1, heads, HEAD_SIZE, tokens))
    yield Node("Gemm", fed(tokens, width), matrix, weight(width), transB=1)
    yield Node("Einsum", by_head, by_head, equation="bhqd,bhkd->bhqk")
    yield Node("Attention", by_head, by_head, by_head)
    yield Node("Attention, causal", by_head, by_head, by_head, is_causal=1)
    yield Node("com.microsoft.MultiHeadAttention", x, x, x, num_heads=heads)
    shared = fed(1, tokens, width // 2)
    lengths = np.array([tokens - 1], np.int32), np.int32(tokens)
    yield Node(
        "com.microsoft.GroupQueryAttention",
        *(x, shared, shared, None, None, *lengths),
        outputs=3,
        num_heads=heads,
        kv_num_heads=heads // 2,
    )
    angles = weight(tokens, HEAD_SIZE // 2)
    yield Node("RotaryEmbedding", by_head, angles, angles, np.arange(tokens)[None])
    hidden = width // 4
    for operator, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        matrices = [weight(1, gates * hidden, hidden)] * 2
        bias = weight(1, 2 * gates * hidden)
        yield Node(operator, fed(tokens, 1, hidden), *matrices, bias, hidden_size=hidden)


def _rows(scale: Scale) -> Iterator[Node]:
    x, row = scale.sequence(), weight(scale.width, low=0.5, high=1.5)
    for operator in ("Softmax", "LogSoftmax", "LpNormalization", "ArgMax"):
        yield Node(operator, x, axis=-1)
    yield Node("Softmax, over channels", scale.picture(), axis=1)
    yield Node("ArgMax, over channels", scale.picture(), axis=1)
    yield Node("LayerNormalization", x, row, row)
    yield Node("RMSNormalization", x, row)
    yield Node("com.microsoft.SkipLayerNormalization", x, x, row, row)
    for operator in ("ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2", "ReduceLogSumExp"):
        yield Node(operator, x, [-1])
    yield Node("ReduceMean, over tokens", x, [1])
    yield Node("ReduceSum, of all", scale.sequence(low=0))
    yield Node("CumSum", x, -1)
    yield Node("TopK", x, [5], outputs=2)
    frame = scale.channels * 4
    yield Node("DFT", fed(scale.tokens, frame, 1), None, 1, onesided=1)
    yield Node("STFT", fed(1, scale.tokens * frame // 2, 1), frame // 2, weight(frame))


def _movements(scale: Scale) -> Iterator[Node]:
    x, picture, tokens, width = scale.sequence(), scale.picture(), scale.tokens, scale.width
    rng = np.random.default_rng(0)

    def indices(*shape: int, below: int) -> Random:
        return fed(*shape, low=0, high=below, dtype=np.int64)

    yield Node("Reshape", x, [tokens, -1, HEAD_SIZE])
    yield Node("Transpose, of a matrix", x, perm=[0, 2, 1])
    yield Node(
        "Transpose, of heads", fed(1, tokens, width // HEAD_SIZE, HEAD_SIZE), perm=[0, 2, 1, 3]
    )
    yield Node("Transpose, to channels last", picture, perm=[0, 2, 3, 1])
    yield Node("Concat, of channels", picture, picture, axis=1)
    yield Node("Concat, of rows", x, x, axis=-1)
    yield Node("Split", x, outputs=2, axis=-1, num_outputs=2)
    yield Node("Slice", x, [0], [width // 2], [2])
    yield Node("Slice, every second", picture, [0, 0], [scale.side] * 2, [2, 3], [2, 2])
    yield Node("Expand", fed(1, tokens, 1), [1, tokens, width])
    yield Node("Tile", x, [1, 2, 2])
    yield Node("Trilu", fed(tokens, width))
    yield Node("Gather, of embeddings", weight(8 * tokens, width), indices(tokens, below=tokens))
    yield Node("Gather, of columns", x, indices(width // 2, below=width), axis=2)
    yield Node("GatherElements", x, indices(1, tokens, width, below=width), axis=2)
    yield Node("GatherND", fed(tokens, width), indices(tokens, 1, below=tokens))
    rows = Fed(rng.permutation(tokens)[: tokens // 2, None])
    yield Node("ScatterND", fed(tokens, width), rows, fed(tokens // 2, width))
    columns = Fed(rng.random(x.shape).argsort())
    yield Node("ScatterElements", x, columns, x, axis=2)
    yield Node("OneHot", indices(tokens, below=width), width, [0.0, 1.0])
    yield Node("NonZero", Fed(rng.random(x.shape) < 0.1))
    yield Node("Compress", fed(tokens, width), Fed(rng.random(tokens) < 0.5), axis=0)
    yield Node("Unique", indices(tokens * 32, below=width))
    yield Node("ConstantOfShape", Fed(np.array([tokens, width])))
    yield Node("Range", 0, Fed(np.array(tokens * width)), 1)


def _quantized(scale: Scale) -> Iterator[Node]:
    c, width = scale.channels, scale.width
    # Seven bits, which ONNX Runtime sums without saturating on any processor.
    signed: dict[str, Any] = {"low": -63, "high": 64, "dtype": np.int8}
    unsigned: dict[str, Any] = {"low": 0, "high": 255, "dtype": np.uint8}
    x, matrix = scale.sequence(**unsigned), weight(width, width, **signed)
    of_x, of_weights = (0.02, np.uint8(128)), (0.0005, np.int8(0))
    yield Node("QuantizeLinear", scale.sequence(), *of_x, bound=ROUNDING_BOUND)
    yield Node("DequantizeLinear", x, *of_x)
    yield Node("DynamicQuantizeLinear", scale.sequence(), outputs=3, bound=ROUNDING_BOUND)
    yield Node("MatMulInteger", x, matrix, of_x[1])
    yield Node("QLinearMatMul", x, *of_x, matrix, *of_weights, *of_x, bound=ROUNDING_BOUND)
    picture, filters = scale.picture(**unsigned), weight(c // 4, c, 3, 3, **signed)
    operands = picture, *of_x, filters, *of_weights, *of_x
    yield Node("QLinearConv", *operands, pads=[1] * 4, bound=ROUNDING_BOUND)


def _forest(trees: int, features: int, depth: int = 6) -> dict[str, Any]:
    """Full binary trees, in which node n has the children 2n + 1 and 2n + 2."""
    rng, branches = np.random.default_rng(0), 2**depth - 1
    tree, node = np.divmod(np.arange(trees * (2 * branches + 1)), 2 * branches + 1)
    leaf = node >= branches
    attributes = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": rng.integers(0, features, node.size),
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_values": rng.uniform(-1, 1, node.size),
        "nodes_truenodeids": np.where(leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(leaf, 0, 2 * node + 2),
        "target_treeids": tree[leaf],
        "target_nodeids": node[leaf],
        "target_ids": np.zeros_like(node[leaf]),
        "target_weights": rng.random(leaf.sum()),
    }
    return {name: values.tolist() for name, values in attributes.items()}


def _classical(scale: Scale) -> Iterator[Node]:
    rows, features, vectors = scale.tokens, scale.channels, scale.width // 4
    x, rng = fed(rows, features), np.random.default_rng(0)

    def numbers(count: int) -> Any:
        return rng.uniform(-1, 1, count).tolist()

    yield Node("ai.onnx.ml.TreeEnsembleRegressor", x, n_targets=1, **_forest(vectors, features))
    yield Node(
        "ai.onnx.ml.LinearClassifier",
        x,
        outputs=2,
        coefficients=numbers(10 * features),
        intercepts=numbers(10),
        classlabels_ints=range(10),
        post_transform="SOFTMAX",
    )
    yield Node(
        "ai.onnx.ml.SVMRegressor",
        x,
        kernel_type="RBF",
        kernel_params=[1 / features, 0.0, 3.0],
        n_supports=vectors,
        support_vectors=numbers(vectors * features),
        coefficients=numbers(vectors),
        rho=[0.0],
    )
    yield Node("ai.onnx.ml.Scaler", x, offset=numbers(features), scale=numbers(features))
    yield Node("ai.onnx.ml.Normalizer", x, norm="L2")
    yield Node("ai.onnx.ml.ZipMap", fed(rows, 10), classlabels_int64s=range(10))
    labels, keys = fed(rows, features, low=0, high=20, dtype=np.int64), range(20)
    yield Node("ai.onnx.ml.OneHotEncoder", labels, cats_int64s=keys)
    yield Node("ai.onnx.ml.LabelEncoder", labels, keys_int64s=keys, values_floats=numbers(20))


def _control(scale: Scale) -> Iterator[Node]:
    parse, row = onnx.parser.parse_graph, f"float[{scale.width}]"
    state = fed(scale.width)
    body = parse(
        f"body (int64 turn, bool going, {row} x) => (bool on, {row} y)"
        "{on = Identity(going) y = Tanh(x)}"
    )
    yield Node("Loop", scale.tokens, True, state, body=body)
    body = parse(f"body ({row} sum, {row} x) => ({row} y) {{y = Add(sum, x)}}")
    yield Node("Scan", state, fed(scale.tokens, scale.width), body=body, num_scan_inputs=1)


def nodes(scale: Scale) -> list[Node]:
    kinds = _elementwise, _convolutions, _pictures, _products, _rows, _movements, _quantized
    return [node for kind in (*kinds, _classical, _control) for node in kind(scale)]
