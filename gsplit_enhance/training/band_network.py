"""The spectral network's sibling for feature archives. It reads log mel bands, two frames at a step."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.frontend.filter_bank import filter_corners
from gsplit_enhance.spectral.grid import BANDS, interpolation
from gsplit_enhance.training.inputs import CUES, paired_cues, row_centres
from gsplit_enhance.training.layers import State
from gsplit_enhance.training.network import Network


class BandNetwork(nn.Module):
    """(batch, 2 × pairs, bands) to as many corrections, and (batch, pairs, 2, bands) variances.

    The bands are spread over the rows of a spectrum, so that a trained `Network` can be its start. That
    network's two gains become those of a pair's two frames.
    """

    to_rows: Tensor
    to_bands: Tensor

    def __init__(self, body: Network) -> None:
        super().__init__()
        self.body = body
        to_rows = interpolation(filter_corners(BANDS)[1:-1], row_centres())
        for name, matrix in {"to_rows": to_rows, "to_bands": to_rows.T / to_rows.sum(axis=1)}.items():
            self.register_buffer(name, torch.tensor(matrix).half().float(), persistent=False)  # as stored

    @classmethod
    @torch.no_grad()
    def from_spectral(cls, network: Network) -> BandNetwork:
        """Takes over `network`, less what it knew of phases and of gains for audio."""
        network.first.weight.unflatten(1, (-1, CUES))[:, :, 2:] = 0
        for weights in network.gains.parameters():
            weights[1::2] = weights[::2]
        return cls(network)

    def forward(self, bands: Tensor, detail: Tensor) -> tuple[Tensor, Tensor]:
        return self.outputs_and_core(bands, detail)[:2]

    def outputs_and_core(self, bands: Tensor, detail: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, variances, core = self.body.respond(paired_cues(bands @ self.to_rows, detail), State())
        log_gains = math.log(4) - 4 * functional.softplus(-logits.transpose(2, 3).flatten(1, 2))
        return log_gains @ self.to_bands, variances, core
