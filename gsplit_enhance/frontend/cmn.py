"""Cepstral mean and variance normalisation."""

import numpy as np

from gsplit_enhance.frontend.checks import check_features


def apply_cmn(
    features: np.ndarray, variances: np.ndarray | None = None, *, norm_vars: bool = False
) -> tuple[np.ndarray, np.ndarray | None]:
    """Subtract each column's mean, and with `norm_vars` divide by its deviation; variances follow."""
    check_features(features, variances)
    centred = features - features.mean(0, np.float64)
    if norm_vars:
        spread = np.maximum((centred**2).mean(0), 1e-20)
        centred /= np.sqrt(spread)
        variances = None if variances is None else variances / spread
    return centred.astype(np.float32), variances
