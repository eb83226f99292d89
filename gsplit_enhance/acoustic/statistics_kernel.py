"""Expected sufficient statistics of a mixture for frames N(x, u), with dimensions in the vector lanes.

The posteriors gₖ are expanded to second order about x (docs/uncertainty.md has the derivation):

    Aₖ = (μₖ − x)/vₖ     Dₖ = Aₖ − Σⱼ gⱼAⱼ     qₖ = Σ_d u_d (D_kd² − 1/v_kd)     hₖ = ½ (qₖ − Σⱼ gⱼqⱼ)
    count cₖ = gₖ (1 + τhₖ)     shift sₖ = τ gₖ u Dₖ     sums Σc, Σ(cx + s), Σ(c(x² + u) + 2sx)

The sums over j are the same for all k, so the cost is linear in the number of densities.
τ is 1 where the expansion holds and smaller where it does not; τ = 0 is plain variance biasing.
"""

import math

import numpy as np

from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, kernel
from gsplit_enhance.simd.lanes import Vector, lane_sum, load, splat, store

MAX_COUNT_LOSS = 0.5
"""The correction takes at most this share of a density's count, so counts stay positive."""

MAX_SHIFT_ENERGY = 0.5
"""Limit on τ² Σₖ gₖ Σ_d u_d D_kd², the mean squared shift in units of u. Exact shifts stay below 1."""

_LOG_NEGLIGIBLE = -23.0  # posteriors below 1e-10 of the best


@inline
def _gradient(means: np.ndarray, precisions: np.ndarray, k: int, x: np.ndarray, d: int) -> Vector:
    """Aₖ for the 16 dimensions from d."""
    offset = k * len(x) + d
    return (load(means, offset) - load(x, d)) * load(precisions, offset)


@inline
def _find_posteriors(
    chosen: np.ndarray,
    posteriors: np.ndarray,
    x: np.ndarray,
    model: tuple[np.ndarray, ...],
    pdf: int,
    best_only: bool,
) -> tuple[int, float]:
    """List the densities that matter, and their posteriors; return their number and the log-likelihood."""
    means, precisions, constants, starts = model
    first, size, best = starts[pdf], starts[pdf + 1] - starts[pdf], 0
    for j in range(size):
        k, distance = first + j, splat(0.0)
        for d in range(0, len(x), LANES):
            difference = load(means, k * len(x) + d) - load(x, d)
            distance += difference * difference * load(precisions, k * len(x) + d)
        posteriors[j] = constants[k] - 0.5 * lane_sum(distance)
        if posteriors[j] > posteriors[best]:
            best = j
    top, count, total = posteriors[best], 0, 0.0
    for j in range(size):
        if j == best or (not best_only and posteriors[j] - top > _LOG_NEGLIGIBLE):
            chosen[count], posteriors[count] = first + j, math.exp(posteriors[j] - top)
            total += posteriors[count]
            count += 1
    for j in range(count):
        posteriors[j] /= total
    return count, top + math.log(total)


@inline
def _expand_posteriors(
    workspace: tuple[np.ndarray, ...], count: int, means: np.ndarray, precisions: np.ndarray
) -> float:
    """Set `corrections` to h and `mean_gradient` to Σ gA, and return τ."""
    x, u, mean_gradient, chosen, posteriors, corrections = workspace
    for d in range(0, len(x), LANES):
        total = splat(0.0)
        for j in range(count):
            total += posteriors[j] * _gradient(means, precisions, chosen[j], x, d)
        store(mean_gradient, d, total)
    shift_energy = mean_q = 0.0
    for j in range(count):
        slope, curvature = splat(0.0), splat(0.0)
        for d in range(0, len(x), LANES):
            deviation = _gradient(means, precisions, chosen[j], x, d) - load(mean_gradient, d)
            slope += load(u, d) * deviation * deviation
            curvature += load(u, d) * load(precisions, chosen[j] * len(x) + d)
        corrections[j] = lane_sum(slope - curvature)
        shift_energy += posteriors[j] * lane_sum(slope)
        mean_q += posteriors[j] * corrections[j]
    largest_loss = 0.0
    for j in range(count):
        corrections[j] = 0.5 * (corrections[j] - mean_q)
        largest_loss = max(largest_loss, -corrections[j])
    return 1 / max(1.0, largest_loss / MAX_COUNT_LOSS, math.sqrt(shift_energy / MAX_SHIFT_ENERGY))


@kernel()
def accumulate(
    statistics: tuple[np.ndarray, ...],
    features: np.ndarray,
    variances: np.ndarray,
    occupancy: tuple[np.ndarray, ...],
    model: tuple[np.ndarray, ...],
    workspace: tuple[np.ndarray, ...],
    max_approx: bool,
) -> float:
    """Add to `statistics`; return the weighted log-likelihood at the frames' means.

    `statistics.Accumulator` lays out `model` and `workspace`, padding dimensions with zeros.
    """
    counts, sums, squares = statistics
    frames, pdfs, weights = occupancy
    means, precisions, _, _ = model
    x, u, mean_gradient, chosen, posteriors, corrections = workspace
    total = 0.0
    for i in range(len(frames)):
        for d in range(features.shape[1]):
            x[d], u[d] = features[frames[i], d], variances[frames[i], d]
        count, log_likelihood = _find_posteriors(chosen, posteriors, x, model, pdfs[i], max_approx)
        total += weights[i] * log_likelihood
        trust = _expand_posteriors(workspace, count, means, precisions)
        for j in range(count):
            k, share = chosen[j], weights[i] * posteriors[j]
            corrected = share * (1 + trust * corrections[j])
            counts[k] += corrected
            for d in range(len(x)):
                deviation = (means[k, d] - x[d]) * precisions[k, d] - mean_gradient[d]
                shift = share * trust * u[d] * deviation
                first_moment = corrected * x[d] + shift
                sums[k, d] += first_moment
                squares[k, d] += (first_moment + shift) * x[d] + corrected * u[d]
    return total
