"""Merge a Gaussian mixture into one Gaussian, and split one into a mixture.

Numbers in brackets are the paper's equations. Leading axes are a batch, and broadcast. Results are float64.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gsplit_enhance.errors import InputError
from gsplit_enhance.gaussian.checks import batch_shape, checked_array
from gsplit_enhance.gaussian.directions import dominant_directions, normalise_directions
from gsplit_enhance.gaussian.scheme import scheme_at, split_scheme

_BETA_ROUNDING = 1e-9


class Gaussian(NamedTuple):
    mean: np.ndarray  # (..., D)
    covariance: np.ndarray  # (..., D, D)


class Mixture(NamedTuple):
    weights: np.ndarray  # (..., M)
    means: np.ndarray  # (..., M, D)
    covariances: np.ndarray  # (..., M, D, D)


def merge(weights: ArrayLike, means: ArrayLike, covariances: ArrayLike) -> Gaussian:
    """The Gaussian with the mixture's first two moments, which is the nearest in KL divergence.

    μ = Σ wₘμₘ (3) and Σ = Σ wₘΣₘ + Σ wₘ(μₘ − μ)(μₘ − μ)ᵀ (4). The weights are first scaled to sum to 1.
    """
    means = checked_array(means, "means", "M", "D")
    count, size = means.shape[-2:]
    weights = checked_array(weights, "weights", count)
    covariances = checked_array(covariances, "covariances", count, size, size)
    batch_shape(weights.shape[:-1], means.shape[:-2], covariances.shape[:-3])
    totals = weights.sum(axis=-1, keepdims=True)
    if (weights < 0).any() or (totals == 0).any():
        raise InputError("a mixture's weights must not be negative, nor all zero")
    weights = weights / totals
    mean = np.einsum("...m,...md->...d", weights, means)
    spread = np.sqrt(weights)[..., None] * (means - mean[..., None, :])
    covariance = np.einsum("...m,...mde->...de", weights, covariances) + spread.mT @ spread
    return Gaussian(np.broadcast_to(mean, covariance.shape[:-1]).copy(), covariance)


def split(
    mean: ArrayLike,
    covariance: ArrayLike,
    directions: int | ArrayLike = 1,
    *,
    num_splits: int = 1,
    eta_ratio: float = 0.8,
    eta: float | None = None,
    gamma: float | None = None,
) -> Mixture:
    """Split N(mean, covariance) into 2KL + 1 narrower components with the same first two moments (11).

    Args:
        mean: (..., D).
        covariance: (..., D, D), symmetric and positive semi-definite.
        directions: L, for the L dominant eigenvectors; or vectors (..., L, D) of any length and at any
            angles, which need a positive definite covariance.
        num_splits: K, the number of components on each side of the centre in each direction.
        eta_ratio: the spacing η as a fraction of η_max.
        eta: the spacing itself, in place of `eta_ratio`.
        gamma: the centre's weight before normalising. None matches fourth moments where it can.

    Returns:
        The centre, then for each direction the steps +1…+K and −1…−K. The components share one covariance,
        so `covariances` is a read-only view that repeats it.
    """
    mean = checked_array(mean, "mean", "D")
    size = mean.shape[-1]
    covariance = np.asarray(covariance, np.float64)
    if covariance.shape[-2:] != (size, size):
        raise InputError(f"covariance must have the shape (..., {size}, {size}), not {covariance.shape}")
    c: float | np.ndarray = 1.0
    if isinstance(directions, int | np.integer):
        vectors = dominant_directions(covariance, int(directions))
    else:
        vectors, c = normalise_directions(covariance, directions)
    batch = batch_shape(mean.shape[:-1], vectors.shape[:-2])
    num_directions = vectors.shape[-2]
    if eta is None:
        scheme = split_scheme(num_splits, num_directions, eta_ratio, gamma, c)
    else:
        scheme = scheme_at(num_splits, num_directions, eta, gamma, c)
        if np.any(scheme.beta > 1 + _BETA_ROUNDING):
            raise InputError(f"eta={eta:g} is above eta_max: the components' covariance would be indefinite")

    shrinkage = np.sqrt(scheme.beta)[..., None, None] * vectors
    narrowed = np.einsum("...ld,...le->...de", shrinkage, shrinkage)
    np.subtract(covariance, narrowed, out=narrowed)
    count = scheme.weights.shape[-1]
    return Mixture(
        np.broadcast_to(scheme.weights, (*batch, count)).copy(),
        mean[..., None, :] + scheme.offsets @ vectors,
        np.broadcast_to(narrowed[..., None, :, :], (*batch, count, size, size)),
    )
