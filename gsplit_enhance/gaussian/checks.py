"""Checks on the arrays that callers pass in."""

import numpy as np
from numpy.typing import ArrayLike

from gsplit_enhance.errors import InputError

# Relative to a covariance's largest variance; enough for one that was computed in single precision.
ROUNDING_TOLERANCE = 1e-5


def checked_array(values: ArrayLike, name: str, *last_axes: int | str) -> np.ndarray:
    """`values` as finite float64. A number in `last_axes` is a required size; a name allows any but 0."""
    array = np.asarray(values, np.float64)
    pairs = zip(array.shape[::-1], last_axes[::-1], strict=False)
    fits = all(size > 0 if isinstance(wanted, str) else size == wanted for size, wanted in pairs)
    if array.ndim < len(last_axes) or not fits:
        raise InputError(
            f"{name} must have the shape (..., {', '.join(map(str, last_axes))}), not {array.shape}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    return array


def checked_covariance(values: ArrayLike) -> np.ndarray:
    covariance = checked_array(values, "covariance", "D", "D")
    if covariance.shape[-1] != covariance.shape[-2]:
        raise InputError(f"covariance must be square, not of shape {covariance.shape}")
    if not np.array_equal(covariance, covariance.mT):
        scale = np.abs(covariance.diagonal(axis1=-2, axis2=-1)).max(axis=-1)
        if ((covariance - covariance.mT).max(axis=(-2, -1)) > ROUNDING_TOLERANCE * scale).any():
            raise InputError("covariance must be symmetric")
    return covariance


def batch_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"the leading axes do not broadcast: {', '.join(map(str, shapes))}") from None
