"""Reductions."""

from differential import generator
from differential.elements import is_integer


def reduce_node(case, x):
    axes = case.maybe(case.axes(x.rank))
    if case.has("axes"):
        case.node(x, axes=axes or None, keepdims=case.flag())
        return
    if case.chance(0.15):
        axes = []
    case.node(x, case.ints(axes), keepdims=case.flag(), noop_with_empty_axes=case.flag())


@generator("ReduceSum", "ReduceL1", "ReduceSumSquare", "ReduceL2", weight=2)
def total(case):
    x = case.input(case.type(), case.shape(max_rank=3))
    # The oracles round partial sums, whose size grows with the root of their length.
    case.magnitude = max(x.array.size, 1) ** 0.5
    reduce_node(case, x)


@generator("ReduceMax", "ReduceMin", weight=2)
def extreme(case):
    case.exact = True
    reduce_node(case, case.input(case.type(), case.shape()))


@generator("ReduceMean", weight=2)
def mean(case):
    # The mean of nothing is undefined.
    reduce_node(case, case.input(case.type(), case.shape(max_rank=3, empty=False)))


@generator("ReduceProd", weight=2)
def product(case):
    dtype = case.type()
    bounds = (-1, 2) if is_integer(dtype) else (0.8, 1.25)
    reduce_node(case, case.input(dtype, [min(n, 3) for n in case.shape(max_rank=3)], *bounds))


@generator("ReduceLogSum", "ReduceLogSumExp", weight=2)
def logarithm(case):
    dtype = case.type()
    # An integer has no place for the logarithm of zero.
    shape = case.shape(max_rank=3, empty=not is_integer(dtype))
    is_positive = case.op == "ReduceLogSum" or is_integer(dtype)
    reduce_node(case, case.input(dtype, shape, low=1 if is_positive else None))
    if case.op == "ReduceLogSumExp" and is_integer(dtype):
        case.distrust("onnxruntime", "it rounds each exponential to an integer")
