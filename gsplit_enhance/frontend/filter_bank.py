"""The analysis window and the mel filters of a front end."""

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.options import FrontEnd


def analysis_window(options: FrontEnd) -> np.ndarray:
    """The window, of shape (frame_samples,)."""
    phase = np.linspace(0, 2 * np.pi, options.frame_samples)
    hann = 0.5 - 0.5 * np.cos(phase)
    match options.window_type:
        case "hanning":
            return hann
        case "povey":
            return hann**0.85
        case "hamming":
            return 0.54 - 0.46 * np.cos(phase)
        case "sine":
            return np.sin(phase / 2)
        case "blackman":
            constant = options.blackman_coeff
            return constant - 0.5 * np.cos(phase) + (0.5 - constant) * np.cos(2 * phase)
    return np.ones_like(phase)


def filter_corners(options: FrontEnd) -> np.ndarray:
    """Corner frequencies in Hz, evenly spaced in mel: filter i spans corners i to i + 2."""
    mels = np.linspace(to_mel(options.low_freq), to_mel(options.top_freq), options.num_mel_bins + 2)
    return 700 * np.expm1(mels / 1127)


def mel_filters(options: FrontEnd, vtln_warp: float = 1.0) -> np.ndarray:
    """Weights of shape (num_mel_bins, fft_size // 2 + 1) that turn a power spectrum into mel energies."""
    filters = _psf_filters(options, vtln_warp) if options.style == "psf" else _triangles(options, vtln_warp)
    empty = np.flatnonzero(~filters.any(axis=1))
    if empty.size:
        raise InputError(
            f"--num-mel-bins={options.num_mel_bins} is too many for a {options.fft_size}-point FFT: "
            f"filter {empty[0] + 1} covers no frequency bin"
        )
    return filters


def emphasis_response(options: FrontEnd) -> np.ndarray:
    """The power gain of the pre-emphasis in each bin of the spectrum."""
    return np.abs(np.fft.rfft([1, -options.preemphasis_coefficient], options.fft_size)) ** 2


def to_mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)


def _triangles(options: FrontEnd, vtln_warp: float) -> np.ndarray:
    corners = filter_corners(options)
    if vtln_warp != 1:
        corners = _warped(corners, options, vtln_warp)
    mels = to_mel(corners)[:, None]
    left, centre, right = mels[:-2], mels[1:-1], mels[2:]
    bins = to_mel(np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency))
    filters = np.minimum((bins - left) / (centre - left), (right - bins) / (right - centre)).clip(min=0)
    filters[:, -1] = 0  # Kaldi never uses the last bin
    return filters


def _warped(hertz: np.ndarray, options: FrontEnd, warp: float) -> np.ndarray:
    """Kaldi's VTLN: f / warp between two knees, and straight lines from there to the fixed band edges."""
    low, top = options.low_freq, options.top_freq
    vtln_high = options.vtln_high + (options.sample_frequency / 2 if options.vtln_high < 0 else 0)
    knees = options.vtln_low * max(1, warp), vtln_high * min(1, warp)
    if not (warp > 0 and low < options.vtln_low and vtln_high < top and knees[0] < knees[1]):
        raise InputError(
            f"VTLN warp {warp:g} needs a factor near 1, and --vtln-low={options.vtln_low:g} and "
            f"--vtln-high={options.vtln_high:g} in order inside the band {low:g} to {top:g} Hz"
        )
    return np.interp(hertz, [low, *knees, top], [low, knees[0] / warp, knees[1] / warp, top])


def _psf_filters(options: FrontEnd, vtln_warp: float) -> np.ndarray:
    from python_speech_features import get_filterbanks  # imports SciPy, which the other style does without

    if vtln_warp != 1:
        raise InputError("--style=psf has no VTLN")
    return get_filterbanks(
        options.num_mel_bins, options.fft_size, options.sample_frequency, options.low_freq, options.top_freq
    )
