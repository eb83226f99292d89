"""Real speech in real noise, from two Debian packages. No shipped model has learned from them."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from resources import benchmark_recordings, require
from scipy.signal import fftconvolve, resample_poly

from gsplit_enhance.corpus.mixing import add_noise

RATE = 16000
SPEECH = Path("/usr/share/pocketsphinx/test/data")
SOUNDS = Path("/usr/share/games/minetest/games/minetest_game/mods")
NOISES = (
    "env_sounds/sounds/env_sounds_water.1.ogg",
    "fire/sounds/fire_large.ogg",
    "default/sounds/default_furnace_active.ogg",
)


def read(path):
    """One of the benchmark's recordings. The test skips without them, so prefer the functions below."""
    return soundfile.read(benchmark_recordings() / path, dtype="int16")[0].astype(np.float32)


def speech_files():
    """Five sentences of an audiobook, then five short phrases by another speaker, as {WAV file: words}."""
    require(SPEECH.is_dir(), "Debian's pocketsphinx-testdata is not installed")
    return {
        path.with_name(f"{words[-1].strip('()')}.wav"): [word.upper() for word in words[1:-2]]
        for path in (SPEECH / "librivox/transcription", SPEECH / "cards/cards.transcription")
        for words in map(str.split, path.read_text().splitlines())
    }


@cache
def speech(number):
    """An utterance on the 16-bit scale, and its words."""
    path, words = list(speech_files().items())[number]
    samples = soundfile.read(path, dtype="int16")[0].astype(np.float32)
    return samples - samples.mean().round(), words  # the audiobook has an offset, which is not speech


@cache
def noise(number):
    """Running water, a fire or a furnace, in turn."""
    require(SOUNDS.is_dir(), "Debian's minetest-data is not installed")
    samples, rate = soundfile.read(SOUNDS / NOISES[number % len(NOISES)])
    return resample_poly(32768 * samples, RATE, rate).astype(np.float32)


def in_noise(number, snr):
    rng = np.random.default_rng(number)
    return add_noise(speech(number)[0], noise(number), snr, RATE, rng).astype(np.float32)


def in_room(number):
    """The room is simulated: the direct sound, and as much energy in a tail that falls by 60 dB."""
    clean, length = speech(number)[0], (RATE * 7 // 10, RATE * 4 // 10)[number % 2]
    tail = np.random.default_rng(number).normal(size=length) * np.logspace(0, -3, length)
    heard = fftconvolve(clean, [1, *tail / np.linalg.norm(tail)])[: len(clean)]
    return heard * clean.std() / heard.std()
