"""Moment matching, equations (3) and (4), over hypotheses that arrive a vector at a time."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.enhance.kernel.arguments import Shape
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.simd.algebra import fill
from gsplit_enhance.simd.compile import expanded, subroutine
from gsplit_enhance.simd.lanes import exp, lane_max, lane_sum, maximum, splat, where_greater
from gsplit_enhance.simd.tiles import Tile, column, height, lanes_of, matrix, width

IMPOSSIBLE = -1e30
"""The log weight of nothing."""
_HEADROOM = 20.0
"""How far a log weight may rise above the reference before the sums are rescaled."""


class Sums(NamedTuple):
    """Weighted sums, lane by lane. Speech counts from the noisy frame, δ = x − y, to spare float32.

    Attributes:
        reference: the log weight that counts as w = 1.
        weight, first: Σw (1×span) and Σwδ (D×span).
        second: Σw(δ² + var) (D×span); or, for one frame, the lower triangle of Σw(δδᵀ + cov) (D×D).
    """

    reference: Tile
    weight: Tile
    first: Tile
    second: Tile


@expanded
def new_sums(shape: Shape, second_width: int) -> Sums:
    dim, span, lanes = shape.dim, shape.span, shape.lanes
    return Sums(
        column(1, lanes), matrix(1, span, lanes), matrix(dim, span, lanes), matrix(dim, second_width, lanes)
    )


@subroutine
def clear(sums: Sums) -> None:
    sums.reference[0] = IMPOSSIBLE
    fill(sums.weight, 0.0)
    fill(sums.first, 0.0)
    fill(sums.second, 0.0)


@subroutine
def _rescale(sums: Sums, reference: float) -> None:
    drop = sums.reference[0] - reference
    factor = where_greater(drop, -2 * _HEADROOM, exp(drop), 0.0)
    sums.reference[0] = reference
    for t in range(width(sums.weight)):
        sums.weight[0, t] *= factor
    for i in range(height(sums.first)):
        for t in range(width(sums.first)):
            sums.first[i, t] *= factor
        for j in range(width(sums.second)):
            sums.second[i, j] *= factor


@subroutine
def admit(sums: Sums, log_weights: Tile, weights: Tile) -> bool:
    """Whether these hypotheses can matter. If so, fill their `weights`, one for each frame."""
    largest = splat(IMPOSSIBLE, lanes_of(weights))
    for t in range(height(weights)):
        largest = maximum(largest, log_weights[t])
    rise = lane_max(largest - sums.reference[0])
    if rise < -_HEADROOM:
        return False
    if rise > _HEADROOM:
        _rescale(sums, lane_max(largest))
    for t in range(height(weights)):
        relative = log_weights[t] - sums.reference[0]
        weights[t] = where_greater(relative, -2 * _HEADROOM, exp(relative), 0.0)
    return True


@subroutine
def add_with_variances(sums: Sums, weights: Tile, frames: Tile, means: Tile, variances: Tile) -> None:
    for t in range(width(means)):
        sums.weight[0, t] += weights[t]
    for d in range(height(means)):
        for t in range(width(means)):
            offset = means[d, t] - frames[d, t]
            sums.first[d, t] += weights[t] * offset
            sums.second[d, t] += weights[t] * (offset * offset + variances[d])


@subroutine
def add_with_covariance(sums: Sums, weights: Tile, frame: Tile, mean: Tile, covariance: Tile) -> None:
    weight, offsets = weights[0], column(height(mean), lanes_of(mean))
    sums.weight[0, 0] += weight
    for i in range(height(mean)):
        offset = offsets[i] = mean[i, 0] - frame[i, 0]
        sums.first[i, 0] += weight * offset
        for j in range(i + 1):
            sums.second[i, j] += weight * (offset * offsets[j] + covariance[i, j])


@subroutine
def write_with_variances(sums: Sums, frames: np.ndarray, start: int, out: Estimate) -> None:
    """Add up the lanes, for the span that begins at frame `start`."""
    for t in range(min(width(sums.first), len(frames) - start)):
        scale = np.float32(1) / lane_sum(sums.weight[0, t])
        for d in range(height(sums.first)):
            offset = lane_sum(sums.first[d, t]) * scale
            out.means[start + t, d] = frames[start + t, d] + offset
            out.variances[start + t, d] = lane_sum(sums.second[d, t]) * scale - offset * offset


@subroutine
def write_with_covariance(sums: Sums, frame: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> None:
    """Add up the lanes, for one frame."""
    scale = np.float32(1) / lane_sum(sums.weight[0, 0])
    for i in range(height(sums.first)):
        mean[i] = lane_sum(sums.first[i, 0]) * scale
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = lane_sum(sums.second[i, j]) * scale - mean[i] * mean[j]
    for i in range(height(sums.first)):
        mean[i] += frame[i]
