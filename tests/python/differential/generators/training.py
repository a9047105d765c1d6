"""Losses and the steps of optimizers."""

import numpy as np

from differential import generator


@generator("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(case):
    dtype, classes, samples = case.type(), case.integer(1, 6), case.shape(min_rank=1, max_rank=3)
    labels = case.numbers.integers(0, classes, samples)
    ignored = case.maybe(case.pick(-100, -1, classes, case.integer(0, classes - 1)), 0.5)
    if ignored is not None:
        labels[case.numbers.random(samples) < 0.3] = ignored
    if not labels.size:
        case.distrust("onnxruntime", "its mean of no losses is 0, not 0 / 0")
    case.node(
        case.input(dtype, [samples[0], classes, *samples[1:]], -4, 0),
        case.given(labels, case.type("Tind")),
        case.input(dtype, [classes], 0.1, 2) if case.chance() else None,
        outputs=case.integer(1, len(case.schema.outputs)),
        ignore_index=ignored,
        reduction=case.pick(None, "none", "sum", "mean"),
    )


@generator("Adagrad", "Adam", "Momentum", domain="ai.onnx.preview.training")
def optimizer(case):
    shapes = [case.shape() for _ in range(case.integer(1, 3))]
    # onnx.reference rounds the results for several tensors to float32.
    dtype = case.type("T3") if len(shapes) == 1 else np.dtype(np.float32)
    states = 2 if case.op == "Adam" else 1
    attributes = {
        "alpha": case.real(0.1, 0.9),
        "beta": case.real(0.1, 0.9),
        "norm_coefficient": case.real(0, 0.5),
    }
    if case.op == "Momentum":
        attributes["mode"] = case.pick("standard", "nesterov")
    else:
        attributes = case.optional(
            **attributes,
            epsilon=case.real(0.001, 0.1),
            decay_factor=case.real(0, 1),
            norm_coefficient_post=case.real(0, 0.5),
        )
    case.node(
        case.input(dtype, [], 0.01, 1),
        case.ints(case.integer(0, 5)),
        *(case.input(dtype, shape, -2, 2) for shape in shapes),
        *(case.input(dtype, case.broadcastable(shape), -2, 2) for shape in shapes),
        *(case.input(dtype, shape, 0.1, 2) for _ in range(states) for shape in shapes),
        outputs=(1 + states) * len(shapes),
        **attributes,
    )
