"""Recognising features that another front end made, since an archive does not record its options.

Each test asks for positive evidence of one particular mistake, so that odd audio is not refused.
"""

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.simd.products import column_means

_LARGEST_FEATURE = 1e4
_LARGEST_LOG_ENERGY = 30.0
"""A 25 ms frame of 16-bit audio stays below 28, and its C0 is seldom that low."""
_FRAMES_FOR_STATISTICS = 30
_LEAST_STEP = 0.01
"""Cepstra that move less from frame to frame belong to a constant signal, which tells nothing."""
_LIFTERS = np.array([0, *range(8, 65)])[:, None]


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


def check_fit(features: np.ndarray, space: CepstralSpace) -> None:
    """Raise `InputError`, naming the likely cause, if an utterance's sound does not fit the front end."""
    if len(features) > 1 and (cause := _misfit(features, space)):
        raise InputError(f"the features do not fit the model's front end: {cause}")


def _misfit(features: np.ndarray, space: CepstralSpace) -> str | None:
    options, cepstra = space.options, space.to_orthonormal(features)
    means, steps = column_means(cepstra), column_means(np.abs(cepstra[1:] - cepstra[:-1]))
    if steps.min() < _LEAST_STEP:
        return None
    long_enough = len(features) >= _FRAMES_FOR_STATISTICS and options.num_ceps >= 8
    if _is_normalised(means, options, long_enough):
        return "their mean has been removed; enhance first, then apply-cmn"
    if not long_enough:
        return None
    if _is_filter_bank(features):
        return "they look like log filter banks, not MFCCs"
    if _has_level_last(features[:, ::-1] if options.htk_compat else features):
        return f"they seem made with --htk-compat={str(not options.htk_compat).lower()}"
    if options.use_energy and means[0] > _LARGEST_LOG_ENERGY:
        return "they seem made with --use-energy=false"
    if lifter := _other_lifter(steps, space):
        return f"they seem made with {lifter}, not {options.cepstral_lifter:g}"
    # C0 moves more from frame to frame than the higher cepstra do, and log energy less.
    if not options.use_energy and 0 < means[0] < _LARGEST_LOG_ENERGY and steps[0] < 0.8 * steps[3:13].mean():
        return "they seem made with --use-energy=true"
    return None


def _is_normalised(means: np.ndarray, options: MfccOptions, long_enough: bool) -> bool:
    level_limit = shape_limit = 0.02
    if long_enough and options.style == "kaldi":
        # Normalised by speaker, the mean is only near zero, but still below the rounding noise of 16 bits.
        level_limit, shape_limit = 2.0 if options.use_energy else 8.0, 1.2
    return abs(means[0]) < level_limit and np.sqrt((means[1:] ** 2).mean()) < shape_limit


def _is_filter_bank(features: np.ndarray) -> bool:
    """Every column is a positive level, and nearly all move with their neighbours."""
    means = column_means(features)
    if means.min() <= 0:
        return False
    unit = (features - means) / features.std(axis=0)
    return bool(np.quantile((unit[:, 1:] * unit[:, :-1]).mean(axis=0), 0.2) > 0.4)


def _has_level_last(features: np.ndarray) -> bool:
    """A level is positive throughout, and cepstra are not."""
    first, last = features[:, 0], features[:, -1]
    return bool(first.min() < 0 < last.min() and last.mean() > max(first.mean(), 8))


def _other_lifter(steps: np.ndarray, space: CepstralSpace) -> str | None:
    """Speech and noise alike move cepstrum d by about 1.65 σ (d/7)^−0.28 a frame, for phase variance σ²."""
    orders = np.arange(1, min(len(steps), 13))
    excess = np.log(steps[orders] / (1.65 * np.sqrt(space.phase_variances.mean()) * (orders / 7) ** -0.28))
    if (excess**2).mean() < 0.6**2:
        return None

    def log_gains(lifter: np.ndarray | float) -> np.ndarray:
        return np.log(np.abs(1 + lifter / 2 * np.sin(np.pi * orders / np.where(lifter, lifter, 1))) + 1e-3)

    def misfit(residuals: np.ndarray) -> np.ndarray:
        return np.sqrt(
            ((residuals - residuals.mean(axis=-1, keepdims=True).clip(-0.4, 0.4)) ** 2).mean(axis=-1)
        )

    misfits = misfit(excess + log_gains(space.options.cepstral_lifter) - log_gains(_LIFTERS))
    if misfit(excess) < 0.6 or misfits.min() > 0.25:
        return None
    best = _LIFTERS[misfits.argmin(), 0]
    return f"a --cepstral-lifter near {best}" if best else "--cepstral-lifter=0"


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
