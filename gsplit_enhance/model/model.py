"""Everything that enhancement needs, as one record."""

from dataclasses import dataclass

import numpy as np

from gsplit_enhance.enhance.settings import Settings
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.tracker.network import Network


@dataclass(frozen=True, eq=False)
class Model:
    """A trained prior, with the front end that it is for and the settings of its preset.

    Attributes:
        tracker: goes with static regimes; dynamic regimes have none.
        pause: (2, D) mean and variances of the quietest training frames, in orthonormal cepstra.
    """

    front_end: MfccOptions
    preset: str
    settings: Settings
    regimes: Regimes
    tracker: Network | None
    pause: np.ndarray
