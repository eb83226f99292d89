"""The network's band variances, carried to the features of any front end."""

from functools import lru_cache

import numpy as np

from gsplit_enhance.frontend.options import FbankOptions, FrontEnd
from gsplit_enhance.frontend.tables import projection
from gsplit_enhance.spectral.grid import bands_to_channels, channel_places, shared_error_correlation

_FRAMES_AT_ONCE = 128
_BANDS_BELOW_4_KHZ = 29
_SHARED_BY_ALL_BANDS = 0.45


def calibrated(band_variances: np.ndarray) -> np.ndarray:
    """A piece's variances times clip(v̄ / 1.2, 0.35, 1.15), where v̄ is their mean. Fitted on dev.

    The network cannot tell clean speech from speech in faint noise, and hedges. Audio that looks clean mostly
    is.
    """
    mean = band_variances[:, :, :_BANDS_BELOW_4_KHZ].sum(axis=1).mean()
    return band_variances * np.clip(mean / 1.2, 0.35, 1.15)


def error_correlation(places: np.ndarray) -> np.ndarray:
    """R = 0.45 + 0.55 R₀², where R₀ is the correlation that training assumes. Fitted on dev.

    Real errors have a part that moves all bands alike, and the rest reaches half as far as under R₀. With
    R₀ itself, the variances of cepstra 2 to 4 are twice their squared errors.
    """
    return _SHARED_BY_ALL_BANDS + (1 - _SHARED_BY_ALL_BANDS) * shared_error_correlation(places) ** 2


class VarianceMap:
    """With P from log mel channels to features, the variances are diag(P [diag(a) R diag(a) + diag(b²)] Pᵀ).

    a² and b² are interpolated to the front end's channels. A channel's own error averages out over its bins,
    so b² goes with the inverse of its width. The log energy is as certain as the most certain bands, which
    are the loudest.
    """

    def __init__(self, options: FrontEnd) -> None:
        self._options = options
        places = channel_places(options)
        self._to_channels = bands_to_channels(places)
        self._to_own = self._to_channels / np.float32(places[1] - places[0])
        self._heard_bands = np.flatnonzero(self._to_channels.any(axis=1))
        self._correlation = error_correlation(places).astype(np.float32)
        matrix = projection(options).astype(np.float32)
        self._from_channels, self._from_energy = matrix[:, :-1].copy(), matrix[:, -1] ** 2
        self._from_own = self._to_own @ self._from_channels.T**2

    def __call__(self, band_variances: np.ndarray, features: np.ndarray) -> np.ndarray:
        shared, own = band_variances[:, 0] @ self._to_channels, band_variances[:, 1]
        if isinstance(self._options, FbankOptions):
            variances = (shared + own @ self._to_own) @ self._from_channels.T
            if not self._options.use_power:
                variances /= 4
            if not self._options.use_log_fbank:  # to first order
                variances = (
                    (variances * np.square(features, dtype=np.float64)).clip(max=1e38).astype(np.float32)
                )
        else:
            variances = own @ self._from_own
            for start in range(0, len(shared), _FRAMES_AT_ONCE):
                rows = np.sqrt(shared[start : start + _FRAMES_AT_ONCE, None]) * self._from_channels
                mixed = (rows.reshape(-1, rows.shape[2]) @ self._correlation).reshape(rows.shape)
                variances[start : start + _FRAMES_AT_ONCE] += np.vecdot(mixed, rows)
        if self._options.use_energy:
            variances += (
                band_variances[:, :, self._heard_bands].sum(axis=1).min(axis=1)[:, None] * self._from_energy
            )
        return variances


variance_map = lru_cache(maxsize=16)(VarianceMap)
