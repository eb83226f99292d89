"""Recognising noisy recordings that were given as clean speech. Noise fills in the pauses and closures."""

import logging
from collections.abc import Iterable

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.prior.level import loudness

logger = logging.getLogger(__name__)

_SHORTEST_FRAMES = 100
"""A trimmed word may have no quiet moment."""
_QUIET_SHARE = 0.05
_NOISY_DEPTH, _DOUBTFUL_DEPTH = 21, 26
"""In dB. Clean corpora have medians of 35 to 44, and in noise at 20 and 15 dB SNR about 23 and 19."""


def check_clean(utterances: Iterable[np.ndarray], channels: int) -> None:
    """Judge orthonormal cepstra by how far each utterance's quietest frames lie below its loud ones."""
    nepers = [
        (loudness(cepstra[:, 0]) - np.quantile(cepstra[:, 0], _QUIET_SHARE)) / channels**0.5
        for cepstra in utterances
        if len(cepstra) >= _SHORTEST_FRAMES
    ]
    if not nepers:
        return
    quartile, median = np.quantile(nepers, [0.25, 0.5]) * 10 / np.log(10)
    if median < _NOISY_DEPTH:
        raise InputError(
            f"the speech seems noisy: its quietest moments are typically {median:.0f} dB below its loud "
            "ones, and in clean speech 30 dB or more. A model would learn to keep the noise. Train on clean "
            "speech, use a built-in model, or give --check-clean=false"
        )
    if quartile < _DOUBTFUL_DEPTH:
        logger.warning(
            "some of the speech seems noisy: in a quarter of it the quietest moments are within %.0f dB of "
            "the loud ones. The model will learn to keep such noise, so leave those recordings out",
            quartile,
        )
