"""Noisy versions of clean cepstra, mixed in the mel channels with generated noise.

No recorded noise is used. Noises are built from white noise seen through the user's front end, from
random envelopes and bursts, and from the user's own speech as babble.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsplit_enhance.frontend.mfcc import compute_mfcc
from gsplit_enhance.frontend.space import CepstralSpace

NOISE_FRAMES = 1024
LONGEST_MIXTURE = 400
_BANK_SIZE = 600
_WHITE_FRAMES = 6000
_NEPERS_PER_DB = np.log(10) / 10

_LOWEST_SNR, _HIGHEST_SNR = -4.0, 22.0
_NEARLY_CLEAN_SHARE = 0.08
_BABBLE_SHARE = 0.35
_SEGMENTED_SHARE, _EXCERPT_SHARE = 0.25, 0.08
_CHANNEL_SHARE = 0.15
_COLOUR = 0.4
_WARP, _TEMPO = 0.04, 0.12


class Mixture(NamedTuple):
    """Orthonormal cepstra (T, D) of the parts and their sum, all heard through the (D,) `channel`."""

    speech: np.ndarray
    noise: np.ndarray
    noisy: np.ndarray
    channel: np.ndarray


class Simulator:
    """Draws (clean, noisy) pairs of orthonormal cepstra from `utterances`."""

    def __init__(
        self, space: CepstralSpace, utterances: Sequence[np.ndarray], rng: np.random.Generator
    ) -> None:
        self._rng, self._utterances = rng, utterances
        self._hertz, self._nyquist = space.mel_centres, space.options.sample_frequency / 2
        self._dct = space.dct.astype(np.float32)
        self._channels = self._dct.shape[1]
        self._positions = (np.arange(self._channels) + 0.5) / self._channels
        self._white, self._phase_factors = self._white_noise(space)
        self._emphasis = self._white.mean(axis=0)
        self._white /= self._emphasis
        # SNRs count the telephone band only, without the pre-emphasis.
        in_band = (space.mel_centres > 300) & (space.mel_centres < 3400)
        self._band = ((in_band + 0.02) * np.gradient(space.mel_centres) / self._emphasis).astype(np.float32)
        self._bank = [self._noise() for _ in range(_BANK_SIZE)]

    def _white_noise(self, space: CepstralSpace) -> tuple[np.ndarray, np.ndarray]:
        """Mel powers of white noise, and the phase factors α between two such noises."""
        options = replace(space.options, num_ceps=self._channels, use_energy=False, dither=0)
        full = CepstralSpace(options)
        first, second = self._rng.normal(
            0, 100, (2, _WHITE_FRAMES * options.shift_samples + options.frame_samples)
        )
        a, b, both = (
            np.exp(full.to_orthonormal(compute_mfcc(x, options)) @ full.dct)
            for x in (first, second, first + second)
        )
        return a.astype(np.float32), ((both - a - b) / (2 * np.sqrt(a * b))).clip(-0.97, 0.97).astype(
            np.float32
        )

    def _cut(self, rows: np.ndarray, frames: int) -> np.ndarray:
        start = self._rng.integers(len(rows) - frames + 1)
        return rows[start : start + frames]

    def _colour(self, depth: float, count: int = 1) -> np.ndarray:
        """(count, M) random smooth log spectra."""
        orders = np.arange(1, 13)
        return (self._rng.normal(0, depth, (count, len(orders))) / orders) @ np.cos(
            np.pi * np.outer(orders, self._positions)
        )

    def _wander(self, count: int, period: float) -> np.ndarray:
        """(frames, count) curves of unit variance that change over about `period` frames."""
        frequencies = np.fft.rfftfreq(NOISE_FRAMES)[:, None]
        spectrum = np.fft.rfft(self._rng.normal(size=(NOISE_FRAMES, count)), axis=0) / (
            1 + (frequencies * period) ** 2
        )
        curves = np.fft.irfft(spectrum, axis=0)
        return (curves - curves.mean(axis=0)) / curves.std(axis=0)

    def _log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._rng.random())

    def _ring(self, power: np.ndarray, decay_frames: float, wet: float) -> np.ndarray:
        """Add an exponential tail, as a room does."""
        tail = np.exp(-np.arange(NOISE_FRAMES) / decay_frames)
        response = wet * np.fft.rfft(tail / tail.sum())[:, None] + (1 - wet)
        return np.fft.irfft(np.fft.rfft(power, axis=0) * response, axis=0).clip(1e-6 * power.mean())

    def _drifting(self) -> np.ndarray:
        rng, log_power = self._rng, np.zeros((NOISE_FRAMES, self._channels))
        for shortest, longest, depth in ((100, 800, 1.0), (8, 100, 0.5)):
            shapes = np.vstack([np.ones(self._channels), self._colour(0.5, 3)])
            log_power += (
                depth * rng.random() ** 1.5 * self._wander(4, self._log_uniform(shortest, longest)) @ shapes
            )
        if rng.random() < 0.25:  # hums, whistles and horns
            for _ in range(rng.integers(1, 5)):
                centre = rng.random() + 0.03 * rng.random() * self._wander(1, 200)
                strength = (
                    rng.uniform(-1, 3) + 1.5 * rng.random() * self._wander(1, self._log_uniform(30, 400))
                ).clip(0)
                log_power += strength * np.exp(
                    -0.5 * ((self._positions - centre) / rng.uniform(0.02, 0.06)) ** 2
                )
        return np.exp(log_power)

    def _bursts(self) -> np.ndarray:
        rng, power = self._rng, np.zeros((NOISE_FRAMES, self._channels))
        count = int(self._log_uniform(4, 300))
        log_spectra = self._colour(rng.uniform(0.3, 1.5), count) + rng.normal(0, 1, (count, 1))
        np.add.at(power, rng.integers(NOISE_FRAMES, size=count), np.exp(log_spectra))
        power += rng.uniform(0.1, 1) * np.roll(power, 1, axis=0)
        return self._ring(power, self._log_uniform(0.7, 12), rng.uniform(0.3, 1))

    def _swells(self) -> np.ndarray:
        """Something that comes and goes within a second or so, with a rough texture, like a splash."""
        rng = self._rng
        envelope = 1 / (
            1 + np.exp(rng.uniform(-1, 4) - rng.uniform(2, 6) * self._wander(1, self._log_uniform(60, 400)))
        )
        shapes = np.vstack([np.ones(self._channels), self._colour(0.7, 5)])
        return envelope * np.exp(rng.uniform(0, 0.6) * self._wander(6, self._log_uniform(2, 15)) @ shapes)

    def _spectrum(self) -> np.ndarray:
        """From rumble to white noise. Most real noises are about flat after pre-emphasis, as speech is."""
        rng = self._rng
        rumble = rng.normal(0, 1.5) * np.exp(-self._positions * rng.uniform(5, 20))
        return self._emphasis ** rng.triangular(-0.6, 0.1, 1.1) * np.exp(rumble + self._colour(0.7))

    def _babble(self) -> np.ndarray:
        rng, power = self._rng, np.zeros((NOISE_FRAMES, self._channels))
        for _ in range(int(self._log_uniform(4, 20))):
            talker = np.exp(np.concatenate([self._speech(0.12, 0.25) for _ in range(4)]) + self._colour(0.4))
            talker *= np.exp(rng.normal(0, 0.6)) / (talker @ self._band).mean()
            power += np.roll(np.resize(talker, power.shape), rng.integers(NOISE_FRAMES), axis=0)
        return self._ring(power, self._log_uniform(2, 15), rng.uniform(0.3, 1))

    def _noise(self) -> np.ndarray:
        """Expected mel power over time, of unit level: a drifting floor, perhaps with babble and bursts."""
        rng = self._rng
        parts = [(self._drifting() * self._spectrum(), 1.0)]
        if rng.random() < _BABBLE_SHARE:
            parts.append((self._babble(), self._log_uniform(0.5, 30)))
        if rng.random() < 0.35:
            parts.append((self._bursts() * self._spectrum(), self._log_uniform(0.03, 1.5)))
        if rng.random() < 0.35:
            parts.append((self._swells() * self._spectrum(), self._log_uniform(0.2, 5)))
        return sum(power * (level / (power @ self._band).mean()) for power, level in parts).astype(np.float32)

    def _speech(self, warp: float, tempo: float) -> np.ndarray:
        """Log mel powers of an utterance, as if from a slightly different vocal tract and pace."""
        rng = self._rng
        cepstra = self._utterances[rng.integers(len(self._utterances))]
        cepstra = self._cut(cepstra, min(len(cepstra), LONGEST_MIXTURE))
        times = np.arange(0, len(cepstra), np.exp(rng.uniform(-tempo, tempo)))
        whole, p = times.astype(int), (times % 1).astype(np.float32)[:, None]
        a, b, c, d = (cepstra.take(whole + step, axis=0, mode="clip") for step in (-1, 0, 1, 2))
        cepstra = b + p / 2 * (
            c - a + p * (2 * a - 5 * b + 4 * c - d + p * (3 * (b - c) + d - a))
        )  # Catmull-Rom
        positions = self._positions + rng.uniform(-warp, warp) * np.sin(np.pi * self._positions**1.3)
        basis = np.sqrt(2 / self._channels) * np.cos(np.pi * np.outer(np.arange(len(self._dct)), positions))
        basis[0] /= np.sqrt(2)
        return cepstra @ basis.astype(np.float32)

    def _channel(self) -> np.ndarray:
        """Log gains: mostly near flat, sometimes tilted or band-limited like a telephone."""
        rng, hertz = self._rng, self._hertz
        gains = self._colour(_COLOUR * rng.random())[0]
        if rng.random() < _CHANNEL_SHARE:
            gains += (
                rng.uniform(-2, 2) * np.log(np.hypot(hertz, self._log_uniform(50, 1000)) / 1000)
                + self._colour(0.5)[0]
            )
        if rng.random() < _CHANNEL_SHARE:
            high_pass = np.log1p((rng.uniform(100, 450) / hertz) ** rng.uniform(2, 10))
            low_pass = np.log1p(
                (hertz / rng.uniform(min(2800, 0.7 * self._nyquist), self._nyquist)) ** rng.uniform(6, 30)
            )
            gains -= np.minimum(high_pass, rng.uniform(4, 9)) + np.minimum(low_pass, rng.uniform(4, 12))
        return gains.astype(np.float32)

    def draw(self) -> Mixture:
        rng = self._rng
        log_speech = self._speech(_WARP, _TEMPO)
        peak = log_speech.max()
        speech = np.exp(log_speech - peak)
        level = speech @ self._band
        active_level, first, end = level[level > 1e-3 * level.max()].mean(), 0, len(speech)
        if (choice := rng.random()) < _SEGMENTED_SHARE:  # as after segmentation: no pause at either end
            loud = np.flatnonzero(level > level.max() * self._log_uniform(1e-3, 3e-2))
            first, end = loud[0], loud[-1] + 1
        elif (
            choice < _SEGMENTED_SHARE + _EXCERPT_SHARE
        ):  # as in a stream or a long recording: any stretch, even a pause
            first, end = np.sort(rng.integers(len(speech), size=2)) + np.array([0, 1])
            first *= rng.integers(2)
        speech = speech[first:end]
        frames = len(speech)
        noise = self._cut(self._bank[rng.integers(_BANK_SIZE)], frames) * self._cut(self._white, frames)
        noise *= np.exp(self._colour(0.4))
        snr = (
            rng.uniform(_HIGHEST_SNR, 70)
            if rng.random() < _NEARLY_CLEAN_SHARE
            else rng.uniform(_LOWEST_SNR, _HIGHEST_SNR)
        )
        noise *= active_level / (noise @ self._band).mean() * np.exp(-snr * _NEPERS_PER_DB)
        noisy = speech + noise + 2 * self._cut(self._phase_factors, frames) * np.sqrt(speech) * np.sqrt(noise)
        gains = self._channel()
        speech, noise, noisy = (
            (np.log(power + 1e-30) + gains + peak) @ self._dct.T for power in (speech, noise, noisy)
        )
        return Mixture(speech, noise, noisy, gains @ self._dct.T)
