"""Noisy, reverberant speech and the clean speech in it, drawn afresh for every training step."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from gsplit_enhance.spectral.grid import HOP
from gsplit_enhance.training import noises
from gsplit_enhance.training.channels import colouring, hertz, length_at_speed, pass_band, squeezed_spectrum
from gsplit_enhance.training.rooms import ROOM_SAMPLES, early_part, made_up_room
from gsplit_enhance.training.sources import Pool

EXAMPLE_SAMPLES = 250 * HOP
_LENGTH = EXAMPLE_SAMPLES + ROOM_SAMPLES  # the surplus takes the echoes that wrap around
_MADE_UP_ROOMS = 400
_ROOM_SHARE, _CLEAN_SHARE, _SPEECHLESS_SHARE, _PADDED_SHARE = 0.25, 0.09, 0.015, 0.03
_NOISE_SHARES = {"recorded": 0.36, "hiss": 0.27, "babble": 0.2, "knocks": 0.1, "drone": 0.07}


def speech_speed(rng: np.random.Generator) -> float:
    """Playing speech faster or slower makes a new speaker of it."""
    return float(np.exp(rng.uniform(-0.14, 0.14)))


def speech_colouring(length: int, rng: np.random.Generator) -> np.ndarray:
    return colouring(length, rng.uniform(0, 3.5), rng.normal(0, 5), rng)


class Mixer:
    """Each pool of `speech` is drawn equally often. With no `noise` or `rooms`, made-up ones serve alone."""

    def __init__(
        self, speech: Sequence[Pool], noise: Pool | None, rooms: Sequence[np.ndarray], seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        self._speech, self._noise = speech, noise
        self._made_up_rooms = [made_up_room(rng) for _ in range(_MADE_UP_ROOMS)]
        self._rooms = rooms or self._made_up_rooms

    def batch(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Noisy and clean audio, each (size, EXAMPLE_SAMPLES), with the speech at about unit power."""
        noisy, clean = zip(*(self._example(rng) for _ in range(size)), strict=True)
        return np.stack(noisy), np.stack(clean)

    def _example(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        band = pass_band(_LENGTH, rng)
        source = self._any_speech(rng).utterances(length_at_speed(_LENGTH, speech_speed(rng)), rng)
        # What wraps around from the end comes before the example, as earlier speech would.
        clean = heard = squeezed_spectrum(source, _LENGTH) * (speech_colouring(_LENGTH, rng) * band)
        snr = rng.uniform(-4, 18) if rng.random() < 0.88 else rng.uniform(18, 28)
        if rng.random() < _ROOM_SHARE:
            room, snr = self._any_room(rng), rng.uniform(3, 30)
            clean, heard = clean * fft.rfft(early_part(room), _LENGTH), clean * fft.rfft(room, _LENGTH)
        elif rng.random() < _CLEAN_SHARE:
            snr = 100
        noise = self._noises(rng) * band
        noise *= np.float32(10 ** (-snr / 20)) * _speech_band_norm(heard) / _speech_band_norm(noise)
        scale = _LENGTH / np.sqrt(2) / (np.linalg.norm(clean) + 1e-6)
        if rng.random() < _SPEECHLESS_SHARE:
            clean = heard = clean * 1e-3
        noisy, clean = fft.irfft(np.stack([heard + noise, clean]) * np.float32(scale))[:, :EXAMPLE_SAMPLES]
        if rng.random() < _PADDED_SHARE:
            cut = rng.integers(EXAMPLE_SAMPLES // 3)
            span = slice(cut) if rng.random() < 0.5 else slice(EXAMPLE_SAMPLES - cut, None)
            noisy[span] = clean[span] = 0
        return noisy, clean

    def _any_speech(self, rng: np.random.Generator) -> Pool:
        return self._speech[rng.choice(len(self._speech))]

    def _any_room(self, rng: np.random.Generator) -> np.ndarray:
        rooms = self._rooms if rng.random() < 0.5 else self._made_up_rooms
        return rooms[rng.choice(len(rooms))]

    def _noises(self, rng: np.random.Generator) -> np.ndarray:
        """The spectrum of one to three noises, the later ones weaker."""
        total = np.zeros(_LENGTH // 2 + 1, np.complex64)
        for layer in range(rng.choice([1, 2, 3], p=[0.3, 0.45, 0.25])):
            spectrum = self._one_noise(rng)
            level = 10 ** (rng.uniform(-15, 0) / 20) if layer else 1
            total += spectrum * np.float32(level / _speech_band_norm(spectrum))
        return total

    def _one_noise(self, rng: np.random.Generator) -> np.ndarray:
        kind = rng.choice(list(_NOISE_SHARES), p=list(_NOISE_SHARES.values()))
        spread, tilt, echo_share = rng.uniform(1, 5), rng.normal(-3, 8), 0.3
        if kind == "recorded" and self._noise:
            samples = self._noise.stretch(length_at_speed(_LENGTH, np.exp(rng.normal(0, 0.25))), rng)
        elif kind == "babble":
            samples = noises.babble(self._any_speech(rng), length_at_speed(_LENGTH, speech_speed(rng)), rng)
            echo_share = 0.8
        elif kind in ("knocks", "drone"):
            samples = getattr(noises, kind)(_LENGTH, rng)
        else:
            samples, tilt, echo_share = noises.hiss(_LENGTH, rng), rng.uniform(-45, 5), 0
        spectrum = squeezed_spectrum(samples, _LENGTH)
        spectrum *= colouring(_LENGTH, spread, tilt, rng, knots=rng.choice([6, 12, 40]))
        if rng.random() < echo_share:
            spectrum *= fft.rfft(self._any_room(rng), _LENGTH)
        return spectrum


def _speech_band_norm(spectrum: np.ndarray) -> float:
    """Mostly of 300 to 3400 Hz, so that rumble does not decide a signal-to-noise ratio."""
    low, high = np.searchsorted(hertz(_LENGTH), [300, 3400])
    return float(np.linalg.norm(spectrum[low:high]) + 0.05 * np.linalg.norm(spectrum) + 1e-12)
