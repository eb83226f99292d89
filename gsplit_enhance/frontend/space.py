"""The matrices that tie a front end's cepstra to its mel channels.

The extractor and the observation model both take them from here, so they cannot disagree.
"""

from functools import cached_property

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.filter_bank import analysis_window, filter_corners, mel_filters
from gsplit_enhance.frontend.options import MfccOptions

SMALLEST_INVERTIBLE_LIFTER = 1e-4


def dct_matrix(num_ceps: int, positions: np.ndarray) -> np.ndarray:
    """(num_ceps, M) for M channels at these positions. At 0, 1, …, M − 1 its rows are orthonormal."""
    channels = len(positions)
    dct = np.sqrt(2 / channels) * np.cos(np.pi / channels * np.outer(np.arange(num_ceps), positions + 0.5))
    dct[0] /= np.sqrt(2)
    return dct


def lifter_gains(num_ceps: int, lifter: float) -> np.ndarray:
    """1 + (L/2) sin(πd/L) for each cepstrum d. A lifter L of zero changes nothing."""
    return 1 + lifter / 2 * np.sin(np.pi * np.arange(num_ceps) / (lifter or 1))


class CepstralSpace:
    """Orthonormal cepstra are ``dct @ log_mel``; features are those, liftered and perhaps in HTK order.

    With `use_energy`, orthonormal column 0 holds the log energy in place of C0. The conversions act on the
    last axis and return new arrays, float32 for float32 input.

    Attributes:
        dct: (num_ceps, num_mel_bins) with orthonormal rows, so its pseudo-inverse is its transpose.
        mel_centres: (num_mel_bins,) peak of each filter in Hz.
    """

    def __init__(self, options: MfccOptions) -> None:
        self.options = options
        self.dct = dct_matrix(options.num_ceps, np.arange(options.num_mel_bins))
        self.mel_centres = filter_corners(options)[1:-1]

        lifter = options.cepstral_lifter if options.style == "kaldi" else max(options.cepstral_lifter, 0)
        self._scales = lifter_gains(options.num_ceps, lifter)
        if options.htk_compat and not options.use_energy:
            self._scales[0] = np.sqrt(2)

    @cached_property
    def phase_variances(self) -> np.ndarray:
        """Variance of the phase factor α in each mel channel, (num_mel_bins,).

        For filter weights W and window h, neighbouring bins correlate as ρ = |FFT(h²)|² / (Σh²)². With
        v = Σₖₗ WₖWₗρₖ₋ₗ / (2(ΣW)²), the variance is close to v / (1 + v).
        """
        size = self.options.fft_size
        filters = mel_filters(self.options)
        window_power = analysis_window(self.options) ** 2
        correlation = np.abs(np.fft.rfft(window_power, size)) ** 2 / window_power.sum() ** 2
        # The double sum is a circular convolution, and so a single sum after a transform.
        paired = np.abs(np.fft.fft(filters, size)) ** 2 @ np.fft.irfft(correlation, size)
        ratio = paired / (2 * filters.sum(axis=1) ** 2)
        return ratio / (1 + ratio)

    def to_orthonormal(self, feats: np.ndarray) -> np.ndarray:
        """Undo the HTK order and the lifter."""
        if np.abs(self._scales).min() < SMALLEST_INVERTIBLE_LIFTER:
            raise InputError(
                f"--cepstral-lifter={self.options.cepstral_lifter:g} multiplies coefficient "
                f"{np.abs(self._scales).argmin()} by zero, which cannot be undone"
            )
        if self.options.htk_compat:
            feats = np.roll(feats, 1, axis=-1)
        return feats / self._scales_like(feats)

    def from_orthonormal(self, feats: np.ndarray) -> np.ndarray:
        """Restore the lifter and the HTK order."""
        return self._in_feature_order(feats * self._scales_like(feats))

    def variances_from_orthonormal(self, variances: np.ndarray) -> np.ndarray:
        """What `from_orthonormal` does to per-coefficient variances."""
        return self._in_feature_order(variances * self._scales_like(variances) ** 2)

    def _scales_like(self, values: np.ndarray) -> np.ndarray:
        return self._scales.astype(np.result_type(values, np.float32))

    def _in_feature_order(self, values: np.ndarray) -> np.ndarray:
        return np.roll(values, -1, axis=-1) if self.options.htk_compat else values
