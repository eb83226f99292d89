"""The band network at run time: one trained network that estimates clean cepstra of any front end."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from gsplit_enhance.builtin import BAND_GRAPH
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.spectral.band_map import band_map
from gsplit_enhance.spectral.graph import open_session
from gsplit_enhance.spectral.variances import variance_map

INPUTS, OUTPUTS = ("bands", "detail"), ("corrections", "variances")
_CALIBRATION = 1.35
"""Squared errors exceed the network's variances by about this factor on dev."""


@cache
def _shipped_session() -> Any:
    return open_session(BAND_GRAPH.read_bytes())


class BandGraph:
    """Noisy orthonormal cepstra, (frames, D), to their clean estimate."""

    def __init__(self, options: MfccOptions) -> None:
        self._map = band_map(options)
        orthonormal = replace(options, use_energy=False, cepstral_lifter=0, htk_compat=False)
        self._to_cepstra = variance_map(orthonormal)

    def __call__(self, noisy: np.ndarray) -> Estimate:
        frames, geometry = len(noisy), self._map
        bands = np.pad(noisy @ geometry.into + geometry.offset, [(0, frames % 2), (0, 0)], "edge")
        inputs = dict(zip(INPUTS, (bands[None], geometry.detail), strict=True))
        (corrections,), (band_variances,) = _shipped_session().run(OUTPUTS, inputs)
        means = noisy + corrections[:frames] @ geometry.back
        variances = _CALIBRATION * self._to_cepstra(band_variances, means[::2])
        return Estimate(means, variances.repeat(2, axis=0)[:frames])
