"""Keeps enhanced audio within full scale. Removing noise can raise a peak, most of all in clipped audio."""

import numpy as np

from gsplit_enhance.frontend.signal import Signal, zero_extended

_STEP = 256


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
