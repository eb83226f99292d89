"""A random sample of a corpus, in bounded memory."""

import heapq
from typing import NamedTuple

import numpy as np

MAX_VALUES = 13_000_000
"""A sample keeps this many numbers: 2.8 hours of 13 cepstra."""


class Piece(NamedTuple):
    priority: float
    place: int
    frames: np.ndarray
    level: float


class Sample:
    """Takes pieces one by one, and drops some at random once it is full."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._heap: list[Piece] = []
        self._values = self.offered = 0

    def add(self, frames: np.ndarray, level: float = 0.0) -> None:
        heapq.heappush(self._heap, Piece(self._rng.random(), self.offered, frames.copy(), level))
        self.offered, self._values = self.offered + 1, self._values + frames.size
        while self._values > MAX_VALUES:
            self._values -= heapq.heappop(self._heap).frames.size

    def pieces(self) -> list[Piece]:
        """In the order in which they came."""
        return sorted(self._heap, key=lambda piece: piece.place)
