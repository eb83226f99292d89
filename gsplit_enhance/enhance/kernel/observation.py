"""The phase-sensitive observation model, linearised for 16 hypotheses at once.

With s = Dᵀ(x − n) in the mel channels, g = sigmoid(s) and z² = 4g(1 − g),

    y = n + D (softplus(s) + log(1 + αz)),   E[log(1 + αz)] ≈ −z²σ²/2,   var ≈ z²σ²,

where σ² is the variance of the phase factor α. The Jacobian is H = D diag(g) Dᵀ for speech, I − H for noise.
"""

from gsplit_enhance.simd.algebra import multiply
from gsplit_enhance.simd.compile import inline, subroutine
from gsplit_enhance.simd.lanes import absolute, exp, log, maximum, minimum, where_greater
from gsplit_enhance.simd.tiles import Tile, height, matrix, transposed


@inline
def _sandwich(out: Tile, sums: Tile, which: int) -> None:
    """The lower triangle of D diag(w) Dᵀ, which is Toeplitz plus Hankel in the cosine sums of w."""
    for i in range(1, height(out)):
        out[i, 0] = 2**0.5 * sums[i, which]
        for j in range(1, i + 1):
            out[i, j] = sums[i - j, which] + sums[i + j, which]
    out[0, 0] = sums[0, which]


@subroutine
def linearise(model: tuple[Tile, Tile, Tile], gap: Tile, lift: Tile, jacobian: Tile, phase: Tile) -> None:
    """At x − n = `gap`, fill E[y] − n (`lift`) and the lower triangles of H and the phase covariance."""
    dct, cosines, phase_variances = model
    channels = height(phase_variances)
    mel, diagonals, sums = matrix(channels, 1), matrix(channels, 2), matrix(height(cosines), 2)
    multiply(mel, transposed(dct), gap)
    for m in range(channels):  # Short loops let the CPU overlap the channels' long dependency chains.
        diagonals[m, 0] = exp(-minimum(absolute(mel[m, 0]), 30.0))
    for m in range(channels):
        ratio = diagonals[m, 0]
        larger = 1.0 / (1.0 + ratio)
        diagonals[m, 1] = 4.0 * phase_variances[m, 0] * ratio * larger * larger
        diagonals[m, 0] = where_greater(mel[m, 0], 0.0, larger, ratio * larger)
        mel[m, 0] = maximum(mel[m, 0], 0.0) + log(1.0 + ratio) - 0.5 * diagonals[m, 1]
    multiply(lift, dct, mel)
    multiply(sums, cosines, diagonals)
    _sandwich(jacobian, sums, 0)
    _sandwich(phase, sums, 1)
