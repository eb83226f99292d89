"""ML and MMI statistics of Gaussian mixtures, from frames that are distributions and not points."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.acoustic.mixtures import Mixtures, Occupancy, Statistics
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.memory import aligned, aligned_zeros
from gsplit_enhance.simd.standalone import StandaloneKernel

_accumulate = StandaloneKernel("gsplit_enhance.acoustic.statistics_kernel", "accumulate")


class Accumulator:
    """Statistics for ML estimation. `max_approx` gives each frame to its pdf's best density alone."""

    def __init__(self, mixtures: Mixtures, max_approx: bool = False) -> None:
        self._mixtures, self._max_approx = mixtures, bool(max_approx)
        padding = ((0, 0), (0, -mixtures.dim % LANES))
        means = aligned(np.pad(mixtures.means, padding))
        precisions = aligned(np.pad(1 / mixtures.variances, padding))
        constants = mixtures.log_weights() - 0.5 * np.log(2 * np.pi * mixtures.variances).sum(axis=1)
        self._model = means, precisions, constants, mixtures.starts.astype(np.int64)
        self._sums = np.zeros(len(means)), np.zeros(means.shape), np.zeros(means.shape)
        self._log_likelihood = self._weight = 0.0
        largest = np.diff(mixtures.starts).max()
        per_dimension = [aligned_zeros(means.shape[1]) for _ in range(3)]
        self._workspace = *per_dimension, np.zeros(largest, np.int64), np.zeros(largest), np.zeros(largest)

    def add(self, features: np.ndarray, variances: np.ndarray, pdfs: Occupancy) -> None:
        """Add one utterance. `variances` has the features' shape, or is one vector for all frames."""
        variances = self._mixtures.checked_variances(features, variances)
        pdfs.check(len(features), self._mixtures.num_pdfs)
        features, variances = (np.array(part, np.float32, order="C") for part in (features, variances))
        entries = np.array(pdfs.frames, np.int64), np.array(pdfs.labels, np.int64), pdfs.weights.astype(float)
        self._log_likelihood += _accumulate(
            self._sums, features, variances, entries, self._model, self._workspace, self._max_approx
        )
        self._weight += entries[2].sum()

    def statistics(self) -> Statistics:
        counts, sums, squares = self._sums
        dim = self._mixtures.dim
        return Statistics(
            counts.copy(), sums[:, :dim].copy(), squares[:, :dim].copy(), self._log_likelihood, self._weight
        )


class MmiStatistics(NamedTuple):
    numerator: Statistics
    denominator: Statistics
    mean_log_posterior: float
    """The MMI criterion per frame, at the frames' means."""


class MmiAccumulator:
    """Statistics for frame-level MMI estimation, in which the classes are the pdfs.

    The numerator gives a frame to its own pdf. The denominator shares it among all densities by their
    posteriors, which is the ML case for one mixture of them all. `pdf_counts` gives the class priors.
    """

    def __init__(
        self, mixtures: Mixtures, pdf_counts: np.ndarray | None = None, max_approx: bool = False
    ) -> None:
        pooled = mixtures.pooled(pdf_counts)
        self._numerator = Accumulator(mixtures, max_approx)
        self._denominator = Accumulator(pooled, max_approx)
        self._log_priors = np.log(mixtures.pdf_priors(pdf_counts))
        self._log_prior = 0.0

    def add(self, features: np.ndarray, variances: np.ndarray, pdfs: Occupancy) -> None:
        self._numerator.add(features, variances, pdfs)
        whole_frames = Occupancy.of_alignment(np.zeros(len(features), np.int64))
        weights = np.bincount(pdfs.frames, pdfs.weights, len(features))
        self._denominator.add(features, variances, whole_frames._replace(weights=weights))
        self._log_prior += pdfs.weights @ self._log_priors[pdfs.labels]

    def statistics(self) -> MmiStatistics:
        numerator, denominator = self._numerator.statistics(), self._denominator.statistics()
        criterion = self._log_prior + numerator.log_likelihood - denominator.log_likelihood
        return MmiStatistics(numerator, denominator, criterion / (numerator.weight or 1))
