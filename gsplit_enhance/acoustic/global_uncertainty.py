"""One vector of uncertainty variances as a model parameter, estimated by maximum likelihood.

A frame N(x, u) has likelihood Σₖ wₖ N(x; μₖ, vₖ + u). With nₖ = Σ gₖ and Sₖ = Σ gₖ (x − μₖ)² for the
posteriors gₖ at the old u, EM's auxiliary function is stationary where, in each dimension,

    Σₖ (Sₖ − nₖ (vₖ + u)) / (vₖ + u)² = 0.
"""

import dataclasses
import logging

import numpy as np

from gsplit_enhance.acoustic.mixtures import Mixtures, Occupancy, Statistics
from gsplit_enhance.acoustic.statistics import Accumulator
from gsplit_enhance.errors import InputError

logger = logging.getLogger(__name__)

MAX_FRAMES = 1 << 18
"""Beyond this many frames, a seeded random subset stands for the rest."""

_MAX_PASSES = 50
_MIN_GAIN = 1e-5  # in log-likelihood per frame
_BISECTIONS = 40


class GlobalUncertaintyEstimator:
    """Collects aligned frames in bounded memory, then iterates on them."""

    def __init__(self, mixtures: Mixtures) -> None:
        self._mixtures = mixtures
        self._random = np.random.default_rng(0)
        self._threshold = 1.0  # an entry is kept while its random ticket lies below this
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._size = 0

    def add(self, features: np.ndarray, pdfs: Occupancy) -> None:
        self._mixtures.checked_variances(features, np.zeros(self._mixtures.dim))
        pdfs.check(len(features), self._mixtures.num_pdfs)
        if (pdfs.weights < 0).any():
            raise InputError("the posteriors hold negative weights")
        tickets = self._random.random(len(pdfs.frames))
        self._keep(tickets, features[pdfs.frames], pdfs.labels, pdfs.weights)
        while self._size > MAX_FRAMES:
            parts, self._parts, self._size = self._parts, [], 0
            self._threshold *= 0.75
            for part in parts:
                self._keep(*part)

    def _keep(self, tickets: np.ndarray, *columns: np.ndarray) -> None:
        kept = tickets < self._threshold
        if kept.any():
            self._parts.append(tuple(column[kept] for column in (tickets, *columns)))
            self._size += int(kept.sum())

    def estimate(self) -> np.ndarray:
        if not any(weights.any() for *_, weights in self._parts):
            raise InputError("the posteriors give no weight to any frame")
        _, features, labels, weights = map(np.concatenate, zip(*self._parts, strict=True))
        pdfs = Occupancy.of_alignment(labels)._replace(weights=weights)
        uncertainty, previous = np.zeros(self._mixtures.dim), -np.inf
        for number in range(_MAX_PASSES):
            widened = dataclasses.replace(self._mixtures, variances=self._mixtures.variances + uncertainty)
            accumulator = Accumulator(widened)
            accumulator.add(features, np.zeros_like(uncertainty), pdfs)
            statistics = accumulator.statistics()
            log_likelihood = statistics.log_likelihood / statistics.weight
            logger.info("Pass %d: log-likelihood per frame is %.4f.", number + 1, log_likelihood)
            if log_likelihood < previous + _MIN_GAIN:
                break
            uncertainty, previous = _solve_for_uncertainty(self._mixtures, statistics), log_likelihood
        return uncertainty


def _solve_for_uncertainty(mixtures: Mixtures, statistics: Statistics) -> np.ndarray:
    """Bisect the module's equation, whose left side is negative once u exceeds every Sₖ/nₖ."""
    seen = statistics.counts > 0
    counts, means, variances = statistics.counts[seen, None], mixtures.means[seen], mixtures.variances[seen]
    scatter = statistics.squares[seen] - 2 * means * statistics.sums[seen] + counts * means**2
    low, high = np.zeros(mixtures.dim), np.abs(scatter / counts).max(axis=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        total = variances + middle
        rising = ((scatter - counts * total) / total**2).sum(axis=0) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return low
