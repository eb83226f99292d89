"""Which static regimes the tracker's estimate makes likely. The filter need update no others."""

import numpy as np

from gsplit_enhance.prior.chain import Chain
from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.simd.memory import padded
from gsplit_enhance.simd.products import product

FEWEST_TO_CHOOSE_FROM = 65
"""With fewer regimes than this, choosing costs more than it saves."""
_LIKELIHOOD_SCALE = 0.6
_LEAST_SHARE = 0.1
"""Of the probability of a frame's likeliest regime."""


class LikelyRegimes:
    """Takes the estimate m, with mean variances v, as an uncertain observation of the speech:

    p(mₜ | regime j) = N(mₜ; bⱼ, diag Qⱼ + v), tempered, and smoothed along the regimes' chain.
    """

    def __init__(self, regimes: Regimes) -> None:
        self._chain, self._means = Chain(regimes), regimes.offsets.T.copy()
        self._variances = np.einsum("jdd->dj", regimes.covariances).copy()

    def given(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """(T, regimes) probabilities, zero for the unlikely, from (T, D) `means` and (D,) `variances`."""
        precisions = 1 / (self._variances + variances[:, None])
        pulls = self._means * precisions
        constants = (self._means * pulls - np.log(precisions)).sum(axis=0)
        weights = padded(-_LIKELIHOOD_SCALE / 2 * np.vstack([precisions, -2 * pulls, constants]))
        terms = np.hstack([means**2, means, np.ones_like(means[:, :1])])
        probabilities, _ = self._chain.smooth(product(terms, weights))
        probabilities *= probabilities > _LEAST_SHARE * probabilities.max(axis=1, keepdims=True)
        return probabilities
