"""Signals that are read a stretch at a time, so that a long recording need never be in memory."""

from typing import Protocol

import numpy as np

from gsplit_enhance.errors import InputError

FULL_SCALE = 32768
MAX_AMPLITUDE = 1e12  # above this a power spectrum could overflow single precision
UNIT_SCALE_HEADROOM = 8  # mixing and resampling take floats past ±1


class Signal(Protocol):
    """One channel of audio: a one-dimensional array, or anything that can be sliced into such arrays."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> np.ndarray: ...


def check_amplitude(samples: np.ndarray) -> None:
    if not -MAX_AMPLITUDE < samples.min() <= samples.max() < MAX_AMPLITUDE:
        raise InputError(f"the audio contains NaN, infinity or samples beyond ±{MAX_AMPLITUDE:g}")


def is_unit_scale(samples: np.ndarray) -> bool:
    """Whether these are floats for which 1 is full scale, as soundfile returns, and not near-silence."""
    if samples.dtype.kind != "f" or not samples.size:
        return False
    return bool(max(samples.max(), -samples.min()) <= UNIT_SCALE_HEADROOM and (samples % 1).any())


def zero_extended(signal: Signal, start: int, stop: int) -> np.ndarray:
    """signal[start:stop] as float32, with zeros where that is outside the signal."""
    stretch = np.zeros(stop - start, np.float32)
    first, last = max(start, 0), min(stop, len(signal))
    if first < last:
        stretch[first - start : last - start] = signal[first:last]
    return stretch


def mirror_extended(signal: Signal, start: int, stop: int) -> np.ndarray:
    """signal[start:stop] as float32, reflected at its ends as often as needed. The two must overlap."""
    length = len(signal)
    before, after = max(-start, 0), max(stop - length, 0)
    first, last = max(min(start, length - after), 0), min(max(stop, before), length)
    extended = np.pad(signal[first:last], (before, after), mode="symmetric").astype(np.float32)
    return extended[start - first + before :][: stop - start]
