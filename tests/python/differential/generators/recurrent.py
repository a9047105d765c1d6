"""RNN, GRU and LSTM."""

import numpy as np

from differential import generator

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
# Each with whether it takes an alpha and a beta.
ACTIVATIONS = {
    "Sigmoid": (0, 0),
    "Tanh": (0, 0),
    "Relu": (0, 0),
    "Softsign": (0, 0),
    "Softplus": (0, 0),
    "LeakyRelu": (1, 0),
    "ThresholdedRelu": (1, 0),
    "Elu": (1, 0),
    "Affine": (1, 1),
    "ScaledTanh": (1, 1),
    "HardSigmoid": (1, 1),
}


def activations(case, count):
    names = [case.pick(*ACTIVATIONS) for _ in range(count)]
    alphas, betas = (
        [case.real(0.1, 0.6) for name in names if ACTIVATIONS[name][which]] for which in (0, 1)
    )
    return {
        "activations": names,
        "activation_alpha": alphas or None,
        "activation_beta": betas or None,
    }


@generator("RNN", "GRU", "LSTM", weight=3)
def layer(case):
    gates, is_lstm = GATES[case.op], case.op == "LSTM"
    direction = case.pick(None, "forward", "reverse", "bidirectional")
    directions = 2 if direction == "bidirectional" else 1
    # onnx.reference ignores all of these, and ONNX Runtime has them for float32 from opset 7.
    elaborate = case.opset >= 7 and case.chance()
    dtype = np.float32 if elaborate else case.type()
    attributes = case.optional(linear_before_reset=case.flag())
    if not elaborate:
        attributes |= case.optional(layout=case.flag())
    steps, batch, width = case.pick(1, 2, 3, 5, 35, 70), case.integer(1, 3), case.integer(1, 5)
    hidden, lengths = case.pick(1, 2, 3, 5, 8), None
    if elaborate:
        case.distrust("reference", "it ignores activations, clip, input_forget and the lengths")
        attributes |= case.optional(input_forget=case.flag())
        attributes["clip"] = case.maybe(case.real(0.3, 2), 0.4)
        if case.chance():
            # Activations without bounds would let rounding errors grow from step to step.
            steps = min(steps, 3)
            attributes |= activations(case, max(gates - 1, 1) * directions)
        if case.chance():
            lengths = case.input(np.int32, [batch], 0, steps)

    def values(*shape, optional=True):
        return None if optional and case.chance(0.4) else case.input(dtype, shape, -0.5, 0.5)

    batch_first = attributes.get("layout")
    state = (batch, directions, hidden) if batch_first else (directions, batch, hidden)
    inputs = [
        case.input(dtype, [batch, steps, width] if batch_first else [steps, batch, width], -2, 2),
        values(directions, gates * hidden, width, optional=False),
        values(directions, gates * hidden, hidden, optional=False),
        values(directions, 2 * gates * hidden),
        lengths,
        values(*state),
    ]
    if is_lstm:
        inputs += [values(*state), values(directions, 3 * hidden)]
    wanted = [case.chance(0.8), True, *[case.chance(0.8)] * is_lstm]
    case.node(*inputs, outputs=wanted, hidden_size=hidden, direction=direction, **attributes)
