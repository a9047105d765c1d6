"""QONNX's Quant, as a Python function: python quant.py model.onnx"""

import sys

import numpy as np

import tenon

ROUNDING = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "UP": lambda x: np.copysign(np.ceil(np.abs(x)), x),
    "DOWN": np.trunc,
    "HALF_UP": lambda x: np.copysign(np.floor(np.abs(x) + np.float32(0.5)), x),
    "HALF_DOWN": lambda x: np.copysign(np.ceil(np.abs(x) - np.float32(0.5)), x),
}


def quant(x, scale, zero_point, bit_width, *, signed=1, narrow=0, rounding_mode="ROUND"):
    if rounding_mode.upper() not in ROUNDING:
        raise ValueError(f"{rounding_mode!r} is not a rounding_mode")
    span = 2.0 ** (bit_width.astype(np.float64) - signed)
    low, high = (narrow - span, span - 1) if signed else (0, span - 1 - narrow)
    levels = np.clip(x / scale + zero_point, np.float32(low), np.float32(high))
    return (ROUNDING[rounding_mode.upper()](levels) - zero_point) * scale


def like_first_input(x, *others, **attributes):
    return x


def register():
    return tenon.register_operator("onnx.brevitas:Quant", quant, shape_rule=like_first_input)


if __name__ == "__main__":
    register()
    for name, output in tenon.run(sys.argv[1])[0].outputs.items():
        print(name, output.array.shape, f"from {output.minimum:g} to {output.maximum:g}")
