"""Layers on tensors whose channels come last, the order in which CPUs run them fastest.

A causal network is exported for one frame, where each operator's overhead outweighs its work. The branches
for one frame, here and in `inputs`, give the same values with fewer operators.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.training.recurrence import GatedRecurrence


def reduced_precision(like: Tensor) -> torch.autocast:
    """Products in bfloat16, if `like` is on a GPU."""
    return torch.autocast(like.device.type, torch.bfloat16, enabled=like.is_cuda)


class State:
    """What a causal network carries from one chunk to the next. Its layers always ask in the same order."""

    def __init__(self, given: Sequence[Tensor] = ()) -> None:
        self._given = list(given)
        self.kept: list[Tensor] = []

    def recall(self, like: Tensor, *shape: int) -> Tensor:
        """What was kept at this point of the last chunk. Before the first, zeros of this shape."""
        return self._given[len(self.kept)] if self._given else like.new_zeros(shape)

    def keep(self, tensor: Tensor) -> None:
        self.kept.append(tensor)

    def extended(self, sequence: Tensor, frames: int) -> Tensor:
        """(batch, frames, ...) with this many earlier frames in front."""
        whole = torch.cat(
            [self.recall(sequence, len(sequence), frames, *sequence.shape[2:]), sequence], dim=1
        )
        self.keep(whole[:, -frames:])
        return whole

    def delayed(self, sequence: Tensor) -> Tensor:
        """(batch, frames, ...) one frame earlier."""
        if sequence.shape[1] > 1:
            return self.extended(sequence, 1)[:, :-1]
        before = self.recall(sequence, *sequence.shape)
        self.keep(sequence)
        return before


class GridConvolution(nn.Conv2d):
    """Three frames by three bands, on (batch, frames, bands, channels). If `causal`, none lies ahead."""

    def __init__(self, inputs: int, outputs: int, dilation: int, causal: bool) -> None:
        super().__init__(inputs, outputs, 3, padding=(0 if causal else dilation, 1), dilation=(dilation, 1))
        self._past = 2 * dilation if causal else 0

    def forward(self, grid: Tensor, state: State) -> Tensor:  # type: ignore[override]
        if self._past:
            grid = state.extended(grid, self._past)
        return super().forward(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class TimeConvolution(nn.Conv2d):
    """On (batch, frames, channels), centred."""

    def __init__(self, inputs: int, outputs: int, taps: int = 3, dilation: int = 1, stride: int = 1) -> None:
        super().__init__(inputs, outputs, (1, taps), (1, stride), (0, taps // 2 * dilation), (1, dilation))

    def forward(self, sequence: Tensor) -> Tensor:
        return super().forward(sequence.unsqueeze(1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


def scaled(layer: nn.Linear, factor: float) -> nn.Linear:
    layer.weight.data *= factor
    return layer


class LocalBlock(nn.Module):
    """The same weights at every frequency."""

    def __init__(self, channels: int, dilation: int, causal: bool) -> None:
        super().__init__()
        self.convolution = GridConvolution(channels, channels, dilation, causal)

    def forward(self, grid: Tensor, state: State) -> Tensor:
        return grid + functional.relu(self.convolution(grid, state))


class DilatedBlock(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.convolution = TimeConvolution(width, width, dilation=dilation)
        self.out = scaled(nn.Linear(width, width), 0.3)

    def forward(self, hidden: Tensor, state: State) -> Tensor:
        return hidden + self.out(functional.silu(self.convolution(self.norm(hidden))))


class FrameBlock(nn.Module):
    """Each frame by itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.inner = nn.Linear(width, width)
        self.out = scaled(nn.Linear(width, width), 0.3)

    def forward(self, hidden: Tensor, state: State) -> Tensor:
        return hidden + self.out(functional.silu(self.inner(self.norm(hidden))))


class RecurrentBlock(nn.Module):
    """An LSTM that reads forwards and backwards, or if `causal` a GRU, whose state cannot grow over hours."""

    def __init__(self, width: int, size: int, causal: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.memory = (nn.GRU if causal else nn.LSTM)(width, size, batch_first=True, bidirectional=not causal)
        self.out = nn.Linear(size if causal else 2 * size, width)

    def forward(self, hidden: Tensor, state: State) -> Tensor:
        inputs = self.norm(hidden).float()
        with torch.autocast(
            inputs.device.type, enabled=False
        ):  # it would use float16, and lose the gradients
            if self.memory.bidirectional:
                outputs = self.memory(inputs)[0]
            else:
                outputs = self._onwards(inputs, state.recall(inputs, len(inputs), 1, self.memory.hidden_size))
                state.keep(outputs if inputs.shape[1] == 1 else outputs[:, -1:])
        return hidden + self.out(outputs)

    def _onwards(self, inputs: Tensor, last: Tensor) -> Tensor:
        """The GRU's outputs after `last`. One frame is written as products, which `export` makes 8-bit."""
        gru, size = self.memory, self.memory.hidden_size
        weights = dict(gru.named_parameters())
        if inputs.is_cuda:
            return gru(inputs, last.transpose(0, 1).contiguous())[0]
        if inputs.shape[1] > 1:
            driven = functional.linear(inputs.transpose(0, 1), weights["weight_ih_l0"], weights["bias_ih_l0"])
            states = GatedRecurrence.apply(driven, last[:, 0], weights["weight_hh_l0"], weights["bias_hh_l0"])
            return states.transpose(0, 1)
        (gates, news), (past_gates, past) = (
            functional.linear(values, weights[f"weight_{side}_l0"], weights[f"bias_{side}_l0"]).split(
                [2 * size, size], dim=2
            )
            for values, side in ((inputs, "ih"), (last, "hh"))
        )
        reset, update = torch.sigmoid(gates + past_gates).split(size, dim=2)
        candidate = torch.tanh(news + reset * past)
        return candidate + update * (last - candidate)
