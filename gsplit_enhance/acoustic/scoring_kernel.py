"""log Σₖ wₖ N(x; μₖ, vₖ + p) for every pdf, with 16 frames in the vector lanes.

Done plainly, each dimension of each density costs a division and a logarithm. Instead a run of
dimensions keeps Σ (x − μ)²/s, with s = v + p, as one fraction. Its denominator is Π s, so one
division and one logarithm serve the whole run. A run ends before the product could leave float32.
"""

import math

import numpy as np

from gsplit_enhance.acoustic.scoring import BUNDLE
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, kernel
from gsplit_enhance.simd.lanes import exp, lane_max, load, log, maximum, splat, store
from gsplit_enhance.simd.tiles import column

_MAX_PRODUCT = 2.0**70
"""Bounds a run's denominator either way, leaving 57 bits for the squared distance."""


@inline
def _split_into_runs(ends: np.ndarray, noise: np.ndarray, smallest: np.ndarray, largest: np.ndarray) -> int:
    """Fill `ends` with the dimension at which each run ends, and return their number."""
    count, low, high = 0, 1.0, 1.0
    for d in range(len(smallest)):
        down, up = min(smallest[d], 1.0), max(largest[d] + lane_max(load(noise, d * LANES)), 1.0)
        low, high = low * down, high * up
        if d and (high > _MAX_PRODUCT or low < 1 / _MAX_PRODUCT):
            ends[count] = d
            count, low, high = count + 1, down, up
    ends[count] = len(smallest)
    return count + 1


@inline
def _score_densities(
    scores: np.ndarray,
    frames: np.ndarray,
    noise: np.ndarray,
    bundles: np.ndarray,
    constants: np.ndarray,
    ends: np.ndarray,
    num_runs: int,
) -> None:
    total, numerator, denominator = column(BUNDLE), column(BUNDLE), column(BUNDLE)
    for bundle in range(len(bundles)):
        for k in range(BUNDLE):
            total[k] = splat(0.0)
        start = np.uint64(0)
        for run in range(num_runs):
            for k in range(BUNDLE):
                numerator[k], denominator[k] = splat(0.0), splat(1.0)
            for d in range(start, ends[run]):
                x, p = load(frames, d * np.uint64(LANES)), load(noise, d * np.uint64(LANES))
                for k in range(BUNDLE):
                    distance = x - bundles[bundle, d, 0, k]
                    spread = p + bundles[bundle, d, 1, k]
                    numerator[k] = numerator[k] * spread + distance * distance * denominator[k]
                    denominator[k] = denominator[k] * spread
            for k in range(BUNDLE):
                total[k] += numerator[k] / denominator[k] + log(denominator[k])
            start = ends[run]
        for k in range(BUNDLE):
            density = bundle * BUNDLE + k
            store(scores, density * LANES, constants[density] - 0.5 * total[k])


@inline
def _sum_mixtures(scores: np.ndarray, starts: np.ndarray) -> None:
    """Leave pdf j's log-sum in row j of `scores`, which no later pdf reads."""
    for pdf in range(len(starts) - 1):
        best, total = splat(-math.inf), splat(0.0)
        for density in range(starts[pdf], starts[pdf + 1]):
            best = maximum(best, load(scores, density * LANES))
        for density in range(starts[pdf], starts[pdf + 1]):
            total += exp(load(scores, density * LANES) - best)
        store(scores, pdf * LANES, best + log(total))


@kernel()
def score_frames(
    out: np.ndarray,
    features: np.ndarray,
    variances: np.ndarray,
    model: tuple[np.ndarray, ...],
    workspace: tuple[np.ndarray, ...],
) -> None:
    """Fill `out` (frames × pdfs). `scoring.Scorer` lays out `model` and `workspace`."""
    bundles, constants, starts, scales, smallest, largest = model
    frames, noise, scores, ends = workspace
    for first in range(0, len(features), LANES):
        filled = min(LANES, len(features) - first)
        for lane in range(LANES):
            t = np.uint64(first + min(lane, filled - 1))
            for d in range(len(scales)):
                frames[d, lane] = features[t, d] * scales[d]
                noise[d, lane] = variances[t, d] * scales[d] * scales[d]
        num_runs = _split_into_runs(ends, noise, smallest, largest)
        _score_densities(scores, frames, noise, bundles, constants, ends, num_runs)
        _sum_mixtures(scores, starts)
        for lane in range(filled):
            for pdf in range(out.shape[1]):
                out[np.uint64(first + lane), pdf] = scores[pdf, lane]
