"""Mel-frequency cepstra as Kaldi or python_speech_features computes them."""

import zlib

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.mfcc_tables import mfcc_tables
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.signal import Signal, mirror_extended, zero_extended
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.memory import aligned_empty
from gsplit_enhance.simd.standalone import StandaloneKernel

MAX_AMPLITUDE = 1e12  # above this a power spectrum could overflow single precision
_SAMPLES_PER_CALL = 1 << 18

_cepstra = StandaloneKernel("gsplit_enhance.frontend.mfcc_kernel", "cepstra")


def compute_mfcc(samples: Signal, options: MfccOptions, key: str = "", vtln_warp: float = 1.0) -> np.ndarray:
    """Features of shape (frames, num_ceps), float32.

    `samples` is one channel at `options.sample_frequency` on the 16-bit scale, ±32768. The dither is a
    function of `key` alone. Raises `InputError` if the audio is too short for a frame, or not finite.
    """
    if isinstance(samples, np.ndarray) and samples.ndim != 1:
        raise InputError(f"expected the samples of one channel, not an array of shape {samples.shape}")
    tables = mfcc_tables(options, vtln_warp)
    length, shift = len(tables.window), tables.shift
    feats = np.empty((_count_frames(len(samples), length, shift, options), options.num_ceps), np.float32)
    work = aligned_empty(tables.work_vectors * LANES)
    seed = zlib.crc32(key.encode(errors="surrogateescape"))
    frames_per_call = LANES * max(_SAMPLES_PER_CALL // (LANES * shift), 1)
    for first in range(0, len(feats), frames_per_call):
        rows = feats[first : first + frames_per_call]
        start = first * shift + (0 if options.snip_edges else shift // 2 - length // 2)
        stretch = _stretch(samples, start, start + (len(rows) - 1) * shift + length + LANES, options)
        _cepstra(rows, stretch, seed + first * length, work, tables)
    return feats


def _count_frames(num_samples: int, length: int, shift: int, options: MfccOptions) -> int:
    needed = length if options.snip_edges else shift - shift // 2
    if num_samples < needed:
        raise InputError(
            f"the audio is shorter than one frame: {num_samples} samples, and {needed} are needed"
        )
    if options.style == "psf":  # pads a last, partial frame
        num_samples += shift - 1
    return 1 + (num_samples - needed) // shift


def _stretch(samples: Signal, start: int, stop: int, options: MfccOptions) -> np.ndarray:
    """The samples under some frames, continued past the recording's ends as the style requires."""
    if options.style == "psf":  # pre-emphasises the recording, not each frame, and pads afterwards
        raw = zero_extended(samples, start - 1, stop).astype(np.float64)
        stretch = (raw[1:] - options.preemphasis_coefficient * raw[:-1]).astype(np.float32)
        stretch[max(len(samples) - start, 0) :] = 0
    else:
        stretch = (zero_extended if options.snip_edges else mirror_extended)(samples, start, stop)
    if not -MAX_AMPLITUDE < stretch.min() <= stretch.max() < MAX_AMPLITUDE:
        raise InputError(f"the audio contains NaN, infinity or samples beyond ±{MAX_AMPLITUDE:g}")
    return stretch
