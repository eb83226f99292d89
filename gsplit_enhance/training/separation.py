"""What a trained network makes of a noisy recording: the speech in it, its pauses and its SNR."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from gsplit_enhance.spectral.grid import HOP
from gsplit_enhance.training.analysis import Analysis
from gsplit_enhance.training.network import Network

_SPEECH_BINS = slice(10, 109)
"""300 to 3400 Hz."""
_PAUSE_SHARE, _PAUSE_FRAMES, _MARGIN_FRAMES = 0.1, 13, 2
"""For 0.2 s or more, a pause's speech has under a tenth of its noise's power."""


class Separated(NamedTuple):
    """`speech` is the audio that gives the best features, on the scale of `heard`, the recording."""

    heard: np.ndarray
    speech: np.ndarray
    pauses: list[np.ndarray]
    snr_db: float


@torch.no_grad()
def separate(network: Network, analysis: Analysis, recording: np.ndarray) -> Separated:
    samples = torch.from_numpy(recording).to(analysis.window.device).float()
    spectrum = analysis.spectrum(functional.pad(samples, (0, -len(samples) % HOP))[None])
    feature_gains, audio_gains = network(torch.view_as_real(spectrum))[:2]
    speech = analysis.audio(spectrum * feature_gains)[0, : len(samples)].half().cpu().numpy()
    power, gains = (grid[0, :, _SPEECH_BINS].cpu().numpy() for grid in (spectrum.abs().square(), audio_gains))
    kept, removed = ((power * share**2).sum(axis=1) + 1e-12 for share in (gains, 1 - gains))
    paused = ndimage.binary_opening(kept < _PAUSE_SHARE * removed, np.ones(_PAUSE_FRAMES))
    runs = ndimage.find_objects(ndimage.label(ndimage.binary_erosion(paused, iterations=_MARGIN_FRAMES))[0])
    pauses = [recording[run.start * HOP : (run.stop - 1) * HOP] for (run,) in runs]
    return Separated(recording, speech, pauses, float(10 * np.log10(kept.sum() / removed.sum())))
