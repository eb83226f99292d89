"""Decoding rules. Each turns a frame's posterior N(m, p) into a noisy observation, or into a weight."""

import numpy as np

from gsplit_enhance.acoustic.mixtures import Mixtures

RULES = ("tempered", "excess", "posterior-over-prior", "inflation", "weighted")
DEFAULT_RULE = "tempered"

MAX_PRIOR_FRACTION = 0.3
"""The posterior-over-prior rule needs p < p₀ and grows unstable near it, so p stops at this share of p₀."""

TOLERATED_PRIOR_FRACTION = 0.25
"""A recogniser's own variances already allow for errors up to this share of p₀."""

TEMPERED_SHARE = 0.25
"""The share of p that the tempered rule counts. A recogniser's own variances allow for the rest."""

_DOUBT_FACTOR = 4
"""Chosen on dev, where 10 gains less."""


def speech_prior(mixtures: Mixtures) -> tuple[np.ndarray, np.ndarray]:
    """Mean m₀ and variance p₀ of clean speech as the model sees it, all pdfs being equally likely."""
    weights = mixtures.pooled().weights
    mean = weights @ mixtures.means
    return mean, weights @ (mixtures.variances + (mixtures.means - mean) ** 2)


def excess_variances(variances: np.ndarray, prior_variance: np.ndarray) -> np.ndarray:
    """The part of p that the excess rule counts: clip(p − p₀/4, 0, p₀/4)."""
    tolerated = TOLERATED_PRIOR_FRACTION * prior_variance
    return np.clip(variances - tolerated, 0, tolerated)


def frame_weights(variances: np.ndarray, prior_variance: np.ndarray) -> np.ndarray:
    """wₜ ∝ 1 / (1 + 4 min(pₜ/p₀, 1)) in the first column, with a mean of 1 over the utterance.

    Evidence moves from doubtful frames to sure ones, and the balance with the language model stays.
    """
    weights = 1 / (1 + _DOUBT_FACTOR * np.minimum(variances[:, :1] / prior_variance[0], 1))
    return weights / weights.mean()


def divide_by_prior(
    means: np.ndarray, variances: np.ndarray, prior_mean: np.ndarray, prior_variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """N(m, p) / N(m₀, p₀) ∝ N(mₑ, pₑ), with 1/pₑ = 1/p − 1/p₀ and mₑ = pₑ(m/p − m₀/p₀).

    Computed as pₑ = p p₀/(p₀ − p) and mₑ = m + (m − m₀) p/(p₀ − p), which hold at p = 0 too.
    """
    variances = np.minimum(variances, MAX_PRIOR_FRACTION * prior_variance)
    gain = variances / (prior_variance - variances)
    return means + gain * (means - prior_mean), gain * prior_variance
