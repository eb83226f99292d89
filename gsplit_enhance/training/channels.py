"""What happens to a sound on its way to the microphone, as factors on the spectrum of a whole stretch."""

from functools import lru_cache

import numpy as np
from scipy import fft

from gsplit_enhance.spectral.grid import RATE

_KNOTS = 12


@lru_cache(maxsize=8)
def hertz(length: int) -> np.ndarray:
    return fft.rfftfreq(length, 1 / RATE).astype(np.float32)


def length_at_speed(length: int, speed: float) -> int:
    """How many samples of a source fill `length` at about this speed."""
    return fft.next_fast_len(round(length * speed), real=True)


def squeezed_spectrum(samples: np.ndarray, length: int) -> np.ndarray:
    """The spectrum of `samples` played faster or slower, so that they last for `length`."""
    spectrum, bins = fft.rfft(samples), length // 2 + 1
    # A slowed sound lacks the top of the band, and its mirror image fills that in.
    return np.pad(spectrum[:bins], (0, max(bins - len(spectrum), 0)), mode="reflect")


def colouring(
    length: int, spread_db: float, tilt_db: float, rng: np.random.Generator, knots: int = _KNOTS
) -> np.ndarray:
    """Gains that wander by `spread_db` along the mel scale, and rise by `tilt_db` from end to end."""
    decibels = rng.normal(0, spread_db, knots) + np.linspace(-tilt_db / 2, tilt_db / 2, knots)
    places = 300 * np.expm1(np.linspace(0, np.log1p(RATE / 600), knots))
    return np.exp(np.interp(hertz(length), places, decibels / 8.686).astype(np.float32))


def pass_band(length: int, rng: np.random.Generator) -> np.ndarray:
    """Mostly the whole band; otherwise 8 kHz audio, a telephone's band, or a codec's low-pass filter."""
    frequencies, draw = hertz(length), rng.random()
    low, high = rng.uniform(5, 60), float(RATE)
    if draw < 0.1:
        high = 4000
    elif draw < 0.14:
        low, high = rng.uniform(100, 300), rng.uniform(3400, 4000)
    elif draw < 0.2:
        high = rng.uniform(5000, 8000)
    rise = np.square(np.square(frequencies / np.float32(low)))
    return rise / (1 + rise) * np.clip((np.float32(high) - frequencies) / 50, 0, 1)
