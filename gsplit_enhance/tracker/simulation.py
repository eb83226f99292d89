"""Noisy versions of clean cepstra, mixed in the mel channels by equation (1)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsplit_enhance.frontend.space import CepstralSpace, dct_matrix
from gsplit_enhance.tracker.noises import NoiseMaker
from gsplit_enhance.tracker.recorded_noise import mel_powers

_LONGEST_MIXTURE = 400
_BANK_SIZE = 600
_WHITE_FRAMES = 6000
_TINY_POWER = 1e-30

_LOWEST_SNR, _HIGHEST_SNR, _CLEAN_SNR = -4.0, 22.0, 70.0
_NEARLY_CLEAN_SHARE = 0.08
_SEGMENTED_SHARE, _EXCERPT_SHARE = 0.2, 0.08
_TILTED_SHARE, _BAND_LIMITED_SHARE = 0.15, 0.2
_CHANGING_SHARE = 0.12
_RECORDED_SHARE = 0.5
_STOP_BAND = -5.0
_COLOUR = 0.4
_WARP, _TEMPO = 0.04, 0.12


class Mixture(NamedTuple):
    """Orthonormal cepstra (T, D) of the parts and their sum, all heard through the (D,) `channel`."""

    speech: np.ndarray
    noise: np.ndarray
    noisy: np.ndarray
    channel: np.ndarray


def _white_noise(space: CepstralSpace, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Mel powers of white noise through the real front end, and the phase factors α between two such."""
    options = space.options
    first, second = rng.normal(0, 100, (2, _WHITE_FRAMES * options.shift_samples + options.frame_samples))
    a, b, both = (mel_powers(samples, options) for samples in (first, second, first + second))
    return a, ((both - a - b) / (2 * np.sqrt(a * b))).clip(-0.97, 0.97)


class Simulator:
    """Draws mixtures of `utterances`, which are orthonormal cepstra, with made-up noises.

    If there are `recorded` noises, which are mel powers, those take a share of the mixtures.
    """

    def __init__(
        self,
        space: CepstralSpace,
        utterances: Sequence[np.ndarray],
        recorded: Sequence[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        self._recorded = recorded
        self._rng, self._utterances, self._dct = rng, utterances, space.dct.astype(np.float32)
        self._hertz, self._nyquist = space.mel_centres, space.options.sample_frequency / 2
        powers, self._phase_factors = _white_noise(space, rng)
        white = powers.mean(axis=0)
        self._fluctuations = powers / white
        # Levels count the telephone band, without the pre-emphasis.
        in_band = (self._hertz > 300) & (self._hertz < 3400)
        self._band = ((in_band + 0.02) * np.gradient(self._hertz) / white).astype(np.float32)
        self._maker = NoiseMaker(white, self._band, lambda: self._speech(0.12, 0.25), rng)
        self._noises = [self._maker.noise() for _ in range(_BANK_SIZE)]

    def draw(self) -> Mixture:
        rng, powers = self._rng, self._scene()
        if rng.random() < _CHANGING_SHARE:  # as in a long recording: the noise and the speaker change
            later = self._scene() * np.float32(np.exp(rng.normal(0, 0.7)))
            powers = np.hstack(
                [powers[:, rng.integers(powers.shape[1]) :], later[:, : 1 + rng.integers(later.shape[1])]]
            )
        gains = self._channel()
        powers *= np.exp(gains)
        if gains.min() < _STOP_BAND and rng.random() < 0.7:  # the window leaks loud channels into a stop band
            leakage = powers[2].mean(axis=1, keepdims=True) * self._maker.log_uniform(1e-6, 1e-3)
            powers[1:] += leakage * self._cut(self._fluctuations, len(leakage))
        speech, noise, noisy = np.log(powers + _TINY_POWER) @ self._dct.T
        return Mixture(speech, noise, noisy, gains @ self._dct.T)

    def _scene(self) -> np.ndarray:
        """(3, T, M) mel powers of speech, noise and their sum."""
        rng, speech = self._rng, np.exp(self._speech(_WARP, _TEMPO))
        levels = speech @ self._band
        speech = speech[self._extent(levels)]
        noise = self._noise(len(speech))
        noise *= np.exp(self._maker.colour(0.4), dtype=np.float32)
        snr_range = (
            (_HIGHEST_SNR, _CLEAN_SNR) if rng.random() < _NEARLY_CLEAN_SHARE else (_LOWEST_SNR, _HIGHEST_SNR)
        )
        active_level = levels[levels > 1e-3 * levels.max()].mean()
        noise *= active_level / (noise @ self._band).mean() * 10 ** (-rng.uniform(*snr_range) / 10)
        cross = 2 * self._cut(self._phase_factors, len(speech)) * np.sqrt(speech) * np.sqrt(noise)
        return np.stack([speech, noise, speech + noise + cross])

    def _noise(self, frames: int) -> np.ndarray:
        rng = self._rng
        if self._recorded and rng.random() < _RECORDED_SHARE:
            powers = self._recorded[int(rng.integers(len(self._recorded)))]
            missing = max(frames - len(powers), 0)
            return self._cut(np.pad(powers, [(missing, missing), (0, 0)], "reflect"), frames).copy()
        return self._cut(self._noises[rng.integers(_BANK_SIZE)], frames) * self._cut(
            self._fluctuations, frames
        )

    def _cut(self, rows: np.ndarray, frames: int) -> np.ndarray:
        start = self._rng.integers(len(rows) - frames + 1)
        return rows[start : start + frames]

    def _speech(self, warp: float, tempo: float) -> np.ndarray:
        """Log mel powers of an utterance, as if from a slightly different vocal tract and pace."""
        rng, (dim, channels) = self._rng, self._dct.shape
        cepstra = self._utterances[int(rng.integers(len(self._utterances)))]
        cepstra = self._cut(cepstra, min(len(cepstra), _LONGEST_MIXTURE))
        # Catmull-Rom interpolation, since a linear one would smooth the frames.
        times = np.arange(0, len(cepstra), np.exp(rng.uniform(-tempo, tempo)))
        a, b, c, d = cepstra.take(times.astype(int) + np.arange(-1, 3)[:, None], axis=0, mode="clip")
        p = (times % 1).astype(np.float32)[:, None]
        cepstra = b + p / 2 * (c - a + p * (2 * a - 5 * b + 4 * c - d + p * (3 * (b - c) + d - a)))

        positions = np.arange(channels)
        shifts = rng.uniform(-warp, warp) * channels * np.sin(np.pi * ((positions + 0.5) / channels) ** 1.3)
        return cepstra @ dct_matrix(dim, positions + shifts).astype(np.float32)

    def _extent(self, levels: np.ndarray) -> slice:
        rng, choice = self._rng, self._rng.random()
        if choice < _SEGMENTED_SHARE:  # no pause at either end
            loud = np.flatnonzero(levels > levels.max() * self._maker.log_uniform(1e-3, 3e-2))
            return slice(loud[0], loud[-1] + 1)
        if choice < _SEGMENTED_SHARE + _EXCERPT_SHARE:  # as in a stream or a long recording; perhaps a pause
            first, last = np.sort(rng.integers(len(levels), size=2))
            return slice(first * rng.integers(2), last + 1)
        return slice(None)

    def _channel(self) -> np.ndarray:
        """Log gains: mostly near flat, sometimes tilted, or band-limited like a telephone."""
        rng, hertz, maker = self._rng, self._hertz, self._maker
        gains = maker.colour(_COLOUR * rng.random())[0]
        if rng.random() < _TILTED_SHARE:
            octaves = np.log(np.hypot(hertz, maker.log_uniform(50, 1000)) / 1000)
            gains += rng.uniform(-2, 2) * octaves + maker.colour(0.5)[0]
        if rng.random() < _BAND_LIMITED_SHARE:
            low, high = rng.uniform(100, 450), rng.uniform(min(2800, 0.7 * self._nyquist), self._nyquist)
            high = min(high, rng.uniform(3200, 4000)) if rng.random() < 0.5 else high
            gains -= np.minimum(np.log1p((low / hertz) ** rng.uniform(2, 10)), rng.uniform(4, 9))
            gains -= np.minimum(np.log1p((hertz / high) ** rng.uniform(8, 30)), rng.uniform(5, 16))
        return gains.astype(np.float32)
