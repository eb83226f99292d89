"""Checks on features and their variances, with messages that say where the fault is."""

import math

import numpy as np

from gsplit_enhance.errors import InputError


def check_features(features: np.ndarray, variances: np.ndarray | None = None, dim: int | None = None) -> None:
    """Raise `InputError` unless both are finite (frames, dim) matrices, with no variance below zero."""
    if features.ndim != 2:
        raise InputError(f"expected a frames x dimensions matrix, found shape {features.shape}")
    if features.size == 0:
        raise InputError("the feature matrix is empty")
    if dim is not None and features.shape[1] != dim:
        raise InputError(f"the features have dimension {features.shape[1]}, expected {dim}")
    if not math.isfinite(np.vdot(features, features)):  # the quickest pass over all the values
        _check_finite(features, "features")
        raise InputError(f"the features hold values as large as {np.abs(features).max():.3g}")
    if variances is None:
        return
    if variances.shape != features.shape:
        raise InputError(f"the variances have shape {variances.shape} but the features {features.shape}")
    _check_finite(variances, "variances")
    if variances.min() < 0:
        raise InputError(f"negative variance {_locate(variances < 0)}")


def _check_finite(matrix: np.ndarray, what: str) -> None:
    finite = np.isfinite(matrix)
    if not finite.all():
        raise InputError(f"the {what} hold NaN or infinity {_locate(~finite)}")


def _locate(faults: np.ndarray) -> str:
    frame, column = np.unravel_index(faults.argmax(), faults.shape)
    return f"at frame {frame}, column {column}"
