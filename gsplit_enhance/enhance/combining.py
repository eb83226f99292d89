"""Making one estimate of several, and correcting its variances."""

import numpy as np

from gsplit_enhance.estimate import Estimate
from gsplit_enhance.simd.products import column_means

Cap = tuple[tuple[float, ...], tuple[float, ...]]
"""Ratios of the change's variance to the estimate's, and the factor for each."""
TRACKER_CAP: Cap = (0.02, 0.4, 0.6), (0.017, 0.34, 1.0)
"""Clean recordings have ratios up to 0.5. Noisy ones have 0.6 or more, least with many cepstra."""
BAND_NETWORK_CAP: Cap = (0.02, 0.17, 0.26), (0.015, 0.14, 1.0)
"""It changes less. Clean recordings have ratios up to 0.2, and noisy ones 0.25 or more."""
_LEAST_SHARE_LEFT = 0.3


def mixed(first: Estimate, second: Estimate, weight: float) -> Estimate:
    """Equations (3) and (4) for a mixture in which `second` has this weight."""
    gap = second.means - first.means
    variances = weight * second.variances + (1 - weight) * (first.variances + weight * gap**2)
    return Estimate(first.means + weight * gap, variances)


def averaged(first: Estimate, second: Estimate, weight: float) -> Estimate:
    """The same mean, for two estimates whose errors partly cancel: e² = (1 − w) e₁² + w e₂² − w (1 − w) gap².

    The last term is taken over all frames, since in one frame it may exceed the variances.
    """
    gap = second.means - first.means
    variances = (1 - weight) * first.variances + weight * second.variances
    cancelled = weight * (1 - weight) * gap.var(axis=0) / column_means(variances)
    return Estimate(first.means + weight * gap, variances * np.maximum(1 - cancelled, _LEAST_SHARE_LEFT))


def capped_by_change(estimate: Estimate, noisy: np.ndarray, cap: Cap) -> Estimate:
    """Scale the variances down, if on average they far exceed the variance of the change that was made.

    A network cannot be sure that a recording's faint background is not noise. In a clean recording the
    change is the whole error.
    """
    change = estimate.means - noisy
    change_variance = column_means((change - column_means(change)) ** 2)
    ratios = change_variance / column_means(estimate.variances)
    return Estimate(estimate.means, float(np.interp(ratios.mean(), *cap)) * estimate.variances)
