"""What a generator builds a case with."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from differential.elements import dtype_named, is_float, onnx_type, random_array

IR_VERSION = 10
# For the ai.onnx nodes beside an operator of another domain.
COMPANION_OPSET = 21


@dataclass(frozen=True, eq=False)
class Value:
    """A name in the graph. Only an input has an array."""

    name: str
    array: Any = None

    @property
    def shape(self):
        return list(self.array.shape)

    @property
    def rank(self):
        return self.array.ndim

    @property
    def dtype(self):
        return self.array.dtype


class Case:
    """One model with its inputs, and how to judge the results.

    A generator may set these:
      exact         floats must be equal, as for an operator that only moves elements
      magnitude     errors are relative to each element, or to this if it is larger
      integer_slack how far integers may be off, where the specification leaves rounding open
      shapes_only   the elements are random or undefined
      may_refuse    the case is not valid, so an error from Tenon passes
    """

    def __init__(self, source, op, domain, opset):
        self.random = source
        self.numbers = np.random.default_rng(source.getrandbits(64))
        self.op, self.domain, self.opset = op, domain, opset
        self.opsets = {"": COMPANION_OPSET, domain: opset}
        self.nodes, self.weights, self.inputs, self.functions = [], [], [], []
        self.feeds, self.outputs = {}, []
        self.expected, self.distrusted = None, {}
        self.exact = self.shapes_only = self.may_refuse = False
        self.magnitude, self.integer_slack = 1.0, 0
        self._names, self._read = 0, set()

    # Choices

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def integer(self, low, high):
        """Both ends are included."""
        return self.random.randint(low, high)

    def real(self, low, high):
        """One that a float attribute holds exactly."""
        return float(np.float32(self.random.uniform(low, high)))

    def maybe(self, value, probability=0.7):
        """The value or None, which leaves out an attribute or an optional input."""
        return value if self.chance(probability) else None

    def flag(self):
        return self.pick(None, 0, 1)

    # The schema

    @property
    def schema(self):
        return onnx.defs.get_schema(self.op, self.opset, self.domain)

    def has(self, attribute):
        """Whether this version of the operator takes the attribute."""
        return attribute in self.schema.attributes

    def optional(self, **attributes):
        """Those of the attributes that this version takes, each left out at random."""
        return {name: self.maybe(value) for name, value in attributes.items() if self.has(name)}

    def types(self, variable="T", op=None):
        """The tensors' element types that a type variable allows, here or in another operator."""
        schema = onnx.defs.get_schema(op, self.opsets[""]) if op else self.schema
        (allowed,) = (c for c in schema.type_constraints if c.type_param_str == variable)
        names = (re.fullmatch(r"tensor\((\w+)\)", text) for text in allowed.allowed_type_strs)
        return [dtype_named(name) for name in sorted(match[1] for match in names if match)]

    def type(self, variable="T", where=None, op=None):
        """One of `types` for which `where` holds. float32, which has fast steps, is favoured."""
        allowed = [dtype for dtype in self.types(variable, op) if not where or where(dtype)]
        if np.float32 in allowed and self.chance(0.35):
            return np.dtype(np.float32)
        return self.pick(*allowed)

    # Shapes

    def size(self, empty=True):
        if empty and self.chance(0.05):
            return 0
        return self.pick(1, 1, 2, 2, 3, 3, 4, 5, 7)

    def shape(self, rank=None, min_rank=0, max_rank=4, empty=True):
        rank = self.integer(min_rank, max_rank) if rank is None else rank
        shape = [self.size(empty) for _ in range(rank)]
        if shape and self.chance(0.15):
            # Long enough for whole vectors and a tail.
            shape[self.integer(0, rank - 1)] = self.pick(8, 9, 16, 17, 33)
        return shape

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        start = self.integer(0, len(shape)) if self.chance(0.4) else 0
        return [1 if self.chance(0.25) else size for size in shape[start:]]

    def spell_axis(self, axis, rank, negative=None):
        """At random, counts from the end. ai.onnx allows that from opset 11."""
        if negative is None:
            negative = bool(self.domain) or self.opset >= 11
        return axis - rank if negative and self.chance(0.4) else axis

    def axis(self, rank, negative=None):
        return self.spell_axis(self.integer(0, rank - 1), rank, negative)

    def axes(self, rank, count=None, negative=None):
        """Distinct axes in any order; at least one, if there is one."""
        count = self.integer(min(1, rank), rank) if count is None else count
        return [self.spell_axis(a, rank, negative) for a in self.random.sample(range(rank), count)]

    # Inputs

    def array(self, dtype, shape, low=None, high=None, special=None):
        """See `random_array`. Floats without bounds are sometimes special, unless told."""
        if special is None:
            special = is_float(dtype) and low is None and high is None and self.chance(0.15)
        return random_array(self.numbers, dtype, shape, low, high, special)

    def input(self, dtype, shape, low=None, high=None, special=None, constant=None):
        """Random elements, as a feed or a constant."""
        return self.given(self.array(dtype, shape, low, high, special), constant=constant)

    def given(self, array, dtype=None, constant=None):
        """These elements, as a feed or a constant. None stays None."""
        if array is None:
            return None
        array = np.asarray(array, dtype)
        if array.dtype.kind == "U":
            array = array.astype(object)
        if self.chance(0.3) if constant is None else constant:
            value = Value(self.name("c"), array)
            self.weights.append(numpy_helper.from_array(array, value.name))
            return value
        declared = helper.make_tensor_type_proto(onnx_type(array.dtype), self.declare(array.shape))
        return self.feed(array, declared)

    def constant(self, array, dtype=None):
        return self.given(array, dtype, constant=True)

    def ints(self, values, constant=None):
        """An int64 input such as axes or a shape, which is more often a constant."""
        return self.given(values, np.int64, self.chance(0.6) if constant is None else constant)

    def feed(self, value, type_proto):
        """An input of any type: a list for a sequence, a dict for a map, None for no value."""
        name = self.name("x")
        self.inputs.append(helper.make_value_info(name, type_proto))
        self.feeds[name] = value
        return Value(name, value)

    def declare(self, shape):
        """Each size as a number, a name or unknown; rarely no rank. Equal names are equal sizes."""
        if self.chance(0.35):
            return list(shape)
        if self.chance(0.05):
            return None
        return [
            self.pick(size, size, f"n{size}", f"n{size}", self.name("d"), None) for size in shape
        ]

    # Nodes

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def node(self, *inputs, op=None, domain=None, outputs=1, **attributes):
        """Adds a node, and returns its output or a list of them.

        None leaves out an input or an attribute. `outputs` is a count, or a bool for each output
        that says whether it is wanted. An attribute may be an array or an AttributeProto.
        """
        names = [value.name if value else "" for value in inputs]
        while names and not names[-1]:
            names.pop()
        wanted = [True] * outputs if isinstance(outputs, int) else outputs
        results = [Value(self.name("y") if is_wanted else "") for is_wanted in wanted]
        if domain is None:
            domain = "" if op else self.domain
        node = helper.make_node(op or self.op, names, [r.name for r in results], domain=domain)
        node.attribute.extend(
            self._attribute(node, name, value)
            for name, value in attributes.items()
            if value is not None
        )
        self.nodes.append(node)
        self._read.update(names)
        return results[0] if outputs == 1 else results

    def _attribute(self, node, name, value):
        if isinstance(value, onnx.AttributeProto):
            return value
        if isinstance(value, np.ndarray):
            value = numpy_helper.from_array(value)
        kind = None
        if isinstance(value, list | tuple) and not value:
            kind = onnx.AttributeProto.INTS
            if onnx.defs.has(node.op_type, node.domain):
                schema = onnx.defs.get_schema(node.op_type, self.opsets[node.domain], node.domain)
                kind = int(schema.attributes[name].type)
        return helper.make_attribute(name, value, attr_type=kind)

    def subgraph(self, build, *input_types):
        """A graph attribute. `build` takes a value per TypeProto, adds nodes and returns outputs.

        It may read outer values. Inputs that it makes belong to the main graph.
        """
        outer, self.nodes = self.nodes, []
        inputs = [Value(self.name("b")) for _ in input_types]
        outputs = [onnx.ValueInfoProto(name=value.name) for value in build(*inputs)]
        ports = map(helper.make_value_info, [value.name for value in inputs], input_types)
        nodes, self.nodes = self.nodes, outer
        return helper.make_graph(nodes, self.name("body"), list(ports), outputs)

    def output(self, *values):
        """Names the graph's outputs, in place of the results that nothing reads."""
        self.outputs += [value.name for value in values]

    # Judging

    def expect(self, *outputs):
        """What the specification says comes out. Tenon must match it, whatever the oracles say."""
        self.expected = list(outputs)

    def distrust(self, oracle, reason):
        """Leaves out "onnxruntime" or "reference", where it departs from the specification."""
        assert oracle in ("onnxruntime", "reference")
        self.distrusted[oracle] = reason

    def model(self):
        unread = [n for node in self.nodes for n in node.output if n and n not in self._read]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs or unread]
        return helper.make_model(
            helper.make_graph(self.nodes, "case", self.inputs, outputs, self.weights),
            opset_imports=[helper.make_opsetid(*entry) for entry in self.opsets.items()],
            functions=self.functions,
            ir_version=IR_VERSION,
        )
