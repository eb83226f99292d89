"""`tracker.network.Network` again, differentiable and on batches, and the way from this one to that."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.simd.memory import aligned, padded
from gsplit_enhance.tracker.network import LEAK, Network
from gsplit_enhance.training.layers import reduced_precision
from gsplit_enhance.training.tracker_inputs import views

STRIDE = 2
"""Frames to a step of the network, which halves its cost."""


class Block(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.inner = nn.Linear(4 * width, width)
        self.outer = nn.Linear(width, width, bias=False)
        self.outer.weight.data *= 0.5

    def forward(self, hidden: Tensor) -> Tensor:
        steps, gap = hidden.shape[1], self.dilation
        wide = functional.pad(hidden, (0, 0, gap, gap))
        mean = hidden.mean(dim=1, keepdim=True).expand_as(hidden)
        taps = torch.cat([wide[:, :steps], hidden, wide[:, -steps:], mean], dim=2)
        return hidden + self.outer(functional.leaky_relu(self.inner(taps), LEAK))


class Tracker(nn.Module):
    """Works in inputs and outputs standardised on a sample of mixtures, which `exported` folds away."""

    dct: Tensor
    centre: Tensor
    spread: Tensor
    offset: Tensor
    scale: Tensor

    def __init__(
        self, dct: Tensor, noisy: Tensor, clean: Tensor, width: int, dilations: Sequence[int]
    ) -> None:
        super().__init__()
        seen, (dim, channels) = views(noisy, dct), dct.shape
        speech, ones = (clean - seen.level).flatten(0, 1), torch.ones_like(dct[:, 0])
        size, zeros = speech.std(dim=0), torch.zeros_like(ones)
        self._groups = [dim] * 5 + [channels]
        constants = {
            "dct": dct,
            "centre": seen.inputs.mean(dim=(0, 1)),
            "spread": seen.inputs.std(dim=(0, 1)) + 1e-2,
            "offset": torch.cat([speech.mean(dim=0), 2 * size.log() - 1, zeros, zeros, zeros, 0 * dct[0]]),
            "scale": torch.cat([size, ones, size.sqrt(), ones, ones, torch.full_like(dct[0], 2)]),
        }
        for name, value in constants.items():
            self.register_buffer(name, value)
        self.first = nn.Linear(STRIDE * len(self.centre), width)
        self.blocks = nn.Sequential(*(Block(width, dilation) for dilation in dilations))
        self.last = nn.Linear(width, STRIDE * len(self.scale))
        self.last.weight.data *= 0.1

    def forward(self, noisy: Tensor) -> tuple[Tensor, ...]:
        """The parts of a `Track`, with logarithms for variances, and then the last hidden layer.

        The number of frames must be a multiple of `STRIDE`.
        """
        seen, (batch, frames, _) = views(noisy, self.dct), noisy.shape
        inputs = ((seen.inputs - self.centre) / self.spread).view(batch, frames // STRIDE, -1)
        with reduced_precision(noisy):
            hidden = self.blocks(self.first(inputs))
            output = self.last(hidden).view(batch, frames, -1)
        outputs = torch.addcmul(self.offset, output.float(), self.scale).split(self._groups, dim=2)
        guess, speech_spread, noise, noise_spread, channel, gates = outputs
        speech = self.speech(noisy, seen.level, guess, gates)
        channel = (seen.level + channel.mean(dim=1, keepdim=True)).expand_as(noisy)
        return speech, speech_spread, seen.floor + noise, noise_spread, channel, hidden

    def speech(self, noisy: Tensor, level: Tensor, guess: Tensor, gates: Tensor) -> Tensor:
        return noisy + ((level + guess - noisy) @ self.dct * gates.sigmoid()) @ self.dct.T

    @torch.no_grad()
    def exported(self) -> Network:
        def matrix(weights: Tensor, *bias: Tensor) -> np.ndarray:
            return torch.vstack([weights.T, *bias]).half().float().cpu().numpy()

        centre, spread, offset, scale = (
            part.repeat(STRIDE) for part in (self.centre, self.spread, self.offset, self.scale)
        )
        first = self.first.weight / spread
        blocks = [block for block in self.blocks if isinstance(block, Block)]
        return Network(
            aligned(matrix(first, self.first.bias - first @ centre)),
            aligned(np.stack([matrix(block.inner.weight, block.inner.bias) for block in blocks])),
            aligned(np.stack([matrix(block.outer.weight) for block in blocks])),
            padded(matrix(self.last.weight * scale[:, None], self.last.bias * scale + offset)),
            np.array([block.dilation for block in blocks], np.int32),
        )
