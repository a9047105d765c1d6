"""When two results count as the same."""

import numpy as np

from differential.elements import STRING, is_float, is_integer

# The oracles round after every step, and compute parts of some float64 operators in float32.
# Narrower floats must be equal.
TOLERANCES = {"float64": 1e-6, "float32": 1e-4, "float16": 1e-2, "bfloat16": 4e-2}


def equal_elements(case, found, wanted):
    if is_integer(found.dtype) and case.integer_slack:
        return np.abs(found.astype(np.float64) - wanted.astype(np.float64)) <= case.integer_slack
    if not is_float(found.dtype):
        return found == wanted
    tolerance = 0 if case.exact else TOLERANCES.get(found.dtype.name, 0)
    with np.errstate(all="ignore"):
        found, wanted = found.astype(np.float64), wanted.astype(np.float64)
        close = np.abs(found - wanted) <= tolerance * np.maximum(np.abs(wanted), case.magnitude)
    return (close & np.isfinite(wanted)) | (found == wanted) | (np.isnan(found) & np.isnan(wanted))


def as_array(value):
    array = np.asarray(value)
    return array.astype(STRING) if array.dtype.kind in "UT" else array


def array_difference(case, found, wanted):
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"{found.dtype}{list(found.shape)} against {wanted.dtype}{list(wanted.shape)}"
    wrong = (
        [] if case.shapes_only else np.argwhere(~np.asarray(equal_elements(case, found, wanted)))
    )
    if not len(wrong):
        return None
    at = tuple(wrong[0].tolist())
    return f"{len(wrong)} of {found.size} differ; at {list(at)}, {found[at]} against {wanted[at]}"


def difference(case, found, wanted):
    """How two tensors, sequences, maps or absent values differ, or None."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        if found.keys() != wanted.keys():
            return f"keys {list(found)} against {list(wanted)}"
        # A map's values are Python's numbers, which have lost their type.
        found, wanted = ([side[key] for key in found] for side in (found, wanted))
        found, wanted = (
            array.astype(np.float32) if is_float(array.dtype) else array
            for array in map(as_array, (found, wanted))
        )
    if isinstance(found, list) and isinstance(wanted, list):
        if len(found) != len(wanted):
            return f"{len(found)} items against {len(wanted)}"
        for index, pair in enumerate(zip(found, wanted, strict=True)):
            if text := difference(case, *pair):
                return f"item {index}: {text}"
        return None
    if any(isinstance(side, list | dict | None) for side in (found, wanted)):
        return None if found is wanted else f"{found!r} against {wanted!r}"
    return array_difference(case, as_array(found), as_array(wanted))
