"""Keeps enhanced audio within full scale. Removing noise can raise a peak, most of all in clipped audio."""

from functools import cache

import numpy as np

from gsplit_enhance.frontend.signal import FULL_SCALE, Signal, zero_extended

_STEP = 256


@cache
def sample_limits(dtype: np.dtype, is_unit_scale: bool) -> tuple[float, float]:
    """The lowest and highest sample that an array of this type should hold."""
    if dtype.kind == "i":
        top = -float(np.iinfo(dtype).min)
        return -top, top - max(1, top * 2**-24)  # float32 would round 2³¹ − 1 up
    highest = 1.0 if is_unit_scale else FULL_SCALE - 1.0
    return -highest, highest


def limited(signal: Signal, start: int, stop: int, lowest: float, highest: float) -> np.ndarray:
    """signal[start:stop], turned down smoothly for a step or two around each peak that would clip."""
    first = start // _STEP * _STEP
    steps = -(-(stop - first) // _STEP)
    blocks = zero_extended(signal, first - _STEP, first + (steps + 1) * _STEP).reshape(-1, _STEP)
    excess = np.maximum(blocks.max(axis=1) / highest, blocks.min(axis=1) / lowest).clip(min=1)
    samples = blocks[1:-1]
    if excess.max() > 1:
        edges = 1 / np.maximum(excess[:-1], excess[1:])[:, None]
        ramp = np.arange(_STEP, dtype=np.float32) / _STEP
        samples = (samples * (edges[:-1] + ramp * (edges[1:] - edges[:-1]))).clip(
            lowest, highest
        )  # for rounding
    return samples.ravel()[start - first : stop - first]


class CausalLimiter:
    """Adds no delay: it looks ahead only within a hop, which a live model delivers at once.

    The gain is gₙ = minₖ (cₖ + |n − k| / 2 hops), where cₖ ≤ 1 is the most that sample k allows, and k runs
    to the end of n's hop.
    """

    def __init__(self, hop: int) -> None:
        self._hop, self._gain = hop, 1.0
        self._ramp = np.arange(1, hop + 1) / (2 * hop)

    def apply(self, samples: np.ndarray, lowest: float, highest: float) -> np.ndarray:
        """`samples` are whole hops, except at the recording's end."""
        # On a hop, finding the extremes by index is twice as quick.
        if self._gain == 1 and lowest <= samples[samples.argmin()] and samples[samples.argmax()] <= highest:
            return samples
        if len(samples) > self._hop:
            hops = np.split(samples, range(self._hop, len(samples), self._hop))
            return np.concatenate([self.apply(hop, lowest, highest) for hop in hops])
        ramp = self._ramp[: len(samples)]
        allowed = 1 / np.maximum(samples / highest, samples / lowest).clip(min=1)
        release = np.minimum.accumulate(allowed - ramp).clip(max=self._gain) + ramp
        attack = np.minimum.accumulate((allowed + ramp)[::-1])[::-1] - ramp
        gains = np.minimum(release, attack).astype(np.float32)
        self._gain = float(gains[-1])
        return (samples * gains).clip(lowest, highest)  # for rounding
