"""Synthetic speech-like signals and noise, for the demo and for tests.

This is not speech: a pulse train or a hiss goes through moving resonances. It has words, pauses and
formants, which is enough to exercise the tools, and says nothing about accuracy on real recordings.
All signals are float64 on the 16-bit scale, and a seed fixes each one.
"""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.corpus.strings import WORD_LEVEL, join_words


class Sound(NamedTuple):
    """A steady sound: three resonances in Hz, the voiced share of its source, and its amplitude."""

    first: float
    second: float
    third: float
    voicing: float
    amplitude: float


SOUNDS = {
    "a": Sound(720, 1150, 2450, 1.0, 1.0),
    "e": Sound(520, 1850, 2500, 1.0, 0.9),
    "i": Sound(290, 2250, 3000, 1.0, 0.7),
    "o": Sound(500, 850, 2400, 1.0, 0.9),
    "u": Sound(310, 800, 2250, 1.0, 0.7),
    "n": Sound(260, 1400, 2600, 1.0, 0.3),
    "r": Sound(400, 1200, 1600, 1.0, 0.5),
    "s": Sound(2900, 3300, 3700, 0.0, 0.2),
    "f": Sound(1200, 2100, 3100, 0.0, 0.1),
}
VOCABULARY = ("siro", "uan", "fus", "frie", "for", "fain", "sis", "senen", "eif", "nain")
NOISE_KINDS = ("white", "pink", "rumble", "babble")
BANDWIDTH_HZ = 120.0
BLOCK_SECONDS = 0.01
BABBLE_TALKERS = 8


def synthetic_word(word: int, rng: np.random.Generator, sample_rate: int = 8000) -> np.ndarray:
    """One rendering of VOCABULARY[word], with random pitch, tempo and vocal-tract length."""
    sounds = np.array([SOUNDS[letter] for letter in VOCABULARY[word]])
    hop = round(BLOCK_SECONDS * sample_rate)
    ends = np.cumsum(rng.integers(9, 16, len(sounds)))
    centres, blocks = ends - np.diff(ends, prepend=0) / 2, np.arange(ends[-1])
    tracks = np.stack([np.interp(blocks, centres, column) for column in sounds.T], axis=1)
    formants, voicing, amplitude = tracks[:, :3] * rng.uniform(0.93, 1.07), tracks[:, 3:4], tracks[:, 4:]

    length = (len(blocks) + 1) * hop
    pitch = rng.uniform(95, 190) * np.linspace(1.08, 0.92, length)
    pulses = np.diff(np.floor(np.cumsum(pitch) / sample_rate), prepend=0)
    spans = blocks[:, None] * hop + np.arange(2 * hop)
    source = voicing * (pulses / pulses.std())[spans] + (1.05 - voicing) * rng.normal(size=length)[spans]

    # Overlap-add: each windowed block gets its own resonances, and room to ring after it.
    size = 4 * hop
    hertz = np.fft.rfftfreq(size, 1 / sample_rate)
    peaks = 1 / (1 + 2j * (hertz - formants[:, :, None]) / BANDWIDTH_HZ)
    response = amplitude * np.einsum("bfk,f->bk", peaks, np.array([1.0, -0.5, 0.25]))
    shaped = np.fft.irfft(np.fft.rfft(source * np.hanning(2 * hop), size) * response, size)
    samples = np.bincount((blocks[:, None] * hop + np.arange(size)).ravel(), shaped.ravel())
    faded = samples * np.hanning(len(samples)) ** 0.5
    return faded * WORD_LEVEL / faded.std()


def synthetic_speech(seed: int, sample_rate: int = 8000, num_words: int = 4) -> np.ndarray:
    """An utterance of random words, about half a second each, with a pause at both ends."""
    rng = np.random.default_rng(seed)
    words = rng.integers(len(VOCABULARY), size=num_words)
    return join_words([synthetic_word(word, rng, sample_rate) for word in words], sample_rate, rng)


def synthetic_noise(kind: str, seed: int, sample_rate: int = 8000, seconds: float = 10.0) -> np.ndarray:
    """Noise of one of NOISE_KINDS, as loud as a word."""
    rng = np.random.default_rng(seed)
    length = round(seconds * sample_rate)
    if kind == "babble":
        talkers = [synthetic_speech(s, sample_rate, 12) for s in rng.integers(2**32, size=BABBLE_TALKERS)]
        samples = np.sum([np.roll(np.resize(t, length), rng.integers(length)) for t in talkers], axis=0)
    else:
        slope = {"white": 0.0, "pink": 0.5, "rumble": 1.0}[kind]
        hertz = np.maximum(np.fft.rfftfreq(length, 1 / sample_rate), 150)
        samples = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) / hertz**slope, length)
    return samples * WORD_LEVEL / samples.std()
