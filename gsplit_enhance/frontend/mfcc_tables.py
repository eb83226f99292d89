"""A front end reduced to the numbers that the MFCC kernel needs. Both styles run through the same steps."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.filter_bank import analysis_window, mel_filters
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.simd import LANES


class MfccTables(NamedTuple):
    """Channels are the mel filters and then the energy, each a weighted run of power spectrum bins."""

    shift: int
    dither: float
    remove_dc_offset: bool
    preemphasis: float  # within each frame
    window: np.ndarray
    radices: np.ndarray
    places: np.ndarray
    roots: np.ndarray
    filter_starts: np.ndarray
    filter_lengths: np.ndarray
    filter_weights: np.ndarray  # every channel's run, end to end
    floors: np.ndarray
    projection: np.ndarray  # (num_ceps, channels) flattened: log channels to features
    work_vectors: int


@lru_cache(maxsize=64)
def mfcc_tables(options: MfccOptions, vtln_warp: float) -> MfccTables:
    is_psf = options.style == "psf"
    radices, places, roots = fft_plan(options.fft_size)
    weights = _channel_weights(options, vtln_warp)
    runs = [np.trim_zeros(row) for row in weights]
    floors = np.full(len(weights), np.finfo(np.float64 if is_psf else np.float32).eps, np.float32)
    floors[-1] = max(floors[-1], options.energy_floor)
    return MfccTables(
        shift=options.shift_samples,
        dither=options.dither,
        remove_dc_offset=options.remove_dc_offset,
        preemphasis=0.0 if is_psf else options.preemphasis_coefficient,
        window=analysis_window(options).astype(np.float32),
        radices=radices,
        places=places,
        roots=roots,
        filter_starts=(weights != 0).argmax(axis=1),
        filter_lengths=np.array([len(run) for run in runs]),
        filter_weights=np.concatenate(runs, dtype=np.float32),
        floors=floors,
        projection=_projection(options).ravel().astype(np.float32),
        work_vectors=2 * max(options.fft_size + LANES, len(weights)),
    )


def fft_plan(fft_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The passes of a complex FFT of half the size, where they leave each bin, and the roots of unity."""
    if fft_size % 2:
        raise InputError(f"--round-to-power-of-two=false needs an even frame length, not {fft_size} samples")
    radices, remaining = [], fft_size // 2
    while remaining > 1:
        radices.append(4 if remaining % 4 == 0 else next(p for p in range(2, fft_size) if remaining % p == 0))
        remaining //= radices[-1]
    radices.reverse()  # the last pass has no twiddle factors, which radix 4 exploits
    places = np.arange(math.prod(radices)).reshape(radices).T.ravel()
    roots = np.exp(-2j * np.pi * np.arange(fft_size) / fft_size).astype(np.complex64).view(np.float32)
    return np.array(radices, np.int64), places, roots


def _channel_weights(options: MfccOptions, vtln_warp: float) -> np.ndarray:
    """(num_mel_bins + 1, bins + 1); the kernel puts the raw energy after the last bin."""
    size = options.fft_size
    weights = np.zeros((options.num_mel_bins + 1, size // 2 + 2))
    weights[:-1, :-1] = mel_filters(options, vtln_warp)
    energy = weights[-1]
    if options.style == "psf":
        energy[:-1] = 1
        weights /= size
    elif options.raw_energy:
        energy[-1] = 1
    else:  # the windowed frame's energy, by Parseval's theorem
        energy[:-1] = 2 / size
        energy[[0, -2]] = 1 / size
    return weights


def _projection(options: MfccOptions) -> np.ndarray:
    space = CepstralSpace(options)
    orthonormal = np.vstack([space.dct.T, np.zeros(options.num_ceps)])
    if options.use_energy:
        orthonormal[:, 0] = 0
        orthonormal[-1, 0] = 1
    return space.from_orthonormal(orthonormal).T
