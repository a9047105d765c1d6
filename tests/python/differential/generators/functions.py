"""Model-local functions: attribute references, defaults, optional inputs and nested calls."""

import numpy as np
import onnx

from differential import generator

DOMAIN = "local"
# Each has the same names inside, which must not meet once the calls are expanded.
DEFINITIONS = [
    "Leak <slope: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }",
    "Plain <slope> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }",
    "Limit (x, high) => (y) { t = Identity (x) y = Clip (t, , high) }",
    """Twice <first: float = 0.5, second> (x) => (y, t) {
        t = local.Leak <slope: float = @first> (x)
        y = local.Leak <slope: float = @second> (t)
    }""",
    """Choose <amount: float = 2.0> (x, c) => (y) {
        y = If (c) <
            then_branch = a () => (t) {
                k = Constant <value_float: float = @amount> ()
                t = Mul (x, k)
            },
            else_branch = b () => (t) { t = local.Leak <slope: float = @amount> (x) }
        >
    }""",
]


def leak(array, slope):
    return np.where(array < 0, array * np.float32(slope), array)


def call(case, x, array):
    """Calls one of the functions. Returns its first output, and what that will hold."""
    name = case.pick("Leak", "Plain", "Limit", "Twice", "Choose")
    first, second = (case.pick(None, 0.125, -1.5) for _ in range(2))

    def node(*inputs, **attributes):
        return case.node(x, *inputs, op=name, domain=DOMAIN, **attributes)

    if name in ("Leak", "Plain"):
        return node(slope=first), leak(array, first or (0.25 if name == "Leak" else 0.01))
    if name == "Limit":
        return node(case.given(first, np.float32)), np.minimum(array, first or np.inf)
    if name == "Twice":
        y, _ = node(first=first, second=second, outputs=[True, case.chance()])
        return y, leak(leak(array, first or 0.5), second or 0.25)
    condition, amount = case.input(bool, []), first or 2
    return node(condition, amount=first), array * amount if condition.array else leak(array, amount)


@generator(since=13, weight=6)
def calls(case):
    case.opsets[DOMAIN] = 1
    header = f'<domain: "{DOMAIN}", opset_import: ["" : {case.opset}, "{DOMAIN}" : 1]>'
    case.functions = [onnx.parser.parse_function(header + text) for text in DEFINITIONS]
    x = case.input(np.float32, case.shape(), special=False)
    array = x.array
    for _ in range(case.integer(1, 3)):
        x, array = call(case, x, array)
    case.output(x)
    case.expect(np.asarray(array, np.float32))
