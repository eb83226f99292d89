"""The recordings that training holds in memory."""

import heapq
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.signal import resample_poly

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.signal import Signal, check_amplitude
from gsplit_enhance.spectral.grid import RATE
from gsplit_enhance.spectral.stft import hop_at

MAX_HOURS = 30
"""Of each table, which then takes 3.5 GB."""
_SHORTEST_SECONDS, _PIECE_SECONDS = 0.1, 30
_HELD_OUT_SHARE = 0.02

Recordings = Sequence[np.ndarray]
"""At 16 kHz, as float16 with a peak of 1."""


def compact(samples: np.ndarray) -> np.ndarray:
    """A recording in the form of `Recordings`."""
    centred = samples - samples.mean()
    return (centred / max(np.abs(centred).max(), 1e-20)).astype(np.float16)


class Collector:
    """Takes a table's recordings one by one, and keeps a random sample of at most `MAX_HOURS`."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._pieces: list[tuple[float, int, np.ndarray]] = []
        self._samples = self._seen = 0

    def add(self, signal: Signal, rate: int) -> None:
        if len(signal) < _SHORTEST_SECONDS * rate:
            raise InputError(f"the recording is shorter than {_SHORTEST_SECONDS} s")
        edges = np.linspace(0, len(signal), 2 + len(signal) // (_PIECE_SECONDS * rate)).astype(int)
        seen = self._seen
        for start, stop in pairwise(edges):
            piece = compact(at_grid_rate(signal[start:stop], rate))
            if piece.any():
                heapq.heappush(self._pieces, (self._rng.random(), self._seen, piece))
                self._samples, self._seen = self._samples + len(piece), self._seen + 1
            while self._samples > MAX_HOURS * 3600 * RATE:
                self._samples -= len(heapq.heappop(self._pieces)[2])
        if self._seen == seen:
            raise InputError("the recording is silent")

    def split(self) -> tuple[Recordings, Recordings]:
        """What to train on, and what to hold out, in the table's order. A lone piece is cut at 3/4."""
        if len(self._pieces) == 1:
            most, rest = np.split(piece := self._pieces[0][2], [len(piece) * 3 // 4])
            return [most], [rest]
        shuffled = [(place, piece) for _, place, piece in sorted(self._pieces)]
        held = max(round(_HELD_OUT_SHARE * len(shuffled)), 1)
        return [piece for _, piece in sorted(shuffled[held:])], [
            piece for _, piece in sorted(shuffled[:held])
        ]


def at_grid_rate(samples: np.ndarray, rate: int) -> np.ndarray:
    hop_at(rate)  # refuses the rates that enhancement does
    check_amplitude(samples)
    return resample_poly(samples.astype(np.float32), RATE, rate)
