"""Real speech in real noise, from the development recordings. No shipped model has learned from them."""

from functools import cache

import numpy as np
import soundfile
from resources import SHARED_DATA, require
from scipy.signal import fftconvolve

from gsplit_enhance.corpus.mixing import add_noise

RATE = 16000


def read(path):
    require(SHARED_DATA.is_dir(), "the recordings in ../shared/data are absent")
    return soundfile.read(SHARED_DATA / path, dtype="int16")[0].astype(np.float32)


@cache
def speech(number):
    """An utterance on the 16-bit scale, and its words."""
    require(SHARED_DATA.is_dir(), "the recordings in ../shared/data are absent")
    key, *words = (SHARED_DATA / "librispeech/dev.text").read_text().splitlines()[5 * number].split()
    return read(f"librispeech/dev/{key}.flac"), words


def in_noise(number, snr):
    noise = read(f"noise/{('waves', 'boat', 'wind')[number % 3]}.flac")
    return add_noise(speech(number)[0], noise, snr, RATE, np.random.default_rng(number)).astype(np.float32)


def in_room(number):
    clean = speech(number)[0]
    heard = fftconvolve(clean, read(f"rooms/dev-{('lecture', 'office')[number % 2]}.flac"))[: len(clean)]
    return heard * clean.std() / heard.std()
