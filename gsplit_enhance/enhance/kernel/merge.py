"""Moment matching, equations (3) and (4), over hypotheses that arrive 16 at a time."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.estimate import Estimate
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.algebra import fill
from gsplit_enhance.simd.compile import subroutine
from gsplit_enhance.simd.lanes import lane_sum, splat
from gsplit_enhance.simd.tiles import Tile, column, height, width


class Sums(NamedTuple):
    """Weighted sums, lane by lane. Speech counts from the noisy frame, δ = x − y, to spare float32.

    Per frame: Σw (1×span), Σwδ and Σw(δ² + var) (D×span). Where the full covariance is wanted, for a span
    of one frame, `outer` (D×D) takes Σw(δδᵀ + cov).
    """

    weight: Tile
    first: Tile
    second: Tile
    outer: Tile


@subroutine
def _scale(tile: Tile, factor: float) -> None:
    for i in range(height(tile)):
        for j in range(width(tile)):
            tile[i, j] *= factor


@subroutine
def clear(sums: Sums) -> None:
    fill(sums.weight, 0.0)
    fill(sums.first, 0.0)
    fill(sums.second, 0.0)
    fill(sums.outer, 0.0)


@subroutine
def rescale(sums: Sums, factor: float) -> None:
    _scale(sums.weight, factor)
    _scale(sums.first, factor)
    _scale(sums.second, factor)
    _scale(sums.outer, factor)


@subroutine
def add(sums: Sums, weights: Tile, frames: Tile, speech: Tile, covariance: Tile, full: bool) -> None:
    for t in range(width(speech)):
        sums.weight[0, t] += weights[t]
    for i in range(height(speech)):
        for t in range(width(speech)):
            offset = speech[i, t] = speech[i, t] - frames[i, t]
            sums.first[i, t] += weights[t] * offset
            sums.second[i, t] += weights[t] * (offset * offset + covariance[i, i])
        if full:
            for j in range(i + 1):
                sums.outer[i, j] += weights[0] * (speech[i, 0] * speech[j, 0] + covariance[i, j])


@subroutine
def write(sums: Sums, frames: np.ndarray, start: int, out: Estimate) -> None:
    """Add up the lanes, for the span that begins at frame `start`."""
    for t in range(min(width(sums.first), len(frames) - start)):
        scale = np.float32(1) / lane_sum(sums.weight[0, t])
        for d in range(height(sums.first)):
            offset = lane_sum(sums.first[d, t]) * scale
            out.means[start + t, d] = frames[start + t, d] + offset
            out.variances[start + t, d] = lane_sum(sums.second[d, t]) * scale - offset * offset


@subroutine
def write_covariance(sums: Sums, out: np.ndarray) -> None:
    """The full merged covariance of a span of one frame."""
    scale = 1.0 / splat(lane_sum(sums.weight[0, 0]))
    offsets = column(height(sums.outer))
    for i in range(height(offsets)):
        offsets[i] = lane_sum(sums.first[i, 0]) * scale
        for j in range(i + 1):
            out[i, j] = out[j, i] = lane_sum(sums.outer[i, j] * scale - offsets[i] * offsets[j] * (1 / LANES))
