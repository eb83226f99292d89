"""What the band network is asked to get right, through the front ends that archives commonly have."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from gsplit_enhance.frontend.filter_bank import emphasis_response, mel_filters
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.spectral.band_map import band_map
from gsplit_enhance.spectral.grid import BANDS, BINS
from gsplit_enhance.training.analysis import DITHER_POWER
from gsplit_enhance.training.band_network import BandNetwork
from gsplit_enhance.training.losses import Losses, Objective, band_loss
from gsplit_enhance.training.mixing import Mixture

FRONT_ENDS = {
    BANDS: 0.5,
    MfccOptions(): 0.3,
    MfccOptions(sample_frequency=8000): 0.13,
    replace(BANDS, sample_frequency=8000, low_freq=40, high_freq=-200): 0.04,
    MfccOptions(num_mel_bins=30, num_ceps=20, low_freq=64): 0.03,
}
"""With each one's share of the mixtures."""


class _FrontEnd(nn.Module):
    """A front end's orthonormal cepstra, from spectra at 16 kHz, and its `BandMap` as tensors."""

    filters: Tensor
    floor: Tensor
    dct: Tensor
    into: Tensor
    offset: Tensor
    back: Tensor
    heard: Tensor
    detail: Tensor

    def __init__(self, options: MfccOptions) -> None:
        super().__init__()
        filters = mel_filters(options) * emphasis_response(options)
        filters = np.pad(filters, [(0, 0), (0, BINS - filters.shape[1])])
        constants = {
            "filters": (filters / emphasis_response(BANDS)).T.repeat(2, axis=0),
            "floor": DITHER_POWER * filters.sum(axis=1),
            "dct": CepstralSpace(options).dct,
            **band_map(options)._asdict(),
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32))

    def forward(self, squared_parts: Tensor) -> Tensor:
        return torch.log(squared_parts @ self.filters + self.floor) @ self.dct.T


class BandObjective(nn.Module):
    """The classifier reads the clean speech's own bands, to which the errors of the cepstra are added."""

    def __init__(self, spectral: Objective) -> None:
        super().__init__()
        self.spectral, self.front_ends = spectral, nn.ModuleList(map(_FrontEnd, FRONT_ENDS))

    def forward(self, network: BandNetwork, mixture: Mixture, choice: int) -> Losses:
        """`choice` is a place in `FRONT_ENDS`."""
        analysis, front_end = self.spectral.analysis, self.front_ends[choice]
        assert isinstance(front_end, _FrontEnd)
        noisy_parts, clean_parts = (analysis.squared_parts(audio) for audio in mixture[:2])
        frames = noisy_parts.shape[1] // 2 * 2
        noisy, clean = front_end(noisy_parts[:, :frames]), front_end(clean_parts[:, :frames])
        corrections, variances, core = network.outputs_and_core(
            noisy @ front_end.into + front_end.offset, front_end.detail
        )
        estimate = noisy + corrections @ front_end.back
        errors = (estimate - clean) @ front_end.into
        target = torch.log(clean_parts[:, :frames] @ analysis.filters + analysis.floor) * front_end.heard
        phonetic, core_loss = self.spectral.phonetic_losses(target + errors * front_end.heard, target, core)
        return Losses(
            band_loss(*(cepstra @ front_end.dct for cepstra in (estimate, clean, noisy))),
            phonetic,
            core_loss,
            errors.new_zeros(()),
            self.spectral.variance_loss(variances.repeat_interleave(2, dim=1), errors.detach()),
        )
