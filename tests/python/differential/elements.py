"""Element types, and random arrays of them."""

import functools

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper

STRING = np.dtype(object)
WORDS = ["", "a", "b", "A", "ab", "a b", "tenon", "Mortise", "é", "日本語"]


@functools.cache
def dtype_named(name):
    """From a schema's name for an element type, such as "float" or "float8e5m2"."""
    return np.dtype(helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name.upper())))


def onnx_type(dtype):
    """The number that a `to` or `dtype` attribute takes."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def is_float(dtype):
    return "float" in np.dtype(dtype).name


def is_integer(dtype):
    return "int" in np.dtype(dtype).name


def is_unsigned(dtype):
    return np.dtype(dtype).name.startswith("uint")


def is_native(dtype):
    """Whether NumPy has the type without ml_dtypes."""
    return np.dtype(dtype).type.__module__ == "numpy"


def random_integers(numbers, dtype, shape, low, high, special):
    limits = ml_dtypes.iinfo(dtype)
    wide = np.uint64 if is_unsigned(dtype) else np.int64
    low = max(int(limits.min), -9 if low is None else int(np.ceil(low)))
    high = min(int(limits.max), max(9, low) if high is None else int(high))
    array = numbers.integers(low, high, shape, wide, endpoint=True)
    if special:
        extremes = np.array([int(limits.min), int(limits.max), 0], wide)
        array = np.where(numbers.random(shape) < 0.3, numbers.choice(extremes, shape), array)
    return array


def random_reals(numbers, dtype, shape, low, high, special):
    low = -3 if low is None else low
    array = numbers.uniform(low, max(3, low + 3) if high is None else high, shape)
    if numbers.random() < 0.25:
        # Halves give ties, zeros and the cases in which rounding modes differ.
        halves = np.round(array * 2) / 2
        array = np.where((halves >= low) & (high is None or halves <= high), halves, array)
    if special:
        extremes = [np.nan, np.inf, -np.inf, 0.0, -0.0]
        array = np.where(numbers.random(shape) < 0.3, numbers.choice(extremes, shape), array)
    return np.abs(array) if dtype == ml_dtypes.float8_e8m0fnu else array


def random_array(numbers, dtype, shape, low=None, high=None, special=False):
    """`special` adds NaN, infinities and zeros to floats, and the type's limits to integers."""
    dtype, shape = np.dtype(dtype), tuple(shape)
    if dtype == STRING:
        array = numbers.choice(WORDS, shape).astype(object)
    elif dtype.kind == "b":
        array = numbers.random(shape) < 0.5
    elif dtype.kind == "c":
        array = numbers.uniform(-3, 3, shape) + 1j * numbers.uniform(-3, 3, shape)
    elif is_integer(dtype):
        array = random_integers(numbers, dtype, shape, low, high, special)
    else:
        array = random_reals(numbers, dtype, shape, low, high, special)
    with np.errstate(all="ignore"):
        return np.asarray(array).astype(dtype)
