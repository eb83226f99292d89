"""The spectral network, defined once. `export` turns it into the graph that enhancement runs.

Weights that are shared along frequency find harmonics and edges, and learn from little data. Between them
sits a core that sees the whole spectrum and seconds of context, and so can know what speech should lie under
the noise.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.spectral.grid import BANDS
from gsplit_enhance.training.inputs import CUES, ROWS, Cues, rows_to_bins
from gsplit_enhance.training.layers import GridConvolution, TimeConvolution

_PATCHES = 32
_PATCH_ROWS = ROWS // _PATCHES
_CHANNELS = 32
WIDTH = 256


class LocalBlock(nn.Module):
    """Three frames by three patches, with the same weights at every frequency."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = GridConvolution(_CHANNELS, _CHANNELS, 3, padding=1)

    def forward(self, grid: Tensor) -> Tensor:
        return grid + functional.relu(self.convolution(grid))


class DilatedBlock(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.convolution = TimeConvolution(WIDTH, WIDTH, dilation=dilation)
        self.out = _small(nn.Linear(WIDTH, WIDTH), 0.3)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.out(functional.silu(self.convolution(self.norm(hidden))))


class RecurrentBlock(nn.Module):
    """Reads forwards and backwards through the whole piece."""

    def __init__(self, size: int = 128) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.memory = nn.LSTM(WIDTH, size, batch_first=True, bidirectional=True)
        self.out = nn.Linear(2 * size, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.out(self.memory(self.norm(hidden))[0])


class Network(nn.Module):
    """(batch, frames, BINS, 2) real and imaginary parts to `spectral.graph.Outputs`, in a batch."""

    def __init__(self) -> None:
        super().__init__()
        self.cues = Cues()
        self.first = GridConvolution(_PATCH_ROWS * CUES, _CHANNELS, 3, padding=1)
        self.places = nn.Parameter(torch.zeros(_PATCHES * _CHANNELS))
        self.encoder = LocalBlock()
        self.gather = nn.Linear(_PATCHES * _CHANNELS, WIDTH)
        self.core = nn.Sequential(
            *map(DilatedBlock, (1, 2, 4)), RecurrentBlock(), *map(DilatedBlock, (2, 1)), nn.LayerNorm(WIDTH)
        )
        self.scatter = nn.Linear(WIDTH, _PATCHES * _CHANNELS)
        self.decoder = nn.Sequential(LocalBlock(), LocalBlock())
        self.gains = _small(nn.Linear(_CHANNELS, 2 * _PATCH_ROWS), 0.1)
        self.variances = _small(nn.Linear(WIDTH, 2 * BANDS.num_mel_bins), 0.1)

    def forward(self, spectrum: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.outputs_and_core(spectrum)[:3]

    def outputs_and_core(self, spectrum: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The outputs, and then the core's (batch, frames, WIDTH) activations."""
        batch, frames = spectrum.shape[:2]
        patches = self.cues(spectrum).reshape(batch, frames, _PATCHES, _PATCH_ROWS * CUES)
        grid = self.encoder(functional.relu(self.first(patches) + self.places.view(_PATCHES, _CHANNELS)))
        hidden = self.core(self.gather(grid.flatten(2)))
        grid = self.decoder(grid + self.scatter(hidden).view(batch, frames, _PATCHES, _CHANNELS))
        shares = torch.sigmoid(2 * self.gains(grid).reshape(batch, frames, ROWS, 2))
        variances = torch.exp(self.variances(hidden).clamp(-9, 5)).view(batch, frames, 2, BANDS.num_mel_bins)
        return rows_to_bins(2 * shares[..., 0].square()), rows_to_bins(shares[..., 1]), variances, hidden


def _small(layer: nn.Linear, factor: float) -> nn.Linear:
    layer.weight.data *= factor
    return layer
