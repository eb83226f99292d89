"""Convolutions on tensors whose channels come last, the order in which CPUs run them fastest."""

from torch import Tensor, nn


class GridConvolution(nn.Conv2d):
    """On (batch, frames, bands, channels)."""

    def forward(self, grid: Tensor) -> Tensor:
        return super().forward(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class TimeConvolution(GridConvolution):
    """On (batch, frames, channels), centred."""

    def __init__(self, inputs: int, outputs: int, taps: int = 3, dilation: int = 1, stride: int = 1) -> None:
        super().__init__(inputs, outputs, (1, taps), (1, stride), (0, taps // 2 * dilation), (1, dilation))

    def forward(self, sequence: Tensor) -> Tensor:
        return super().forward(sequence.unsqueeze(1)).squeeze(1)
