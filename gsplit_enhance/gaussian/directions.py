"""Directions to split along, scaled so that Σ − β Σₗ uₗuₗᵀ is positive semi-definite for every β ≤ 1."""

import numpy as np
from numpy.typing import ArrayLike

from gsplit_enhance.errors import InputError
from gsplit_enhance.gaussian.checks import ROUNDING_TOLERANCE, batch_shape, checked_array, checked_covariance

_INVERSE_ITERATION_SIZE = 8
_SHIFT, _RESIDUAL = 1e-14, 1e-11  # both relative to the largest eigenvalue


def dominant_directions(covariance: ArrayLike, num_directions: int = 1) -> np.ndarray:
    """√λ v for the largest eigenvalues λ, largest first, of shape (..., L, D). Their c is 1 (10).

    Each vector's largest entry is positive.
    """
    covariance = checked_covariance(covariance)
    size = covariance.shape[-1]
    if not 1 <= num_directions <= size:
        raise InputError(f"a covariance of size {size} has 1 to {size} directions, not {num_directions}")
    if num_directions == 1 and size >= _INVERSE_ITERATION_SIZE:
        values, vectors = _eigenvalues_and_last_vector(covariance)
    else:
        values, vectors = np.linalg.eigh(covariance)
    if (values[..., 0] < -ROUNDING_TOLERANCE * values[..., -1]).any():
        raise InputError("covariance must be positive semi-definite")
    largest = slice(-1, -1 - num_directions, -1)
    vectors = vectors.mT[..., largest, :]
    signs = np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(axis=-1, keepdims=True), axis=-1))
    return signs * np.sqrt(values[..., largest, None].clip(min=0)) * vectors


def normalise_directions(covariance: ArrayLike, directions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Scale directions (..., L, D) so that each has uᵀΣ⁻¹u = c; return them and c, of shape (...).

    Each is first given unit length under Σ⁻¹ (15). Then 1/c is the largest eigenvalue of the L×L matrix of
    their products under Σ⁻¹, which shares its non-zero eigenvalues with the paper's D×D matrix (16).
    """
    covariance = checked_covariance(covariance)
    directions = checked_array(directions, "directions", "L", covariance.shape[-1])
    batch_shape(covariance.shape[:-2], directions.shape[:-2])
    largest_entries = np.abs(directions).max(axis=-1, keepdims=True)
    if (largest_entries == 0).any():
        raise InputError("a direction must not be zero")
    directions = directions / largest_entries
    whitened = _whiten(covariance, directions)
    lengths = np.linalg.norm(whitened, axis=-1, keepdims=True)
    whitened /= lengths
    c = 1 / np.linalg.eigvalsh(whitened @ whitened.mT)[..., -1].clip(min=1)
    return np.sqrt(c)[..., None, None] * directions / lengths, c


def _eigenvalues_and_last_vector(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`eigh` with only its last vector, in half the time: one step of inverse iteration from the eigenvalue.

    Matrices for which that leaves a residual go through `eigh` after all.
    """
    size = covariance.shape[-1]
    values = np.linalg.eigvalsh(covariance)
    largest = np.where(values[..., -1:] > 0, values[..., -1:], 1)
    shifted = covariance / largest[..., None]
    shifted[..., range(size), range(size)] -= 1 + _SHIFT
    start = np.cos(np.arange(size))[:, None]  # orthogonal to no vector of simple structure
    try:
        vectors = np.linalg.solve(shifted, start)
    except np.linalg.LinAlgError:  # rounding made the shift an exact eigenvalue
        return np.linalg.eigh(covariance)
    vectors /= np.linalg.norm(vectors, axis=-2, keepdims=True)
    inexact = ~(np.linalg.norm(shifted @ vectors, axis=(-2, -1)) < _RESIDUAL)
    vectors[inexact] = np.linalg.eigh(covariance[inexact])[1][..., -1:]
    return values, vectors


def _whiten(covariance: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """R⁻¹u for each row u, where Σ = RRᵀ. NumPy has no batched triangular solver, so this substitutes."""
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise InputError("splitting along given directions needs a positive definite covariance") from None
    whitened = np.empty((*batch_shape(root.shape[:-2], vectors.shape[:-2]), *vectors.shape[-2:]))
    for i in range(root.shape[-1]):
        known = np.einsum("...ld,...d->...l", whitened[..., :i], root[..., i, :i])
        whitened[..., i] = (vectors[..., i] - known) / root[..., i, i, None]
    return whitened
