"""Inference on the Markov chain of regimes, for training and enhancement alike."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.simd.memory import aligned_empty, padded
from gsplit_enhance.simd.standalone import StandaloneKernel

_forward_backward = StandaloneKernel("gsplit_enhance.prior.chain_kernel", "forward_backward")
_NO_PAIRS = np.zeros((0, 0))


class ChainTables(NamedTuple):
    """Regime i's `successors` and their `probabilities` lie from starts[i] to starts[i + 1]."""

    weights: np.ndarray
    leaks: np.ndarray
    starts: np.ndarray
    successors: np.ndarray
    probabilities: np.ndarray


class Chain:
    """The regimes' chain, laid out for the kernel.

    Attributes:
        size: the number of regimes, rounded up to whole vectors. The spare ones get no probability.
    """

    def __init__(self, regimes: Regimes) -> None:
        listed = regimes.successor_probabilities > 0
        self._tables = ChainTables(
            padded(regimes.weights),
            padded(regimes.leaks),
            np.concatenate([[0], listed.sum(axis=1).cumsum()]).astype(np.uint32),
            regimes.successors[listed].astype(np.uint32),
            regimes.successor_probabilities[listed].astype(np.float32),
        )
        self.size = len(self._tables.weights)

    def smooth(self, evidence: np.ndarray, pairs: np.ndarray = _NO_PAIRS) -> tuple[np.ndarray, float]:
        """Each regime's probability given all frames, and the log-likelihood, from (T, size) log-evidence.

        `pairs`, (size, size), gathers what times Tᵢⱼ is the expected number of moves from i to j.
        """
        posteriors, workspace = aligned_empty(*evidence.shape), aligned_empty(*evidence.shape)
        lists = np.empty((2, self.size + 1), np.uint32)
        return posteriors, _forward_backward(evidence, self._tables, posteriors, workspace, lists, pairs)
