"""Recordings laid end to end on the training device, and batches of stretches cut from them."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from gsplit_enhance.training.sources import Recordings

LONGEST_STRETCH = 1 << 18
_SIZE_TOLERANCE, _LEADERS = 0.04, 20


def on_device(values: np.ndarray, device: torch.device) -> Tensor:
    """Floats become float32. A GPU's queue of work is not waited for."""
    tensor = torch.from_numpy(values.astype(np.float32) if values.dtype.kind == "f" else values)
    return tensor.to(device, non_blocking=True)


def length_at_speed(length: int, speed: float) -> int:
    """How many samples of a source fill `length` at about this speed."""
    return fft.next_fast_len(round(length * speed), real=True)


def squeezed_spectra(samples: Tensor, length: int) -> Tensor:
    """The spectrum of each row played faster or slower, so that it lasts for `length`."""
    spectra, bins = torch.fft.rfft(samples), length // 2 + 1
    if (missing := bins - spectra.shape[1]) > 0:  # a slowed sound lacks the top, and its mirror image serves
        spectra = torch.cat([spectra, spectra[:, -missing - 1 : -1].flip(1)], dim=1)
    return spectra[:, :bins]


class Tape:
    """Table i is drawn in proportion to `shares[i]`, and a recording within it by its length."""

    def __init__(self, tables: Sequence[Recordings], shares: Sequence[float], device: torch.device) -> None:
        sizes = [np.array([len(recording) for recording in table]) for table in tables]
        self._sizes = np.concatenate(sizes)
        self._firsts = np.cumsum(self._sizes) - self._sizes
        chances = np.concatenate(
            [share * size / size.sum() for share, size in zip(shares, sizes, strict=True)]
        )
        self._chances = chances / chances.sum()
        self._chances_so_far = np.cumsum(self._chances)[:-1]
        recordings = [recording for table in tables for recording in table]
        # The tape runs on into its own beginning, so that a stretch can start anywhere.
        again = np.resize(np.concatenate(recordings[:_LEADERS]), LONGEST_STRETCH)
        self._samples = torch.from_numpy(np.concatenate([*recordings, again])).to(device)

    def starts(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """A stretch lies within one recording, or takes in a short one and its neighbours."""
        chosen = self._any(count, rng)
        slack = self._sizes[chosen] - length
        low, high = np.minimum(slack, 0), np.maximum(slack, 0)
        # The draw may overshoot, so that a recording's first and last moments get their share.
        offsets = rng.integers(low - length // 8, high + length // 8 + 1).clip(low, high)
        return (self._firsts[chosen] + offsets).clip(min=0)

    def any_size(self, rng: np.random.Generator) -> int:
        return int(self._sizes[self._any(1, rng)[0]])

    def beginnings(self, count: int, size: float, rng: np.random.Generator) -> np.ndarray:
        """The starts of recordings that have about this many samples."""
        misfits = np.abs(np.log(self._sizes / size))
        chances = self._chances * (misfits <= misfits.min() + _SIZE_TOLERANCE)
        return self._firsts[rng.choice(len(chances), count, p=chances / chances.sum())]

    def _any(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._chances_so_far, rng.random(count))

    def cut(self, starts: np.ndarray, length: int) -> Tensor:
        """(len(starts), length) of float32."""
        return self._samples.unfold(0, length, 1)[on_device(starts, self._samples.device)].float()

    def stretches(self, count: int, length: int, rng: np.random.Generator) -> Tensor:
        return self.cut(self.starts(count, length, rng), length)
