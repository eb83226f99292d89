"""What the network is asked to get right. Each term is a mean over the batch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.spectral.grid import BANDS, shared_error_correlation
from gsplit_enhance.training.analysis import Analysis, nearest_grid_frames
from gsplit_enhance.training.classifier import STRIDE, Guide
from gsplit_enhance.training.layers import State, reduced_precision
from gsplit_enhance.training.mixing import Mixture
from gsplit_enhance.training.network import Network

_LOUDNESS_EXPONENT = 0.1
_TEMPERATURE = 2.0


class Losses(NamedTuple):
    bands: Tensor
    phonetic: Tensor
    core: Tensor
    audio: Tensor
    variance: Tensor

    def of_outputs(self) -> Tensor:
        return self.bands + 2.4 * self.phonetic + 8 * self.audio + 0.04 * self.variance

    def total(self) -> Tensor:
        return self.of_outputs() + 1.6 * self.core


class Objective(nn.Module):
    """The features are judged as a recogniser gets them: from audio made with the network's gains."""

    dct: Tensor
    correlation: Tensor

    def __init__(self, guide: Guide | None) -> None:
        super().__init__()
        self.analysis = Analysis()
        self.guide = guide
        self.register_buffer("dct", torch.tensor(CepstralSpace(BANDS).dct, dtype=torch.float32))
        self.register_buffer(
            "correlation",
            torch.tensor(shared_error_correlation(np.arange(BANDS.num_mel_bins)), dtype=torch.float32),
        )

    def forward(self, network: Network, mixture: Mixture) -> Losses:
        noisy, clean = mixture.noisy, mixture.clean
        spectrum = self.analysis.spectrum(noisy)
        feature_gains, audio_gains, variances, core = network.outputs_and_core(
            torch.view_as_real(spectrum), State()
        )
        enhanced = torch.view_as_complex(torch.view_as_real(spectrum) * feature_gains.unsqueeze(3))
        estimate, target = self.analysis.log_mel(self.analysis.audio(enhanced)), self.analysis.log_mel(clean)
        frames = nearest_grid_frames(target.shape[1], noisy.device)
        steps = nearest_grid_frames(-(-target.shape[1] // STRIDE), noisy.device, STRIDE)
        phonetic, core_loss = self.phonetic_losses(estimate, target, core.index_select(1, steps))
        return Losses(
            band_loss(estimate, target, self.analysis.log_mel(noisy)),
            phonetic,
            core_loss,
            _audio_loss(audio_gains, spectrum, self.analysis.spectrum(clean)),
            self.variance_loss(variances.index_select(1, frames), (estimate - target).detach()),
        )

    def phonetic_losses(self, estimate: Tensor, target: Tensor, core: Tensor) -> list[Tensor]:
        """KL(states given the clean speech ‖ states given the estimate), and the same given the core."""
        if self.guide is None:
            return [estimate.new_zeros(())] * 2
        wanted = _softened(self.guide(target))
        with reduced_precision(core):
            predicted = self.guide.head(core).float()
        return [
            functional.kl_div(_softened(logits), wanted, reduction="batchmean", log_target=True)
            for logits in (self.guide(estimate), predicted)
        ]

    def variance_loss(self, variances: Tensor, errors: Tensor) -> Tensor:
        """The Gaussian negative log-likelihood of each band's error and of each cepstrum's, taken singly.

        An error that lasts through the utterance does not count, since recognisers remove the mean.
        """
        errors = errors - errors.mean(dim=1, keepdim=True)
        shared, own = variances.unbind(dim=2)
        every = 4  # neighbouring frames say much the same
        rows = shared[:, ::every].sqrt().unsqueeze(2) * self.dct
        cepstral = (rows @ self.correlation * rows).sum(dim=3) + own[:, ::every] @ self.dct.T.square()
        pairs = (errors, shared + own), (errors[:, ::every] @ self.dct.T, cepstral)
        return torch.stack([(error.square() / spread + spread.log()).mean() for error, spread in pairs]).sum()


def _softened(logits: Tensor) -> Tensor:
    """Log probabilities, a row for each frame. Flatter ones also say which wrong states are near."""
    return (logits / _TEMPERATURE).log_softmax(dim=2).flatten(0, 1)


def band_loss(estimate: Tensor, target: Tensor, noisy: Tensor) -> Tensor:
    """A Huber distance between loudnesses, (energy / the band's mean)^0.1, in which pauses count less."""
    mean = torch.log(target.exp().mean(dim=1, keepdim=True) + 0.01 * noisy.exp().mean(dim=1, keepdim=True))
    found, wanted = (
        torch.exp(_LOUDNESS_EXPONENT * (bands - mean)) / _LOUDNESS_EXPONENT for bands in (estimate, target)
    )
    return functional.smooth_l1_loss(found, wanted, beta=0.3)


def _audio_loss(gains: Tensor, noisy: Tensor, clean: Tensor) -> Tensor:
    """The squared distance between square-rooted magnitudes, of which 85% takes the phase into account."""
    with torch.no_grad():
        heard, wanted = ((part.real.square() + part.imag.square() + 1e-12).sqrt() for part in (noisy, clean))
        agreement = (noisy.real * clean.real + noisy.imag * clean.imag) / (heard * wanted)
        heard, wanted = heard.sqrt(), wanted.sqrt() * (0.15 + 0.85 * agreement)
        scale = (wanted.square() + 0.1 * heard.square()).mean(dim=(1, 2))
    return (((gains + 1e-8).sqrt() * heard - wanted).square().mean(dim=(1, 2)) / scale).mean()
