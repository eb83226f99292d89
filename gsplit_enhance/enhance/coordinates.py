"""Between a front end's features and the orthonormal cepstra, with C0, that the models work in."""

import numpy as np

from gsplit_enhance.enhance.wrong_front_end import check_frames
from gsplit_enhance.frontend.filter_bank import analysis_window, emphasis_response, mel_filters
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.prior.level import loudness

_FLAT_SPECTRUM = 0.08
"""Cepstra below this RMS belong to a spectrum at the extractor's floor; real sound stays above 0.2."""
_DITHER_REACH = 0.6
_ABOVE_DITHER = 2.0
_ROUNDING_NOISE = -2.5
"""Sound on the 16-bit scale is louder than this, relative to a dither of 1, and sound within ±1 is not."""
_UNIT_SCALE = -2 * np.log(32768)
"""All four in nepers of mean mel power."""


class Coordinates:
    """With `use_energy`, C0 is recovered from the energy E, which is close to a weighted sum of mel powers:

    E = Σₘ wₘ exp(Dᵀc)ₘ, so that c₀ = √M (log E − log Σₘ wₘ exp(Dᵀc′)ₘ), where c′ is c with c₀ = 0.
    """

    def __init__(self, options: MfccOptions) -> None:
        self.space = CepstralSpace(options)
        self._options, self._dct = options, self.space.dct.astype(np.float32)
        self._root = np.float32(options.num_mel_bins**0.5)
        filters, per_bin = mel_filters(options), 1 / options.fft_size if options.style == "psf" else 1.0
        white = filters @ emphasis_response(options) * (analysis_window(options) ** 2).sum() * per_bin
        raw = options.frame_samples * filters.sum(axis=1) / filters.sum() / white
        windowed = np.full(len(white), 1.0 if options.style == "psf" else 2 / options.fft_size)
        self._energy_weights = (raw if options.raw_energy else windowed).astype(np.float32)
        self._white_level = np.log(white).mean()

    def _shape_energy(self, cepstra: np.ndarray) -> np.ndarray:
        """log E at c₀ = 0."""
        shape = cepstra[:, 1:] @ self._dct[1:]
        peak = shape.max(axis=1)
        return peak + np.log(np.exp(shape - peak[:, None]) @ self._energy_weights)

    def checked(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An utterance's cepstra and `has_sound`. Raises `InputError` if they fail `check_frames`."""
        features = np.asarray(features, np.float32)
        check_frames(features, self.space)
        cepstra = self.to_cepstra(features)
        return cepstra, self.has_sound(cepstra)

    def to_cepstra(self, features: np.ndarray) -> np.ndarray:
        cepstra = self.space.to_orthonormal(features)
        if self._options.use_energy:
            cepstra[:, 0] = self._root * (cepstra[:, 0] - self._shape_energy(cepstra))
        return cepstra

    def to_features(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._options.use_energy:
            means = np.column_stack([means[:, 0] / self._root + self._shape_energy(means), means[:, 1:]])
            variances = np.column_stack([variances[:, 0] / self._root**2, variances[:, 1:]])
        return self.space.from_orthonormal(means), self.space.variances_from_orthonormal(variances)

    def has_sound(self, cepstra: np.ndarray) -> np.ndarray:
        """False for frames of digital silence, and for their neighbours, which are partly silent.

        With dither, digital silence looks like faint white noise. That counts only where the rest of the
        recording stays well above it, for otherwise it is the recording's true background.
        """
        level = cepstra[:, 0] / self._root
        if self._options.dither:
            above = self._above_dither(cepstra)
            silent = np.abs(above) < _DITHER_REACH
            if silent.any() and not silent.all() and np.quantile(above[~silent], 0.1) < _ABOVE_DITHER:
                silent[:] = False
        else:
            silent = np.zeros(len(cepstra), bool)
        shape = cepstra[:, 1:]
        silent |= (np.einsum("td,td->t", shape, shape) < _FLAT_SPECTRUM**2 * shape.shape[1]) & (level < 5)
        if silent.any():
            silent = np.convolve(silent, np.ones(3))[1:-1] > 0
        return ~silent

    def is_soundless(self, features: np.ndarray) -> bool:
        """Whether an utterance is digital silence, or drowned in dither as audio within ±1 is."""
        cepstra = self.to_cepstra(features)
        above = self._above_dither(cepstra)
        if above.max() > _ABOVE_DITHER:
            return False
        return bool(abs(above.mean()) < _DITHER_REACH or not self.has_sound(cepstra).any())

    def scale_gap(self, sound: np.ndarray, pause_c0: float) -> float:
        """How far the C0 of `sound` lies above a model's, if just one of them is from audio within ±1."""
        sound_is_unit = loudness(sound[:, 0]) / self._root - self._white_level < _ROUNDING_NOISE
        model_is_unit = pause_c0 / self._root - self._white_level < _UNIT_SCALE / 2
        return float(self._root * _UNIT_SCALE * (int(sound_is_unit) - int(model_is_unit)))

    def _above_dither(self, cepstra: np.ndarray) -> np.ndarray:
        """Features may have Kaldi's default dither though the model's had none."""
        return cepstra[:, 0] / self._root - self._white_level - 2 * np.log(abs(self._options.dither) or 1)
