"""Kaldi's change of sample rate: a Hann-windowed sinc filter with six zero crossings on each side."""

import math
from functools import lru_cache

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.signal import Signal, zero_extended

ZERO_CROSSINGS = 6
MAX_RATIO = 100


def at_rate(signal: Signal, rate: float, new_rate: float) -> Signal:
    return signal if rate == new_rate else Resampled(signal, int(rate), int(new_rate))


class Resampled:
    """`signal` at another rate, computed when it is sliced."""

    def __init__(self, signal: Signal, rate: int, new_rate: int) -> None:
        if max(rate, new_rate) > MAX_RATIO * min(rate, new_rate):
            raise InputError(
                f"cannot resample {rate} Hz to {new_rate} Hz: the limit is a factor of {MAX_RATIO}"
            )
        self._signal = signal
        self._rates = rate, new_rate

    def __len__(self) -> int:
        rate, new_rate = self._rates
        return -(-len(self._signal) * new_rate // rate)

    @property
    def reach(self) -> int:
        """How many inputs on each side an output reads."""
        return int(_polyphase_filters(*self._rates).shape[1] // 2)

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        rate, new_rate = self._rates
        filters = _polyphase_filters(rate, new_rate)
        phases, taps = filters.shape
        first = start * rate // new_rate
        source = zero_extended(self._signal, first - taps // 2, stop * rate // new_rate + taps // 2 + 1)
        windows = np.lib.stride_tricks.sliding_window_view(source, taps)
        stride = phases * rate // new_rate
        result = np.empty(max(stop - start, 0), np.float32)
        for offset in range(min(phases, len(result))):  # outputs `phases` apart share a filter
            outputs = result[offset::phases]
            inputs = windows[(start + offset) * rate // new_rate - first :: stride][: len(outputs)]
            np.einsum("ot,t->o", inputs, filters[(start + offset) % phases], out=outputs)
        return result


@lru_cache(maxsize=8)
def _polyphase_filters(rate: int, new_rate: int) -> np.ndarray:
    """(phases, taps): row p makes output p from the inputs centred on the last one at or before it."""
    cutoff = 0.99 * min(rate, new_rate) / 2
    reach = math.ceil(ZERO_CROSSINGS * rate / (2 * cutoff))
    lags = np.arange(new_rate // math.gcd(rate, new_rate)) * rate % new_rate / new_rate
    crossings = (np.arange(-reach, reach + 1) - lags[:, None]) * 2 * cutoff / rate
    window = np.cos(np.pi / 2 * np.minimum(np.abs(crossings) / ZERO_CROSSINGS, 1)) ** 2
    return (2 * cutoff / rate * np.sinc(crossings) * window).astype(np.float32)
