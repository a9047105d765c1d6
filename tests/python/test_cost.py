"""The totals of `display`: multiply-adds, parameters and bytes."""

import ml_dtypes
import numpy as np
import onnx
import onnx.inliner
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import tenon
from command_line import value
from listed_models import control_flow_model, model_of, sparse_tensor


def single_node(op_type, shapes, dtype="float32", outputs=1, opset=23, **attributes):
    names = ["" if shape is None else f"x{i}" for i, shape in enumerate(shapes)]
    results = [f"y{i}" for i in range(outputs)]
    return model_of(
        [helper.make_node(op_type, names, results, **attributes)],
        [value(name, dtype, shape) for name, shape in zip(names, shapes, strict=True) if name],
        [onnx.ValueInfoProto(name=name) for name in results],
        opset=opset,
    )


def multiply_adds(model):
    result = tenon.display(model)
    assert (result.uncounted_products, result.uninferred_nodes) == (0, 0)
    return result.multiply_adds


@pytest.mark.parametrize(
    ("op_type", "shapes", "options"),
    [
        ("Conv", [(2, 6, 9, 8), (4, 3, 3, 2)], {"group": 2, "strides": [2, 1]}),
        ("Conv", [(1, 2, 11), (5, 2, 3)], {"dilations": [2]}),
        ("ConvInteger", [(1, 3, 5, 5), (2, 3, 2, 2)], {"dtype": "uint8"}),
        ("ConvTranspose", [(2, 3, 4, 5), (3, 2, 3, 3)], {"strides": [2, 2]}),
        ("MatMul", [(7, 1, 2, 3), (5, 3, 4)], {}),
        ("MatMul", [(3,), (5, 3, 4)], {}),
        ("MatMul", [(2, 3), (3,)], {}),
        ("MatMulInteger", [(2, 3), (3, 5)], {"dtype": "uint8"}),
        ("Gemm", [(3, 2), (5, 3)], {"transA": 1, "transB": 1}),
        ("Einsum", [(2, 3, 5), (2, 7, 5)], {"equation": "...qd,...kd->...qk"}),
        ("Einsum", [(3,), (4,)], {"equation": "i,j"}),
    ],
)
def test_with_ones_for_operands_the_results_add_up_to_the_count(op_type, shapes, options):
    model = single_node(op_type, shapes, **options)
    ones = {f"x{i}": np.ones(s, options.get("dtype", "float32")) for i, s in enumerate(shapes)}
    assert multiply_adds(model) == ReferenceEvaluator(model).run(None, ones)[0].sum()


def test_einsum_takes_its_factors_in_pairs():
    chain = single_node("Einsum", [(2, 3), (3, 5), (5, 7)], equation="ab,bc,cd->ad")
    assert multiply_adds(chain) == 2 * 3 * 5 + 2 * 5 * 7
    assert multiply_adds(single_node("Einsum", [(2, 3)], equation="ab->ba")) == 0


def test_attention_costs_its_two_products():
    batch, heads, queries, keys, past, depth, value_depth = 2, 6, 5, 7, 11, 4, 3
    pairs = batch * heads * queries * (keys + past)
    caches = [(batch, 2, past, depth), (batch, 2, past, value_depth)]
    split = [(batch, heads, queries, depth), (batch, 2, keys, depth), (batch, 2, keys, value_depth)]
    joined = [(b, length, h * size) for b, h, length, size in split]
    for shapes, counts in ((split, {}), (joined, {"q_num_heads": heads, "kv_num_heads": 2})):
        model = single_node("Attention", [*shapes, None, *caches], outputs=3, **counts)
        assert multiply_adds(model) == pairs * (depth + value_depth)
    options = {"domain": "com.microsoft", "num_heads": 2}
    assert multiply_adds(single_node("MultiHeadAttention", [(3, 5, 2, 3, 4)], **options)) == 1200
    projecting = single_node("Attention", [(3, 5, 7), (7, 24), (24,)], **options)
    assert multiply_adds(projecting) == 1200 + 3 * 5 * 7 * 24


@pytest.mark.parametrize(("op_type", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_are_symbolic_in_their_length(op_type, gates):
    shapes = [("steps", 2, 5), (2, gates * 3, 5), (2, gates * 3, 3)]
    model = single_node(op_type, shapes, hidden_size=3, direction="bidirectional")
    assert multiply_adds(model) == f"{2 * 2 * gates * 3 * (5 + 3)}*steps"


def test_branches_loops_and_functions():
    model = control_flow_model()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2
    dearer_branch, turn = 2 * 12 + 2 * 9, 2 * 12
    assert multiply_adds(model) == multiply_adds(onnx.inliner.inline_local_functions(model))
    assert multiply_adds(model) == dearer_branch + 5 * turn
    model.graph.node[2].input[:] = ["", "c"]
    result = tenon.display(model)
    assert (result.multiply_adds, result.loops_counted_once) == (dearer_branch + turn, 1)


@pytest.mark.parametrize("shape", [None, (1 << 30, 1 << 20, 1 << 10)])
def test_what_cannot_be_counted_is_said(shape):
    weights = value("w", shape=(1 << 10, 1 << 9))
    model = model_of(
        [helper.make_node("MatMul", ["x", "w"], ["y"])], [value("x", "float16", shape)]
    )
    model.graph.input.append(weights)
    model.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    result = tenon.display(model)
    assert (result.multiply_adds, result.uncounted_products) == (0, 1)
    assert "not counted: 1" in str(result)


def test_parameters_and_bytes():
    nibbles = np.ones(5, ml_dtypes.int4)
    nodes = [
        helper.make_node("Constant", [], ["a"], value=numpy_helper.from_array(np.ones((10, 10)))),
        helper.make_node("Constant", [], ["b"], value_ints=[1, 2, 3]),
    ]
    sparse = sparse_tensor("s", np.ones(2, np.float16), [1, 5], [100, 100])
    result = tenon.display(model_of(nodes, weights={"n": nibbles}, sparse_initializer=[sparse]))
    assert (result.parameters, result.bytes) == (100 + 3 + 5 + 2, 800 + 24 + 3 + (4 + 16))
