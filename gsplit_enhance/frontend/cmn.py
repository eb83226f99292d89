"""Cepstral mean and variance normalisation."""

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features

_VARIANCE_FLOOR = 1e-20  # Kaldi's

# A float32 product with ones is ten times quicker than `sum`, and exact enough over so few frames.
_ONES = np.ones(4096, np.float32)


def apply_cmn(
    features: np.ndarray, variances: np.ndarray | None = None, *, norm_vars: bool = False
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the float32 features y = (x - m) / s and their variances v / s², all (frames, dim).

    m is each column's mean; s is its deviation if `norm_vars` is set, and otherwise 1. Both count as
    known constants, so subtracting m leaves the variances alone.

    >>> apply_cmn(np.array([[1.0], [5.0]]), np.array([[2.0], [8.0]]), norm_vars=True)[1].tolist()
    [[0.5], [2.0]]
    """
    if norm_vars:
        normaliser = Normaliser(norm_vars)
        normaliser.add(features)
        return normaliser.apply(features, variances)
    features, variances = _as_checked_float32(features, variances)
    return features - (_column_sums(features) / len(features)).astype(np.float32, copy=False), variances


class Normaliser:
    """`apply_cmn` with m and s taken from all the frames added so far, such as one speaker's."""

    def __init__(self, norm_vars: bool = False) -> None:
        self._norm_vars = norm_vars
        self._count = 0
        self._dim: int | None = None
        self._origin = self._sum = self._sum_of_squares = np.empty(0)
        self._estimates: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, features: np.ndarray) -> None:
        features, _ = _as_checked_float32(features, None, self._dim)
        if not self._count:
            self._dim = features.shape[1]
            self._origin, self._sum, self._sum_of_squares = np.zeros((3, self._dim))
            if self._norm_vars:  # squares about the first frame do not cancel when the mean is large
                self._origin = features[0].copy()
        if self._norm_vars:
            features = features - self._origin
            self._sum_of_squares += _column_sums(features * features)
        self._sum += _column_sums(features)
        self._count += len(features)
        self._estimates = None

    def apply(
        self, features: np.ndarray, variances: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        features, variances = _as_checked_float32(features, variances, self._dim)
        mean, precision = self._estimates = self._estimates or self._estimate()
        centred = features - mean
        if not self._norm_vars:
            return centred, variances
        centred *= np.sqrt(precision)
        return centred, None if variances is None else variances * precision

    def _estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """Return m and 1 / s²."""
        if not self._count:
            raise InputError("no frames were added to normalise by")
        offset = self._sum / self._count
        variance = np.maximum(self._sum_of_squares / self._count - offset**2, _VARIANCE_FLOOR)
        return (self._origin + offset).astype(np.float32), (1 / variance).astype(np.float32)


def _column_sums(matrix: np.ndarray) -> np.ndarray:
    return _ONES[: len(matrix)].dot(matrix) if len(matrix) <= len(_ONES) else matrix.sum(0, np.float64)


def _as_checked_float32(
    features: np.ndarray, variances: np.ndarray | None, dim: int | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    features = np.asarray(features, np.float32)
    variances = None if variances is None else np.asarray(variances, np.float32)
    check_features(features, variances, dim)
    return features, variances
