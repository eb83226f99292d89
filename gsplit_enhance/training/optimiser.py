"""Orthogonalised momentum (Muon) for the inner matrices, and Adam for everything else."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gsplit_enhance.tracker.orthogonal import orthogonalised

_MOMENTUM, _SQUARE_DECAY, _WEIGHT_DECAY = 0.92, 0.99, 0.05
_SMALLEST_INNER_SIZE = 16
Map = Callable[..., Iterable[Any]]


class Optimiser:
    """PyTorch's own Muon iterates in bfloat16, which most CPUs must emulate.

    At a rate of r, a step moves a weight by about r / 3.
    """

    def __init__(self, *modules: nn.Module) -> None:
        self.weights = [
            weight for module in modules for weight in module.parameters() if weight.requires_grad
        ]
        self.momenta = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]

    def step(self, gradients: Sequence[Sequence[Tensor]], rate: float, count: int, map_: Map = map) -> None:
        """Step number `count`, from 1, along the sum of several gradients. `map_` may run in parallel."""

        @torch.no_grad()
        def update(weight: Tensor, momentum: Tensor, square: Tensor, *slopes: Tensor) -> None:
            slope = sum(slopes[1:], slopes[0])
            momentum.lerp_(slope, 1 - _MOMENTUM)
            if weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _SMALLEST_INNER_SIZE:
                ahead = slope.lerp(momentum, _MOMENTUM).flatten(1)
                weight.mul_(1 - rate * _WEIGHT_DECAY)
                weight.sub_(
                    orthogonalised(ahead).view(weight.shape), alpha=rate * max(ahead.shape) ** 0.5 / 3
                )
            else:
                square.lerp_(slope.square(), 1 - _SQUARE_DECAY)
                weight.addcdiv_(momentum, (square / (1 - _SQUARE_DECAY**count)).sqrt() + 1e-9, value=-rate)

        list(map_(update, self.weights, self.momenta, self.squares, *gradients))
