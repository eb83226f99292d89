"""The dominant eigenvectors of the predictive Gaussian, along which it is split."""

from gsplit_enhance.simd.algebra import multiply
from gsplit_enhance.simd.compile import subroutine
from gsplit_enhance.simd.lanes import maximum, splat, sqrt, where_greater
from gsplit_enhance.simd.tiles import Tile, height, matrix, width

POWER_ITERATIONS = 5


@subroutine
def _take_dominant(speech: Tile, noise: Tile, along_speech: Tile, along_noise: Tile, index: int) -> None:
    """Move the largest eigenvector, scaled to u = √λ v, out of the covariance into column `index`.

    Taking u = Pv / √(vᵀPv) makes uᵀP⁻¹u = 1, equation (15), and leaves P − uuᵀ positive semi-definite
    even where the power iteration has not converged.
    """
    size = height(speech)
    guess, image = matrix(size, 1), matrix(size, 1)
    largest_speech, largest_noise = splat(0.0), splat(0.0)
    for d in range(size):
        image[d, 0] = 0.0
    for d in range(size):
        for i in range(size):
            image[i, 0] = where_greater(speech[d, d], largest_speech, speech[i, d], image[i, 0])
        largest_speech = maximum(largest_speech, speech[d, d])
        largest_noise = maximum(largest_noise, noise[d, 0])
    scale = 1.0 / maximum(largest_speech, 1e-12)
    for _ in range(POWER_ITERATIONS):
        for d in range(size):
            guess[d, 0] = image[d, 0] * scale
        multiply(image, speech, guess)
    energy, length = splat(1e-30), splat(1e-18)
    for d in range(size):
        energy += guess[d, 0] * image[d, 0]
        length += guess[d, 0] * guess[d, 0]
    unclaimed = where_greater(largest_noise * length, energy, 1.0, 0.0)
    normaliser = (1.0 - unclaimed) / sqrt(energy)
    for d in range(size):
        chosen = where_greater(largest_noise, noise[d, 0], 0.0, unclaimed)
        unclaimed -= chosen
        along_speech[d, index] = image[d, 0] * normaliser
        along_noise[d, index] = chosen * sqrt(noise[d, 0])


@subroutine
def _add_outer(
    speech: Tile, noise: Tile, along_speech: Tile, along_noise: Tile, index: int, factor: float
) -> None:
    for i in range(height(speech)):
        scaled = factor * along_speech[i, index]
        for j in range(height(speech)):
            speech[i, j] += scaled * along_speech[j, index]
        noise[i, 0] = maximum(noise[i, 0] + factor * along_noise[i, index] * along_noise[i, index], 0.0)


@subroutine
def split_covariance(speech: Tile, noise: Tile, along_speech: Tile, along_noise: Tile, beta: float) -> None:
    """Find the L dominant directions uₗ of the joint state and replace its covariance with Σ − β Σₗ uₗuₗᵀ.

    Noise is independent from frame to frame, so the predictive covariance is block diagonal: the full
    `speech` block and the `noise` variances. Each eigenvector therefore lies in one of the two.
    """
    last = width(along_speech) - 1
    for index in range(last + 1):
        _take_dominant(speech, noise, along_speech, along_noise, index)
        _add_outer(speech, noise, along_speech, along_noise, index, -beta if index == last else -1.0)
    for index in range(last):
        _add_outer(speech, noise, along_speech, along_noise, index, 1.0 - beta)
