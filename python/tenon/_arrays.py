"""The uncommon conversions between arrays and tensors. Mostly the extension calls these."""

from collections.abc import Sequence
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


def strings(items: Sequence[str | bytes], shape: tuple[int, ...]) -> NDArray[np.object_]:
    return np.array(items, object).reshape(shape)


def _encode(item: object) -> bytes:
    if isinstance(item, bytes):
        return bytes(item)
    if isinstance(item, list | tuple | ndarray):
        raise InputError("an input of strings has rows of different lengths")
    try:
        return str(item).encode("utf-8", "surrogateescape")
    except UnicodeError as error:
        raise InputError(f"an input's string is not valid Unicode: {error}") from error


def columns(value: dict[Any, Any], key_type: str) -> tuple[list[Any], list[Any]]:
    """A map's keys and values. A key of another kind is refused, since it could match nothing."""
    for key in value:
        if not isinstance(key, (str, bytes) if key_type == "string" else (int, np.integer)):
            raise InputError(f"a map has the key {key!r}; expected keys of {key_type}")
    return list(value), list(value.values())


def prepare(value: Any, wanted: str | None) -> tuple[NDArray[Any], str]:
    """An aligned, row-major array in native byte order, and the name of its element type.

    Copies only if it must. Strings come back as an array of bytes objects.
    """
    if value is None:
        raise InputError("an input is None, where an array or a list is expected")
    if wanted is None or hasattr(value, "__array__"):
        array = np.asarray(value)
    elif wanted == "string":
        array = np.asarray(value, object)
    else:
        try:
            array = np.asarray(value, dtype(wanted))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"an input cannot be made an array of {wanted}: {error}") from error
    if array.dtype.kind in "UST" or (array.dtype.kind == "O" and wanted in (None, "string")):
        return strings([_encode(item) for item in array.flat], array.shape), "string"
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.require(array, native, ["C", "A"]), native.name
