"""Between a front end's orthonormal cepstra and the bands that the band network reads and corrects."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.frontend.filter_bank import emphasis_response, mel_filters
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.spectral.grid import BANDS, bands_to_channels, channel_places, interpolation

_UNHEARD = -12.0
"""In nepers. Bands outside the front end's range look as they would behind a steep filter."""


class BandMap(NamedTuple):
    """bands = cepstra @ `into` + `offset`, flat for white noise, and cepstra += corrections @ `back`.

    Attributes:
        heard: one for each band within the front end's range, and zero for the others.
        detail: cepstra per heard band, up to 1. It tells the network how smooth its input is.
    """

    into: np.ndarray
    offset: np.ndarray
    back: np.ndarray
    heard: np.ndarray
    detail: np.ndarray


def band_map(options: MfccOptions) -> BandMap:
    dct, places = CepstralSpace(options).dct, channel_places(options)
    bands, spacing = np.arange(BANDS.num_mel_bins), max(places[1] - places[0], 1)
    heard = (bands > places[0] - spacing) & (bands < places[-1] + spacing)
    into = dct @ interpolation(places, bands)
    white = dct @ np.log(mel_filters(options) @ emphasis_response(options))
    detail = [min(options.num_ceps / max(heard.sum(), 1), 1)]
    parts = into, _UNHEARD * ~heard - white @ into, bands_to_channels(places) @ dct.T, heard, detail
    return BandMap(*(np.asarray(part, np.float32) for part in parts))
