"""The dominant eigenvectors of the predictive Gaussian, along which it is split.

Noise is independent from frame to frame, so the joint covariance is block diagonal: a full block for speech,
and the noise's variances. Each eigenvector therefore lies in one of the two.
"""

from typing import NamedTuple

from gsplit_enhance.simd.algebra import copy, multiply
from gsplit_enhance.simd.compile import subroutine
from gsplit_enhance.simd.lanes import Vector, maximum, splat, sqrt, where_greater
from gsplit_enhance.simd.tiles import Tile, diagonal, height, lanes_of, matrix, width

POWER_ITERATIONS = 5


class Directions(NamedTuple):
    """The speech and noise parts (D×L) of the eigenvectors, scaled to u = √λ v."""

    speech: Tile
    noise: Tile


@subroutine
def _mark_first(out: Tile, values: Tile, largest: Vector) -> None:
    """The unit vector along the first axis on which `values` reach their `largest`."""
    unclaimed = splat(1.0, lanes_of(out))
    for d in range(height(out)):
        out[d, 0] = where_greater(largest, values[d, 0], 0.0, unclaimed)
        unclaimed -= out[d, 0]


@subroutine
def _find_dominant(speech: Tile, noise: Tile, out: Directions, index: int) -> None:
    """Put the largest eigenvector into column `index`.

    Taking u = Pv / √(vᵀPv) makes uᵀP⁻¹u = 1, equation (15), and leaves P − uuᵀ positive semi-definite
    even where the power iteration has not converged.
    """
    size, lanes = height(speech), lanes_of(speech)
    guess, image, noise_axis = matrix(size, 1, lanes), matrix(size, 1, lanes), matrix(size, 1, lanes)
    largest_speech, largest_noise = splat(0.0, lanes), splat(0.0, lanes)
    for d in range(size):
        largest_speech = maximum(largest_speech, speech[d, d])
        largest_noise = maximum(largest_noise, noise[d, 0])
    _mark_first(guess, diagonal(speech), largest_speech)
    multiply(image, speech, guess)
    scale = 1.0 / maximum(largest_speech, 1e-12)
    for _ in range(POWER_ITERATIONS):
        for d in range(size):
            guess[d, 0] = image[d, 0] * scale
        multiply(image, speech, guess)
    energy, length = splat(1e-30, lanes), splat(1e-18, lanes)
    for d in range(size):
        energy += guess[d, 0] * image[d, 0]
        length += guess[d, 0] * guess[d, 0]
    speech_scale = where_greater(largest_noise * length, energy, 0.0, 1.0 / sqrt(energy))
    noise_scale = where_greater(largest_noise * length, energy, sqrt(largest_noise), 0.0)
    _mark_first(noise_axis, noise, largest_noise)
    for d in range(size):
        out.speech[d, index], out.noise[d, index] = image[d, 0] * speech_scale, noise_axis[d, 0] * noise_scale


@subroutine
def _deflate(speech: Tile, noise: Tile, found: Directions, index: int) -> None:
    """Σ ← Σ − uuᵀ."""
    for i in range(height(speech)):
        for j in range(height(speech)):
            speech[i, j] -= found.speech[i, index] * found.speech[j, index]
        noise[i, 0] = maximum(noise[i, 0] - found.noise[i, index] * found.noise[i, index], 0.0)


@subroutine
def find_directions(speech_covariance: Tile, noise_variances: Tile, out: Directions) -> None:
    size, lanes = height(speech_covariance), lanes_of(speech_covariance)
    if width(out.speech) > 0:
        _find_dominant(speech_covariance, noise_variances, out, 0)
    if width(out.speech) > 1:
        speech_left, noise_left = matrix(size, size, lanes), matrix(size, 1, lanes)
        copy(speech_left, speech_covariance)
        copy(noise_left, noise_variances)
        for index in range(1, width(out.speech)):
            _deflate(speech_left, noise_left, out, index - 1)
            _find_dominant(speech_left, noise_left, out, index)
