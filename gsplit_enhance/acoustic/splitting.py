"""Uncertain frames for a network that takes only points: three components, whose scores are averaged."""

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features

TILT = 1
"""The column of the first cepstrum after the level. It sets the spectrum's slope."""

OFFSET = 2.0
"""η, in standard deviations. On dev, 1.5 suits the general model and 2.4 a cepstral one."""


def outer_components(features: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means m ∓ η √p e of a split along the tilt e. The centre's is m itself.

    All frames of a component move the same way, since errors last longer than a frame.
    """
    check_features(features, variances)
    if features.shape[1] <= TILT:
        raise InputError("the features have one column, so they are not cepstra")
    offsets = np.zeros_like(features)
    offsets[:, TILT] = OFFSET * np.sqrt(variances[:, TILT])
    return features - offsets, features + offsets
