"""The spectral network, defined once. `export` turns it into the graph that enhancement runs.

Weights that are shared along frequency find harmonics and edges, and learn from little data. Between them
sits a core that sees the whole spectrum and seconds of context, and so can know what speech should lie under
the noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.spectral.grid import BANDS
from gsplit_enhance.training import layers
from gsplit_enhance.training.inputs import CUES, ROWS, causal_cues, cues, rows_to_bins
from gsplit_enhance.training.layers import State

_PATCHES = 32
_PATCH_ROWS = ROWS // _PATCHES
RECURRENT = 0


class Design(NamedTuple):
    """Attributes:
    encoder, core, decoder: each block's dilation in time. The core's may be `RECURRENT`.
    channels: for each patch of the spectrum. They narrow to `neck` on the way into and out of the core.
    width, memory: of the core, and of its recurrent layers in each direction.
    causal: whether it reads only the past, and keeps a state.
    """

    encoder: Sequence[int]
    core: Sequence[int]
    decoder: Sequence[int]
    channels: int
    neck: int
    width: int
    memory: int
    causal: bool = False


DESIGNS = {
    "general": Design((1,), (1, 2, 4, RECURRENT, 2, 1), (1, 1), 32, 32, 256, 128),
    "live": Design((1,), (RECURRENT, 1, RECURRENT, 1), (1, 1), 32, 16, 320, 320, causal=True),
}


class Network(nn.Module):
    """(batch, frames, BINS, 2) real and imaginary parts to `spectral.graph.Outputs`, in a batch."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        channels, neck, width = design.channels, design.neck, design.width
        self.first = layers.GridConvolution(_PATCH_ROWS * CUES, channels, 1, design.causal)
        self.places = nn.Parameter(torch.zeros(_PATCHES * channels))
        self.encoder = nn.ModuleList(map(self._grid_block, design.encoder))
        self.narrow = nn.Linear(channels, neck) if neck < channels else nn.Identity()
        self.gather = nn.Linear(_PATCHES * neck, width)
        self.core = nn.ModuleList(map(self._core_block, design.core))
        self.norm = nn.LayerNorm(width)
        self.scatter = nn.Linear(width, _PATCHES * neck)
        self.widen = nn.Linear(neck, channels, bias=False) if neck < channels else nn.Identity()
        self.decoder = nn.ModuleList(map(self._grid_block, design.decoder))
        self.gains = layers.scaled(nn.Linear(channels, 2 * _PATCH_ROWS), 0.1)
        self.variances = layers.scaled(nn.Linear(width, 2 * BANDS.num_mel_bins), 0.1)

    def _grid_block(self, dilation: int) -> nn.Module:
        return layers.LocalBlock(self.design.channels, dilation, self.design.causal)

    def _core_block(self, dilation: int) -> nn.Module:
        design = self.design
        if dilation == RECURRENT:
            return layers.RecurrentBlock(design.width, design.memory, design.causal)
        return (
            layers.FrameBlock(design.width) if design.causal else layers.DilatedBlock(design.width, dilation)
        )

    def forward(self, spectrum: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        """A causal network returns its state after the outputs, and takes it back as `past`."""
        state = State(past)
        return *self.outputs_and_core(spectrum, state)[:3], *state.kept

    def outputs_and_core(self, spectrum: Tensor, state: State) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The outputs, and then the core's (batch, frames, width) activations."""
        seen = causal_cues(spectrum, state) if self.design.causal else cues(spectrum)
        logits, variances, hidden = self.respond(seen, state)
        shares = torch.sigmoid(logits)
        return rows_to_bins(2 * shares[..., 0].square()), rows_to_bins(shares[..., 1]), variances, hidden

    def respond(self, seen: Tensor, state: State) -> tuple[Tensor, Tensor, Tensor]:
        """From cues to two logits for each row, the variances, and the core's activations."""
        design = self.design
        with layers.reduced_precision(seen):
            grid = self.first(_regrouped(seen, _PATCHES, _PATCH_ROWS * CUES), state)
            grid = functional.relu(grid + self.places.view(_PATCHES, design.channels).to(grid.dtype))
            grid = _through(self.encoder, grid, state)
            hidden = self.gather(self.narrow(grid).flatten(2)).float()
            hidden = self.norm(_through(self.core, hidden, state))
            spread = _regrouped(self.scatter(hidden), _PATCHES, design.neck)
            logits = self.gains(_through(self.decoder, grid + self.widen(spread), state))
            log_variances = _regrouped(self.variances(hidden), 2, BANDS.num_mel_bins)
        variances = torch.exp(log_variances.float().clamp(-9, 5))
        return 2 * _regrouped(logits.float(), ROWS, 2), variances, hidden


def _regrouped(batch: Tensor, *frame_shape: int) -> Tensor:
    return batch.reshape(len(batch), -1, *frame_shape)


def _through(blocks: nn.ModuleList, values: Tensor, state: State) -> Tensor:
    for block in blocks:
        values = block(values, state)
    return values
