"""The phase-sensitive observation model, linearised for one hypothesis in each lane.

With s = Dᵀ(x − n) in the mel channels, g = sigmoid(s) and z² = 4g(1 − g),

    y = n + D (softplus(s) + log(1 + αz)),   E[log(1 + αz)] ≈ −z²σ²/2,   var ≈ z²σ²,

where σ² is the variance of the phase factor α. The Jacobian is H = D diag(g) Dᵀ for speech, I − H for noise.

Even cosines are symmetric about the middle channel and odd ones antisymmetric. So the channels are held
in pairs, m and its mirror image, and each sum over them takes half the products.
"""

from gsplit_enhance.enhance.kernel.arguments import Observation, Shape
from gsplit_enhance.simd.algebra import multiply
from gsplit_enhance.simd.compile import inline, subroutine
from gsplit_enhance.simd.lanes import Vector, absolute, log1p, maximum, unclipped_exp, where_greater
from gsplit_enhance.simd.tiles import Tile, even_rows, matrix, odd_rows, shared, transposed

SLOPES, SPREADS = 0, 1
"""The columns of the cosine sums: of g, for H, and of z²σ², for the phase covariance."""


@inline
def _power_ratio(gap: Vector) -> Vector:
    """r = exp(−|s|), the weaker source's power over the stronger's."""
    return unclipped_exp(maximum(-absolute(gap), -30.0))


@inline
def _slope_and_spread(gap: Vector, ratio: Vector, phase_variance: Vector) -> tuple[Vector, Vector]:
    """g and z²σ²."""
    larger_share = 1.0 / (1.0 + ratio)
    smaller_share = ratio * larger_share
    slope = where_greater(gap, 0.0, larger_share, smaller_share)
    return slope, (4.0 * phase_variance) * smaller_share * larger_share


@inline
def _softplus(gap: Vector, ratio: Vector) -> Vector:
    return maximum(gap, 0.0) + log1p(ratio)


@inline
def sandwich(cosine_sums: Tile, which: int, i: int, j: int) -> Vector:
    """Entry i ≥ j of D diag(w) Dᵀ, which is Toeplitz plus Hankel in the cosine sums of w."""
    if j:
        return cosine_sums[i - j, which] + cosine_sums[i + j, which]
    return 2**0.5 * cosine_sums[i, which] if i else cosine_sums[0, which]


@subroutine
def linearise(shape: Shape, model: Observation, gap: Tile, lift: Tile, cosine_sums: Tile) -> None:
    """At x − n = `gap`, fill E[y] − n (`lift`) and the two columns of `cosine_sums`.

    For each pair, "even" is the part that its channels share and "odd" the part by which they differ.
    """
    dim, pairs, lanes = shape.dim, shape.pairs, shape.lanes
    to_channels = shared(model.to_channels, dim, pairs)
    from_channels = shared(model.from_channels, dim, pairs)
    cosines = shared(model.cosines, shape.cosines, pairs)
    phase_variances = shared(model.phase_variances, pairs, 2)
    even_gaps, odd_gaps, ratios = matrix(pairs, 1, lanes), matrix(pairs, 1, lanes), matrix(pairs, 2, lanes)
    even_weights, odd_weights = matrix(pairs, 2, lanes), matrix(pairs, 2, lanes)
    even_lifts, odd_lifts = matrix(pairs, 1, lanes), matrix(pairs, 1, lanes)

    multiply(even_gaps, transposed(even_rows(to_channels)), even_rows(gap))
    multiply(odd_gaps, transposed(odd_rows(to_channels)), odd_rows(gap))
    for m in range(pairs):  # Short loops let the CPU overlap the channels' long dependency chains.
        low, high = even_gaps[m, 0] + odd_gaps[m, 0], even_gaps[m, 0] - odd_gaps[m, 0]
        ratios[m, 0], ratios[m, 1] = _power_ratio(low), _power_ratio(high)
    for m in range(pairs):
        low, high = even_gaps[m, 0] + odd_gaps[m, 0], even_gaps[m, 0] - odd_gaps[m, 0]
        low_slope, low_spread = _slope_and_spread(low, ratios[m, 0], phase_variances[m, 0])
        high_slope, high_spread = _slope_and_spread(high, ratios[m, 1], phase_variances[m, 1])
        even_weights[m, SLOPES], odd_weights[m, SLOPES] = low_slope + high_slope, low_slope - high_slope
        even_weights[m, SPREADS], odd_weights[m, SPREADS] = low_spread + high_spread, low_spread - high_spread
    for m in range(pairs):
        low = _softplus(even_gaps[m, 0] + odd_gaps[m, 0], ratios[m, 0])
        high = _softplus(even_gaps[m, 0] - odd_gaps[m, 0], ratios[m, 1])
        even_lifts[m, 0] = low + high - 0.5 * even_weights[m, SPREADS]
        odd_lifts[m, 0] = low - high - 0.5 * odd_weights[m, SPREADS]
    multiply(even_rows(lift), even_rows(from_channels), even_lifts)
    multiply(odd_rows(lift), odd_rows(from_channels), odd_lifts)
    multiply(even_rows(cosine_sums), even_rows(cosines), even_weights)
    multiply(odd_rows(cosine_sums), odd_rows(cosines), odd_weights)
