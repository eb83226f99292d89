"""A front end reduced to the numbers that the kernel needs. Every kind and style takes the same steps."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.filter_bank import analysis_window, mel_filters
from gsplit_enhance.frontend.options import FbankOptions, FrontEnd, MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.simd import LANES


class Tables(NamedTuple):
    """Channels are the mel filters and then the energy, each a weighted run of spectrum bins.

    Each feature is in turn a weighted run of channels. A matrix's runs lie end to end in its `weights`.
    """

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
    filter_weights: np.ndarray
    filters_take_power: bool  # or else magnitudes
    first_logged_channel: int
    floors: np.ndarray
    feature_starts: np.ndarray
    feature_lengths: np.ndarray
    feature_weights: np.ndarray
    work_vectors: int


@lru_cache(maxsize=64)
def front_end_tables(options: FrontEnd, vtln_warp: float) -> Tables:
    is_psf = options.style == "psf"
    radices, places, roots = fft_plan(options.fft_size)
    weights = _channel_weights(options, vtln_warp)
    filter_starts, filter_lengths, filter_weights = _runs(weights)
    feature_starts, feature_lengths, feature_weights = _runs(projection(options))
    fbank = options if isinstance(options, FbankOptions) else FbankOptions()
    floors = np.full(len(weights), np.finfo(np.float64 if is_psf else np.float32).eps, np.float32)
    floors[-1] = max(floors[-1], options.energy_floor)
    return Tables(
        shift=options.shift_samples,
        dither=options.dither,
        remove_dc_offset=options.remove_dc_offset,
        preemphasis=0.0 if is_psf else options.preemphasis_coefficient,
        window=analysis_window(options).astype(np.float32),
        radices=radices,
        places=places,
        roots=roots,
        filter_starts=filter_starts,
        filter_lengths=filter_lengths,
        filter_weights=filter_weights,
        filters_take_power=fbank.use_power,
        first_logged_channel=0 if fbank.use_log_fbank else options.num_mel_bins,
        floors=floors,
        feature_starts=feature_starts,
        feature_lengths=feature_lengths,
        feature_weights=feature_weights,
        work_vectors=2 * max(options.fft_size + LANES, len(weights)),
    )


def _runs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    runs = [np.trim_zeros(row) for row in matrix]
    lengths = np.array([len(run) for run in runs])
    return (matrix != 0).argmax(axis=1), lengths, np.concatenate(runs, dtype=np.float32)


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


def _channel_weights(options: FrontEnd, vtln_warp: float) -> np.ndarray:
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


def projection(options: FrontEnd) -> np.ndarray:
    """(features, num_mel_bins + 1): what turns the mel channels and the energy into features."""
    if not isinstance(options, MfccOptions):
        channels = np.eye(options.num_mel_bins + 1)
        if not options.use_energy:
            return channels[:-1]
        return channels if options.htk_compat else np.roll(channels, 1, axis=0)
    space = CepstralSpace(options)
    orthonormal = np.vstack([space.dct.T, np.zeros(options.num_ceps)])
    if options.use_energy:
        orthonormal[:, 0] = 0
        orthonormal[-1, 0] = 1
    return space.from_orthonormal(orthonormal).T
