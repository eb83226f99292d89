"""The matrices that tie a front end's cepstra to its mel channels.

The extractor and the observation model both take them from here, so they cannot disagree.
"""

from functools import cached_property

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.filter_bank import analysis_window, filter_corners, mel_filters
from gsplit_enhance.frontend.options import MfccOptions

SMALLEST_INVERTIBLE_LIFTER = 1e-4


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
        channels = options.num_mel_bins
        ceps = np.arange(options.num_ceps)
        self.dct = np.sqrt(2 / channels) * np.cos(
            np.pi / channels * np.outer(ceps, np.arange(channels) + 0.5)
        )
        self.dct[0] /= np.sqrt(2)
        self.mel_centres = filter_corners(options)[1:-1]

        self._scales = np.ones(options.num_ceps)
        lifter = options.cepstral_lifter
        if lifter > 0 or (lifter < 0 and options.style == "kaldi"):
            self._scales += lifter / 2 * np.sin(np.pi * ceps / lifter)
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
