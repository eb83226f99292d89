"""Random, smooth frequency responses."""

from functools import lru_cache

import numpy as np
from scipy import fft

from gsplit_enhance.spectral.grid import RATE

_POINTS = 41


@lru_cache(maxsize=8)
def hertz(length: int) -> np.ndarray:
    return fft.rfftfreq(length, 1 / RATE).astype(np.float32)


def _interpolation(places: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.array([np.interp(places, knots, row) for row in np.eye(len(knots))], np.float32)


@lru_cache(maxsize=8)
def curve_basis(length: int) -> np.ndarray:
    """From `colour_curves` to the log gains of a spectrum's bins."""
    return _interpolation(hertz(length), 300 * np.expm1(np.linspace(0, np.log1p(RATE / 600), _POINTS)))


def colour_curves(
    spread_db: np.ndarray, tilt_db: np.ndarray, rng: np.random.Generator, knots: int = 11
) -> np.ndarray:
    """Log gains that wander by `spread_db` along the mel scale, and rise by `tilt_db` from end to end."""
    decibels = spread_db[:, None] * rng.standard_normal((len(spread_db), knots))
    decibels += tilt_db[:, None] * np.linspace(-0.5, 0.5, knots)
    return decibels / 8.686 @ _interpolation(np.linspace(0, 1, _POINTS), np.linspace(0, 1, knots))
