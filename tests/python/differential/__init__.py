"""Tenon against ONNX Runtime and onnx.reference, on seeded random nodes and short graphs.

    PYTHONPATH=build/python:tests/python python -m differential --cases 2000 --only Softmax

A case goes through the engine and through node-by-node evaluation. It passes if both agree with an
oracle that accepts it, and every inferred shape is the shape that came out. If no oracle runs it,
the two must agree with each other. A generator's name and a seed reproduce a case.

To add a generator, put a function in a file of `generators/`, where it is found automatically:

    from differential import generator

    @generator("Softmax", "LogSoftmax")
    def softmax(case):
        x = case.input(case.type("T"), case.shape(min_rank=1))
        case.node(x, axis=case.maybe(case.axis(x.rank)))

That registers one generator per operator. `case.op` is the operator, and `case.opset` is picked
among its versions. The graph's outputs are the results that nothing reads. For a short graph, give
no operator and name each node's own: `case.node(a, b, op="Add")`. `Case` lists the helpers.

Build valid cases, take all randomness from the case, and keep tensors tiny. Where the oracles are
missing or wrong, the specification decides: see `Case.expect` and `Case.distrust`.
"""

from differential.case import Case, Value
from differential.registry import generator

__all__ = ["Case", "Value", "generator"]
