"""What a built-in tracker is asked to get right. Each term is a mean over the batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import dct_matrix
from gsplit_enhance.spectral.grid import BANDS
from gsplit_enhance.training.classifier import Classifier
from gsplit_enhance.training.layers import reduced_precision
from gsplit_enhance.training.losses import _band_loss as band_loss
from gsplit_enhance.training.losses import _softened as softened
from gsplit_enhance.training.mixing import Mixture
from gsplit_enhance.training.tape import on_device
from gsplit_enhance.training.tracker_inputs import Cepstra, levels
from gsplit_enhance.training.tracker_network import Tracker

_FRAMES = 636
_PIECES = {1: 0.25, 2: 0.45, 3: 0.2, 6: 0.1}
"""How often the tracker sees a mixture in so many separate pieces, as it will see short utterances."""
_DITHER_RANGE = (1e-4, 3e-3)
"""Relative to the speech: Kaldi's default dither, in recordings from loud to quiet."""
_SMALLEST_VARIANCE, _WORST_RATIO = 2e-4, 200.0


class Features(NamedTuple):
    """Each is (batch, frames, D). The noise is all that is not clean, late echoes included."""

    noisy: Tensor
    clean: Tensor
    noise: Tensor


class Losses(NamedTuple):
    bands: Tensor
    phonetic: Tensor
    core: Tensor
    variance: Tensor
    noise: Tensor

    def total(self) -> Tensor:
        return self.bands + 3 * self.phonetic + 1.6 * self.core + 0.06 * self.variance + 0.03 * self.noise


class Objective(nn.Module):
    """For one front end, the first of `front_ends`. The others are its near relatives, met in some steps."""

    to_bands: Tensor

    def __init__(self, front_ends: Sequence[MfccOptions], states: int) -> None:
        super().__init__()
        self.extractors = nn.ModuleList(map(Cepstra, front_ends))
        self.classifier = Classifier(states)
        dim, channels, bands = front_ends[0].num_ceps, front_ends[0].num_mel_bins, BANDS.num_mel_bins
        to_bands = dct_matrix(dim, np.arange(bands)) * (bands / channels) ** 0.5
        self.register_buffer("to_bands", torch.tensor(to_bands, dtype=torch.float32))

    def log_mel(self, audio: Tensor) -> Tensor:
        """What the cepstra keep of the log mel energies, on the classifier's bands."""
        return self.extractors[0](audio + 1e-3 * torch.randn_like(audio)) @ self.to_bands

    def features(self, mixture: Mixture, rng: np.random.Generator) -> Features:
        noisy, clean, _ = mixture
        low, high = _DITHER_RANGE
        size = on_device(low * (high / low) ** rng.random((len(noisy), 1)), noisy.device)
        audio = torch.stack([noisy, clean, noisy - clean]) + size * torch.randn_like(noisy)
        extractor = self.extractors[int(rng.integers(len(self.extractors)) * rng.integers(2))]
        return Features(*extractor(audio)[:, :, :_FRAMES].contiguous())

    def forward(self, tracker: Tracker, head: nn.Module, batch: Features, rng: np.random.Generator) -> Losses:
        """`head` learns to tell the classifier's states from the tracker's last hidden layer."""
        size, _, dim = batch.noisy.shape
        pieces = int(rng.choice(list(_PIECES), p=list(_PIECES.values())))
        speech, speech_spread, noise, noise_spread, channel, hidden = (
            part.reshape(size, -1, part.shape[2])
            for part in tracker(batch.noisy.view(size * pieces, -1, dim))
        )
        found, wanted, heard = (cepstra @ self.to_bands for cepstra in (speech, batch.clean, batch.noisy))
        states = softened(self.classifier(wanted))
        with reduced_precision(hidden):
            foreseen = head(hidden)
        phonetic, core = (
            functional.kl_div(softened(logits), states, reduction="batchmean", log_target=True)
            for logits in (self.classifier(found), foreseen.float())
        )
        # An error that lasts through the utterance does not count, since recognisers remove the mean.
        error, noise_error = speech - batch.clean, noise - batch.noise
        return Losses(
            band_loss(found, wanted, heard),
            phonetic,
            core,
            _variance_loss(speech_spread, error - error.mean(dim=1, keepdim=True)),
            _huber(noise_error)
            + 0.3 * _variance_loss(noise_spread, noise_error)
            + 0.3 * _huber(channel - levels(batch.clean)),
        )


def _huber(errors: Tensor) -> Tensor:
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors))


def _variance_loss(log_variances: Tensor, errors: Tensor) -> Tensor:
    """log v + e²/v. Beyond `_WORST_RATIO` its slope stays put, so no outlier can throw the network."""
    log_ratios = (errors.detach().square() + _SMALLEST_VARIANCE).log() - log_variances
    capped = log_ratios.clamp(max=np.log(_WORST_RATIO))
    return (log_variances + capped.exp() + _WORST_RATIO * (log_ratios - capped)).mean()
