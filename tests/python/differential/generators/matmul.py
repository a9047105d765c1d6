"""MatMul and Gemm."""

from differential import generator
from differential.elements import is_float


def matrix_sizes(case):
    rows, depth, columns = case.shape(3)
    # The oracles round partial sums, whose size grows with the root of their length.
    case.magnitude = 3 * max(depth, 1) ** 0.5
    return rows, depth, columns


@generator("MatMul", weight=4)
def matmul(case):
    dtype, batch = case.type(), case.shape(max_rank=2)
    rows, depth, columns = matrix_sizes(case)
    left, right = (
        [depth] if case.chance(0.15) else case.broadcastable(batch) + matrix
        for matrix in ([rows, depth], [depth, columns])
    )
    case.node(case.input(dtype, left), case.input(dtype, right))


@generator("Gemm", weight=4)
def gemm(case):
    dtype, (rows, depth, columns) = case.type(), matrix_sizes(case)
    transpose_a, transpose_b = case.flag(), case.flag()
    a = case.input(dtype, [depth, rows] if transpose_a else [rows, depth])
    b = case.input(dtype, [columns, depth] if transpose_b else [depth, columns])
    addend = case.broadcastable([rows, columns])
    attributes = {"transA": transpose_a, "transB": transpose_b}
    if case.has("broadcast"):
        addend = case.pick([rows, columns], [columns])
        attributes["broadcast"] = int(len(addend) == 1)
    scales = (None, 1.0, 2.0, 0.5, -1.5) if is_float(dtype) else (None, 1.0, 2.0)
    c = case.input(dtype, addend) if case.opset < 11 or case.chance(0.7) else None
    case.node(a, b, c, alpha=case.pick(*scales), beta=case.pick(*scales), **attributes)
