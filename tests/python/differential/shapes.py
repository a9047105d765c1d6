"""Holds the shapes that Tenon infers to the shapes that come out."""

import math
import re
from fractions import Fraction

import numpy as np

import tenon
from differential.elements import STRING

FUNCTIONS = {
    "floor": math.floor,
    "min": min,
    "max": max,
    "broadcast": lambda a, b: b if a == 1 else a,
}


def evaluate(dim, sizes, actual):
    """A name that is new takes the actual size, and is held to it from then on."""
    if not isinstance(dim, str):
        return actual if dim is None else dim
    if dim.isidentifier():
        return sizes.setdefault(dim, Fraction(actual))
    if not set(re.findall(r"[A-Za-z_]\w*", dim)) <= sizes.keys() | FUNCTIONS.keys():
        return actual
    try:
        return eval(dim, dict(FUNCTIONS), sizes)
    except ZeroDivisionError:
        return actual


def contradiction(name, inferred, array, sizes):
    if inferred.type in ("sequence", "optional", "map") or not isinstance(array, np.ndarray):
        return None
    actual_type = "string" if array.dtype == STRING else array.dtype.name
    if inferred.type not in (actual_type, "undefined"):
        return f"'{name}' was inferred to be {inferred.type}, but is {actual_type}"
    if inferred.dims is None:
        return None
    if len(inferred.dims) == array.ndim and all(
        evaluate(dim, sizes, size) == size
        for dim, size in zip(inferred.dims, array.shape, strict=True)
    ):
        return None
    known = ", ".join(f"{symbol}={size}" for symbol, size in sizes.items())
    return f"'{name}' was inferred to be {inferred.dims}, but is {array.shape} with {known}"


def check_inferred_shapes(model, serialized, feeds, outputs):
    """The first value of the main graph that contradicts its inferred shape, as text, or None."""
    values = dict(zip((port.name for port in model.graph.output), outputs, strict=True))
    names = [name for node in model.graph.node for name in node.output if name]
    if len(names) > len(values):
        session = tenon.InferenceSession(serialized, threads=1, outputs=names, node_by_node=True)
        values = dict(zip(names, session.run(None, feeds), strict=True))
    inferred, sizes = tenon.infer_shapes(serialized), {}
    for name, array in (feeds | values).items():
        if name in inferred and (text := contradiction(name, inferred[name], array, sizes)):
            return text
    return None
