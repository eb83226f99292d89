"""Adding noise to speech at a stated signal-to-noise ratio."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.resample import at_rate

ENVELOPE_SECONDS = 0.03
HANGOVER_SECONDS = 0.2
MARGIN_DB = 15.9
LARGEST_SAMPLE = 32767


def active_speech_power(speech: np.ndarray, sample_rate: int) -> float:
    """Mean power while speech is active, after ITU-T P.56 method B, so pauses do not lower it.

    A sample is active if the smoothed envelope reached a threshold c in the last 0.2 s. With n(c) active
    samples the power is A(c) = energy / n(c), taken at the lowest c within 15.9 dB of A(c).
    """
    if not len(speech) or not np.ptp(speech):
        raise InputError("the speech is silent, so it has no SNR")
    speech = speech - speech.mean()
    decay = math.exp(-1 / (ENVELOPE_SECONDS * sample_rate))
    envelope = lfilter([(1 - decay) ** 2], [1, -2 * decay, decay**2], np.abs(speech))
    hangover = round(HANGOVER_SECONDS * sample_rate)
    held = maximum_filter1d(envelope, hangover, mode="constant", origin=(hangover - 1) // 2)
    thresholds = np.sort(held)
    powers = speech @ speech / np.arange(len(speech), 0, -1)
    # A lone click never comes within the margin; argmax then picks the power of the whole signal.
    return float(powers[np.argmax(thresholds**2 * 10 ** (MARGIN_DB / 10) >= powers)])


def add_noise(
    speech: np.ndarray, noise: np.ndarray, snr_db: float, sample_rate: int, rng: np.random.Generator
) -> np.ndarray:
    """Speech plus a random stretch of noise, looped if short, `snr_db` below the active speech power."""
    power = active_speech_power(speech, sample_rate)
    spare = len(noise) - len(speech)
    start = rng.integers(spare + 1 if spare >= 0 else len(noise))
    stretch = np.take(noise, start + np.arange(len(speech)), mode="wrap").astype(np.float64)
    if not np.ptp(stretch):
        raise InputError(f"the noise is silent from {start / sample_rate:.2f} s on")
    stretch -= stretch.mean()
    return speech + stretch * math.sqrt(power / stretch.var() / 10 ** (snr_db / 10))


def to_16_bits(samples: np.ndarray) -> tuple[np.ndarray, float]:
    """Round to int16, turning the whole signal down if it would clip. Returns that gain in dB too."""
    gain = LARGEST_SAMPLE / float(np.abs(samples).max(initial=LARGEST_SAMPLE))
    return np.round(samples * gain).astype(np.int16), 20 * math.log10(gain)


def resample(samples: np.ndarray, from_rate: int, to_rate: int) -> np.ndarray:
    """The same signal at another sample rate."""
    return at_rate(samples, from_rate, to_rate)[:]
