"""A regime's prediction for one frame, and its split into the hypotheses that are updated."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.enhance.kernel.arguments import Noise, Shape
from gsplit_enhance.enhance.kernel.directions import Directions, find_directions
from gsplit_enhance.enhance.kernel.update import Hypotheses
from gsplit_enhance.simd.compile import expanded, subroutine
from gsplit_enhance.simd.lanes import maximum
from gsplit_enhance.simd.tiles import Tile, height, matrix, width


class Split(NamedTuple):
    """The prediction's means (D×1), its directions, and the component in hand."""

    speech_centre: Tile
    noise_centre: Tile
    directions: Directions
    component: Hypotheses


@expanded
def new_split(shape: Shape) -> Split:
    dim, lanes = shape.dim, shape.lanes
    return Split(
        matrix(dim, 1, lanes),
        matrix(dim, 1, lanes),
        Directions(matrix(dim, shape.directions, lanes), matrix(dim, shape.directions, lanes)),
        Hypotheses(
            matrix(dim, 1, lanes), matrix(dim, dim, lanes), matrix(dim, 1, lanes), matrix(dim, 1, lanes)
        ),
    )


@subroutine
def split_prediction(mean: Tile, covariance: Tile, noise: Noise, row: int, beta: float, out: Split) -> None:
    """Split speech N(mean, covariance) and one `row` of the noise. All components have Σ − β Σₗ uₗuₗᵀ."""
    directions, gap_covariance, noise_variances = (
        out.directions,
        out.component.gap_covariance,
        out.component.noise_variances,
    )
    size, row = height(mean), min(row, len(noise.means) - 1)
    for d in range(size):
        out.speech_centre[d, 0] = mean[d, 0]
        out.noise_centre[d, 0], noise_variances[d, 0] = noise.means[row, d], noise.variances[row, d]
    find_directions(covariance, noise_variances, directions)
    for i in range(size):
        for j in range(size):
            narrowed = covariance[i, j]
            for index in range(width(directions.speech)):
                narrowed -= beta * directions.speech[i, index] * directions.speech[j, index]
            gap_covariance[i, j] = narrowed
        for index in range(width(directions.noise)):
            taken = beta * directions.noise[i, index] * directions.noise[i, index]
            noise_variances[i, 0] = maximum(noise_variances[i, 0] - taken, 0.0)
        gap_covariance[i, i] += noise_variances[i, 0]


@subroutine
def take_component(split: Split, offsets: np.ndarray, component: int) -> Hypotheses:
    """Its mean is the centre plus Σₗ offsets[component, l] uₗ."""
    out = split.component
    for d in range(height(out.speech_mean)):
        speech, noise = split.speech_centre[d, 0], split.noise_centre[d, 0]
        for index in range(width(split.directions.speech)):
            speech += offsets[component, index] * split.directions.speech[d, index]
            noise += offsets[component, index] * split.directions.noise[d, index]
        out.speech_mean[d, 0], out.noise_mean[d, 0] = speech, noise
    return out
