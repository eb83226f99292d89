"""Delta features, as Kaldi's add-deltas computes them, and their variances."""

from functools import lru_cache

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


@lru_cache(maxsize=8)
def delta_weights(order: int = 2, window: int = 2) -> np.ndarray:
    """Return w[i, k], the weight of static frame t + k - order·window in the i-th derivative at t.

    >>> (delta_weights(1, 2) * 10).round().tolist()
    [[0.0, 0.0, 10.0, 0.0, 0.0], [-2.0, -1.0, 0.0, 1.0, 2.0]]
    """
    if order < 0 or window < 1:
        raise InputError(
            f"deltas need an order of 0 or more and a window of 1 or more, not {order} and {window}"
        )
    reach = order * window
    check_window(reach, reach)
    weights = np.zeros((order + 1, 2 * reach + 1))
    weights[0, reach] = 1
    for derivative in range(1, order + 1):
        offsets = np.arange(-window, window + 1)
        weights[derivative] = np.convolve(weights[derivative - 1], offsets / (offsets**2).sum(), "same")
    weights = weights.astype(np.float32)
    weights.flags.writeable = False
    return weights


def append_deltas(
    features: np.ndarray,
    variances: np.ndarray | None = None,
    *,
    order: int = 2,
    window: int = 2,
    correlation: ArrayLike = FRAME_CORRELATION,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Turn (frames, dim) into float32 (frames, (order + 1)·dim): statics, deltas, delta-deltas.

    Variances follow the error model in `frontend.context`, whose ρ is `correlation`.

    >>> append_deltas(np.arange(9.0)[:, None], order=1)[0][4].round(5).tolist()
    [4.0, 1.0]
    """
    check_features(features, variances)
    weights = delta_weights(order, window)
    reach, width = order * window, weights.shape[1]
    neighbours = windows(repeat_edges(features, reach, reach), width).reshape(width, -1)
    means = _side_by_side(weights.dot(neighbours), features.shape)
    if variances is None:
        return means, None
    covariances = lagged_covariances(variances, reach, reach, correlation)
    total = np.zeros((order + 1, variances.size), np.float32)
    for k in range(width):
        total += pair_weights(weights, k) @ covariances[: width - k, k : k + len(features)].reshape(
            width - k, -1
        )
    total[0] = variances.ravel()  # exactly, rather than through a square root
    return means, _side_by_side(np.maximum(total, 0), features.shape)


def _side_by_side(derivatives: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Rearrange (derivative, frames·dim) as (frames, derivative·dim)."""
    return derivatives.reshape(-1, *shape).transpose(1, 0, 2).reshape(shape[0], -1)
