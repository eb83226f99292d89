"""The iterated extended Kalman update, for 16 hypotheses and a span of frames at once.

A hypothesis is a prior N(m, P) for speech and N(μ, diag N) for noise. At the linearisation point,

    S = H P H + (I − H) N (I − H) + R,   u = S⁻¹(y − ŷ),
    E[x | y] = m + P H u,   E[n | y] = μ + N (I − H) u,   cov[x | y] = P − P H S⁻¹ H P.

Only u depends on the frame, so frames that share a prior and a linearisation point share the rest.
"""

from typing import NamedTuple

from gsplit_enhance.enhance.kernel.observation import linearise
from gsplit_enhance.simd.algebra import (
    invert_cholesky,
    mirror,
    multiply,
    multiply_add,
    multiply_subtract,
)
from gsplit_enhance.simd.compile import subroutine
from gsplit_enhance.simd.tiles import Tile, height, lower, matrix, transposed, width


class Hypotheses(NamedTuple):
    """Tiles m (D×1), P + diag N (D×D), μ (D×1) and N (D×1)."""

    speech_mean: Tile
    gap_covariance: Tile
    noise_mean: Tile
    noise_variances: Tile


class Update(NamedTuple):
    """What `measure` fills: H, V, L⁻¹ for S = L Lᵀ, L⁻¹(y − ŷ), and log p(y) + (D/2) log 2π."""

    jacobian: Tile
    cross: Tile
    whitener: Tile
    whitened: Tile
    log_likelihoods: Tile


@subroutine
def measure(
    model: tuple[Tile, Tile, Tile, Tile],
    prior: Hypotheses,
    frames: Tile,
    iterations: int,
    floor: float,
    out: Update,
) -> None:
    """Score `frames` (D×span). An iteration moves the linearisation point, never the prior.

    `floor` is added to the diagonal of R. More than one iteration needs a span of one frame.
    """
    size, span = height(frames), width(frames)
    jacobian, cross, whitener, noise = out.jacobian, out.cross, out.whitener, prior.noise_variances
    gap, step, lift, pull = matrix(size, 1), matrix(size, 1), matrix(size, 1), matrix(size, 1)
    innovations = matrix(size, span)
    for iteration in range(iterations):
        for d in range(size):
            gap[d, 0] = prior.speech_mean[d, 0] - prior.noise_mean[d, 0]
            if iteration:
                gap[d, 0] += step[d, 0]
        linearise(model, gap, lift, jacobian, whitener)
        mirror(jacobian)
        if iteration:
            multiply_subtract(lift, jacobian, step)
        # With V = (P + N) H − N, the covariance of x − n with y: S = H V + N (I − H) + R.
        multiply(cross, prior.gap_covariance, jacobian)
        for i in range(size):
            cross[i, i] -= noise[i, 0]
            for j in range(i + 1):
                whitener[i, j] -= noise[i, 0] * jacobian[i, j]
            whitener[i, i] += noise[i, 0] + floor
        multiply_add(lower(whitener), jacobian, cross)
        half_log_determinant = invert_cholesky(whitener)
        for d in range(size):
            expected = prior.noise_mean[d, 0] + lift[d, 0]
            for t in range(span):
                innovations[d, t] = frames[d, t] - expected
        multiply(out.whitened, lower(whitener), innovations)
        if span == 1 and iteration + 1 < iterations:
            for d in range(size):
                gap[d, 0] = out.whitened[d, 0]
            multiply(pull, transposed(lower(whitener)), gap)
            multiply(step, cross, pull)
    for t in range(span):
        distance = out.whitened[0, t] * out.whitened[0, t]
        for d in range(1, size):
            distance += out.whitened[d, t] * out.whitened[d, t]
        out.log_likelihoods[t] = -0.5 * distance - half_log_determinant


@subroutine
def correct(prior: Hypotheses, update: Update, speech: Tile, full: bool) -> Tile:
    """Fill E[x | y] (D×span), and return the lower triangle of cov[x | y] or, unless `full`, its diagonal.

    Overwrites `update`'s matrices, since four of them already fill the first-level cache.
    """
    size, cross, noise = height(speech), update.cross, prior.noise_variances
    for i in range(size):
        for j in range(size):
            cross[i, j] -= noise[i, 0] * update.jacobian[i, j]
        cross[i, i] += noise[i, 0]
        for t in range(width(speech)):
            speech[i, t] = prior.speech_mean[i, 0]
    explained, covariance = update.jacobian, update.whitener
    multiply(explained, lower(update.whitener), transposed(cross))
    multiply_add(speech, transposed(explained), update.whitened)
    for d in range(size):
        variance = prior.gap_covariance[d, d] - noise[d, 0]
        if full:
            for j in range(d):
                covariance[d, j] = prior.gap_covariance[d, j]
        else:
            for k in range(size):
                variance -= explained[k, d] * explained[k, d]
        covariance[d, d] = variance
    if full:
        multiply_subtract(lower(covariance), transposed(explained), explained)
    return covariance
