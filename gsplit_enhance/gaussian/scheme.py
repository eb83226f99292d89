"""The weighting scheme: where the components of a split sit and what they weigh (equations 11 to 19).

K is `num_splits` and L is `num_directions`. The weights depend on η and c through the spacing t = η√c
alone, the distance between neighbouring means in standard deviations, and β = b(t) / c.
"""

import math
import numbers
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError

MAX_COMPONENTS = 2001
# For large K, β stays within rounding error of 1 over a wide range of η. This counts as having reached it.
BETA_TOLERANCE = 1e-12
_GRID_POINTS = 512
_SPACING_TOLERANCE = 1e-13


class SplitScheme(NamedTuple):
    """M = 2KL + 1 components: the centre, then for each direction the steps +1…+K and −1…−K.

    With normalised directions uₗ, component m has the mean μ + Σₗ offsets[m, l] uₗ and the covariance
    Σ − β Σₗ uₗuₗᵀ. An array of η or c adds its axes in front of every field.
    """

    eta: float | np.ndarray
    beta: float | np.ndarray
    gamma: float | np.ndarray
    weights: np.ndarray  # (M,)
    offsets: np.ndarray  # (M, L)


def split_scheme(
    num_splits: int,
    num_directions: int,
    eta_ratio: float = 0.8,
    gamma: float | None = None,
    c: float | np.ndarray = 1.0,
) -> SplitScheme:
    """The scheme at η = `eta_ratio` · η_max; `scheme_at` describes the other arguments.

    With `num_splits` or `eta_ratio` zero there is one component, the Gaussian itself.
    """
    if not 0 <= eta_ratio <= 1:
        raise InputError(f"the eta ratio must be between 0 and 1, not {eta_ratio}")
    eta = eta_ratio * eta_max(num_splits, num_directions, gamma, c)
    return scheme_at(num_splits if eta_ratio else 0, num_directions, eta, gamma, c)


def scheme_at(
    num_splits: int,
    num_directions: int,
    eta: float | np.ndarray,
    gamma: float | None = None,
    c: float | np.ndarray = 1.0,
) -> SplitScheme:
    """The scheme at a given η: w₀ ∝ γ, wₖ ∝ exp(−k²η²c/2) (14) and β = 2η² Σ wₖk² (13).

    `gamma=None` takes γ_opt (19), or 0 where that is negative. `c` is uᵀΣ⁻¹u of the normalised
    directions (16), 1 for eigenvectors. Beyond η_max, β may exceed 1, and no valid split has that β.
    """
    _check(num_splits, num_directions, gamma, c)
    eta, c = np.broadcast_arrays(np.asarray(eta, float), c)
    if not np.all((eta >= 0) & (eta < np.inf)):
        raise InputError("eta must be finite and not negative")
    if num_splits == 0:
        zero = np.zeros(eta.shape)
        offsets = np.zeros((*eta.shape, 1, num_directions))
        return SplitScheme(zero[()], zero[()], zero + 1, np.ones((*eta.shape, 1)), offsets)

    used_gamma, centre, outer = _weights(num_splits, num_directions, eta * np.sqrt(c), gamma)
    steps = np.arange(1.0, num_splits + 1)
    layout = np.kron(np.eye(num_directions), np.concatenate([steps, -steps])[:, None])
    return SplitScheme(
        eta=eta[()],
        beta=2 * eta**2 * (outer @ steps**2),
        gamma=used_gamma[()],
        weights=np.concatenate([centre[..., None], np.tile(outer, 2 * num_directions)], axis=-1),
        offsets=eta[..., None, None] * np.vstack([np.zeros(num_directions), layout]),
    )


def eta_max(
    num_splits: int, num_directions: int = 1, gamma: float | None = None, c: float | np.ndarray = 1.0
) -> float | np.ndarray:
    """The smallest η at which β reaches 1 or, where a fixed γ keeps β below 1, the η at which β peaks."""
    _check(num_splits, num_directions, gamma, c)
    if num_splits == 0:
        return np.zeros(np.shape(c))[()]
    targets, positions = np.unique(np.asarray(c, float) * (1 - BETA_TOLERANCE), return_inverse=True)
    spacings, highest_so_far = _rising_curve(num_splits, num_directions, gamma)
    # A target above the whole curve gets the last interval, which ends at the peak.
    upper = np.searchsorted(highest_so_far, targets).clip(1, len(spacings) - 1)
    low, width = spacings[upper - 1], spacings[upper] - spacings[upper - 1]
    parts = max(_GRID_POINTS // max(len(targets), 1), 2)  # plain bisection for a large batch
    while width.max(initial=0) > _SPACING_TOLERANCE:
        width = width / parts
        trials = low[:, None] + width[:, None] * np.arange(1, parts)
        low = low + width * (_unit_beta(num_splits, num_directions, trials, gamma) < targets[:, None]).sum(
            axis=1
        )
    return low[positions].reshape(np.shape(c)) / np.sqrt(c)


def _weights(
    num_splits: int, num_directions: int, spacing: np.ndarray, gamma: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """γ, w₀ and w₁…w_K. Everything is first taken relative to e₁ = exp(−t²/2), so as not to underflow."""
    squares = np.arange(1.0, num_splits + 1) ** 2
    half_square = spacing**2 / 2
    outer = np.exp(half_square[..., None] * (1 - squares))
    outer_mass = 2 * num_directions * outer.sum(axis=-1)
    if gamma is None:
        centre = np.maximum(6 * (outer @ squares) ** 2 / (outer @ squares**2) - outer_mass, 0)
        used_gamma = centre * np.exp(-half_square)
    else:
        used_gamma = np.full(spacing.shape, float(gamma))
        centre = np.exp(np.minimum(half_square + math.log(gamma), 700)) if gamma else used_gamma
    total = centre + outer_mass
    return used_gamma, centre / total, outer / total[..., None]


def _unit_beta(num_splits: int, num_directions: int, spacing: np.ndarray, gamma: float | None) -> np.ndarray:
    """b(t): β for c = 1."""
    outer = _weights(num_splits, num_directions, spacing, gamma)[2]
    return 2 * spacing**2 * (outer @ np.arange(1.0, num_splits + 1) ** 2)


@lru_cache(maxsize=64)
def _rising_curve(num_splits: int, num_directions: int, gamma: float | None) -> tuple[np.ndarray, np.ndarray]:
    """A grid of spacings from 0 to the peak of b, and the running maximum of b on it."""
    # As t grows b tends to t²/3 or t²/L, which pass 1 before this end, unless a fixed γ has turned it down.
    grid = np.linspace(0, 2 + 2 * math.sqrt(num_directions), _GRID_POINTS)
    around_peak = grid
    for _ in range(4):
        best = int(_unit_beta(num_splits, num_directions, around_peak, gamma).argmax())
        peak = around_peak[best]
        neighbours = around_peak[max(best - 1, 0) : best + 2]
        around_peak = np.linspace(neighbours[0], neighbours[-1], _GRID_POINTS)
    grid = np.append(grid[grid < peak], peak)
    return grid, np.maximum.accumulate(_unit_beta(num_splits, num_directions, grid, gamma))


def _check(num_splits: int, num_directions: int, gamma: float | None, c: float | np.ndarray) -> None:
    for name, count, least in (("splits", num_splits, 0), ("directions", num_directions, 1)):
        if not isinstance(count, numbers.Integral) or count < least:
            raise InputError(f"the number of {name} must be a whole number of at least {least}, not {count}")
    if 2 * max(num_splits, 1) * num_directions + 1 > MAX_COMPONENTS:
        raise InputError(
            f"{num_splits} splits in {num_directions} directions exceed the limit of "
            f"{MAX_COMPONENTS} components"
        )
    if gamma is not None and not 0 <= gamma < math.inf:
        raise InputError(f"gamma must be finite and not negative, not {gamma}")
    if not np.all(np.greater(c, 0) & np.less_equal(c, 1)):
        raise InputError("c must be above 0 and at most 1")
