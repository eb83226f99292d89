"""The iterated extended Kalman update, for one hypothesis in each lane and a span of frames at once.

A hypothesis is a prior N(m, P) for speech x and N(μ, diag N) for noise n. The model is not linear in
their gap x − n, whose covariance is G = P + N. At the linearisation point,

    V = cov[x − n, y] = G H − N,        S = cov[y] = H V + N (I − H) + R = L Lᵀ,
    w = L⁻¹(y − ŷ),                     E[x − n | y] = m − μ + V L⁻ᵀ w,
    C = cov[x, y] = V + N (I − H),      W = L⁻¹ Cᵀ,
    E[x | y] = m + Wᵀ w,                cov[x | y] = P − Wᵀ W.

Only w depends on the frame, so frames that share a prior and a linearisation point share the rest.
"""

from typing import NamedTuple

from gsplit_enhance.enhance.kernel.arguments import Shape, Tables
from gsplit_enhance.enhance.kernel.observation import SLOPES, SPREADS, linearise, sandwich
from gsplit_enhance.simd.algebra import (
    cholesky,
    half_log_determinant,
    multiply,
    multiply_add,
    multiply_subtract,
    solve,
)
from gsplit_enhance.simd.compile import expanded, subroutine
from gsplit_enhance.simd.lanes import splat
from gsplit_enhance.simd.tiles import Tile, column, height, lower, matrix, transposed, width


class Hypotheses(NamedTuple):
    """Tiles m (D×1), G (D×D), μ (D×1) and N (D×1)."""

    speech_mean: Tile
    gap_covariance: Tile
    noise_mean: Tile
    noise_variances: Tile


class Update(NamedTuple):
    """What `measure` fills: H, V and L (D×D), w (D×span), and log p(y) + (D/2) log 2π for each frame."""

    jacobian: Tile
    gap_cross: Tile
    factor: Tile
    whitened: Tile
    log_likelihoods: Tile


@expanded
def new_update(shape: Shape) -> Update:
    dim, lanes = shape.dim, shape.lanes
    jacobian, gap_cross, factor = matrix(dim, dim, lanes), matrix(dim, dim, lanes), matrix(dim, dim, lanes)
    return Update(
        jacobian, gap_cross, lower(factor), matrix(dim, shape.span, lanes), column(shape.span, lanes)
    )


@subroutine
def _propagate(prior: Hypotheses, cosine_sums: Tile, floor: float, out: Update) -> None:
    """Fill H, V and L from what `linearise` found. R is the phase covariance plus `floor` I."""
    jacobian, gap_cross, noise = out.jacobian, out.gap_cross, prior.noise_variances
    innovation_covariance = out.factor  # factored in place
    for i in range(height(jacobian)):  # The first column and the diagonal differ from the rest.
        variance = noise[i, 0]
        slope = jacobian[i, 0] = jacobian[0, i] = sandwich(cosine_sums, SLOPES, i, 0)
        innovation_covariance[i, 0] = sandwich(cosine_sums, SPREADS, i, 0) - variance * slope
        slope = jacobian[i, i] = sandwich(cosine_sums, SLOPES, i, i)
        innovation_covariance[i, i] = sandwich(cosine_sums, SPREADS, i, i) + variance * (1.0 - slope) + floor
        for j in range(1, i):
            slope = jacobian[i, j] = jacobian[j, i] = sandwich(cosine_sums, SLOPES, i, j)
            innovation_covariance[i, j] = sandwich(cosine_sums, SPREADS, i, j) - variance * slope
    multiply(gap_cross, prior.gap_covariance, jacobian)
    for i in range(height(jacobian)):
        gap_cross[i, i] -= noise[i, 0]
    multiply_add(innovation_covariance, innovation_covariance, jacobian, gap_cross)
    cholesky(innovation_covariance)


@subroutine
def measure(shape: Shape, tables: Tables, prior: Hypotheses, frames: Tile, out: Update) -> None:
    """Score `frames` (D×span). An iteration moves the linearisation point, never the prior.

    The point lies `step` = V S⁻¹(y − ŷ) from the prior's gap, and ŷ = μ + `lift` − H `step`. More than one
    iteration needs a span of one frame.
    """
    dim, span, lanes, rule = shape.dim, shape.span, shape.lanes, tables.rule
    gap, step, lift = matrix(dim, 1, lanes), matrix(dim, 1, lanes), matrix(dim, 1, lanes)
    cosine_sums, scaled_innovation = matrix(shape.cosines, 2, lanes), matrix(dim, 1, lanes)
    innovations = out.whitened  # whitened in place
    for d in range(dim):
        step[d, 0] = 0.0
    for iteration in range(rule.iterations):
        for d in range(dim):
            gap[d, 0] = prior.speech_mean[d, 0] - prior.noise_mean[d, 0] + step[d, 0]
        linearise(shape, tables.observation, gap, lift, cosine_sums)
        _propagate(prior, cosine_sums, rule.observation_floor, out)
        if iteration:
            multiply_subtract(lift, lift, out.jacobian, step)
        for d in range(dim):
            expected = prior.noise_mean[d, 0] + lift[d, 0]
            for t in range(span):
                innovations[d, t] = frames[d, t] - expected
        whitened = solve(out.factor, innovations)
        if span == 1 and iteration + 1 < rule.iterations:
            for d in range(dim):
                scaled_innovation[d, 0] = whitened[d, 0]
            multiply(step, out.gap_cross, solve(transposed(out.factor), scaled_innovation))
    normaliser = half_log_determinant(out.factor)
    for t in range(span):
        distance = splat(0.0, lanes)
        for d in range(dim):
            distance += out.whitened[d, t] * out.whitened[d, t]
        out.log_likelihoods[t] = -0.5 * distance - normaliser


@subroutine
def correct(prior: Hypotheses, update: Update, mean: Tile) -> Tile:
    """Fill E[x | y] (D×span) and return W. C and then W overwrite V, to stay in the first-level cache."""
    noise, speech_cross = prior.noise_variances, update.gap_cross
    for i in range(height(mean)):
        for j in range(height(mean)):
            speech_cross[i, j] = update.gap_cross[i, j] - noise[i, 0] * update.jacobian[i, j]
        speech_cross[i, i] += noise[i, 0]
        for t in range(width(mean)):
            mean[i, t] = prior.speech_mean[i, 0]
    explained = solve(update.factor, transposed(speech_cross))
    multiply_add(mean, mean, transposed(explained), update.whitened)
    return explained


@subroutine
def posterior_variances(prior: Hypotheses, explained: Tile, out: Tile) -> None:
    """The diagonal of P − Wᵀ W."""
    for d in range(height(out)):
        variance = prior.gap_covariance[d, d] - prior.noise_variances[d, 0]
        for k in range(height(out)):
            variance -= explained[k, d] * explained[k, d]
        out[d] = variance


@subroutine
def posterior_covariance(prior: Hypotheses, explained: Tile, out: Tile) -> None:
    """The lower triangle of P − Wᵀ W."""
    multiply_subtract(lower(out), prior.gap_covariance, transposed(explained), explained)
    for d in range(height(out)):
        out[d, d] -= prior.noise_variances[d, 0]
