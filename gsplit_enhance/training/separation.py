"""What a trained network makes of a site's recordings: the speech in them, their pauses and their SNR."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from gsplit_enhance.spectral.grid import HOP, RATE
from gsplit_enhance.training.analysis import Analysis
from gsplit_enhance.training.network import Network

NOISE_SAMPLES = 10 * RATE
_SPEECH_BINS = slice(10, 109)
"""300 to 3400 Hz."""
_PAUSE_SHARE, _PAUSE_FRAMES = 0.1, 13
_FADE_SAMPLES = HOP


class Separated(NamedTuple):
    """`speech` is the audio that gives the best features, on the scale of `heard`."""

    heard: np.ndarray
    speech: np.ndarray
    rest: np.ndarray
    pauses: list[np.ndarray]
    snr_db: float


@torch.no_grad()
def separate(network: Network, analysis: Analysis, recording: np.ndarray) -> Separated:
    samples = torch.from_numpy(recording).to(analysis.window.device).float()
    spectrum = analysis.spectrum(functional.pad(samples, (0, -len(samples) % HOP))[None])
    feature_gains, audio_gains = network(torch.view_as_real(spectrum))[:2]
    speech, rest = (analysis.audio(spectrum * g)[0, : len(samples)].half().cpu().numpy() for g in (feature_gains, 1 - audio_gains))
    power, gains = (x[0, :, _SPEECH_BINS].cpu().numpy() for x in (spectrum.abs().square(), audio_gains))
    kept, removed = (power * gains**2).sum(axis=1), (power * (1 - gains) ** 2).sum(axis=1)
    quiet = ndimage.binary_erosion(ndimage.binary_opening(kept < _PAUSE_SHARE * removed, np.ones(_PAUSE_FRAMES)), iterations=2)
    runs = ndimage.find_objects(ndimage.label(quiet)[0])
    pauses = [recording[run.start * HOP : (run.stop - 1) * HOP] for (run,) in runs]
    return Separated(recording, speech, rest, pauses, float(10 * np.log10((kept.sum() + 1e-9) / (removed.sum() + 1e-9))))


def spliced(pieces: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """At least `NOISE_SAMPLES` of one noise: its pieces in random order, each fading into the next."""
    rise = np.sin(np.linspace(0, np.pi / 2, _FADE_SAMPLES))
    joined = pieces[0].astype(np.float32)
    while len(joined) < NOISE_SAMPLES:
        piece = pieces[rng.integers(len(pieces))]
        overlap = joined[-_FADE_SAMPLES:] * rise[::-1] + piece[:_FADE_SAMPLES] * rise
        joined = np.concatenate([joined[:-_FADE_SAMPLES], overlap, piece[_FADE_SAMPLES:]])
    return joined
