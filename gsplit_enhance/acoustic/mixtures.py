"""Diagonal Gaussian mixtures, one per pdf, and the frames they are given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features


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

    def pooled(self, pdf_counts: np.ndarray | None = None) -> "Mixtures":
        """All densities as one mixture, with pdfs as likely as their counts say, or equally likely."""
        counts = np.ones(self.num_pdfs) if pdf_counts is None else np.asarray(pdf_counts, np.float64)
        if counts.shape != (self.num_pdfs,) or not (np.isfinite(counts) & (counts > 0)).all():
            raise InputError(f"expected a positive count for each of the model's {self.num_pdfs} pdfs")
        weights = self.weights * np.repeat(counts / counts.sum(), np.diff(self.starts))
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
        return variances


class Occupancy(NamedTuple):
    """Sparse posteriors: frame `frames[i]` belongs to `labels[i]` with weight `weights[i]`."""

    num_frames: int
    frames: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_alignment(cls, labels: np.ndarray) -> "Occupancy":
        """A Viterbi path: one label per frame, with weight one."""
        return cls(len(labels), np.arange(len(labels)), np.asarray(labels), np.ones(len(labels)))
