"""Windows of neighbouring frames, and how the errors within a window covary.

Deltas and splicing both read frames t - left ... t + right, with the first and last frame repeated
past the ends. Errors are modelled as independent between dimensions and correlated in time:

    cov(e[s, d], e[t, d]) = sqrt(v[s, d] v[t, d]) · ρ[d]^|s - t|

A repeated edge frame is the same frame, so it is fully correlated with its copies.
"""

import numpy as np
from numpy.typing import ArrayLike

from gsplit_enhance.errors import InputError

FRAME_CORRELATION = 0.8
"""The default ρ, fitted to the real errors of deltas; see docs/uncertainty.md."""

MAX_WINDOW_FRAMES = 201


def check_window(left: int, right: int) -> None:
    if min(left, right) < 0 or left + right >= MAX_WINDOW_FRAMES:
        raise InputError(
            f"cannot use {left} frames of context before and {right} after: "
            f"neither may be negative, and the limit is {MAX_WINDOW_FRAMES - 1} in all"
        )


def repeat_edges(frames: np.ndarray, left: int, right: int) -> np.ndarray:
    """Return float32 rows for times -left ... len(frames) + right - 1."""
    end = left + len(frames)
    padded = np.empty((end + right, frames.shape[1]), np.float32)
    padded[:left] = frames[0]
    padded[left:end] = frames
    padded[end:] = frames[-1]
    return padded


def windows(padded: np.ndarray, width: int) -> np.ndarray:
    """View the result of `repeat_edges` as w[k, t, d] = padded[t + k, d], for k < width."""
    row, item = padded.strides
    shape = width, len(padded) - width + 1, padded.shape[1]
    return np.ndarray(shape, padded.dtype, padded, 0, (row, row, item))


def lagged_covariances(variances: np.ndarray, left: int, right: int, correlation: ArrayLike) -> np.ndarray:
    """Return c[lag, p, d], the covariance of the errors in rows p and p + lag of the padded utterance.

    `correlation` is ρ: one number, or one for each dimension.
    """
    frames, dim = variances.shape
    rho = np.asarray(correlation, np.float32)
    if rho.shape not in ((), (dim,)) or not (np.abs(rho) <= 1).all():
        raise InputError(f"the frame correlation must be one number, or {dim}, between -1 and 1")
    width = left + right + 1
    deviations = repeat_edges(np.sqrt(variances), left, right + width - 1)
    # The correlation of each padded row with the next is ρ inside the utterance, and 1 between copies.
    steps = np.ones_like(deviations)
    steps[left : left + frames - 1] = rho
    covariances = np.empty((width, frames + width - 1, dim), np.float32)
    rows = covariances.shape[1]
    decayed = deviations[:rows].copy()
    for lag in range(width):
        np.multiply(decayed, deviations[lag : lag + rows], out=covariances[lag])
        decayed *= steps[lag : lag + rows]
    return covariances


def pair_weights(weights: np.ndarray, position: int) -> np.ndarray:
    """Weigh covariances in var(Σₖ wₖ eₖ) = Σₖ Σ_lag (2 - [lag = 0]) wₖ wₖ₊lag cov(eₖ, eₖ₊lag).

    `weights` is (outputs, width, ...); the result is (outputs, width - position, ...) for k = position.
    """
    pairs = weights[:, position : position + 1] * weights[:, position:]
    pairs[:, 1:] *= 2
    return pairs
