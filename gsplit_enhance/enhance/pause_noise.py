"""The paper's noise estimate, from frames that should be a pause, made safe where they are speech."""

import numpy as np

from gsplit_enhance.enhance.kernel.arguments import Noise

_UNSEEN_VARIANCE = 0.15
"""Added to each cepstrum's variance, since so few frames understate how far the noise strays."""
_FLOOR_QUANTILE = 0.05

# Each pair is where the frames are perhaps, and surely, speech. Heights are in nepers of mel power.
_SHAPE_VARIANCE = (1.2, 2.2)
_HEIGHT_IF_SHAPE_VARIES = (1.4, 2.0)
_HEIGHT_ALONE = (3.0, 4.0)

_FLOOR_HEIGHTS, _FLOOR_CORRECTIONS = (2.0, 4.0), (0.3, -1.0)
"""Loud noise lies a little above the floor. Far below the speech, the floor is itself weak speech."""


def estimate_noise(pause: np.ndarray, utterance: np.ndarray, dct: np.ndarray) -> Noise:
    """One Gaussian: that of the `pause` frames, moved to the utterance's floor as far as they seem speech.

    The floor is a low quantile of each mel channel, which needs no pause: vowels leave the high channels
    to the noise, and fricatives the low ones. Speech stands above it, and changes shape more than noise.
    """
    mean, variances = pause.mean(axis=0), pause.var(axis=0)
    floor = dct @ np.sort(dct.T @ utterance.T)[:, round(_FLOOR_QUANTILE * (len(utterance) - 1))]
    c0_per_neper = dct.shape[1] ** 0.5
    height = (mean[0] - floor[0]) / c0_per_neper
    shape_variance = variances[1:13].sum() / 12
    speech = max(
        np.interp(shape_variance, _SHAPE_VARIANCE, (0, 1))
        * np.interp(height, _HEIGHT_IF_SHAPE_VARIES, (0, 1)),
        np.interp(height, _HEIGHT_ALONE, (0, 1)),
    )
    floor[0] += c0_per_neper * np.interp(height, _FLOOR_HEIGHTS, _FLOOR_CORRECTIONS)
    typical_variances = 0.35 + 3 * np.exp(-np.arange(len(mean)) / 0.8)  # of recorded noises
    mean = mean + speech * (floor - mean)
    variances = variances + speech * (typical_variances - variances)
    return Noise(mean[None], variances[None] + _UNSEEN_VARIANCE)
