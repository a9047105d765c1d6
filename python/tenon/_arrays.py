"""The uncommon conversions between arrays and tensors. Only the extension calls these."""

from typing import Any

import numpy as np
from numpy import ndarray as ndarray
from numpy.typing import NDArray

from tenon._errors import InputError


def dtype(name: str) -> np.dtype[Any]:
    """The type of that name. ml_dtypes is imported only for one that NumPy lacks."""
    try:
        return np.dtype(name)
    except TypeError:
        import ml_dtypes

        narrow: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(narrow)


def prepare(value: Any, wanted: str | None) -> tuple[NDArray[Any], str]:
    """An aligned, row-major array in native byte order, and the name of its element type.

    Copies only if it must.
    """
    if value is None:
        raise InputError("an input is None, where an array or a list is expected")
    if wanted is None or hasattr(value, "__array__"):
        array = np.asarray(value)
    else:
        try:
            array = np.asarray(value, dtype(wanted))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"an input cannot be made an array of {wanted}: {error}") from error
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.require(array, native, ["C", "A"]), native.name
