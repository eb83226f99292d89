"""Recordings of noise, as the mel powers that the simulation mixes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.features import compute_mfcc
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.signal import Signal, check_amplitude
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.tracker.noises import NOISE_FRAMES

_FEWEST_FRAMES = 20
_PEAK, _SILENT_POWER = 1e4, 1e-3
"""A piece is brought to this peak. A frame with no channel above that power is then digital silence."""


def mel_powers(samples: np.ndarray, options: MfccOptions) -> np.ndarray:
    """(frames, M) in the channels of a front end, without its dither."""
    options = replace(options, num_ceps=options.num_mel_bins, use_energy=False, dither=0)
    options = replace(options, cepstral_lifter=0, htk_compat=False)
    return np.exp(compute_mfcc(samples, options) @ CepstralSpace(options).dct.astype(np.float32))


def recorded_noises(samples: Signal, options: MfccOptions) -> Iterator[np.ndarray]:
    """Mel powers of the recording's pieces, of up to `NOISE_FRAMES` each and without digital silence."""
    if len(samples) < options.frame_samples + _FEWEST_FRAMES * options.shift_samples:
        raise InputError(f"the noise is shorter than {_FEWEST_FRAMES} frames")
    count, has_sound = 1 + len(samples) // (NOISE_FRAMES * options.shift_samples), False
    for start, stop in pairwise(np.linspace(0, len(samples), count + 1).astype(int)):
        piece = np.asarray(samples[start:stop], np.float32)
        check_amplitude(piece)
        powers = mel_powers(piece * (_PEAK / max(np.abs(piece).max(), 1e-20)), options)
        if len(powers := powers[powers.max(axis=1) > _SILENT_POWER]) >= _FEWEST_FRAMES:
            has_sound = True
            yield powers
    if not has_sound:
        raise InputError("the noise is silent")
