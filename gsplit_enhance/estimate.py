"""What every way of enhancing returns."""

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """Clean features and the variance of each value, both (frames, dim) float32."""

    means: np.ndarray
    variances: np.ndarray
