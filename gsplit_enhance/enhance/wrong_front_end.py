"""Recognising features that another front end made, since an archive does not record its options.

Each test asks for positive evidence of one particular mistake, so that odd audio is not refused.
"""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace, lifter_gains
from gsplit_enhance.simd.products import column_means

MEAN_REMOVED = "their mean has been removed, or they are deltas; enhance first, then apply-cmn"

_LARGEST_FEATURE = 1e4
_LARGEST_LOG_ENERGY = 30.0
"""A 25 ms frame of 16-bit audio stays below 28, and its C0 is seldom that low."""
_NEAR_FLOOR = (-16.5, -13.0)
"""Log mel powers at which Kaldi's floor flattens the spectrum."""
_FRAMES_TO_SUSPECT, _FRAMES_TO_PROVE = 10, 30
_FEWEST_CEPSTRA, _CEPSTRA_EXAMINED = 8, 13
_LEAST_STEP = 0.002
"""Cepstra that move less from frame to frame belong to a constant signal, which tells nothing."""
_LIFTERS = (0, *range(8, 65))


class Finding(NamedTuple):
    """What one utterance suggests. It is `certain` if no sound gives such features under the front end."""

    cause: str | None
    certain: bool = False


FITS = Finding(None)


def check_frames(features: np.ndarray, space: CepstralSpace) -> None:
    """The checks that a single frame can fail."""
    check_features(features)
    options, found = space.options, features.shape[1]
    if found != options.num_ceps:
        causes = {
            options.num_mel_bins: "they look like filter banks, not MFCCs",
            options.num_ceps + 3: "if pitch was appended, append it after enhancing",
            **dict.fromkeys(
                (2 * options.num_ceps, 3 * options.num_ceps),
                "they seem to have deltas: enhance first, then append-deltas",
            ),
        }
        cause = causes.get(found, "were they made with the model's --mfcc-config?")
        raise InputError(
            f"the features have dimension {found}, but the model's have {options.num_ceps}; {cause}"
        )
    if (largest := np.abs(features).max()) > _LARGEST_FEATURE:
        raise InputError(f"the features hold values as large as {largest:.3g}, so they are not cepstra")


def levels(cepstra: np.ndarray, options: MfccOptions) -> np.ndarray:
    """Each frame's log energy, or its mean log mel power, from orthonormal cepstra."""
    return cepstra[:, 0] / (1 if options.use_energy else options.num_mel_bins**0.5)


def examine(features: np.ndarray, space: CepstralSpace) -> Finding | None:
    """None if an utterance is too short, silent or steady to tell. It must have passed `check_frames`."""
    cepstra = space.to_orthonormal(features)[:, :_CEPSTRA_EXAMINED]
    means = column_means(cepstra)
    if np.abs(means).max() < 0.02 and cepstra.any():
        return Finding(MEAN_REMOVED, certain=True)
    level = levels(cepstra, space.options)[1:]
    steps = np.abs(cepstra[1:] - cepstra[:-1]).T.copy()  # NumPy is several times as fast along rows.
    telling = (steps.max(axis=0) > _LEAST_STEP) & ((level < _NEAR_FLOOR[0]) | (level > _NEAR_FLOOR[1]))
    count = np.count_nonzero(telling)
    if count < _FRAMES_TO_SUSPECT or len(means) < _FEWEST_CEPSTRA:
        return None
    if count < len(telling):
        features, cepstra, steps = features[1:][telling], cepstra[1:][telling], steps[:, telling]
        means = column_means(cepstra)  # Digital silence would draw them to zero.
    deviations = np.sqrt(column_means((cepstra - means) ** 2))
    typical_steps = np.sort(steps)[:, count // 2]  # Medians pass over onsets and clicks.
    if typical_steps[1:].min() < _LEAST_STEP:
        return None
    finding = (
        _other_columns(features, space.options)
        or _normalised(means, deviations)
        or _other_movement(cepstra, typical_steps, space)
    )
    return finding and Finding(finding.cause, bool(finding.certain and count >= _FRAMES_TO_PROVE))


def _other_columns(features: np.ndarray, options: MfccOptions) -> Finding | None:
    """Filter banks move with their neighbours. A level is positive throughout, and cepstra are not."""
    means = column_means(features)
    centred = features - means
    covariance = centred.T @ centred / len(features)
    deviations = np.sqrt(covariance.diagonal())
    moves_with_next = covariance.diagonal(1) > 0.4 * deviations[1:] * deviations[:-1]
    if np.count_nonzero(moves_with_next) > 0.8 * len(moves_with_next):
        return Finding("they look like log filter banks, not MFCCs", means.min() > 0)
    level, other = (-1, 0) if options.htk_compat else (0, -1)
    if means[other] > max(means[level], 8) and features[:, level].min() < 0 < features[:, other].min():
        # Audio within ±1 has a level below zero, and a short sound may keep one cepstrum positive.
        certain = means[other] > _LARGEST_LOG_ENERGY or deviations[other] < 4
        return Finding(f"they seem made with --htk-compat={str(not options.htk_compat).lower()}", certain)
    return None


def _normalised(means: np.ndarray, deviations: np.ndarray) -> Finding | None:
    """Normalised by speaker, every mean is near zero. Sound of any level has one half a deviation away."""
    largest = (np.abs(means) / (deviations + _LEAST_STEP)).max()
    return Finding(MEAN_REMOVED, largest < 0.42) if largest < 0.5 else None


def _other_movement(cepstra: np.ndarray, steps: np.ndarray, space: CepstralSpace) -> Finding | None:
    """Speech and noise alike move cepstrum d by about 1.4 σ (d/7)^−0.28 a frame, for phase variance σ².

    Another lifter or scale shows as a factor on that. A pattern that no such factor explains is an odd sound.
    """
    orders = np.arange(1, len(steps))
    expected = 1.4 * np.sqrt(space.phase_variances.mean()) * (orders / 7) ** -0.28
    # Frames that overlap by more than the usual 60% differ less.
    expected *= min(1, space.options.frame_shift / space.options.frame_length / 0.4) ** 0.7
    excess = np.log(steps[1:] / expected)
    if excess.std() < 0.4 and abs(excess.mean()) < 0.6:
        return _other_level(cepstra[:, 0].mean(), steps[0] / steps[3:].mean(), space.options) or FITS
    if excess.mean() < -2.3 and np.sqrt((cepstra[:, 1:] ** 2).mean()) < 0.5:
        return Finding("they look like PLP features, not MFCCs", certain=True)
    if (
        np.median(np.abs(cepstra[:, 1:]).mean(axis=0) / steps[1:]) > 5
    ):  # a tone's cepstra are large but steady
        return None

    lifters = (space.options.cepstral_lifter, *_LIFTERS)
    gains = np.log(np.abs([lifter_gains(len(steps), lifter)[1:] for lifter in lifters]) + 1e-3)
    residuals = excess + gains[0] - gains
    scatter = residuals.std(axis=1)
    best = scatter.argmin() if scatter[0] > 0.25 else 0
    log_scale, lifter = residuals[best].mean(), lifters[best]
    if scatter[best] > 0.25:
        return None
    if log_scale > 0.9:
        return Finding("they seem to be in decibels, as librosa's and torchaudio.transforms' are", True)
    if abs(log_scale) > 0.6:
        return Finding("they have another scale, as PLP with --cepstral-scale or logarithms to base 10 do")
    named = f"a --cepstral-lifter near {lifter:g}" if lifter else "--cepstral-lifter=0"
    return Finding(f"they seem made with {named}, not {lifters[0]:g}", (excess**2).mean() > 0.6**2)


def _other_level(mean: float, relative_step: float, options: MfccOptions) -> Finding | None:
    """C0 moves more from frame to frame than the higher cepstra do, and log energy less."""
    if options.use_energy and (mean > _LARGEST_LOG_ENERGY or relative_step > 1.4):
        return Finding("they seem made with --use-energy=false", mean > _LARGEST_LOG_ENERGY)
    if not options.use_energy and mean < _LARGEST_LOG_ENERGY and relative_step < 0.95:
        return Finding("they seem made with --use-energy=true, which is Kaldi's default", relative_step < 0.7)
    return None


def check_same_front_end(given: MfccOptions, expected: MfccOptions) -> None:
    """Dither and the treatment of the edges do not change what cepstra mean, so they may differ."""
    ours, theirs = ({**options.to_dict(), "high_freq": options.top_freq} for options in (expected, given))
    ignored = {"dither", "snip_edges", "vtln_low", "vtln_high", "energy_floor"} | (
        set() if expected.use_energy else {"raw_energy"}
    )
    differences = [
        f"--{name.replace('_', '-')}={str(theirs[name]).lower()} where the model has {str(value).lower()}"
        for name, value in ours.items()
        if name not in ignored and theirs[name] != value
    ]
    if differences:
        raise InputError(f"the front end is not the model's: {'; '.join(differences)}")
