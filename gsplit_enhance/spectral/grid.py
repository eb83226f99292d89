"""The fixed grid that the network works on, whatever the audio's rate or the user's front end."""

import numpy as np

from gsplit_enhance.frontend.filter_bank import filter_corners, to_mel
from gsplit_enhance.frontend.options import FrontEnd, MfccOptions

RATE = 16000
HOP = 256
"""Samples at `RATE`: frames of 32 ms every 16 ms. Frame t is centred on sample t × HOP."""
BINS = HOP + 1
"""From 0 to 8 kHz, every 31.25 Hz."""

BANDS = MfccOptions(num_mel_bins=40, num_ceps=40, high_freq=-400, use_energy=False, cepstral_lifter=0)
"""The mel bands in which the network is trained, and for which it gives variances."""
_SHARED_ERROR_REACH = 8.0

AUDIO_STRENGTH = 0.7
"""Recognisers that were trained on noise mind artefacts more than noise, so some of the input is kept."""


def sine_window(hop: int) -> np.ndarray:
    """For analysis and synthesis alike: its squares at half overlap sum to one."""
    return np.sin(np.pi * np.arange(2 * hop) / (2 * hop)).astype(np.float32)


def channel_places(options: FrontEnd) -> np.ndarray:
    """The centres of a front end's mel channels, counted in `BANDS`."""
    bands = to_mel(filter_corners(BANDS)[1:-1])
    return (to_mel(filter_corners(options)[1:-1]) - bands[0]) / (bands[1] - bands[0])


def bands_to_channels(places: np.ndarray) -> np.ndarray:
    """(bands, channels) weights that interpolate to narrower channels, and average over wider ones."""
    bands = np.arange(BANDS.num_mel_bins)
    distances = np.abs(places.clip(0, bands[-1]) - bands[:, None])
    weights = (1 - distances / max(places[1] - places[0], 1)).clip(min=0)
    return (weights / weights.sum(axis=0)).astype(np.float32)


def interpolation(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(known, wanted) weights of straight lines between rising places. Beyond the ends, values stay level."""
    return np.stack([np.interp(wanted, known, unit) for unit in np.eye(len(known))])


def shared_error_correlation(places: np.ndarray) -> np.ndarray:
    """R in the covariance of a frame's log-mel errors, diag(a) R diag(a) + diag(b²).

    The network gives a² and b² for each band: the error that it shares with its neighbours, and its own.
    `places` are the channels' centres, counted in `BANDS`.
    """
    return np.exp(-np.abs(places[:, None] - places) / _SHARED_ERROR_REACH)
