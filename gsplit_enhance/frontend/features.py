"""Cepstra and filter banks as Kaldi or python_speech_features computes them."""

import warnings
import zlib
from collections.abc import Iterator

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.options import FbankOptions, FrontEnd, MfccOptions
from gsplit_enhance.frontend.signal import (
    FULL_SCALE,
    Signal,
    check_amplitude,
    is_unit_scale,
    mirror_extended,
    zero_extended,
)
from gsplit_enhance.frontend.tables import front_end_tables
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.memory import aligned_empty
from gsplit_enhance.simd.standalone import StandaloneKernel

_LARGEST_UNIT_SCALE_DITHER = 1e-3
_SAMPLES_PER_CALL = 1 << 18

_features = StandaloneKernel("gsplit_enhance.frontend.features_kernel", "features")


def compute_mfcc(samples: Signal, options: MfccOptions, key: str = "", vtln_warp: float = 1.0) -> np.ndarray:
    """Features of shape (frames, num_ceps), float32.

    `samples` is one channel at `options.sample_frequency` on the 16-bit scale, ±32768. Floats within ±1,
    which a dither on that scale would drown, are scaled up to it. The dither is a function of `key` alone.
    Raises `InputError` if the audio is too short for a frame, or not finite.
    """
    return _whole(samples, options, key, vtln_warp)


def compute_fbank(
    samples: Signal, options: FbankOptions, key: str = "", vtln_warp: float = 1.0
) -> np.ndarray:
    """Filter-bank features of shape (frames, num_mel_bins + use_energy); otherwise as `compute_mfcc`."""
    return _whole(samples, options, key, vtln_warp)


def _whole(samples: Signal, options: FrontEnd, key: str, vtln_warp: float) -> np.ndarray:
    scaled = on_scale_of_dither(samples, options)
    if scaled is not samples:
        warnings.warn(
            f"the samples lie within ±1, and were multiplied by {FULL_SCALE} as Kaldi's are", stacklevel=3
        )
    blocks = list(feature_blocks(scaled, options, key, vtln_warp))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def on_scale_of_dither(samples: Signal, options: FrontEnd) -> Signal:
    """A caller's one channel, on the 16-bit scale if the front end's dither is meant for that."""
    if not isinstance(samples, np.ndarray):
        return samples
    if samples.ndim != 1:
        raise InputError(f"expected the samples of one channel, not an array of shape {samples.shape}")
    if drowns_unit_scale(options) and is_unit_scale(samples):
        return samples * np.float32(FULL_SCALE)
    return samples


def drowns_unit_scale(options: FrontEnd) -> bool:
    return abs(options.dither) > _LARGEST_UNIT_SCALE_DITHER


def feature_blocks(samples: Signal, options: FrontEnd, key: str, vtln_warp: float) -> Iterator[np.ndarray]:
    """The features in even blocks of up to some thousand frames, reading no more than each needs."""
    extractor = Extractor(options, key, vtln_warp)
    if not (count := extractor.count(len(samples))):
        raise InputError(
            f"the audio is shorter than one frame: {len(samples)} samples, "
            f"and {_fewest_samples(options)} are needed"
        )
    calls = -(-count * options.shift_samples // _SAMPLES_PER_CALL)
    frames_per_call = LANES * -(-count // (LANES * calls))
    for first in range(0, count, frames_per_call):
        yield extractor.rows(samples, first, min(first + frames_per_call, count))


class Extractor:
    """The kernel, set up for one recording."""

    def __init__(self, options: FrontEnd, key: str, vtln_warp: float) -> None:
        self._options, self._tables = options, front_end_tables(options, vtln_warp)
        self._work = aligned_empty(self._tables.work_vectors * LANES)
        self._seed = zlib.crc32(key.encode(errors="surrogateescape"))
        self.dim = len(self._tables.feature_starts)

    def count(self, num_samples: int) -> int:
        """The frames in a recording of this length."""
        needed, shift = _fewest_samples(self._options), self._tables.shift
        if num_samples < needed:
            return 0
        if self._options.style == "psf":  # pads a last, partial frame
            num_samples += shift - 1
        return 1 + (num_samples - needed) // shift

    def rows(self, samples: Signal, first: int, stop: int) -> np.ndarray:
        """Frames from `first`, a multiple of `LANES`, up to `stop`."""
        tables, options = self._tables, self._options
        length, shift = len(tables.window), tables.shift
        rows = np.empty((stop - first, self.dim), np.float32)
        start = first * shift + first_frame_start(options)
        stretch = _stretch(samples, start, start + (len(rows) - 1) * shift + length + LANES, options)
        _features(rows, stretch, self._seed + first * length, self._work, tables)
        return rows


def first_frame_start(options: FrontEnd) -> int:
    return 0 if options.snip_edges else options.shift_samples // 2 - options.frame_samples // 2


def _fewest_samples(options: FrontEnd) -> int:
    return options.frame_samples if options.snip_edges else options.shift_samples - options.shift_samples // 2


def _stretch(samples: Signal, start: int, stop: int, options: FrontEnd) -> np.ndarray:
    """The samples under some frames, continued past the recording's ends as the style requires."""
    if options.style == "psf":  # pre-emphasises the recording, not each frame, and pads afterwards
        raw = zero_extended(samples, start - 1, stop).astype(np.float64)
        stretch = (raw[1:] - options.preemphasis_coefficient * raw[:-1]).astype(np.float32)
        stretch[max(len(samples) - start, 0) :] = 0
    else:
        stretch = (zero_extended if options.snip_edges else mirror_extended)(samples, start, stop)
    check_amplitude(stretch)
    return stretch
