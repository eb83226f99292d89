"""Audio at any rate to and from the network's grid. Nothing is resampled: the frames grow with the rate."""

import numpy as np
from scipy import fft

from gsplit_enhance.errors import InputError
from gsplit_enhance.spectral.grid import BINS, HOP, RATE, sine_window

MIN_RATE, MAX_RATE = 6000, 192000
_TOP_BINS = 32


def hop_at(rate: float) -> int:
    """About 16 ms, and a length that transforms quickly."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"the audio is at {rate:g} Hz, and enhancement takes {MIN_RATE} to {MAX_RATE} Hz")
    return 8 * round(rate * HOP / RATE / 8)


def analyse(samples: np.ndarray, hop: int) -> np.ndarray:
    """n + 1 hops of float32 samples to (n, hop + 1) complex bins."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, 2 * hop)[::hop]
    return fft.rfft(frames * sine_window(hop))


def synthesise(spectrum: np.ndarray) -> np.ndarray:
    """The n − 1 hops between the centres of n frames."""
    hop = spectrum.shape[1] - 1
    frames = fft.irfft(spectrum)
    frames *= sine_window(hop)
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()


def on_grid(spectrum: np.ndarray) -> np.ndarray:
    """The bins up to 8 kHz, with zeros for any that are missing. The peak is 1, so no power overflows."""
    kept = np.zeros((len(spectrum), BINS), np.complex64)
    kept[:, : spectrum.shape[1]] = spectrum[:, :BINS]
    parts = kept.view(np.float32)
    parts /= max(parts.max(), -parts.min(), np.finfo(np.float32).tiny)
    return kept


def off_grid(gains: np.ndarray, bins: int) -> np.ndarray:
    """Gains for all of the audio's bins. Those above 8 kHz get the mean gain between 7 and 8 kHz."""
    if bins <= BINS:
        return gains[..., :bins]
    wide = np.empty((*gains.shape[:-1], bins), gains.dtype)
    wide[..., :BINS] = gains
    wide[..., BINS:] = gains[..., -_TOP_BINS:].mean(axis=-1, keepdims=True).clip(max=1)
    return wide
