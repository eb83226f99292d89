"""Cepstral mean and variance normalisation."""

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features

_VARIANCE_FLOOR = 1e-20  # Kaldi's

# A float32 product with ones is ten times quicker than `mean`, and as exact over so few frames.
_ONES = np.ones(4096, np.float32)


class CmnStatistics:
    """The mean and variance of all the frames added so far, such as one speaker's."""

    def __init__(self) -> None:
        self.count = 0
        self._origin = self._sum = self._sum_of_squares = np.empty(0)

    def add(self, features: np.ndarray) -> None:
        check_features(features, dim=self.dim)
        if not self.count:
            # Sums about the first frame do not cancel when the mean is far larger than the deviation.
            self._origin = features[0].astype(np.float64)
            self._sum, self._sum_of_squares = np.zeros((2, features.shape[1]))
        offsets = features - self._origin
        ones = np.ones(len(features))
        self.count += len(features)
        self._sum += ones.dot(offsets)
        self._sum_of_squares += ones.dot(np.square(offsets, out=offsets))

    @property
    def dim(self) -> int | None:
        return len(self._origin) if self.count else None

    @property
    def mean(self) -> np.ndarray:
        return self._origin + self._sum / self.count

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self._sum_of_squares / self.count - (self._sum / self.count) ** 2, _VARIANCE_FLOOR)


def apply_cmn(
    features: np.ndarray,
    variances: np.ndarray | None = None,
    *,
    norm_vars: bool = False,
    statistics: CmnStatistics | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the float32 features y = (x - m) / s and their variances v / s², all (frames, dim).

    m and s² are the mean and variance in `statistics`, or else of these features; s is 1 unless
    `norm_vars` is set. They count as known constants, so subtracting m leaves the variances alone.

    >>> apply_cmn(np.array([[1.0], [5.0]]), np.array([[2.0], [8.0]]), norm_vars=True)[1].tolist()
    [[0.5], [2.0]]
    """
    features = np.asarray(features, np.float32)
    variances = None if variances is None else np.asarray(variances, np.float32)
    check_features(features, variances, statistics.dim if statistics else None)
    frames = len(features)
    if statistics is None:
        if not norm_vars and frames <= len(_ONES):
            return features - _ONES[:frames].dot(features) / frames, variances
        statistics = CmnStatistics()
        statistics.add(features)
    elif not statistics.count:
        raise InputError("the normalisation statistics hold no frames")
    centred = features - statistics.mean.astype(np.float32)
    if not norm_vars:
        return centred, variances
    precision = (1 / statistics.variance).astype(np.float32)
    centred *= np.sqrt(precision)
    return centred, None if variances is None else variances * precision
