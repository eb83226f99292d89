"""The records that Python hands to the kernel. All arrays are C-contiguous float32."""

from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    """The sizes that are fixed at compile time: regimes in a block, D, ⌈M/2⌉, 2D − 1, the span and L."""

    lanes: int
    dim: int
    pairs: int
    cosines: int
    span: int
    directions: int


class Observation(NamedTuple):
    """The observation model's tables for the lower ⌈M/2⌉ mel channels, each paired with its mirror image.

    Attributes:
        to_channels, from_channels: the DCT matrix. The second halves a middle channel, its own pair.
        cosines: cos(πk(m + ½)/M) / M for k up to 2D − 2, halved likewise.
        phase_variances: σ² of both channels of each pair.
    """

    to_channels: np.ndarray
    from_channels: np.ndarray
    cosines: np.ndarray
    phase_variances: np.ndarray


class LanePrior(NamedTuple):
    """The regimes in B blocks, lanes last: A (B, D, D, lanes), b (B, D, lanes), Q, and T as (J, B lanes)."""

    dynamics: np.ndarray
    offsets: np.ndarray
    covariances: np.ndarray
    transitions: np.ndarray


class Rule(NamedTuple):
    """The split's (C,) log weights, (C, L) offsets and β; then the settings of the measurement update."""

    log_weights: np.ndarray
    offsets: np.ndarray
    beta: float
    iterations: int
    observation_floor: float
    likelihood_scale: float


class Tables(NamedTuple):
    """All that stays the same from utterance to utterance."""

    observation: Observation
    prior: LanePrior
    rule: Rule


class Noise(NamedTuple):
    """Means and variances of the noise cepstra: one row for each span of frames, or one for all."""

    means: np.ndarray
    variances: np.ndarray


class State(NamedTuple):
    """What dynamic regimes carry between frames: N(mean, covariance), and the regimes' next probabilities."""

    mean: np.ndarray
    covariance: np.ndarray
    probabilities: np.ndarray


class Beliefs(NamedTuple):
    """Each static regime's log-likelihood and probability, both (T, B lanes).

    Until `is_smoothed` the probabilities are not read.
    """

    evidence: np.ndarray
    probabilities: np.ndarray
    is_smoothed: bool
