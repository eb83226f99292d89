"""Log-likelihoods of uncertain frames under every pdf of a model."""

import itertools
from collections.abc import Iterator

import numpy as np

from gsplit_enhance.acoustic.mixtures import Mixtures
from gsplit_enhance.acoustic.rules import (
    DEFAULT_RULE,
    RULES,
    TEMPERED_SHARE,
    divide_by_prior,
    excess_variances,
    frame_weights,
    speech_prior,
)
from gsplit_enhance.errors import InputError
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.memory import aligned_zeros
from gsplit_enhance.simd.standalone import StandaloneKernel

BUNDLE = 4
"""Densities that the kernel scores together, which hides the latency of each one's chain of products."""

_BLOCK_VALUES = 1 << 20
_score_frames = StandaloneKernel("gsplit_enhance.acoustic.scoring_kernel", "score_frames")


class Scorer:
    """Scores frames against `mixtures` by one of `rules.RULES`. One thread at a time may use it."""

    def __init__(self, mixtures: Mixtures, rule: str = DEFAULT_RULE) -> None:
        if rule not in RULES:
            raise InputError(f"the rule must be one of {', '.join(RULES)}, not {rule!r}")
        self._mixtures, self._rule = mixtures, rule
        self._prior_mean, self._prior_variance = (part.astype(np.float32) for part in speech_prior(mixtures))

        # Powers of two bring each dimension's variances near one, for long runs, and round nothing.
        scales = 2 ** np.rint(-0.5 * np.log2(mixtures.variances).mean(axis=0))
        variances = mixtures.variances * scales**2
        constants = mixtures.log_weights() + np.log(scales / np.sqrt(2 * np.pi)).sum()
        padded = np.arange(len(constants) + -len(constants) % BUNDLE).clip(max=len(constants) - 1)
        densities = np.stack([mixtures.means * scales, variances], axis=-1, dtype=np.float32)[padded]
        self._model = (
            np.ascontiguousarray(densities.reshape(-1, BUNDLE, mixtures.dim, 2).transpose(0, 2, 3, 1)),
            constants[padded].astype(np.float32),
            mixtures.starts.astype(np.int64),
            scales.astype(np.float32),
            variances.min(axis=0).astype(np.float64),
            variances.max(axis=0).astype(np.float64),
        )
        self._workspace = (
            aligned_zeros(mixtures.dim, LANES),
            aligned_zeros(mixtures.dim, LANES),
            aligned_zeros(len(padded), LANES),
            np.zeros(mixtures.dim, np.uint64),
        )

    def score(self, features: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """frames × pdfs log-likelihoods of one utterance.

        `variances` has the features' shape, or is one vector for all.
        """
        return next(self._blocks(features, variances, len(features)))

    def score_in_blocks(self, features: np.ndarray, variances: np.ndarray) -> Iterator[np.ndarray]:
        """The rows of `score`, a few megabytes at a time. Bad input raises at the call."""
        step = LANES * max(1, _BLOCK_VALUES // (LANES * self._mixtures.num_pdfs))
        blocks = self._blocks(features, variances, step)
        return itertools.chain([next(blocks)], blocks)

    def _blocks(self, features: np.ndarray, variances: np.ndarray, step: int) -> Iterator[np.ndarray]:
        variances = self._mixtures.checked_variances(features, variances)
        weights = frame_weights(variances, self._prior_variance) if self._rule == "weighted" else None
        for first in range(0, len(features), step):
            rows = slice(first, first + step)
            scores = self._score(features[rows], variances[rows])
            if weights is not None:
                scores *= weights[rows]
            yield scores

    def _score(self, features: np.ndarray, variances: np.ndarray) -> np.ndarray:
        if self._rule == "excess":
            variances = excess_variances(variances, self._prior_variance)
        elif self._rule == "tempered":
            variances = TEMPERED_SHARE * variances
        elif self._rule == "weighted":
            variances = np.zeros_like(variances)
        if self._rule != "inflation":
            features, variances = divide_by_prior(features, variances, self._prior_mean, self._prior_variance)
        # Copies, so that the kernel sees one kind of array and compiles once.
        features, variances = (np.array(part, np.float32, order="C") for part in (features, variances))
        out = np.empty((len(features), self._mixtures.num_pdfs), np.float32)
        _score_frames(out, features, variances, self._model, self._workspace)
        if not np.isfinite(out).all():
            raise InputError("the features or variances are so far from the model's that the scores overflow")
        return out
