"""Signals that are read a stretch at a time, so that a long recording need never be in memory."""

from typing import Protocol

import numpy as np


class Signal(Protocol):
    """One channel of audio: a one-dimensional array, or anything that can be sliced into such arrays."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> np.ndarray: ...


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
