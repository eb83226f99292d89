"""Mel spectrograms of features and of their uncertainty."""

import math
from collections.abc import Mapping
from typing import cast

import numpy as np
from matplotlib.figure import Figure

from gsplit_enhance.frontend.filter_bank import filter_corners
from gsplit_enhance.frontend.options import FbankOptions, FrontEnd, MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.frontend.tables import projection

DECIBELS_PER_NEPER = 10 / math.log(10)
DYNAMIC_RANGE_DB = 65


def mel_decibels(space: CepstralSpace, features: np.ndarray) -> np.ndarray:
    """The smoothed log-mel spectrum that the cepstra describe, (frames, channels)."""
    cepstra = space.to_orthonormal(features)
    log_mel = cepstra @ space.dct
    if space.options.use_energy:  # there is no C0, so make the channels add up to the frame's energy
        log_mel += cepstra[:, :1] - np.logaddexp.reduce(log_mel, axis=1, keepdims=True)
    return DECIBELS_PER_NEPER * log_mel


def mel_deviations(space: CepstralSpace, variances: np.ndarray) -> np.ndarray:
    """Each channel's standard deviation in dB, taking the cepstra's errors as independent."""
    weights = space.dct**2
    if space.options.use_energy:
        weights[0] = 1
    return DECIBELS_PER_NEPER * np.sqrt(space.to_orthonormal(np.sqrt(variances)) ** 2 @ weights)


def _in_decibels(
    front_end: FrontEnd, features: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each mel channel's level and standard deviation."""
    if isinstance(front_end, MfccOptions):
        space = CepstralSpace(front_end)
        return mel_decibels(space, features), mel_deviations(space, variances)
    options = cast(FbankOptions, front_end)
    levels, deviations = (values @ projection(options)[:, :-1] for values in (features, np.sqrt(variances)))
    if not options.use_log_fbank:
        levels, deviations = np.log(levels + 1e-7), deviations / (levels + 1e-7)
    scale = DECIBELS_PER_NEPER * (1 if options.use_power else 2)
    return scale * levels, scale * deviations


def draw_spectrograms(
    front_end: FrontEnd, features: Mapping[str, np.ndarray], variances: np.ndarray | None, title: str
) -> Figure:
    """One panel for each named feature matrix, on one colour scale, then one for the last's variances."""
    images, centres = {}, filter_corners(front_end)[1:-1]
    for name, matrix in features.items():
        images[name], deviations = _in_decibels(
            front_end, matrix, 0 * matrix if variances is None else variances
        )
    loudest = max(image.max() for image in images.values())
    styles = dict.fromkeys(images, ("magma", loudest - DYNAMIC_RANGE_DB, loudest, "dB"))
    if variances is not None:
        images["uncertainty"] = deviations
        styles["uncertainty"] = ("viridis", 0, deviations.max(), "standard deviation, dB")

    figure = Figure(figsize=(3.4 * len(images), 3.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = figure.subplots(1, len(images), sharex=True, sharey=True, squeeze=False)[0]
    channels = len(centres)
    for panel, (name, image) in zip(panels, images.items(), strict=True):
        colours, low, high, unit = styles[name]
        extent = (0, len(image) * front_end.frame_shift / 1000, -0.5, channels - 0.5)
        drawn = panel.imshow(
            image.T, colours, vmin=low, vmax=high, origin="lower", aspect="auto", extent=extent
        )
        panel.set(title=name, xlabel="seconds")
        figure.colorbar(drawn, ax=panel, location="bottom", label=unit)
    ticks = np.linspace(0, channels - 1, 5).round().astype(int)
    panels[0].set_yticks(ticks, [f"{hertz:.0f}" for hertz in centres[ticks]])
    panels[0].set_ylabel("Hz")
    return figure
