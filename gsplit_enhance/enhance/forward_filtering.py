"""The paper's method: a fixed noise estimate from the ends of the utterance, and one forward sweep."""

from dataclasses import dataclass

import numpy as np

from gsplit_enhance.enhance.filter import Filter
from gsplit_enhance.enhance.kernel.arguments import Noise, State
from gsplit_enhance.enhance.pause_noise import estimate_noise
from gsplit_enhance.estimate import Estimate

NOISE_FRAMES = 20
_LEVEL_CHANGES, _VARIANCE_FACTORS = (1.05, 1.75), (0.3, 1.0)
"""A recording whose level the filter changes little, in nepers RMS, is clean, and errs less beyond C0."""


@dataclass
class Memory:
    """What a stream carries from call to call."""

    state: State
    opening: np.ndarray
    variance_sums: np.ndarray
    frames_done: int = 0


class ForwardFiltering:
    def __init__(self, filter_: Filter, dct: np.ndarray) -> None:
        self._filter, self._dct, self._dim = filter_, dct.astype(np.float32), len(dct)
        self._mean_share = (0.65 + 2.7 * np.exp(-np.arange(self._dim) / 2.2)).astype(np.float32)

    def new_memory(self) -> Memory:
        return Memory(self._filter.initial_state(), np.empty((0, self._dim), np.float32), np.zeros(self._dim))

    def whole(self, noisy: np.ndarray) -> Estimate:
        ends = np.concatenate([noisy[:NOISE_FRAMES], noisy[-NOISE_FRAMES:]])
        means, variances = self._advance(noisy, estimate_noise(ends, noisy, self._dct), self.new_memory())
        level_change = np.sqrt(((means[:, 0] - noisy[:, 0]) ** 2).mean() / self._dct.shape[1])
        variances[:, 1:] *= np.interp(level_change, _LEVEL_CHANGES, _VARIANCE_FACTORS)
        return Estimate(means, variances)

    def part(self, visible: np.ndarray, start: int, end: int, memory: Memory) -> Estimate:
        """A stream has no end yet, so its opening frames alone stand for a pause."""
        if len(memory.opening) < NOISE_FRAMES:
            memory.opening = visible[:NOISE_FRAMES]
        return self._advance(visible[start:end], estimate_noise(memory.opening, visible, self._dct), memory)

    def _advance(self, noisy: np.ndarray, noise: Noise, memory: Memory) -> Estimate:
        means, variances = self._filter.run(noisy, noise, memory.state)
        return Estimate(means, self._calibrated(variances, memory))

    def _calibrated(self, variances: np.ndarray, memory: Memory) -> np.ndarray:
        """p = 0.45 v + (0.65 + 2.7 exp(−d/2.2)) × the mean of v so far, for cepstrum d.

        The filter's own variances v swing far more than its errors do, and are four times too small for
        C0. The constants are a maximum-likelihood fit to the errors on development mixtures.
        """
        sums = memory.variance_sums + variances.cumsum(axis=0, dtype=np.float64)
        counts = memory.frames_done + 1 + np.arange(len(variances))
        memory.variance_sums, memory.frames_done = sums[-1], counts[-1]
        return 0.45 * variances + self._mean_share * (sums / counts[:, None]).astype(np.float32)
