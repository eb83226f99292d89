"""The recordings that training holds in memory."""

import heapq
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.signal import resample_poly

from gsplit_enhance.enhance.clean_speech import check_clean
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.features import compute_mfcc
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.signal import Signal, check_amplitude
from gsplit_enhance.spectral.grid import RATE
from gsplit_enhance.spectral.stft import hop_at

MAX_HOURS = 30
"""Of each table, which then takes 3.5 GB."""
_SHORTEST_SECONDS, _PIECE_SECONDS = 0.1, 30
_HELD_OUT_SHARE = 0.02
_CHECKED_PIECES = 200

Recordings = Sequence[np.ndarray]
"""At 16 kHz, as float16 with a peak of 1."""
Split = tuple[Recordings, Recordings]
"""Recordings to train on, and recordings held out."""


def compact(samples: np.ndarray) -> np.ndarray:
    """A recording in the form of `Recordings`."""
    centred = samples - samples.mean()
    return (centred / max(np.abs(centred).max(), 1e-20)).astype(np.float16)


class Collector:
    """Takes a table's recordings one by one, and keeps a random sample of at most `hours`."""

    def __init__(self, hours: float = MAX_HOURS) -> None:
        self.highest_rate, self._hours = 0, hours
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
            while self._samples > self._hours * 3600 * RATE:
                self._samples -= len(heapq.heappop(self._pieces)[2])
        if self._seen == seen:
            raise InputError("the recording is silent")
        self.highest_rate = max(self.highest_rate, rate)

    def pieces(self) -> Recordings:
        """In a random order."""
        return [piece for _, _, piece in sorted(self._pieces)]

    def split(self, held_out_share: float = _HELD_OUT_SHARE) -> Split:
        """What to train on, and what to hold out, in the table's order. A lone piece is cut at 3/4."""
        if len(self._pieces) == 1:
            most, rest = np.split(piece := self._pieces[0][2], [len(piece) * 3 // 4])
            return [most], [rest]
        shuffled = [(place, piece) for _, place, piece in sorted(self._pieces)]
        held = max(round(held_out_share * len(shuffled)), 1)
        return [piece for _, piece in sorted(shuffled[held:])], [
            piece for _, piece in sorted(shuffled[:held])
        ]


def check_clean_speech(recordings: Recordings) -> None:
    """Raises `InputError` if the first ones are evidently noisy. Digital silence is no pause."""
    options = MfccOptions(use_energy=False, dither=0, low_freq=64, high_freq=3800)
    sounds = (piece[piece != np.median(piece)].astype(np.float32) for piece in recordings[:_CHECKED_PIECES])
    check_clean((compute_mfcc(32767 * x, options) for x in sounds if len(x) > RATE), options.num_mel_bins)


def at_grid_rate(samples: np.ndarray, rate: int) -> np.ndarray:
    hop_at(rate)  # refuses the rates that enhancement does
    check_amplitude(samples)
    return resample_poly(samples.astype(np.float32), RATE, rate)
