"""Diagonal Gaussian mixtures, one per pdf, with the posteriors and statistics that estimate them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features

MAX_FEATURE = 1e8
"""Limit on features and their standard deviations, which keeps the kernels' sums within float32."""


@dataclass(frozen=True)
class Mixtures:
    """All G densities of a model, in pdf order. Pdf j owns rows `starts[j]:starts[j + 1]`."""

    weights: np.ndarray
    """(G,), summing to one within each pdf."""
    means: np.ndarray
    """(G, D)."""
    variances: np.ndarray
    """(G, D)."""
    starts: np.ndarray
    """(pdfs + 1,)."""

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    @property
    def num_pdfs(self) -> int:
        return len(self.starts) - 1

    def rows(self, pdf: int) -> slice:
        return slice(self.starts[pdf], self.starts[pdf + 1])

    def log_weights(self) -> np.ndarray:
        """Finite even where a weight is zero."""
        return np.log(self.weights, out=np.full(len(self.weights), -1e30), where=self.weights > 0)

    def pdf_priors(self, pdf_counts: np.ndarray | None = None) -> np.ndarray:
        """In proportion to the counts, each taken as at least one; equal if there are none."""
        counts = np.ones(self.num_pdfs) if pdf_counts is None else np.asarray(pdf_counts, np.float64)
        if counts.shape != (self.num_pdfs,) or not (np.isfinite(counts) & (counts >= 0)).all():
            raise InputError(f"expected a count of zero or more for each of the model's {self.num_pdfs} pdfs")
        counts = np.maximum(counts, 1)
        return counts / counts.sum()

    def pooled(self, pdf_counts: np.ndarray | None = None) -> Mixtures:
        """All densities as one mixture, weighted by `pdf_priors`."""
        weights = self.weights * np.repeat(self.pdf_priors(pdf_counts), np.diff(self.starts))
        return Mixtures(weights, self.means, self.variances, np.array([0, len(weights)]))

    def checked_variances(self, features: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Refuse frames that do not fit; return their variances, a global vector repeated per frame."""
        if features.ndim == 2 and features.size and features.shape[1] != self.dim:
            raise InputError(
                f"the features have dimension {features.shape[1]}, but the model has dimension {self.dim}; "
                "apply the deltas or transforms that the model was trained with"
            )
        if variances.shape == features.shape[1:]:
            variances = np.broadcast_to(variances, features.shape)
        check_features(features, variances)
        if np.abs(features).max() > MAX_FEATURE or variances.max() > MAX_FEATURE**2:
            raise InputError(f"a feature or its standard deviation is past the limit of {MAX_FEATURE:g}")
        return variances


class Occupancy(NamedTuple):
    """Sparse posteriors: frame `frames[i]` belongs to `labels[i]` with weight `weights[i]`."""

    num_frames: int
    frames: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_alignment(cls, labels: np.ndarray) -> Occupancy:
        """A Viterbi path: one label per frame, with weight one."""
        return cls(len(labels), np.arange(len(labels)), np.asarray(labels), np.ones(len(labels)))

    def check(self, num_frames: int, num_pdfs: int) -> None:
        if self.num_frames != num_frames:
            raise InputError(f"the posteriors cover {self.num_frames} frames, but the features {num_frames}")
        if not len(self.frames) == len(self.labels) == len(self.weights):
            raise InputError("the posteriors need as many frames and labels as weights")
        for what, indices, size in ("frame", self.frames, num_frames), ("pdf", self.labels, num_pdfs):
            if ((indices < 0) | (indices >= size)).any():
                raise InputError(f"the posteriors name a {what} outside 0 to {size - 1}")
        if not np.isfinite(self.weights).all():
            raise InputError("the posteriors hold NaN or infinity")


class Statistics(NamedTuple):
    """What Kaldi's accumulators hold. Rows are the densities of a `Mixtures`."""

    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    log_likelihood: float
    """Summed over frames, and taken at their means."""
    weight: float
    """The number of frames."""
