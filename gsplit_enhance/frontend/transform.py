"""Splicing followed by LDA, MLLT or fMLLR matrices, with variances."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features
from gsplit_enhance.frontend.context import (
    FRAME_CORRELATION,
    check_window,
    lagged_covariances,
    pair_weights,
    repeat_edges,
    windows,
)
from gsplit_enhance.frontend.deltas import delta_weights


def delta_matrix(dim: int, order: int = 2, window: int = 2) -> np.ndarray:
    """The transform that appends deltas when given order·window frames of context on each side."""
    return np.kron(delta_weights(order, window), np.eye(dim))


def compose_transforms(transforms: Sequence[np.ndarray], dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Return A and b such that A x + b applies each transform in turn to a vector x of size `dim`.

    As in Kaldi, a matrix with one column more than its input is affine: the last column is its offset.
    """
    linear, offset = None, np.zeros(dim)
    for number, transform in enumerate(transforms, 1):
        size = len(offset)
        if transform.ndim != 2 or transform.shape[1] not in (size, size + 1) or not len(transform):
            raise InputError(
                f"transform {number} has shape {transform.shape}, but its input has dimension {size}: "
                f"expected {size} or {size + 1} columns; check the context and the feature dimension"
            )
        if not np.isfinite(transform).all():
            raise InputError(f"transform {number} holds NaN or infinity")
        matrix = transform[:, :size].astype(np.float64)
        linear = matrix if linear is None else matrix @ linear
        offset = matrix @ offset + transform[:, size:].sum(axis=1)
    return (np.eye(dim) if linear is None else linear).astype(np.float32), offset.astype(np.float32)


def splice_transform(
    features: np.ndarray,
    transforms: Sequence[np.ndarray],
    variances: np.ndarray | None = None,
    *,
    left_context: int = 4,
    right_context: int = 4,
    correlation: ArrayLike = FRAME_CORRELATION,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Splice (frames, dim) features, apply each transform in turn, and return float32 means and variances.

    The transforms are multiplied out first, so the variances are the diagonal of A Σ Aᵀ for the whole
    chain, with Σ from the error model in `frontend.context`. No correlation is dropped between steps.

    >>> splice_transform(np.array([[1.0], [2.0]]), [np.array([[1.0, 1.0, 10.0]])], left_context=1,
    ...                  right_context=0)[0].tolist()
    [[12.0], [13.0]]
    """
    check_features(features, variances)
    check_window(left_context, right_context)
    frames, dim = features.shape
    width = left_context + right_context + 1
    linear, offset = compose_transforms(transforms, width * dim)
    neighbours = windows(repeat_edges(features, left_context, right_context), width)
    means = neighbours.transpose(1, 0, 2).reshape(frames, -1).dot(linear.T)
    means += offset
    if variances is None:
        return means, None
    covariances = lagged_covariances(variances, left_context, right_context, correlation)
    by_row = covariances.transpose(1, 0, 2).reshape(-1, width * dim)
    weights = linear.reshape(-1, width, dim)
    total = np.zeros_like(means)
    for k in range(width):
        pairs = pair_weights(weights, k).reshape(len(linear), -1)
        total += by_row[k : k + frames, : pairs.shape[1]] @ pairs.T
    return means, np.maximum(total, 0, out=total)
