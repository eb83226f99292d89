"""Recordings held in memory, and random stretches of them."""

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


class Pool:
    """Recordings at 16 kHz, as float16 with a peak of 1. Longer ones are drawn more often."""

    def __init__(self, recordings: Sequence[np.ndarray]) -> None:
        self.recordings = recordings
        self._ends = np.cumsum([len(recording) for recording in recordings])

    def pick(self, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._ends, rng.integers(self._ends[-1]), side="right"))

    def stretch(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """Part of one recording. A short one goes back and forth, which leaves no clicks."""
        recording = self.recordings[self.pick(rng)]
        if len(recording) < length:
            recording = np.pad(recording, length - len(recording), mode="reflect")
        start = rng.integers(len(recording) - length + 1)
        return recording[start : start + length].astype(np.float32)

    def utterances(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """Part of one recording. A short one is followed by others, since speech must not run backwards."""
        pieces, held = [], 0
        while held < length:
            pieces.append(self.recordings[self.pick(rng)])
            held += len(pieces[-1])
        # The start may overshoot, so that a recording's first and last moments get their share.
        start = np.clip(rng.integers(-length // 4, held - length + length // 4 + 1), 0, held - length)
        return np.concatenate(pieces)[start : start + length].astype(np.float32)


def compact(samples: np.ndarray) -> np.ndarray:
    """A recording as a `Pool` holds it."""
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

    def split(self) -> tuple[Pool, Pool]:
        """What to train on, and what to hold out. A lone piece gives up its last quarter."""
        pieces = [piece for _, _, piece in sorted(self._pieces)]
        if len(pieces) == 1:
            pieces = np.split(pieces[0], [len(pieces[0]) * 3 // 4])[::-1]
        held = max(round(_HELD_OUT_SHARE * len(pieces)), 1)
        return Pool(pieces[held:]), Pool(pieces[:held])


def at_grid_rate(samples: np.ndarray, rate: int) -> np.ndarray:
    hop_at(rate)  # refuses the rates that enhancement does
    check_amplitude(samples)
    return resample_poly(samples.astype(np.float32), RATE, rate)
