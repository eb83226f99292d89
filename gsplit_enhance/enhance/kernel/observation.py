"""The phase-sensitive observation model, linearised for 16 hypotheses at once.

With s = Dᵀ(x − n) in the mel channels, g = sigmoid(s) and z² = 4g(1 − g),

    y = n + D (softplus(s) + log(1 + αz)),   E[log(1 + αz)] ≈ −z²σ²/2,   var ≈ z²σ²,

where σ² is the variance of the phase factor α. The Jacobian is H = D diag(g) Dᵀ for speech, I − H for noise.

Even cosines are symmetric about the middle channel and odd ones antisymmetric. So the channels are held
in pairs, m and its mirror image, and each sum over them takes half the products.
"""

from gsplit_enhance.simd.algebra import multiply
from gsplit_enhance.simd.compile import inline, subroutine
from gsplit_enhance.simd.lanes import Vector, absolute, exp, log, maximum, minimum, where_greater
from gsplit_enhance.simd.tiles import Tile, even_rows, height, matrix, odd_rows, transposed


@inline
def _decay(gap: Vector) -> Vector:
    """The weaker source's power over the stronger's."""
    return exp(-minimum(absolute(gap), 30.0))


@inline
def _channel(gap: Vector, ratio: Vector, phase_variance: Vector) -> tuple[Vector, Vector, Vector]:
    """g, z²σ², and softplus(s) − z²σ²/2."""
    larger = 1.0 / (1.0 + ratio)
    smaller = ratio * larger
    spread = 4.0 * phase_variance * smaller * larger
    return (
        where_greater(gap, 0.0, larger, smaller),
        spread,
        maximum(gap, 0.0) + log(1.0 + ratio) - 0.5 * spread,
    )


@inline
def _sandwich(out: Tile, sums: Tile, which: int) -> None:
    """The lower triangle of D diag(w) Dᵀ, which is Toeplitz plus Hankel in the cosine sums of w."""
    for i in range(1, height(out)):
        out[i, 0] = 2**0.5 * sums[i, which]
        for j in range(1, i + 1):
            out[i, j] = sums[i - j, which] + sums[i + j, which]
    out[0, 0] = sums[0, which]


@subroutine
def linearise(
    model: tuple[Tile, Tile, Tile, Tile], gap: Tile, lift: Tile, jacobian: Tile, phase: Tile
) -> None:
    """At x − n = `gap`, fill E[y] − n (`lift`) and the lower triangles of H and the phase covariance."""
    to_channels, from_channels, cosines, phase_variances = model
    pairs = height(phase_variances)
    even, odd, ratios = matrix(pairs, 1), matrix(pairs, 1), matrix(pairs, 2)
    even_weights, odd_weights, sums = matrix(pairs, 2), matrix(pairs, 2), matrix(height(cosines), 2)
    multiply(even, transposed(even_rows(to_channels)), even_rows(gap))
    multiply(odd, transposed(odd_rows(to_channels)), odd_rows(gap))
    for m in range(pairs):  # Short loops let the CPU overlap the channels' long dependency chains.
        ratios[m, 0], ratios[m, 1] = _decay(even[m, 0] + odd[m, 0]), _decay(even[m, 0] - odd[m, 0])
    for m in range(pairs):
        low = _channel(even[m, 0] + odd[m, 0], ratios[m, 0], phase_variances[m, 0])
        high = _channel(even[m, 0] - odd[m, 0], ratios[m, 1], phase_variances[m, 1])
        even_weights[m, 0], even_weights[m, 1], even[m, 0] = (
            low[0] + high[0],
            low[1] + high[1],
            low[2] + high[2],
        )
        odd_weights[m, 0], odd_weights[m, 1], odd[m, 0] = low[0] - high[0], low[1] - high[1], low[2] - high[2]
    multiply(even_rows(lift), even_rows(from_channels), even)
    multiply(odd_rows(lift), odd_rows(from_channels), odd)
    multiply(even_rows(sums), even_rows(cosines), even_weights)
    multiply(odd_rows(sums), odd_rows(cosines), odd_weights)
    _sandwich(jacobian, sums, 0)
    _sandwich(phase, sums, 1)
